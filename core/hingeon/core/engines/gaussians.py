"""Gaussian naive Bayes: a class's score is linear in the columns and their squares."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Floats, maxima
from hingeon.core.engines.base import MOST_DRAWS
from hingeon.core.engines.judging import Asked, Briefs
from hingeon.core.engines.layers import per_unit
from hingeon.core.engines.linear import LinearPart
from hingeon.core.engines.part import FLOAT32, ROUNDING, ColumnSwap
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph, attribute

# From the last: each operator, and which of its operands the one before it gives.
_STEPS = ("Add", 1), ("Sub", 1), ("Mul", 0), ("ReduceSum", 0), ("Div", 0), ("Pow", 0), ("Sub", 0)
_MOST_VALUES = 2**26  # In a table. Their terms take 1 GiB.
_MOST_CANCELLED = 1e10  # With larger terms, float64 keeps fewer digits than float32 has.
_LARGEST_SQUARE = 1e37  # A larger one may overflow in onnxruntime.


class GaussianPart:
    """`base - sum(precisions * (input - means) ** 2)`, with (columns, classes) constants."""

    engine = "linear"
    keeps_ties = False
    most_draws = MOST_DRAWS

    def __init__(
        self, tensors: tuple[str, str], base: Floats, precisions: Floats, means: Array
    ) -> None:
        (self.input, self.output), self.width, self.dtype = tensors, len(base), means.dtype
        self.head: list[NodeProto] = []
        self._centres = np.average(means, axis=1, weights=precisions)
        gaps = means - self._centres[:, None]
        weights = np.vstack([2 * precisions * gaps, -precisions]).copy()
        bias = base - (precisions * gaps**2).sum(axis=0)
        self._line = LinearPart(*tensors, weights, bias, np.dtype(np.float64), [])
        self.cancelled, self._size = float(abs(bias).max()), float(len(means) + abs(base).max())
        self._largest = 256 + 8 * self._size if self.dtype == FLOAT32 else np.inf
        """A value that training never saw puts all scores so low that float32 blurs their gaps."""

    def slack(self, columns: Columns) -> float:
        return self._size * (ROUNDING if self.dtype == FLOAT32 else 1e-11) + self.cancelled * 1e-15

    def cost(self, places: Sequence[Array], draws: int) -> float:
        return self._line.cost(self._places(places), draws)

    def brief_cost(self, places: Sequence[Array], draws: int) -> float:
        return self._line.brief_cost(self._places(places), draws)

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        own, swapped = self._line.swap(self._of_terms(swap))
        for scores in (own, swapped):
            scores[maxima(scores) < -self._largest] = np.nan
        return own, swapped

    def briefs(self, swap: ColumnSwap, asked: Asked) -> Briefs:
        return self._line.briefs(self._of_terms(swap), asked._replace(largest=self._largest))

    def _places(self, places: Sequence[Array]) -> list[Array]:
        return [np.concatenate([place, place + len(self._centres)]) for place in places]

    def _of_terms(self, swap: ColumnSwap) -> ColumnSwap:
        columns, source = self._terms(swap.columns), self._terms(swap.source)
        return replace(swap, columns=columns, source=source, places=self._places(swap.places))

    def _terms(self, columns: Columns) -> Columns:
        @np.errstate(over="ignore")
        def terms() -> Columns:
            if columns.values.size > _MOST_VALUES:
                raise ValueError("the table is too large")
            both = np.empty((len(columns.values), 2 * len(self._centres)))
            gaps, squares = np.hsplit(both, 2)
            np.square(np.subtract(columns.values, self._centres, out=gaps), out=squares)
            squares[squares > _LARGEST_SQUARE] = np.nan
            return Columns(both, np.tile(columns.owners, 2))

        return columns.memo.get(self, terms)


def recognise(graph: Graph, node: NodeProto) -> GaussianPart | None:
    """`prior + (norm - sum((x - means) ** 2 / variances) * half)`, as skl2onnx writes it."""
    steps = [node]
    for operator, operand in _STEPS:
        if steps[-1].op_type != operator or steps[-1].input[operand] not in graph.producers:
            return None
        steps.append(graph.producers[steps[-1].input[operand]])
    add, less, halve, total, divide, square, apart, shape = steps
    means, variances = graph.constant(apart.input[1]), graph.constant(divide.input[1])
    if shape.op_type != "Reshape" or means is None or variances is None:
        return None
    target, power, axes = (
        np.ravel(attribute(step, "axes", graph.constant(step.input[-1]))).tolist()
        for step in (shape, square, total)
    )
    if not (
        means.shape == variances.shape == (1, *means.shape[-2:])
        and (target, power, axes) == ([-1, 1, means.shape[-1]], [2], [2])
        and not attribute(total, "keepdims", 1)
    ):
        return None
    names = add.input[0], less.input[0], halve.input[1]
    prior, norm, half = (per_unit(graph, name, means.shape[1]) for name in names)
    if prior is None or norm is None or half is None or min(variances.min(), half.min()) <= 0:
        return None
    tensors = shape.input[0], node.output[0]
    part = GaussianPart(tensors, prior + norm, half / variances[0].T, means[0].T)
    return part if part.cancelled < _MOST_CANCELLED else None
