"""What each command does first, with faults of configuration told in one line."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from hingeon.worker.settings import Settings


@contextmanager
def configured(**flags: Any) -> Iterator["Settings"]:
    """The settings, with the flags that were given laid over the environment."""
    from pydantic import ValidationError

    from hingeon.worker import logs
    from hingeon.worker.errors import UnavailableError
    from hingeon.worker.settings import Settings

    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        faults = (
            f"HINGEON_{str(each['loc'][0]).upper()}: {each['msg'].removeprefix('Value error, ')}."
            for each in error.errors()
        )
        raise click.ClickException(" ".join(faults)) from None
    logs.configure(settings.log_level)
    try:
        yield settings
    except (UnavailableError, OSError) as error:
        raise click.ClickException(str(error)) from None
