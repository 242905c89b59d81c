"""The `kernel` engine for nearest neighbours among many points of few columns."""

from collections.abc import Sequence

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Floats, thinned
from hingeon.core.engines import neighbours, twins
from hingeon.core.engines.neighbours import NeighbourPart, rounding_gap
from hingeon.core.engines.part import ColumnSwap, predict, swap_whole_rows
from hingeon.core.engines.searches import largest_value
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph

_MOST_COLUMNS, _FEWEST_POINTS = 12, 400
_SAMPLE_POINTS = 256
# Seconds.
_TERM, _CANDIDATE, _NEIGHBOUR = 7e-11, 4e-10, 7e-8
_SCANNED_POINT = 4e-10  # For a swapped row. With few columns, the scan rules out little.


class BoxPart:
    """Leaves to the `scan` each row whose last neighbour stays unclear."""

    most_draws = twins.MOST_DRAWS

    def __init__(self, scan: NeighbourPart) -> None:
        self.input, self.output, self.head = scan.input, scan.output, scan.head
        self.engine, self.width, self.dtype = scan.engine, scan.width, scan.dtype
        self.keeps_ties, self._scan, points = scan.keeps_ties, scan, scan.points.columns.T
        self._boxes = scan.ties.boxes
        shuffled = thinned(points, _SAMPLE_POINTS).copy()
        rows = np.arange(len(shuffled))
        shuffled[rows, rows % points.shape[1]] = shuffled[rows[::-1], rows % points.shape[1]]
        cells, opened = self._nearest(shuffled)
        _, columns, size = self._boxes.points.shape
        looks = size * (1 + opened / len(rows)) * (_TERM * columns + _CANDIDATE)
        scanned = np.isnan(cells[:, 0]).mean() * scan.cost([], 0)
        self.row_cost = looks + _NEIGHBOUR * scan.points.k + scanned

    def slack(self, columns: Columns) -> float:
        return self._scan.slack(columns)

    def cost(self, places: Sequence[Array], draws: int) -> float:
        return float(self.row_cost * (1 + draws * sum(len(place) > 0 for place in places)))

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        return swap_whole_rows(swap, self._run, self.width)

    def _run(self, rows: Array) -> Floats:
        tame = abs(rows).max(axis=1) < largest_value(rows.shape[1], self._boxes.power)
        cells, _ = self._nearest(np.where(tame[:, None], rows, 0))
        if (left := np.isnan(cells[:, 0]) | ~tame).any():
            cells[left] = predict(self._scan, Columns.unowned(rows[left]))
        return cells

    def _nearest(self, rows: Array) -> tuple[Floats, int]:
        """The part's values, or NaN where they are unclear; and how many boxes were opened."""
        points = self._scan.points
        if rows.shape[1] != len(points.columns):
            raise ValueError("the points do not fit the node's input")
        sums, numbers, opened = self._boxes.nearest(rows, points.k + 1)
        cells = np.hstack([numbers[:, :-1] + 0.5, sums[:, :-1]])[:, : self.width]
        cells[sums[:, -1] - sums[:, -2] <= rounding_gap(points, sums[:, -2], 0)] = np.nan
        return self._scan.ties.settled(rows, cells), opened


def recognise(graph: Graph, node: NodeProto) -> BoxPart | NeighbourPart | None:
    """The quicker of the two."""
    if not (scan := neighbours.recognise(graph, node)):
        return None
    (columns, count), k, power = scan.points.columns.shape, scan.points.k, scan.points.power
    if columns > _MOST_COLUMNS or count < max(_FEWEST_POINTS, 2 * k) or power not in (1, 2):
        return scan
    boxed = BoxPart(scan)
    return boxed if boxed.row_cost < _SCANNED_POINT * count + _NEIGHBOUR * k else scan
