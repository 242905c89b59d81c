"""What a worker and its runners say to each other.

Calls go down pickled. Replies come up as a tag and bytes, never pickled: a runner has parsed a
stranger's file, and the worker does not trust it.
"""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from hingeon.core.limits import Limits
from hingeon.core.results import Failure


class Tag(bytes, Enum):
    PROGRESS = b"%"
    CHUNK = b"c"
    OUTPUT = b"o"
    PLANNED = b"p"
    FINISHED = b"f"
    REFUSED = b"r"
    OUT_OF_MEMORY = b"m"
    BUG = b"!"


@dataclass(frozen=True)
class Upload:
    """A model or a dataset, as local files."""

    path: Path
    parts: dict[str, Path]


@dataclass(frozen=True)
class Work:
    """A job, as a runner needs it. Each call carries all of it, so any runner can take any step."""

    job_id: str
    model_id: str
    dataset_id: str | None
    uploads: dict[str, Upload]
    request: str
    limits: Limits
    plan: str | None
    loop_seconds: float
    """The CPU time that planning may take for a model with a Loop, which may never end."""


class Chunk(NamedTuple):
    """Part of a result's bulk, sent ahead of `Finished`."""

    position: int
    number: int
    body: bytes

    def encode(self) -> bytes:
        """With its tag, which saves a copy."""
        return b"%b%d %d %b" % (Tag.CHUNK.value, *self)

    @classmethod
    def decode(cls, message: bytes) -> "Chunk":
        position, number, body = message.split(b" ", 2)
        return cls(int(position), int(number), body)


class Planned(BaseModel):
    """A job too large for one step."""

    plan: str
    summary: str
    """The part of the job's body that is known so far, as JSON."""
    shards: list[tuple[int | None, float]]
    """Each shard's method and expected seconds."""
    worth_cloning: bool = False
    """Whether clones of this runner would be ready sooner than new ones."""


class Finished(BaseModel):
    summary: str | None = None
    results: list[str] = []
    """Each result in full, as JSON."""
    engines: list[str] = []
    error: Failure | None = None
