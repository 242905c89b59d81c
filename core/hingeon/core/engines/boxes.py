"""Nearest neighbours among many points of few columns: look only in the boxes that are near.

The boxes are a k-d tree's leaves, each drawn tight around its points. That matters, since a
shuffled row often lies far from all the points. Measuring the way to every box at once is quicker
than descending the tree.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Floats, aligned_zeros, thinned
from hingeon.core.engines import neighbours, twins
from hingeon.core.engines.jit import inlined, kernel
from hingeon.core.engines.lanes import above, larger, load, multiply_add, splat, store, where
from hingeon.core.engines.neighbours import (
    SCAN,
    NeighbourPart,
    add_terms,
    largest_value,
    no_farther,
    rounding_gap,
)
from hingeon.core.engines.part import ColumnSwap, predict, swap_whole_rows
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph

_MOST_COLUMNS, _FEWEST_POINTS = 12, 2000
_SAMPLE_POINTS = 256
_STEP = 16
# Seconds.
_TERM, _CANDIDATE, _NEIGHBOUR = 2e-10, 1e-9, 1e-7
_SCANNED_POINT = 4e-10  # For a swapped row. With few columns, the scan rules out little.


class Boxes(NamedTuple):
    points: Floats
    """(boxes, columns, points in a box). The last box is filled up with infinities."""
    numbers: Array
    """(boxes, points in a box)."""
    lows: Floats
    """(columns, boxes), as are the `highs`. Infinities fill the last vector."""
    highs: Floats
    power: float

    @classmethod
    def of(cls, points: Floats, power: float) -> "Boxes":
        size = SCAN * (1 + len(points) // 2**17)
        parts = list(_halved(points, np.arange(len(points)), size))
        numbers = np.stack([np.resize(part, size) for part in parts])
        held = np.array(points[numbers].swapaxes(1, 2), order="C")
        lows, highs = np.full((2, points.shape[1], -(-len(parts) // SCAN) * SCAN), np.inf)
        lows[:, : len(parts)], highs[:, : len(parts)] = held.min(axis=2).T, held.max(axis=2).T
        held[-1, :, len(parts[-1]) :] = np.inf
        return cls(held, numbers, lows, highs, power)

    def nearest(self, rows: Array, count: int) -> tuple[Floats, Array, int]:
        """(rows, count) sums of powers and points' numbers, and how many boxes were opened."""
        sums, numbers = np.full((len(rows), count), np.inf), np.zeros((len(rows), count), np.int64)
        room = aligned_zeros((3, max(self.lows.shape[1], self.numbers.shape[1])))
        return sums, numbers, _search(self, np.array(rows, float, order="C"), room, sums, numbers)


def _halved(points: Floats, numbers: Array, size: int) -> Iterator[Array]:
    """Runs of `size` points that lie together. Only the last may be shorter."""
    if len(numbers) <= size:
        yield numbers
        return
    some, middle = points[numbers], (len(numbers) + size - 1) // size // 2 * size
    for half in np.split(
        numbers[some[:, some.std(axis=0).argmax()].argpartition(middle)], [middle]
    ):
        yield from _halved(points, half, size)


class BoxPart:
    """Leaves to the `scan` each row whose last neighbour is not clear."""

    most_draws = twins.MOST_DRAWS

    def __init__(self, scan: NeighbourPart) -> None:
        self.input, self.output, self.head = scan.input, scan.output, scan.head
        self.engine, self.width, self.dtype = scan.engine, scan.width, scan.dtype
        self.keeps_ties, self._scan, points = scan.keeps_ties, scan, scan.points.columns.T
        self._boxes = Boxes.of(points, scan.points.power)
        shuffled = thinned(points, _SAMPLE_POINTS).copy()
        rows = np.arange(len(shuffled))
        shuffled[rows, rows % points.shape[1]] = shuffled[rows[::-1], rows % points.shape[1]]
        _, clear, opened = self._nearest(shuffled)
        boxes, columns, size = self._boxes.points.shape
        looks = (boxes + size * opened / len(rows)) * (_TERM * columns + _CANDIDATE)
        self.row_cost = looks + _NEIGHBOUR * scan.points.k + (1 - clear.mean()) * scan.cost([], 0)

    def slack(self, columns: Columns) -> float:
        return self._scan.slack(columns)

    def cost(self, places: Sequence[Array], draws: int) -> float:
        return float(self.row_cost * (1 + draws * sum(len(place) > 0 for place in places)))

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        return swap_whole_rows(swap, self._run, self.width)

    def _run(self, rows: Array) -> Floats:
        tame = abs(rows).max(axis=1) < largest_value(rows.shape[1], self._boxes.power)
        cells, clear, _ = self._nearest(np.where(tame[:, None], rows, 0))
        if (left := ~(clear & tame)).any():
            cells[left] = predict(self._scan, Columns.unowned(rows[left]))
        return cells

    def _nearest(self, rows: Array) -> tuple[Floats, Array, int]:
        """The part's values; where the next point is too far for rounding to bring it in; and how
        many boxes were opened."""
        points = self._scan.points
        if rows.shape[1] != len(points.columns):
            raise ValueError("the points do not fit the node's input")
        sums, numbers, opened = self._boxes.nearest(rows, points.k + 1)
        clear = sums[:, -1] - sums[:, -2] > rounding_gap(points, sums[:, -2], 0)
        return np.hstack([numbers[:, :-1] + 0.5, sums[:, :-1]])[:, : self.width], clear, opened


def recognise(graph: Graph, node: NodeProto) -> BoxPart | NeighbourPart | None:
    """The quicker of the two."""
    if not (scan := neighbours.recognise(graph, node)):
        return None
    (columns, count), k, power = scan.points.columns.shape, scan.points.k, scan.points.power
    if columns > _MOST_COLUMNS or count < max(_FEWEST_POINTS, 2 * k) or power not in (1, 2):
        return scan
    return boxed if (boxed := BoxPart(scan)).row_cost < _SCANNED_POINT * count else scan


@inlined
def _measure_ways(boxes: Boxes, row: Floats, ways: Floats, spare: Floats) -> float:
    """Write the least sum of powers to a point in each box, and give the least of them all."""
    count, least = boxes.lows.shape[1], splat(np.inf, _STEP)
    for first in range(0, count, _STEP):
        way = splat(0.0, _STEP)
        for column in range(len(row)):
            at, value = column * count + first, splat(row[column], _STEP)
            gap = larger(load(boxes.lows, at, _STEP) - value, value - load(boxes.highs, at, _STEP))
            gap = larger(gap, 0.0)
            way = multiply_add(gap, gap, way) if boxes.power == 2 else way + gap
        store(ways, first, way)
        least = where(above(least, way), way, least)
    store(spare, 0, least)
    lowest = np.inf
    for lane in range(_STEP):
        lowest = min(lowest, spare[lane])
    return lowest


@kernel
def _search(boxes: Boxes, rows: Floats, room: Floats, sums: Floats, numbers: Array) -> int:
    (count, columns, size), last, opened = boxes.points.shape, sums.shape[1] - 1, 0
    zeros, ways, distances, power = room[0], room[1], room[2], boxes.power
    near_boxes, near_points = np.empty(count, np.int64), np.empty(size, np.int64)
    for row in range(len(rows)):
        best, found = sums[row], numbers[row]
        least = _measure_ways(boxes, rows[row], ways, distances)
        for nearest_only in (True, False):  # The nearest boxes' points rule most others out.
            limit = least if nearest_only else best[last]
            for each in range(no_farther(ways, count, limit, near_boxes)):
                box = near_boxes[each]
                if ways[box] >= best[last]:
                    continue
                ways[box], opened = np.inf, opened + 1
                for column in range(columns):
                    so_far, value = distances if column else zeros, rows[row, column]
                    add_terms(distances, so_far, boxes.points[box, column], size, value, power, 1.0)
                for near in range(no_farther(distances, size, best[last], near_points)):
                    point, at = near_points[near], last
                    if distances[point] < best[last]:
                        while at and best[at - 1] > distances[point]:
                            best[at], found[at], at = best[at - 1], found[at - 1], at - 1
                        best[at], found[at] = distances[point], boxes.numbers[box, point]
    return opened
