"""A full result, or a page of it, as JSON, CSV, Parquet or NumPy arrays.

Each is sent a little at a time: as Python objects or as text, a large result would take many
times the memory of its arrays, and one long call would hold up every other request.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from io import RawIOBase
from typing import Any, Literal
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
from pydantic_core import to_json

from hingeon.core.arrays import Array, Arrays, as_lists, spans
from hingeon.core.bulk import ROW, Bulk, Cube, singular
from hingeon.core.errors import RefusalError
from hingeon.service.views import Body

DataFormat = Literal["json", "csv", "parquet", "npz"]
Format = Literal[DataFormat, "svg"]
MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "npz": "application/x-npz",
    "svg": "image/svg+xml",
}

_AT_ONCE, _TABLE_BYTES = 2**19, 2**22  # Bytes of arrays.
_MOST_CHARACTERS = 2**27
_TEXT = pa.dictionary(pa.int32(), pa.string())
_HARDLY_RECURRING = ("value", "feature_value", "standard_error", "interaction", "ice")
_FORMULA = r"^([=+\-@\t\r\n])"


def stream(
    format: DataFormat, result: Body, bulk: Bulk | None, offset: int = 0, limit: int | None = None
) -> Iterator[bytes]:
    """A page of the bulk or, without one, of the importances. A refusal comes from this call."""
    page, listed = (bulk or Bulk()).page(offset, limit), slice(offset, limit and offset + limit)
    if format == "json":
        paged = {} if bulk else {"importances": result["importances"][listed]}
        return _json(result | paged, page)
    if format == "npz":
        arrays = _arrays(page) if bulk else _columns(_importances(result)[listed])
        return _npz({name: _unpickled(values) for name, values in arrays})
    if bulk is None:
        table = _importances(result)[listed]
        return _tables(format, _schema([table]), [table])
    schema = _schema(_table(part.take(slice(0))) for part in page.parts())
    runs = (part.take(run) for part in page.parts() for run in part.runs(_TABLE_BYTES))
    return _tables(format, schema, map(_table, runs))


class _Sink(RawIOBase):
    """A file that cannot seek, and so can be sent while it is written."""

    def __init__(self) -> None:
        self._written: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._written.append(bytes(data))
        return len(self._written[-1])

    def drain(self) -> bytes:
        written, self._written = self._written, []
        return b"".join(written)


def _tables(
    format: DataFormat, schema: pa.Schema, tables: Iterable[pa.RecordBatch]
) -> Iterator[bytes]:
    writer = pyarrow.csv.CSVWriter if format == "csv" else _parquet_writer
    with writer(sink := _Sink(), schema) as out:
        for table in tables:
            columns = [_conformed(table, field, inert=format == "csv") for field in schema]
            out.write_batch(pa.record_batch(columns, schema=schema))
            yield sink.drain()
    yield sink.drain()


def _parquet_writer(file: _Sink, schema: pa.Schema) -> pyarrow.parquet.ParquetWriter:
    """Without Arrow's own schema, readers give text as text and not as categories."""
    recurring = [name for name in schema.names if name not in _HARDLY_RECURRING]
    return pyarrow.parquet.ParquetWriter(
        file, schema, use_dictionary=recurring, write_statistics=False, store_schema=False
    )


def _json(fields: Body, bulk: Bulk) -> Iterator[bytes]:
    others = Bulk({name: cube for name, cube in bulk.cubes.items() if ROW not in cube.axes})
    yield to_json(fields | others.lists())[:-1]
    for name in (name for name in bulk.cubes if name not in others):
        yield b",%b:[" % to_json(name)
        for at, strip in enumerate(_strips(bulk[name])):
            yield b"," * (at > 0) + to_json(as_lists(strip))[1:-1]
        yield b"]"
    if bulk.curves or fields.get("kind") == "curve":
        yield b',"curves":['
        for at, curve in enumerate(bulk.curves):
            yield b"," * (at > 0)
            yield from _json({}, curve)
        yield b"]"
    yield b"}"


def _npz(arrays: Arrays) -> Iterator[bytes]:
    """As `np.savez`, which would need each array in one piece."""
    with ZipFile(sink := _Sink(), "w") as archive:
        for name, values in arrays.items():
            header = {"descr": values.dtype.str, "fortran_order": False, "shape": values.shape}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                for strip in _strips(values) if values.shape else [values]:
                    member.write(np.ravel(strip).view(np.uint8).data)
                    yield sink.drain()
    yield sink.drain()


def _strips(values: Array) -> Iterator[Array]:
    step = len(values) * _AT_ONCE // max(values.nbytes, 1)
    return (np.asarray(values[some]) for some in spans(len(values), step))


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
    cells = ["" if cell is None else str(cell) for cell in np.asarray(values).flat]
    if len(cells) * max(map(len, cells), default=0) > _MOST_CHARACTERS:
        raise RefusalError(
            "limit_exceeded",
            "NumPy pads every text to the longest, which would take this result past "
            f"{_MOST_CHARACTERS:,} characters. Page it with `limit`, or ask for parquet.",
        )
    return np.array(cells, str).reshape(values.shape)


def _table(part: Bulk) -> pa.RecordBatch:
    """Its text is numbered first, since a long table repeats each name millions of times."""
    cubes, words = {}, {}
    for name, (axes, stored) in part.cubes.items():
        values = np.asarray(stored)
        if values.dtype == object:
            coded = _column(values.ravel()).dictionary_encode()
            values = coded.indices.fill_null(-1).to_numpy().reshape(values.shape)
            words[singular(name)] = coded.dictionary
        cubes[name] = Cube(axes, values)

    def decoded(name: str, cells: Array) -> pa.Array:
        if name not in words:
            return pa.array(cells, from_pandas=True)
        return pa.DictionaryArray.from_arrays(cells, words[name], mask=cells < 0, safe=False)

    columns = Bulk(cubes).table()
    return pa.record_batch({name: decoded(name, cells) for name, cells in columns.items()})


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
        if pa.string() in types or not types:  # Without rows, text has no type.
            return _TEXT
        return next(iter(types)) if len(types) == 1 else pa.float64()

    return pa.schema({name: common(types) for name, types in seen.items()})


def _conformed(part: pa.RecordBatch, field: pa.Field, *, inert: bool) -> pa.Array:
    if field.name not in part.schema.names or part[field.name].null_count == len(part):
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
