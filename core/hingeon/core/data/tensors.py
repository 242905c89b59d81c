"""Named arrays as a table: .npy and .npz files, and data that is in memory already."""

import math
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa

from hingeon.core.arrays import Array, spans
from hingeon.core.data.cells import Cells, from_objects, narrow
from hingeon.core.data.header import check_names
from hingeon.core.data.numerals import Notation
from hingeon.core.data.table import Block, Column, Table, require_rows
from hingeon.core.errors import RefusalError
from hingeon.core.limits import Limits

_SPAN_CELLS = 2**20


class ArrayTable(Table):
    """A data frame's `columns`, then `arrays` flattened to a column per element of a row.

    Arrays that are its `own`, and so cannot change, go to a model uncopied where they fit it.
    """

    def __init__(
        self,
        arrays: Mapping[str, Array],
        columns: Sequence[tuple[str, pa.Array]] = (),
        limits: Limits | None = None,
        *,
        own: bool = False,
    ) -> None:
        tensors = [field for name, array in arrays.items() for field in _fields(name, array)]
        self._rows = _row_count([*columns, *tensors])
        widths = [1] * len(columns) + [math.prod(array.shape[1:]) for _, array in tensors]
        if limits:
            limits.enforce("max_columns", sum(widths), "Columns in the table")
        flattened = [element_names(name, array.shape[1:]) for name, array in tensors]
        self.names = (*(name for name, _ in columns), *(n for part in flattened for n in part))
        check_names(self.names, limits)
        self.arrays = {name: part for (name, _), part in zip(tensors, flattened, strict=True)}
        self.shapes = {name: array.shape[1:] for name, array in tensors}
        self._parts = [part for _, part in (*columns, *tensors)]
        self._own = dict(tensors) if own else {}
        self._starts = np.cumsum([0, *widths])

    def read(
        self, blocks: Sequence[Block], extras: Sequence[str]
    ) -> tuple[list[Array], dict[str, Column]]:
        notation = Notation()
        filled = [self._fill(block, notation) for block in blocks]
        notation.settle()
        return filled, {name: self._cells(name, notation) for name in extras}

    def place(self, row: int) -> str:
        return f"row {row + 1} (index {row})"

    def _place_from(self, start: int, row: int) -> str:
        return self.place(start + row)

    def _fill(self, block: Block, notation: Notation) -> Array:
        """Copy each numeric array's columns together, and convert any others singly."""
        for name, array in self._own.items():
            fits = array.dtype == block.dtype and not block.categories
            if fits and self.arrays[name] == tuple(block.columns):
                return np.ascontiguousarray(array).reshape(self._rows, -1)
        filled = np.empty((self._rows, len(block.columns)), block.dtype)
        names = np.array(block.columns, object)
        positions = np.fromiter(map(self.column_index.__getitem__, block.columns), np.intp)
        owners = np.searchsorted(self._starts, positions, "right") - 1
        singly = np.isin(positions, [self.column_index.get(name, -1) for name in block.categories])
        for owner in np.unique(owners):
            part, mine = self._parts[owner], (owners == owner) & ~singly
            numeric = isinstance(part, np.ndarray) and part.dtype.kind in "biuf"
            if not numeric or block.dtype.hasobject or not mine.any():
                singly |= mine
                continue
            into, taken = _run(np.flatnonzero(mine)), _run(positions[mine] - self._starts[owner])
            for span in spans(self._rows, _SPAN_CELLS // part[0].size):
                numbers = part[span].reshape(span.stop - span.start, -1)[:, taken]
                place = partial(self._place_from, span.start)
                filled[span, into] = narrow(numbers, block.dtype, names[into], place)
        for at in np.flatnonzero(singly):
            levels = block.categories.get(names[at])
            filled[:, at] = self._cells(names[at], notation).typed(block.dtype, levels)
        return filled

    def _cells(self, name: str, notation: Notation) -> Cells:
        position = self.column_index[name]
        owner = np.searchsorted(self._starts, position, "right") - 1
        values = self._parts[owner]
        if isinstance(values, np.ndarray):
            element = np.unravel_index(position - self._starts[owner], values.shape[1:])
            values = _to_arrow(values[:, *element])
        return Cells(name, values, self.place, notation)


def _fields(name: str, array: Array) -> list[tuple[str, Array]]:
    """The array itself or, for a structured one, its fields."""
    if array.ndim == 0:
        raise RefusalError(
            "unsupported_table",
            f"The array {name!r} is a single value, where one entry for each row is needed.",
        )
    if array.dtype.names is None:
        return [(name, array)]
    return [part for field in array.dtype.names for part in _fields(field, array[field])]


def _row_count(parts: Sequence[tuple[str, Array]]) -> int:
    first_with = {len(part): name for name, part in reversed(parts)}
    if len(first_with) > 1:
        counts = " and ".join(f"{name!r} has {rows:,}" for rows, name in first_with.items())
        raise RefusalError(
            "unequal_arrays", f"The arrays must all have the same number of rows, but {counts}."
        )
    rows = next(iter(first_with), 0)
    require_rows(rows)
    return rows


def element_names(name: str, shape: Sequence[int]) -> tuple[str, ...]:
    """The columns that an array's rows of this shape become."""
    if not shape:
        return (name,)
    if 0 in shape:
        return ()
    indices = product(*(map(str, range(size)) for size in shape))
    return tuple(f"{name}[{index}]" for index in map(",".join, indices))


def _run(positions: Array) -> Array | slice:
    """Consecutive positions as a slice, which NumPy copies many times sooner."""
    if (np.diff(positions) == 1).all():
        return slice(positions[0], positions[-1] + 1)
    return positions


def _to_arrow(column: Array) -> pa.Array:
    kind = column.dtype.kind
    if kind == "f" and column.itemsize != 4:
        return pa.array(column.astype(np.float64))
    if kind in "biuf":
        return pa.array(column.astype(column.dtype.newbyteorder("=")))
    if kind == "U":  # Damage can leave code points that Python will not make a str of.
        points = column.astype(column.dtype.newbyteorder("=")).view(np.uint32)
        if (points > sys.maxunicode).any():
            raise RefusalError("damaged_table", "An array of text is damaged. Save it again.")
    if kind == "S":
        return from_objects([cell.decode(errors="replace") for cell in column.tolist()])
    return from_objects((column.astype(str) if kind in "mM" else column).tolist())
