"""The files that `hingeon run` is asked to write."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

_SUFFIXES = (".csv", ".json", ".npz", ".parquet")


class Outputs(NamedTuple):
    report: Path | None
    saved: Sequence[Path]

    def results(self, job: dict[str, Any]) -> Iterator[tuple[int, Path]]:
        """The number of each result to save, with its file. A failed one has nothing to save."""
        for n, (result, file) in enumerate(zip(job["results"], self.saved, strict=False)):
            if not result["error"]:
                yield n, file


class NewFile(click.Path):
    """Checked before the audit, which may be long."""

    def __init__(self, *, of_result: bool = False) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)
        self._of_result = of_result

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        file = Path(value)
        click.Path(exists=True, file_okay=False, writable=True).convert(file.parent, param, ctx)
        if self._of_result and file.suffix.lower() not in _SUFFIXES:
            self.fail(f"{file.name!r} must end in one of {', '.join(_SUFFIXES)}.", param, ctx)
        return super().convert(value, param, ctx)
