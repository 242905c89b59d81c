"""A linear model of rows that are scaled to length 1: one sum over another, both of columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, thinned
from hingeon.core.engines.base import MOST_DRAWS
from hingeon.core.engines.linear import LinearPart
from hingeon.core.engines.part import FLOAT32, ColumnSwap
from hingeon.core.engines.scalers import before_scalers, with_scalers
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph, attribute

_LEAST, _MOST = 1e-30, 1e30  # Sums of powers that float32 holds with all their digits.
_SAMPLE_ROWS = 256


class NormalizedPart:
    """The length is the root of the sum of each column's magnitude to this `power`, 1 or 2."""

    engine = "linear"
    keeps_ties = False
    most_draws = MOST_DRAWS

    def __init__(self, source: str, power: int, line: LinearPart) -> None:
        self.input, self.output, self.head = source, line.output, line.head
        self.width, self.dtype, self._power, self._line = line.width, line.dtype, power, line
        self._sums = replace(line, bias=np.zeros(line.width))
        self._size = replace(line, weights=np.ones((len(line.weights), 1)), bias=np.zeros(1))

    def slack(self, columns: Columns) -> float:
        def measure() -> float:
            sample = thinned(columns.values, _SAMPLE_ROWS).astype(float)
            with np.errstate(all="ignore"):
                sample /= np.linalg.norm(sample, self._power, axis=1, keepdims=True)
            return 2 * self._line.slack(Columns(sample, columns.owners))

        return columns.memo.get(self, measure)

    def cost(self, places: Sequence[Array], draws: int) -> float:
        return 2 * self._sums.cost(places, draws) + self._size.cost(places, draws)

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        powers = replace(swap, columns=self._powers(swap.columns), source=self._powers(swap.source))
        own, swapped = map(self._divided, self._sums.swap(swap), self._size.swap(powers))
        return own, swapped

    def _powers(self, columns: Columns) -> Columns:
        def raised() -> Columns:
            with np.errstate(over="ignore"):
                return Columns(np.abs(columns.values, dtype=FLOAT32) ** self._power, columns.owners)

        return columns.memo.get((NormalizedPart, self._power), raised)

    def _divided(self, sums: Array, sizes: Array) -> Array:
        sizes[(sizes < _LEAST) | (sizes > _MOST)] = np.nan
        sums /= np.sqrt(sizes, out=sizes) if self._power == 2 else sizes
        sums += self._line.bias.astype(FLOAT32)
        return sums


def recognise(graph: Graph, node: NodeProto) -> NormalizedPart | None:
    """A `Normalizer`, then any scaler, and a linear node."""
    step = before_scalers(graph, node)
    if not step or step.op_type != "Normalizer":
        return None
    power = {"L1": 1, "L2": 2}.get(attribute(step, "norm"))
    if not power or not (line := with_scalers(graph, node)) or line.dtype != FLOAT32:
        return None
    return NormalizedPart(step.input[0], power, line)
