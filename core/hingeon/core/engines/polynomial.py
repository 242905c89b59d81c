"""A linear model of products of columns: a swap redoes the terms that hold its columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Floats, thinned
from hingeon.core.engines.base import MOST_DRAWS
from hingeon.core.engines.jit import inlined, kernel, unsigned
from hingeon.core.engines.lanes import load, splat, store
from hingeon.core.engines.linear import CANCELLED, LinearPart
from hingeon.core.engines.part import ColumnSwap, Packed
from hingeon.core.engines.scalers import before_scalers, with_scalers
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph, attribute

_TILE = 16
_ONE = -1  # The column that pads a term's factors.
_LARGEST_TERM = 1e30  # Well within float32, also once scaled.
_SAMPLE_ROWS = 64

# Seconds.
_FACTOR = 6e-11
_CELL = 3e-9


class PolynomialPart:
    """`factors` is (terms, degree), and holds each term's columns."""

    engine = "linear"
    keeps_ties = False
    most_draws = MOST_DRAWS

    def __init__(self, source: str, factors: Array, of_terms: LinearPart) -> None:
        self.input, self.output, self.head = source, of_terms.output, of_terms.head
        self.width, self.dtype = of_terms.width, of_terms.dtype
        self._factors, self._of_terms = factors, of_terms
        self._terms = {
            column: np.flatnonzero((factors == column).any(axis=1)) for column in np.unique(factors)
        }

    def slack(self, columns: Columns) -> float:
        def measure() -> float:
            sample = thinned(columns.values, _SAMPLE_ROWS)
            with np.errstate(all="ignore"):
                terms = np.c_[sample, np.ones(len(sample))][:, self._factors].prod(axis=2)
            return self._of_terms.slack(Columns(terms, np.full(len(self._factors), -1)))

        return columns.memo.get(self, measure)

    def cost(self, places: Sequence[Array], draws: int) -> float:
        terms = len(self._factors) + (1 + draws) * sum(map(len, self._touched(places)))
        return float(
            self.width * (_FACTOR * terms * self._factors.shape[1] + _CELL * len(places) * draws)
        )

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        columns, line = swap.columns.values.shape[1], self._of_terms
        if self._factors.max() >= columns:
            raise ValueError("a term takes a column past its input")
        touched = [np.arange(len(self._factors)), *self._touched(swap.places)]
        terms = np.concatenate(touched), np.cumsum([0, *map(len, touched)])
        packed = swap.packed(np.dtype(np.float64), columns)
        own, swapped = np.empty((len(packed.values), self.width)), swap.stack(self.width, float)
        limit = _LARGEST_TERM ** (1 / self._factors.shape[1])
        factors = (self._factors % (columns + 1)).astype(np.uint64)
        _swap_terms(packed, *terms, factors, line.weights, line.bias, limit, own, swapped)
        return own, swapped

    def _touched(self, places: Sequence[Array]) -> list[Array]:
        """Each player's terms."""
        none = np.empty(0, np.int64)
        return [
            np.unique(np.concatenate([none, *(self._terms.get(column, none) for column in place)]))
            for place in places
        ]


def recognise(graph: Graph, node: NodeProto) -> PolynomialPart | None:
    """`PolynomialFeatures` as skl2onnx writes it, then any scaler, and a linear node."""
    concat = before_scalers(graph, node)
    if not concat or concat.op_type != "Concat" or attribute(concat, "axis") not in (1, -1):
        return None
    terms = [term for name in concat.input if (term := _term(graph, name))]
    sources = {source for source, _ in terms} - {None}
    if len(terms) < len(concat.input) or len(sources) != 1:
        return None
    line = with_scalers(graph, node)
    if line is None or len(line.weights) != len(terms):
        return None
    degree = max(len(columns) for _, columns in terms)
    factors = np.array([columns + [_ONE] * (degree - len(columns)) for _, columns in terms])
    return PolynomialPart(str(sources.pop()), factors, line)


def _term(graph: Graph, name: str) -> tuple[str | None, list[int]] | None:
    """The tensor whose columns are multiplied, and those columns."""
    node = graph.producers.get(name)
    if node and node.op_type == "ConstantOfShape":
        return (None, []) if np.array_equal(attribute(node, "value"), [1]) else None
    if not node or node.op_type != "ReduceProd" or not attribute(node, "keepdims", 1):
        return None
    axes, taken = (
        attribute(node, "axes", graph.constant(node.input[-1])),
        graph.producers.get(node.input[0]),
    )
    if not np.array_equal(axes, [1]) or not taken or taken.op_type != "ArrayFeatureExtractor":
        return None
    columns = graph.constant(taken.input[-1])
    if columns is None or not columns.size or columns.min() < 0:
        return None
    return taken.input[0], columns.ravel().tolist()


@kernel
def _swap_terms(
    swap: Packed,
    terms: Array,
    ends: Array,
    factors: Array,
    weights: Floats,
    bias: Floats,
    limit: float,
    own: Floats,
    swapped: Floats,
) -> None:
    """`terms` lists all, and then each player's. A value past `limit` counts as NaN."""
    values, source, donors, places, starts = swap
    count, columns = values.shape
    held, (before, after) = np.ones((columns + 1, _TILE)), np.empty((2, _TILE))
    olds = np.empty((len(bias), _TILE))
    for first in range(0, count, _TILE):
        rows = min(_TILE, count - first)
        for lane in range(rows):
            for column in range(columns):
                held[column, lane] = _vouched(values[first + lane, column], limit)
        for unit in range(len(bias)):
            store(before, 0, _sum(held, terms[: ends[1]], factors, weights, unit) + bias[unit])
            for lane in range(rows):
                own[first + lane, unit] = before[lane]

        moved = held.copy()
        for player in range(len(starts) - 1):
            place = places[starts[player] : starts[player + 1]]
            touched = terms[ends[player + 1] : ends[player + 2]]
            for unit in range(len(bias)):
                store(olds, unit * _TILE, _sum(held, touched, factors, weights, unit))
            for draw in range(len(donors)):
                for column in place:
                    for lane in range(rows):
                        donor = unsigned(donors[draw, first + lane])
                        moved[column, lane] = _vouched(source[donor, column], limit)
                for unit in range(len(bias)):
                    new = _sum(moved, touched, factors, weights, unit)
                    store(after, 0, new - load(olds, unit * _TILE, _TILE))
                    for lane in range(rows):
                        was = own[first + lane, unit]
                        now = was + after[lane]
                        kept = abs(now) >= CANCELLED * abs(was)
                        swapped[player, draw, first + lane, unit] = now if kept else np.nan
            for column in place:
                store(moved, column * _TILE, load(held, column * _TILE, _TILE))


@inlined
def _sum(tile: Floats, terms: Array, factors: Array, weights: Floats, unit: int) -> Any:
    total = splat(0.0, _TILE)
    for term in terms:
        product = splat(weights[unsigned(term), unit], _TILE)
        for at in range(factors.shape[1]):
            product = product * load(tile, factors[unsigned(term), at] * unsigned(_TILE), _TILE)
        total = total + product
    return total


@inlined
def _vouched(value: float, limit: float) -> float:
    return value if abs(value) < limit else np.nan
