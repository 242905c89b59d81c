"""A full result, or a page of it, as JSON, CSV, Parquet or NumPy arrays.

Each is sent a little at a time: as Python objects or as text, a large result would take many
times the memory of its arrays, and one long call would hold up every other request.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import RawIOBase
from typing import Any, Literal
from zipfile import ZipFile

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
from hingeon.worker.chunks import by_curve, split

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

_Strips = Iterator[tuple[str, list[Array]]]
"""Named arrays, each as runs of its rows."""


def stream(format: DataFormat, result: Body, pages: Sequence[Bulk], rows: slice) -> Iterator[bytes]:
    """`pages` are the runs of a bulk's rows to write. Without any, `rows` pages the importances.

    Any refusal comes from this call, before the first byte.
    """
    if not pages:
        result = result | {"importances": result["importances"][rows]}
    if format == "json":
        return _json(result, pages or [Bulk()])
    if format == "npz":
        arrays = _strips(pages) if pages else _columns(_importances(result))
        return _npz({name: _unpickled(strips) for name, strips in arrays})
    if not pages:
        table = _importances(result)
        return _tables(format, _schema([table]), [table])
    by_part = zip(*(page.parts() for page in pages), strict=True)
    parts = [_Coded(page) for own in by_part for page in own]
    schema = _schema(part.table(part.bulk.take(slice(0))) for part in parts)
    return _tables(format, schema, (part.table(p) for part in parts for _, p in split(part.bulk)))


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


def _json(fields: Body, pages: Sequence[Bulk]) -> Iterator[bytes]:
    cubes = pages[0].cubes
    others = Bulk({name: cube for name, cube in cubes.items() if ROW not in cube.axes})
    yield to_json(fields | others.lists())[:-1]
    for name in (name for name in cubes if name not in others):
        yield b",%b:[" % to_json(name)
        runs = (run for page in pages for _, run in split(Bulk({name: page.cubes[name]}), _AT_ONCE))
        for at, run in enumerate(runs):
            yield b"," * (at > 0) + to_json(run.lists()[name])[1:-1]
        yield b"]"
    if pages[0].curves or fields.get("kind") == "curve":
        yield b',"curves":['
        for at, curve in enumerate(by_curve(pages)):
            yield b"," * (at > 0)
            yield from _json({}, curve)
        yield b"]"
    yield b"}"


def _npz(arrays: Mapping[str, list[Array]]) -> Iterator[bytes]:
    """As `np.savez`, which would need each array in one piece."""
    with ZipFile(sink := _Sink(), "w") as archive:
        for name, strips in arrays.items():
            first = strips[0]
            shape = (sum(map(len, strips)), *first.shape[1:]) if first.ndim else ()
            header = {"descr": first.dtype.str, "fortran_order": False, "shape": shape}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                for strip in strips:
                    member.write(np.ravel(strip).view(np.uint8).data)
                    yield sink.drain()
    yield sink.drain()


def _strips(pages: Sequence[Bulk], prefix: str = "") -> _Strips:
    for name, cube in pages[0].cubes.items():
        yield prefix + name, [page[name] for page in (pages if ROW in cube.axes else pages[:1])]
    for at, curve in enumerate(by_curve(pages)):
        yield from _strips(curve, f"curves/{at}/")


def _columns(table: pa.RecordBatch) -> _Strips:
    return ((name, [table[name].to_numpy(zero_copy_only=False)]) for name in table.schema.names)


def _unpickled(strips: list[Array]) -> list[Array]:
    """Objects as text, with "" for none, so that NumPy loads the file without pickle."""
    if strips[0].dtype != object:
        return strips
    values = np.concatenate(strips) if len(strips) > 1 else strips[0]
    cells = ["" if cell is None else str(cell) for cell in values.flat]
    if len(cells) * max(map(len, cells), default=0) > _MOST_CHARACTERS:
        raise RefusalError(
            "limit_exceeded",
            "NumPy pads every text to the longest, which would take this result past "
            f"{_MOST_CHARACTERS:,} characters. Page it with `limit`, or ask for parquet.",
        )
    return [np.array(cells, str).reshape(values.shape)]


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
