"""Who is the last neighbour, where several points are about equally far.

Rounding decides that, and values with few decimals make it common. onnxruntime would measure the
way to every point again. Here it measures only those to the few nearest. So it does where
neighbours weigh by their distances, whose digits then need no second look.
"""

from functools import cached_property

import numpy as np

from hingeon.core.arrays import Array, Floats, spans
from hingeon.core.engines.boxes import Boxes
from hingeon.core.engines.searches import Search, largest_value
from hingeon.core.model.graph import Graph, Port
from hingeon.core.model.session import Session

_RIVALS = 8, 32, 256  # How many points beyond the neighbours are looked at, in each try.
UNDERFLOW = 1e-36
"""Below this, a float32 square has lost digits."""
_BATCH_VALUES = 2**19


class Ties:
    """Rounding moves a distance by the share `relative` of it at most. Equal points have the same
    number in `twins`."""

    def __init__(self, graph: Graph, search: Search, relative: float, twins: Array) -> None:
        self._graph, self._search, self._relative = graph, search, relative
        self._stated, order = search.distances, twins.argsort(kind="stable")
        self.exact = not self._stated.expanded
        """In the expanded form, a distance's last digits depend on the other points."""
        count, columns = self._stated.points.shape
        self.measures = search.weighted and self.exact and search.k * columns < 2 * count
        """Whether all distances are measured again. Among few points, a nudge costs less."""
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

    def unsettled(self, cells: Floats) -> Array:
        """Of a neighbour part's values: those that hold a tie, as a NaN, or are measured."""
        return np.asarray(np.isnan(cells[..., 0]) | self.measures)

    def settled(self, rows: Array, cells: Floats) -> Floats:
        """The rows' values with onnxruntime's choice and digits, as far as these can be had."""
        stated, k = self._stated, self._search.k
        if not self.exact or not len(chosen := np.flatnonzero(self.unsettled(cells))):
            return cells
        chosen = chosen[abs(rows[chosen]).max(axis=1) < largest_value(rows.shape[1], stated.power)]
        is_tied, cells = np.isnan(cells[chosen, 0]), cells.copy()
        for some in spans(len(clear := chosen[~is_tied]), _BATCH_VALUES // (k * rows.shape[1])):
            cells[clear[some]] = self._chosen(rows[clear[some]], cells[clear[some], :k].astype(int))
        if stated.power in (1, 2) and len(tied := chosen[is_tied]):
            cells[tied] = self._broken(rows[tied])
        return cells

    def _broken(self, rows: Array) -> Floats:
        """NaN where too many points tie."""
        whole_rows = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel()
        _, distinct, copies = np.unique(whole_rows, return_index=True, return_inverse=True)
        return self._distinct_broken(rows[distinct])[copies]

    def _distinct_broken(self, rows: Array) -> Floats:
        k, most = self._search.k, len(self._eligible)
        cells, left = np.full((len(rows), self._search.width), np.nan), np.arange(len(rows))
        for count in (min(k + rivals, most) for rivals in _RIVALS):
            for some in spans(len(left), _BATCH_VALUES // (count * rows.shape[1])):
                sums, numbers, _ = self.boxes.nearest(rows[left[some]], count)
                beyond = sums[:, -1] > sums[:, k - 1] * (1 + 2 * self._relative) + UNDERFLOW
                if len(held := np.flatnonzero(beyond | (count == most))):
                    settled = left[some][held]
                    cells[settled] = self._chosen(rows[settled], numbers[held])
            left = left[np.isnan(cells[left, 0])]
        return cells

    def _chosen(self, rows: Array, numbers: Array) -> Floats:
        """A pair's distance is that of their difference from 0, to the last digit."""
        stated, search, numbers = self._stated, self._search, np.sort(numbers)
        gaps = rows.astype(stated.points.dtype)[:, None] - stated.points[numbers]
        gaps = gaps.reshape(-1, rows.shape[1])
        measured = self._session.run({stated.input: gaps, stated.source: np.zeros_like(gaps[:1])})
        sums, ranked = (measured[n].reshape(numbers.shape) for n in (stated.output, search.ranked))
        best = ranked.argsort(kind="stable")[:, : search.k]  # Of equals the earlier, as in TopK.
        columns = [np.take_along_axis(each, best, 1) for each in (numbers + 0.5, sums)]
        return np.hstack(columns)[:, : search.width]
