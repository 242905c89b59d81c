"""A full result, or a page of it, as JSON, CSV, Parquet or NumPy arrays.

Each is written a little at a time: as Python objects or as text, a large result would take many
times the memory of its arrays, and one long call would hold up every other request.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
from pydantic_core import to_json

from hingeon.core.arrays import Array
from hingeon.core.bulk import ROW, Bulk, Cube, singular
from hingeon.core.errors import RefusalError
from hingeon.service.views import Body
from hingeon.worker.chunks import split

DataFormat = Literal["json", "csv", "parquet", "npz"]
Format = Literal[DataFormat, "svg"]
MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "npz": "application/x-npz",
    "svg": "image/svg+xml",
}

_AT_ONCE = 2**19  # Bytes of arrays.
_MOST_CHARACTERS = 2**27
_TEXT = pa.dictionary(pa.int32(), pa.string())
_HARDLY_RECURRING = ("value", "feature_value", "standard_error", "interaction", "ice")
_FORMULA = r"^([=+\-@\t\r\n])"


def write(
    file: IO[bytes], format: DataFormat, result: Body, bulk: Bulk | None, rows: slice
) -> None:
    """`bulk` is paged already. Without one, `rows` pages the importances."""
    if format == "json":
        shown = result if bulk else result | {"importances": result["importances"][rows]}
        file.writelines(_json(shown, bulk or Bulk()))
        return
    if format == "npz":
        arrays = _arrays(bulk) if bulk else _columns(_importances(result)[rows])
        np.savez(file, allow_pickle=False, **{name: _unpickled(each) for name, each in arrays})
        return
    if bulk:
        parts = [_Coded(part) for part in bulk.parts()]
        schema = _schema(part.table(part.bulk.take(slice(0))) for part in parts)
        tables = (part.table(page) for part in parts for _, page in split(part.bulk))
    else:
        whole = _importances(result)[rows]
        schema, tables = _schema([whole]), (each for each in [whole])
    writer = pyarrow.csv.CSVWriter if format == "csv" else _parquet_writer
    with writer(file, schema) as out:
        for table in tables:
            columns = [_conformed(table, field, inert=format == "csv") for field in schema]
            out.write_batch(pa.record_batch(columns, schema=schema))


def _parquet_writer(file: IO[bytes], schema: pa.Schema) -> pyarrow.parquet.ParquetWriter:
    """Without Arrow's own schema, readers give text as text and not as categories."""
    recurring = [name for name in schema.names if name not in _HARDLY_RECURRING]
    return pyarrow.parquet.ParquetWriter(
        file, schema, use_dictionary=recurring, write_statistics=False, store_schema=False
    )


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


def _arrays(bulk: Bulk, prefix: str = "") -> Iterator[tuple[str, Array]]:
    yield from ((prefix + name, cube.values) for name, cube in bulk.cubes.items())
    for at, curve in enumerate(bulk.curves):
        yield from _arrays(curve, f"curves/{at}/")


def _columns(table: pa.RecordBatch) -> Iterator[tuple[str, Array]]:
    return ((name, table[name].to_numpy(zero_copy_only=False)) for name in table.schema.names)


def _unpickled(values: Array) -> Array:
    """Objects as text, with "" for none, so that NumPy loads the file without pickle."""
    if values.dtype != object:
        return values
    cells = ["" if cell is None else str(cell) for cell in values.flat]
    if len(cells) * max(map(len, cells), default=0) > _MOST_CHARACTERS:
        raise RefusalError(
            "limit_exceeded",
            "NumPy pads every text to the longest, which would take this result past "
            f"{_MOST_CHARACTERS:,} characters. Page it with `limit`, or ask for parquet.",
        )
    return np.array(cells, str).reshape(values.shape)


class _Coded:
    """A bulk whose text is numbered, since a long table repeats each name millions of times."""

    def __init__(self, bulk: Bulk) -> None:
        cubes, self._words = dict(bulk.cubes), {}
        for name, (axes, values) in bulk.cubes.items():
            if values.dtype == object:
                coded = _column(values.ravel()).dictionary_encode()
                codes = coded.indices.fill_null(-1).to_numpy().reshape(values.shape)
                cubes[name], self._words[singular(name)] = Cube(axes, codes), coded.dictionary
        self.bulk = Bulk(cubes)

    def table(self, page: Bulk) -> pa.RecordBatch:
        return pa.record_batch(
            {name: self._decoded(name, cells) for name, cells in page.table().items()}
        )

    def _decoded(self, name: str, cells: Array) -> pa.Array:
        if name not in self._words:
            return pa.array(cells, from_pandas=True)
        return pa.DictionaryArray.from_arrays(cells, self._words[name], mask=cells < 0, safe=False)


def _column(cells: Array) -> pa.Array:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Numbers and text together.
        return pa.array([None if cell is None else str(cell) for cell in cells])


def _importances(result: Body) -> pa.RecordBatch:
    """One line per importance. A list such as `repeats` becomes `repeats_1`, `repeats_2`, ..."""
    lines = [dict(_cells(importance)) for importance in result["importances"]]
    names = dict.fromkeys(name for line in lines for name in line)
    return pa.record_batch({name: [line.get(name) for line in lines] for name in names})


def _cells(importance: Body) -> Iterator[tuple[str, Any]]:
    for name, value in importance.items():
        if isinstance(value, list):
            yield from ((f"{name}_{number}", each) for number, each in enumerate(value, 1))
        elif value is not None:
            yield name, value


def _schema(parts: Iterable[pa.RecordBatch]) -> pa.Schema:
    """Curves differ in their columns, and a grid is numbers for one and text for another."""
    seen: defaultdict[str, set[pa.DataType]] = defaultdict(set)
    for part in parts:
        for field in part.schema:
            seen[field.name] |= {getattr(field.type, "value_type", field.type)} - {pa.null()}

    def common(types: set[pa.DataType]) -> pa.DataType:
        if pa.string() in types:
            return _TEXT
        return next(iter(types)) if len(types) == 1 else pa.float64()

    return pa.schema({name: common(types) for name, types in seen.items()})


def _conformed(part: pa.RecordBatch, field: pa.Field, *, inert: bool) -> pa.Array:
    if field.name not in part.schema.names:
        return pa.nulls(len(part), field.type)
    column = part[field.name]
    if field.type != _TEXT:
        return column.cast(field.type, safe=False)
    coded = column.dictionary_encode()
    words = coded.dictionary.cast(pa.string())
    if inert:
        # A spreadsheet would run such text as a formula. Negative numbers among text stay numbers.
        guarded = pyarrow.compute.replace_substring_regex(words, _FORMULA, r"'\1")
        numeric = pyarrow.compute.match_substring_regex(words, r"^-[0-9.]+(e[+-]?[0-9]+)?$")
        words = pyarrow.compute.if_else(numeric, words, guarded)
    return pa.DictionaryArray.from_arrays(coded.indices, words, safe=False)
