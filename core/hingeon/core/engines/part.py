"""What a fast engine supplies: a quick stand-in for one heavy node of the graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike
from onnx import NodeProto

from hingeon.core.arrays import Array, Arrays, Floats, spans, thinned
from hingeon.core.engines.twins import run_distinct
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph

FLOAT32 = np.dtype(np.float32)
ROUNDING = 1e-6
"""How far float32 takes a sum, at most in practice, as a share of its terms' magnitudes."""
_BATCH_VALUES, _BATCH_ROWS, _STRIP_VALUES = 2**18, 8192, 2**19


@dataclass(frozen=True)
class ColumnSwap:
    """A `Swap`, in terms of the columns of one column-wise tensor."""

    columns: Columns
    rows: slice
    places: Sequence[Array]
    """The columns of each player. Some may have none."""
    source: Columns
    donors: Array

    def packed(self, dtype: np.dtype[Any], width: int) -> "Packed":
        """The swap as kernels take it, for a node that reads `width` columns as this type."""
        if self.columns.values.shape[1] != width:
            raise ValueError("the node's weights do not fit its input")
        values, source = (_typed(each, dtype) for each in (self.columns, self.source))
        places = np.concatenate([np.empty(0, np.int64), *self.places])
        starts = np.cumsum([0, *map(len, self.places)])
        donors = np.require(self.donors, np.int32, ["C", "W"])
        return Packed(values[self.rows], source, donors, places, starts)

    def strip(self, some: slice) -> "ColumnSwap":
        """For some of its rows."""
        rows = slice(self.rows.start + some.start, self.rows.start + some.stop)
        return replace(self, rows=rows, donors=np.ascontiguousarray(self.donors[:, some]))

    def stack(self, width: int, dtype: DTypeLike) -> Array:
        """Room for (players, draws, rows, width) values."""
        return np.empty((len(self.places), *self.donors.shape, width), dtype)


class Packed(NamedTuple):
    values: Array
    """(rows, columns), of the swap's rows alone."""
    source: Array
    donors: Array
    places: Array
    starts: Array
    """Player p's columns are `places[starts[p] : starts[p + 1]]`."""

    def decline_beyond(self, limit: float, own: Array, swapped: Array) -> None:
        """Leave to onnxruntime the rows with a value that is missing, or would overflow there."""
        if not -limit < self.values.min() <= self.values.max() < limit:
            rows = ~(np.abs(self.values) < limit).all(axis=1)
            own[rows] = swapped[:, :, rows] = np.nan


def _typed(columns: Columns, dtype: np.dtype[Any]) -> Array:
    """Contiguous and writable too, since numba would compile again for any other layout."""
    return columns.memo.get(dtype, lambda: np.require(columns.values, dtype, ["C", "W"]))


def typical_sizes(columns: Columns) -> Floats:
    """Each column's mean magnitude, in a sample of its finite values."""

    def measure() -> Floats:
        sample = np.abs(thinned(columns.values, 256), dtype=np.float64)
        return np.asarray(np.nan_to_num(sample, posinf=0).mean(axis=0))

    return columns.memo.get(typical_sizes, measure)


class Part(Protocol):
    """Computes `output`, of shape (rows, width), from the column-wise tensor `input`.

    `head` then leads from `output` to the tensors that the heavy node wrote, so that links,
    labels and all later nodes stay onnxruntime's work.
    """

    engine: str
    input: str
    output: str
    width: int
    dtype: np.dtype[Any]
    head: list[NodeProto]
    keeps_ties: bool
    """Whether equal rows get equal values, whichever swaps led to them."""
    most_draws: int
    """A swap with more draws has fewer rows."""

    def slack(self, columns: Columns) -> float:
        """How far rounding may take a value from onnxruntime's, on such rows. 0 if not at all."""

    def cost(self, places: Sequence[Array], draws: int) -> float:
        """Expected CPU seconds for one row of a swap, from the graph alone."""

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        """The rows' own (rows, width) values, and (players, draws, rows, width) after swaps.

        With no players this is plain prediction. Any float type will do. A row that the part
        cannot vouch for holds a NaN, and onnxruntime runs it instead.
        """


def predict(part: Part, columns: Columns) -> Array:
    """(rows, width), with no swap."""
    count = len(columns.values)
    nobody = np.empty((0, count), np.int32)
    return part.swap(ColumnSwap(columns, slice(0, count), [], columns, nobody))[0]


def in_strips(
    swap: ColumnSwap, run: Callable[[ColumnSwap], tuple[Array, Array]], inner: int, width: int
) -> tuple[Array, Array]:
    """`Part.swap`, a few rows at a time, for one that goes by way of `inner` values a row."""
    count, values_a_row = swap.donors.shape[1], (1 + len(swap.places) * len(swap.donors)) * inner
    own, swapped = np.empty((count, width)), swap.stack(width, float)
    for some in spans(count, max(_STRIP_VALUES // values_a_row, 32)):
        own[some], swapped[:, :, some] = run(swap.strip(some))
    return own, swapped


def swap_whole_rows(
    swap: ColumnSwap, run: Callable[[Array], Array], width: int
) -> tuple[Array, Array]:
    """`Part.swap` for one that can only `run` whole rows. It may have `twins.MOST_DRAWS`."""

    def named(tensors: Arrays) -> Arrays:
        return {"": run(tensors[""])}

    values = swap.columns.values[swap.rows]
    batch = min(_BATCH_VALUES // values.shape[1] + 1, _BATCH_ROWS)
    own = np.concatenate([run(values[some]) for some in spans(len(values), batch)])
    swapped = swap.stack(width, float)
    for at, place in enumerate(swap.places):
        given = {"": values}, {"": own}, swap.donors, {"": (swap.source.values, place)}
        swapped[at] = run_distinct(named, batch, *given)[""] if len(place) else own
    return own, swapped


Recogniser = Callable[[Graph, NodeProto], Part | None]
"""Gives the part that can stand in for a node, if any can."""
