"""Nearest neighbours among many points of few columns, where a k-d tree beats any scan."""

from collections.abc import Sequence

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Floats, thinned
from hingeon.core.engines import neighbours, twins
from hingeon.core.engines.neighbours import NeighbourPart, largest_value
from hingeon.core.engines.part import ColumnSwap, predict, swap_whole_rows
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph

_QUERY = 2e-8  # Seconds, times the neighbours and a few more.
_GROWTH = 1.7  # With each column.
_SCANNED_POINT = 4e-10  # Seconds for a swapped row. With few columns, the scan rules out little.
_LEAF_POINTS = 32
_SAMPLE_POINTS = 256


class KdTreePart:
    """Leaves to the `scan` each row whose last neighbour is not clear."""

    most_draws = twins.MOST_DRAWS

    def __init__(self, scan: NeighbourPart) -> None:
        from scipy.spatial import KDTree

        self.input, self.output, self.head = scan.input, scan.output, scan.head
        self.engine, self.width, self.dtype = scan.engine, scan.width, scan.dtype
        self.keeps_ties, self._scan = scan.keeps_ties, scan
        self._tree = KDTree(scan.points.columns.T, _LEAF_POINTS)
        unclear = 1 - self._nearest(thinned(self._tree.data, _SAMPLE_POINTS))[1].mean()
        self.row_cost = float(_query_cost(scan) + unclear * scan.cost([], 0))

    def slack(self, columns: Columns) -> float:
        return self._scan.slack(columns)

    def cost(self, places: Sequence[Array], draws: int) -> float:
        return self.row_cost * (1 + draws * sum(len(place) > 0 for place in places))

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        return swap_whole_rows(swap, self._run, self.width)

    def _run(self, rows: Array) -> Floats:
        tame = abs(rows).max(axis=1) < largest_value(rows.shape[1], self._scan.points.power)
        cells, clear = self._nearest(np.where(tame[:, None], rows, 0))
        if (left := ~(clear & tame)).any():
            cells[left] = predict(self._scan, Columns(rows[left], np.full(rows.shape[1], -1)))
        return cells

    def _nearest(self, rows: Array) -> tuple[Floats, Array]:
        """The part's values, and where the next point is too far for rounding to bring it in."""
        points = self._scan.points
        distances, numbers = self._tree.query(rows, points.k + 1, p=points.power)
        sums = distances**points.power
        clear = sums[:, -1] - sums[:, -2] > points.relative * sums[:, -2] + points.absolute
        return np.hstack([numbers[:, :-1] + 0.5, sums[:, :-1]])[:, : self.width], clear


def recognise(graph: Graph, node: NodeProto) -> KdTreePart | NeighbourPart | None:
    """The quicker of the two."""
    if not (scan := neighbours.recognise(graph, node)):
        return None
    points = scan.points
    a_cell = _SCANNED_POINT * len(points.twins)
    if points.power < 1 or points.k == len(points.twins) or _query_cost(scan) > a_cell:
        return scan
    return tree if (tree := KdTreePart(scan)).row_cost < a_cell else scan


def _query_cost(scan: NeighbourPart) -> float:
    return _QUERY * (scan.points.k + 8) * _GROWTH ** min(len(scan.points.columns), 50)
