"""The `kernel` engine for any other use of distances to fixed points, as in a Gaussian process.

onnxruntime takes the points one by one. Here a row's sums over its unswapped columns serve all
the draws. What the graph makes of the distances stays onnxruntime's work.
"""

from collections.abc import Sequence

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Floats, aligned_zeros
from hingeon.core.engines.base import MOST_DRAWS
from hingeon.core.engines.jit import inlined, kernel
from hingeon.core.engines.neighbours import add_terms
from hingeon.core.engines.part import ROUNDING, ColumnSwap, Packed
from hingeon.core.engines.searches import Distances, largest_value, read_distances
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph

_TERM = 2e-10  # Seconds.


class DistancePart:
    """For each point, the sum of `|input − point| ** power`."""

    engine = "kernel"
    keeps_ties = False
    most_draws = MOST_DRAWS

    def __init__(self, stated: Distances) -> None:
        self.input, self.output, self._power = stated.input, stated.output, stated.power
        self.dtype, self.width = stated.points.dtype, len(stated.points)
        self.head: list[NodeProto] = []
        self._columns = stated.points.T.astype(np.float64, order="C")

    def slack(self, columns: Columns) -> float:
        return float(ROUNDING * (self._columns.std(axis=1) ** self._power).sum())

    def cost(self, places: Sequence[Array], draws: int) -> float:
        passes = len(self._columns) * (1 + len(places)) + draws * 2 * sum(map(len, places))
        return _TERM * self.width * passes * (1 if self._power in (1, 2) else 50)

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        packed = swap.packed(np.dtype(np.float64), len(self._columns))
        own = np.empty((len(packed.values), self.width), self.dtype)
        swapped, room = swap.stack(self.width, self.dtype), aligned_zeros((3, self.width))
        _swap_distances(packed, self._columns, self._power, room, own, swapped)
        packed.decline_beyond(largest_value(len(self._columns), self._power), own, swapped)
        return own, swapped


def recognise(graph: Graph, node: NodeProto) -> DistancePart | None:
    stated = read_distances(graph, node)
    return DistancePart(stated) if stated and not stated.expanded else None


@kernel
def _swap_distances(
    swap: Packed, points: Floats, power: float, room: Floats, own: Array, swapped: Array
) -> None:
    values, source, donors, places, starts = swap
    (columns, count), zeros, rest, moved = points.shape, room[0], room[1], room[2]
    kept = np.ones(columns, np.bool_)
    for row in range(len(values)):
        for player in range(-1, len(starts) - 1):  # The first swaps nothing.
            place = places[starts[player] : starts[player + 1]] if player >= 0 else places[:0]
            for column in place:
                kept[column] = False
            sums = zeros
            for column in range(columns):
                if kept[column]:
                    add_terms(rest, sums, points[column], count, values[row, column], power, 1.0)
                    sums = rest
                kept[column] = True
            if player < 0:
                _copy(sums, own[row])
                continue
            for draw in range(len(donors)):
                donor, changed, base = source[donors[draw, row]], False, sums
                for column in place:
                    changed |= donor[column] != values[row, column]
                    add_terms(moved, base, points[column], count, donor[column], power, 1.0)
                    base = moved
                if changed:
                    _copy(moved, swapped[player, draw, row])
                else:
                    _copy(own[row], swapped[player, draw, row])


@inlined
def _copy(values: Array, into: Array) -> None:
    """Far sooner than numba's assignment to a slice."""
    for at in range(len(into)):
        into[at] = values[at]
