"""Everything an operator can set, read from `HINGEON_*` variables."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from hingeon.core.limits import Limits

_SCHEMES = {
    "broker_url": ("redis://", "rediss://"),
    "database_url": ("postgresql://", "postgres://", "postgresql+psycopg://", "sqlite:///"),
    "storage_url": ("s3://", "file:///"),
}
_OWNER_AND_KEY = re.compile(r"([\w.@-]{1,64}):([!-~]{16,})")


def usable_cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(BaseSettings, Limits):
    """docs/deployment.md describes each setting. An unset URL means a place in `data_dir`."""

    model_config = SettingsConfigDict(
        env_prefix="HINGEON_", env_ignore_empty=True, hide_input_in_errors=True
    )

    data_dir: Path = Path(".hingeon")
    broker_url: SecretStr | None = None
    database_url: SecretStr | None = None
    storage_url: SecretStr | None = None
    api_keys: Annotated[list[tuple[str, SecretStr]], NoDecode] = []
    workers: PositiveInt = Field(default_factory=usable_cores)

    max_upload_bytes: PositiveInt = 2 * 2**30
    max_options_bytes: PositiveInt = 16 * 2**20
    max_memory_bytes: PositiveInt = 8 * 2**30
    max_run_seconds: PositiveFloat = 86_400
    max_loop_seconds: PositiveFloat = 10
    max_queued_jobs: PositiveInt = 2_000

    retention_days: PositiveFloat | None = None
    lease_seconds: float = Field(default=10, ge=2)
    drain_seconds: float = Field(default=5, ge=0)
    idle_runner_seconds: PositiveFloat = 600
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator(*_SCHEMES)
    @classmethod
    def _known_scheme(cls, url: SecretStr | None, field: ValidationInfo) -> SecretStr | None:
        schemes = _SCHEMES[str(field.field_name)]
        if url and not url.get_secret_value().startswith(schemes):
            raise ValueError(f"must start with {' or '.join(schemes)}")
        return url

    @field_validator("api_keys", mode="before")
    @classmethod
    def _owners_and_keys(cls, text: Any) -> Any:
        if not isinstance(text, str):
            return text
        entries = [_OWNER_AND_KEY.fullmatch(entry) for entry in text.replace(",", " ").split()]
        pairs = [entry.groups() for entry in entries if entry]
        if not pairs or len(pairs) < len(entries):
            raise ValueError(
                "write it as owner:key,owner:key with keys of 16 characters or more, "
                "such as `openssl rand -hex 24` makes"
            )
        if len({key for _, key in pairs}) < len(pairs):
            raise ValueError("a key is listed twice")
        return pairs

    @cached_property
    def limits(self) -> Limits:
        """The core's limits alone, so that no secret travels to a runner."""
        return Limits(**self.model_dump(include=set(Limits.model_fields)))

    def local(self, name: str) -> Path:
        """A path in the data folder, which is made on first use and closed to other users."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data_dir.resolve() / name
