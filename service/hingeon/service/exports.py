"""A full result, or a page of it, as JSON, CSV or Parquet.

Each is written a little at a time: as Python objects or as text, a large result would take many
times the memory of its arrays, and one long call would hold up every other request.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import IO, Any, Literal

import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
from pydantic_core import to_json

from hingeon.core.arrays import Array
from hingeon.core.bulk import ROW, Bulk
from hingeon.service.views import Body
from hingeon.worker.chunks import split

DataFormat = Literal["json", "csv", "parquet"]
Format = Literal[DataFormat, "svg"]
MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "svg": "image/svg+xml",
}

_AT_ONCE = 2**19  # Bytes of arrays.
_FORMULA = r"^([=+\-@\t\r\n])"


def write(
    file: IO[bytes], format: DataFormat, result: Body, bulk: Bulk | None, rows: slice
) -> None:
    """`bulk` is paged already. Without one, `rows` pages the importances."""
    if format == "json":
        shown = result if bulk else result | {"importances": result["importances"][rows]}
        file.writelines(_json(shown, bulk or Bulk()))
        return
    parts = partial(_long_table, bulk) if bulk else partial(_importances, result, rows)
    schema = _schema(parts())
    writer = pyarrow.csv.CSVWriter if format == "csv" else pyarrow.parquet.ParquetWriter
    with writer(file, schema) as table:
        for part in parts():
            columns = [_conformed(part, field, inert=format == "csv") for field in schema]
            table.write_table(pa.table(columns, schema=schema))


def _json(fields: Body, bulk: Bulk) -> Iterator[bytes]:
    by_row = {name: cube for name, cube in bulk.cubes.items() if ROW in cube.axes}
    others = Bulk({name: cube for name, cube in bulk.cubes.items() if name not in by_row})
    yield to_json(fields | others.lists())[:-1]
    for name, cube in by_row.items():
        yield b",%b:[" % to_json(name)
        for first, page in split(Bulk({name: cube}), _AT_ONCE):
            yield b"," * (first > 0) + to_json(page.lists()[name])[1:-1]
        yield b"]"
    if bulk.curves or fields.get("kind") == "curve":
        yield b',"curves":['
        for at, curve in enumerate(bulk.curves):
            yield b"," * (at > 0)
            yield from _json({}, curve)
        yield b"]"
    yield b"}"


def _long_table(bulk: Bulk) -> Iterator[pa.Table]:
    for each in [Bulk(bulk.cubes, [curve]) for curve in bulk.curves] or [bulk]:
        for _, page in split(each, _AT_ONCE):
            yield pa.table({name: _column(cells) for name, cells in page.tables()[0].items()})


def _column(cells: Array) -> pa.Array:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Numbers and text together.
        return pa.array([None if cell is None else str(cell) for cell in cells])


def _importances(result: Body, rows: slice) -> Iterator[pa.Table]:
    """One line per importance. A list such as `repeats` becomes `repeats_1`, `repeats_2`, ..."""
    lines = [dict(_cells(importance)) for importance in result["importances"]]
    names = dict.fromkeys(name for line in lines for name in line)
    yield pa.table({name: [line.get(name) for line in lines] for name in names})[rows]


def _cells(importance: Body) -> Iterator[tuple[str, Any]]:
    for name, value in importance.items():
        if isinstance(value, list):
            yield from ((f"{name}_{number}", each) for number, each in enumerate(value, 1))
        elif value is not None:
            yield name, value


def _schema(parts: Iterator[pa.Table]) -> pa.Schema:
    """Curves differ in their columns, and a grid is numbers for one and text for another."""
    seen: defaultdict[str, set[pa.DataType]] = defaultdict(set)
    for part in parts:
        for field in part.schema:
            seen[field.name] |= {field.type} - {pa.null()}

    def common(types: set[pa.DataType]) -> pa.DataType:
        if len(types) == 1:
            return next(iter(types))
        return pa.string() if pa.string() in types else pa.float64()

    return pa.schema({name: common(types) for name, types in seen.items()})


def _conformed(part: pa.Table, field: pa.Field, *, inert: bool) -> pa.Array:
    if field.name not in part.column_names:
        return pa.nulls(len(part), field.type)
    column = part[field.name]
    if inert and column.type == pa.string():
        # A spreadsheet would run such text as a formula. Negative numbers among text stay numbers.
        guarded = pyarrow.compute.replace_substring_regex(column, _FORMULA, r"'\1")
        numeric = pyarrow.compute.match_substring_regex(column, r"^-[0-9.]+(e[+-]?[0-9]+)?$")
        column = pyarrow.compute.if_else(numeric, column, guarded)
    return column.cast(field.type, safe=False)
