"""A full result, a page at a time, as JSON, CSV or Parquet."""

import csv
import io
from typing import Any, Literal

from hingeon.service.views import Body

Format = Literal["json", "csv", "parquet"]
MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def paged(result: Body, offset: int, limit: int | None) -> Body:
    return result | {"importances": result["importances"][offset:][:limit]}


def columns(result: Body, offset: int, limit: int | None) -> dict[str, list[Any]]:
    """One row per importance. A list such as `repeats` becomes `repeats_1`, `repeats_2`, ..."""
    rows = [dict(_cells(importance)) for importance in result["importances"]]
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows[offset:][:limit]] for name in names}


def _cells(importance: Body) -> list[tuple[str, Any]]:
    cells: list[tuple[str, Any]] = []
    for name, value in importance.items():
        if isinstance(value, list):
            cells += [(f"{name}_{number}", each) for number, each in enumerate(value, 1)]
        else:
            cells.append((name, value))
    return cells


def as_csv(table: dict[str, list[Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(table)
    writer.writerows(map(_inert, row) for row in zip(*table.values(), strict=True))
    return text.getvalue().encode()


def _inert(cell: Any) -> Any:
    """Keep a spreadsheet from running a column's name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def as_parquet(table: dict[str, list[Any]]) -> bytes:
    import pyarrow.parquet  # Most API processes never need its 60 MB.

    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(table), file)
    return file.getvalue()
