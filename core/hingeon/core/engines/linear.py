"""The `linear` engine: a swap adds `weights · (new − old)` to a row's sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.base import MOST_DRAWS
from hingeon.core.engines.jit import inlined, kernel, unsigned
from hingeon.core.engines.lanes import (
    above,
    load,
    magnitude,
    multiply_add,
    narrow,
    splat,
    store,
    where,
    widen,
)
from hingeon.core.engines.layers import Layer, read_layer
from hingeon.core.engines.links import LINKS, classifier_head, link_nodes, sums_of
from hingeon.core.engines.part import FLOAT32, ROUNDING, ColumnSwap, Packed, typical_sizes
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph, attribute

_TILE = 16
CANCELLED = 2.0**-22  # A sum that shrinks by this much has lost too many of its digits.
_SPLIT = 2.0**12 + 1  # Veltkamp's factor for dropping 12 bits.

# Seconds.
_GATHER = 6e-10
_PRODUCT = 1e-10
_WRITE = 4e-10


@dataclass(eq=False)
class LinearPart:
    """`output = input @ weights + bias`, summed in float64."""

    input: str
    output: str
    weights: Floats
    """(columns, width). A binary classifier has one column, for its second class."""
    bias: Floats
    """(width,)."""
    dtype: np.dtype[Any]
    head: list[NodeProto]
    engine: str = "linear"
    cancelled: Floats | float = 0.0
    """For each column, the magnitude of terms that cancelled in its weights."""
    keeps_ties = True
    most_draws = MOST_DRAWS

    def __post_init__(self) -> None:
        self.width = len(self.bias)
        self._reach = np.abs(self.weights).max(axis=1) + self.cancelled

    @classmethod
    def of(cls, node: NodeProto, layer: Layer, engine: str = "linear") -> "LinearPart":
        return cls(
            node.input[0], layer.output, layer.weights, layer.bias, layer.dtype, layer.head, engine
        )

    def slack(self, columns: Columns) -> float:
        size = typical_sizes(columns) @ self._reach + np.abs(self.bias).max()
        return float(size * (ROUNDING if self.dtype == FLOAT32 else 1e-11))

    def cost(self, places: Sequence[Array], draws: int) -> float:
        moved = sum(map(len, places)) * (_GATHER + _PRODUCT * self.width)
        own = self.weights.size * _PRODUCT + len(self.weights) * _GATHER
        return own + draws * (moved + len(places) * self.width * _WRITE)

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        packed = swap.packed(self.dtype, len(self.weights))
        own = np.empty((len(packed.values), self.width), self.dtype)
        swapped = swap.stack(self.width, self.dtype)
        _swap_sums(packed, self.weights, self.bias, own, swapped)
        return own, swapped


def recognise(graph: Graph, node: NodeProto) -> LinearPart | None:
    if layer := read_layer(graph, node):
        return LinearPart.of(node, layer)
    link = attribute(node, "post_transform", "NONE")
    if node.op_type not in ("LinearClassifier", "LinearRegressor") or link not in LINKS:
        return None
    regressor, sums = node.op_type == "LinearRegressor", sums_of(node)
    bias = attribute(node, "intercepts", np.zeros(attribute(node, "targets", 1) * regressor))
    flat = attribute(node, "coefficients", np.zeros(0))
    if not len(bias) or not len(flat) or len(flat) % len(bias):
        return None
    both = np.c_[flat.reshape(len(bias), -1), bias].astype(np.float64)
    if regressor:
        head = link_nodes(link, sums, node.output[0])
    elif len(both) == 1:
        return None  # onnxruntime makes up a second score, by rules that no exporter relies on.
    elif len(both) == 2 and np.array_equal(both[0], -both[1]):
        both, head = both[1:], classifier_head(node, sums, link, threshold=0)
    else:
        head = classifier_head(node, sums, link)
    weights = np.ascontiguousarray(both[:, :-1].T)
    return LinearPart(node.input[0], sums, weights, both[:, -1].copy(), FLOAT32, head)


@kernel
def _swap_sums(swap: Packed, weights: Floats, bias: Floats, own: Array, swapped: Array) -> None:
    """Work on a tile of rows at a time, one row a lane. The last tile repeats its last row."""
    values, source, donors, places, starts = swap
    count, (columns, width) = len(values), weights.shape
    held, offered = (
        np.empty((columns, _TILE), values.dtype),
        np.empty((len(places), _TILE), values.dtype),
    )
    sums, tile = np.empty((width, _TILE)), np.empty((width, _TILE), values.dtype)
    picks, cells = places.astype(np.uint64), swapped.ravel()
    for first in range(0, count, _TILE):
        rows = min(_TILE, count - first)
        for lane in range(_TILE):
            row = first + min(lane, rows - 1)
            for column in range(columns):
                held[column, lane] = values[row, column]
        for unit in range(width):
            before = splat(bias[unit], _TILE)
            for column in range(columns):
                old = widen(load(held, column * _TILE, _TILE))
                before = multiply_add(old, weights[column, unit], before)
            store(sums, unit * _TILE, before)
            store(tile, unit * _TILE, narrow(_shortened(before), tile))
            for lane in range(rows):
                own[first + lane, unit] = tile[unit, lane]

        for draw in range(len(donors)):
            for lane in range(_TILE):
                donor = np.uint64(donors[draw, first + min(lane, rows - 1)])
                for at in range(len(picks)):
                    offered[at, lane] = source[donor, picks[at]]
            for player in range(len(starts) - 1):
                cell = (player * len(donors) + draw) * count + first
                for unit in range(width):
                    after = before = load(sums, unit * _TILE, _TILE)
                    for at in range(starts[player], starts[player + 1]):
                        new = widen(load(offered, at * _TILE, _TILE))
                        old = widen(load(held, picks[at] * _TILE, _TILE))
                        after = multiply_add(new - old, weights[picks[at], unit], after)
                    lost = above(magnitude(before) * CANCELLED, magnitude(after))
                    result = narrow(where(lost, splat(np.nan, _TILE), _shortened(after)), tile)
                    if width == 1 and rows == _TILE:
                        store(swapped, cell, result)
                    else:
                        store(tile, unit * _TILE, result)
                if width > 1 or rows < _TILE:
                    for lane in range(unsigned(rows)):
                        start = (unsigned(cell) + lane) * unsigned(width)
                        for unit in range(unsigned(width)):
                            cells[start + unit] = tile[unit, lane]


@inlined
def _shortened(sums: Any) -> Any:
    """Without their last bits, which tell the order of adding and so would break ties in AUC."""
    scaled = sums * _SPLIT
    return scaled - (scaled - sums)
