"""Fill blocks from a stream of record batches, so that a file is never held whole."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hingeon.core.arrays import Array
from hingeon.core.data.cells import Cells, Place, narrow, spelled_out
from hingeon.core.data.numerals import Notation
from hingeon.core.data.table import Block, Column, Table, require_rows

Batch = tuple[pa.RecordBatch, Array]
"""Some rows, and the number by which the user knows each."""


class BatchedTable(Table):
    """A format that yields its rows a batch at a time."""

    _row_numbers: Array | None = None

    @abstractmethod
    def batches(self, columns: list[str], floats: set[str]) -> Iterator[Batch]:
        """Yield at least `columns`. A text format may parse those among `floats` as float64."""

    def read(
        self, blocks: Sequence[Block], extras: Sequence[str]
    ) -> tuple[list[Array], dict[str, Column]]:
        wanted = [name for block in blocks for name in block.columns]
        floats = set(wanted).difference(
            extras,
            *(block.categories if block.dtype.kind == "f" else block.columns for block in blocks),
        )
        columns = list(dict.fromkeys([*wanted, *extras])) or [self.names[0]]
        return self._gather(blocks, extras, columns, floats)

    def _gather(
        self, blocks: Sequence[Block], extras: Sequence[str], columns: list[str], floats: set[str]
    ) -> tuple[list[Array], dict[str, Column]]:
        notation = Notation()
        piles = [_Pile(block.dtype) for block in blocks]
        kept: dict[str, list[pa.Array]] = {name: [] for name in extras}
        numbers = []
        for batch, rows in self.batches(columns, floats):
            numbers.append(rows)
            for block, pile in zip(blocks, piles, strict=True):
                pile.add(_fill(block, batch, _placing(rows), notation))
            for name, pieces in kept.items():
                pieces.append(spelled_out(batch[name]))
                notation.glance(name, pieces[-1])
            if floats and notation.has_decimal_commas:
                # Beside these, 1.234 may count thousands, so no cell can go unexamined.
                piles.clear()
                return self._gather(blocks, extras, columns, set())
        count = sum(map(len, numbers))
        require_rows(count)
        notation.settle()
        self._row_numbers = np.concatenate(numbers)
        place = _placing(self._row_numbers)
        return (
            [pile.array().reshape(count, -1) for pile in piles],
            {name: Cells(name, _joined(pieces), place, notation) for name, pieces in kept.items()},
        )

    def place(self, row: int) -> str:
        if self._row_numbers is None:
            self.read([], [])
        assert self._row_numbers is not None
        return _placing(self._row_numbers)(row)


class _Pile:
    """An array of unknown length. A bytearray grows in place, where joining pieces takes double."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._dtype = dtype
        self._bytes = bytearray()
        self._objects: list[Array] = []

    def add(self, rows: Array) -> None:
        if self._dtype.hasobject:
            self._objects.append(rows)
        else:
            self._bytes += rows.ravel().view(np.uint8).data

    def array(self) -> Array:
        if self._dtype.hasobject:
            return np.concatenate(self._objects)
        return np.frombuffer(self._bytes, self._dtype)


def matrix(batch: pa.RecordBatch) -> Array:
    """Float columns as one (rows, columns) array, with NaN for null."""
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False))


def _fill(block: Block, batch: pa.RecordBatch, place: Place, notation: Notation) -> Array:
    """One batch's rows of a block. Columns that are floats already are cast all at once."""
    batch = batch.select(block.columns)
    floats = (pa.float64(), pa.float32()) if block.dtype.kind == "f" else ()
    ready = [
        at
        for at, kind in enumerate(batch.schema.types)
        if kind in floats and block.columns[at] not in block.categories
    ]
    if ready and len(ready) == len(block.columns):
        return narrow(matrix(batch), block.dtype, block.columns, place)
    filled = np.empty((len(batch), len(block.columns)), block.dtype, order="F")
    if ready:
        names = [block.columns[at] for at in ready]
        filled[:, ready] = narrow(matrix(batch.select(ready)), block.dtype, names, place)
    for at in sorted(set(range(len(block.columns))).difference(ready)):
        name = block.columns[at]
        cells = Cells(name, batch.column(at), place, notation)
        filled[:, at] = cells.typed(block.dtype, block.categories.get(name))
    return filled


def _placing(numbers: Array) -> Place:
    return lambda row: f"row {numbers[row]}"


def _joined(pieces: list[pa.Array]) -> pa.Array:
    if len({piece.type for piece in pieces}) > 1:
        pieces = [piece.cast(pa.string()) for piece in pieces]
    return pa.concat_arrays(pieces)
