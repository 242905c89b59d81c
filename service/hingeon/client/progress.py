"""A progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Show = Callable[[float], None]
"""Is told the share of a job that is done."""


@contextmanager
def progress_bar() -> Iterator[Show]:
    """On stderr, where that is a terminal. It pulses until there is progress to show."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = ("Auditing", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda share: bar.update(task, completed=share, total=1 if share else None)
