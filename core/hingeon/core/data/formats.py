"""Tell a file's format from its content."""

from pathlib import Path

from hingeon.core.data.delimited import DelimitedTable
from hingeon.core.data.parquet import ParquetTable
from hingeon.core.data.source import TextFile
from hingeon.core.data.table import Table
from hingeon.core.limits import Limits


def open_table(path: Path, *, limits: Limits, encoding: str | None = None) -> Table:
    """Open a dataset and learn its column names. `encoding` applies to text formats."""
    with path.open("rb") as file:
        if file.read(4) == b"PAR1":
            return ParquetTable(path, limits)
    return DelimitedTable(TextFile.survey(path, limits, encoding), limits)
