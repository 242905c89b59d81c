"""Who is the last neighbour, where several points are about equally far.

Rounding decides that, and values with few decimals make it common. onnxruntime would measure the
way to every point again. Here it measures only those to the few nearest.
"""

from functools import cached_property

import numpy as np

from hingeon.core.arrays import Array, Floats, spans
from hingeon.core.engines.boxes import Boxes
from hingeon.core.engines.searches import Search
from hingeon.core.model.graph import Graph, Port
from hingeon.core.model.session import Session

_RIVALS = 8, 32, 256  # How many points beyond the neighbours are looked at, in each try.
_BATCH_VALUES = 2**19


class Ties:
    """Rounding moves a distance by the share `relative` of it at most. Equal points have the same
    number in `twins`."""

    def __init__(self, graph: Graph, search: Search, relative: float, twins: Array) -> None:
        self._graph, self._search, self._relative = graph, search, relative
        self._stated, order = search.distances, twins.argsort(kind="stable")
        earlier_twins = np.arange(len(twins)) - twins[order].searchsorted(twins[order])
        self._eligible = order[earlier_twins < search.k]

    @cached_property
    def boxes(self) -> Boxes:
        """Without the points that are never chosen, for all the equal ones before them."""
        return Boxes.of(self._stated.points.astype(np.float64), self._stated.power, self._eligible)

    @cached_property
    def _session(self) -> Session:
        stated = self._stated
        port = Port(stated.points.dtype, (None, stated.points.shape[1]))
        inputs = {stated.input: port, stated.source: port}
        return Session(self._graph, inputs, [*dict.fromkeys([stated.output, self._search.ranked])])

    def broken(self, rows: Array) -> Floats:
        """A neighbour part's values for finite rows. NaN where too many points tie, or their
        distances' last digits depend on the other points."""
        if self._stated.expanded or self._stated.power not in (1, 2) or not len(rows):
            return np.full((len(rows), self._search.width), np.nan)
        whole_rows = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel()
        _, distinct, copies = np.unique(whole_rows, return_index=True, return_inverse=True)
        return self._distinct_broken(rows[distinct])[copies]

    def _distinct_broken(self, rows: Array) -> Floats:
        k, most = self._search.k, len(self._eligible)
        cells, left = np.full((len(rows), self._search.width), np.nan), np.arange(len(rows))
        for count in (min(k + rivals, most) for rivals in _RIVALS):
            for some in spans(len(left), _BATCH_VALUES // (count * rows.shape[1])):
                sums, numbers, _ = self.boxes.nearest(rows[left[some]], count)
                beyond = sums[:, -1] > sums[:, k - 1] * (1 + 2 * self._relative)
                if len(held := np.flatnonzero(beyond | (count == most))):
                    settled = left[some][held]
                    cells[settled] = self._chosen(rows[settled], np.sort(numbers[held]))
            left = left[np.isnan(cells[left, 0])]
        return cells

    def _chosen(self, rows: Array, numbers: Array) -> Floats:
        """A pair's distance is that of their difference from 0, to the last digit."""
        stated, search = self._stated, self._search
        gaps = rows.astype(stated.points.dtype)[:, None] - stated.points[numbers]
        gaps = gaps.reshape(-1, rows.shape[1])
        measured = self._session.run({stated.input: gaps, stated.source: np.zeros_like(gaps[:1])})
        sums, ranked = (measured[n].reshape(numbers.shape) for n in (stated.output, search.ranked))
        best = ranked.argsort(kind="stable")[:, : search.k]  # Of equals the earlier, as in TopK.
        columns = [np.take_along_axis(each, best, 1) for each in (numbers + 0.5, sums)]
        return np.hstack(columns)[:, : search.width]
