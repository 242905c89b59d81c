"""Trees behind a projection of wide features, as `TruncatedSVD` makes of words or one-hot codes.

onnxruntime would multiply every wide row out, so a linear part gives the trees their columns.
"""

from collections.abc import Sequence

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.linear import LinearPart
from hingeon.core.engines.part import ROUNDING, ColumnSwap, in_strips, predict
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.model.frame import Columns

_SLACKS = 4  # The line's slack is for a typical row.


class ProjectedPart:
    """Declines the rows that the line's rounding could take across a threshold."""

    def __init__(self, line: LinearPart, trees: TreePart) -> None:
        self.input, self.output, self.head = line.input, trees.output, trees.head
        self.engine, self.width, self.dtype = trees.engine, trees.width, trees.dtype
        self.keeps_ties, self.most_draws = line.keeps_ties, line.most_draws
        self._line, self._trees = line, trees

    def slack(self, columns: Columns) -> float:
        return self._trees.slack(columns)

    def cost(self, places: Sequence[Array], draws: int) -> float:
        return self._line.cost(places, draws) + self._trees.cost([], 0) * (1 + len(places) * draws)

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        slack = _SLACKS * self._line.slack(swap.columns)

        def strip(some: ColumnSwap) -> tuple[Array, Array]:
            own, swapped = (self._sums(values, slack) for values in self._line.swap(some))
            return own, swapped

        return in_strips(swap, strip, self._line.width, self.width)

    def _sums(self, values: Array, slack: float) -> Floats:
        rows = values.reshape(-1, self._line.width)
        if not len(rows):
            return np.empty((*values.shape[:-1], self.width))
        columns = Columns.unowned(rows)
        sums, codes = predict(self._trees, columns), self._trees.coded(columns)[0]
        sums[self._trees.forest.near_edges(rows, codes, slack, ROUNDING)] = np.nan
        return sums.reshape(*values.shape[:-1], self.width)
