"""The `linear` engine: a swap adds `weights · (new − old)` to a row's sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.base import MOST_DRAWS
from hingeon.core.engines.jit import aligned, inlined, kernel, unsigned
from hingeon.core.engines.judging import TILE, Asked, Briefs, judge
from hingeon.core.engines.lanes import (
    above,
    larger,
    load,
    magnitude,
    multiply_add,
    narrow,
    prefetch,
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

CANCELLED = 2.0**-22  # A sum that shrinks by this much has lost too many of its digits.
_BEYOND_FLOAT32 = 2.0**-30  # With one that shrinks more, not even float32's digits are left.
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
        return self._summing_cost(places, draws) + draws * len(places) * self.width * _WRITE

    def brief_cost(self, places: Sequence[Array], draws: int) -> float:
        return self._summing_cost(places, draws) / 2

    def _summing_cost(self, places: Sequence[Array], draws: int) -> float:
        moved = sum(map(len, places)) * (_GATHER + _PRODUCT * self.width)
        return self.weights.size * _PRODUCT + len(self.weights) * _GATHER + draws * moved

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        packed = swap.packed(self.dtype, len(self.weights))
        own = np.empty((len(packed.values), self.width), self.dtype)
        swapped = swap.stack(self.width, self.dtype)
        _swap_sums(packed, self.weights, self.bias, own, swapped)
        return own, swapped

    def briefs(self, swap: ColumnSwap, asked: Asked) -> Briefs:
        packed = swap.packed(self.dtype, len(self.weights))
        briefs = Briefs.empty(len(swap.places) * len(swap.donors), len(packed.values))
        _swap_briefs(packed, self.weights, self.bias, asked, briefs)
        return briefs.first(len(packed.values))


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


class _Tile(NamedTuple):
    """Rows as lanes: each array has a last axis of `TILE`. The last tile repeats its last row."""

    held: Array
    """For each column."""
    sums: Floats
    """For each unit, before any swap."""
    offered: Array
    """For each of the swap's places, in one draw."""


@kernel
def _swap_sums(swap: Packed, weights: Floats, bias: Floats, own: Array, swapped: Array) -> None:
    count, draws, width, cells = len(own), len(swap.donors), len(bias), swapped.ravel()
    tile, slopes = _tile_for(swap, width), weights[swap.places]
    results = aligned(width, TILE, own)
    for first in range(0, count, TILE):
        rows = min(TILE, count - first)
        _hold(tile, swap, first, weights, bias)
        for unit in range(width):
            store(results, unit * TILE, narrow(_shortened(load(tile.sums, unit * TILE, TILE)), own))
            for lane in range(rows):
                own[first + lane, unit] = results[unit, lane]

        for draw in range(draws):
            _offer(tile, swap, draw, first)
            for player in range(len(swap.starts) - 1):
                cell = (player * draws + draw) * count + first
                start, stop = swap.starts[player], swap.starts[player + 1]
                for unit in range(width):
                    before = load(tile.sums, unit * TILE, TILE)
                    after = _moved(tile, swap, slopes, start, stop, unit)
                    lost = above(magnitude(before) * CANCELLED, magnitude(after))
                    result = narrow(where(lost, splat(np.nan, TILE), _shortened(after)), own)
                    if width == 1 and rows == TILE:
                        store(swapped, cell, result)
                    else:
                        store(results, unit * TILE, result)
                if width > 1 or rows < TILE:
                    for lane in range(unsigned(rows)):
                        at = (unsigned(cell) + lane) * unsigned(width)
                        for unit in range(unsigned(width)):
                            cells[at + unit] = results[unit, lane]


@kernel
def _swap_briefs(swap: Packed, weights: Floats, bias: Floats, asked: Asked, briefs: Briefs) -> None:
    draws, width = len(swap.donors), len(bias)
    tile, slopes = _tile_for(swap, width), weights[swap.places]
    scores = aligned(width, TILE, briefs.given)
    for first in range(0, len(swap.values), TILE):
        _hold(tile, swap, first, weights, bias)
        _score(tile, swap, slopes, 0, 0, scores)
        least = splat(np.float32(0), TILE)
        for unit in range(width):
            least = larger(magnitude(load(scores, unit * TILE, TILE)) * _BEYOND_FLOAT32, least)
        judge(scores, least, asked, briefs, 0, first)

        for draw in range(draws):
            _offer(tile, swap, draw, first)
            for player in range(len(swap.starts) - 1):
                _score(tile, swap, slopes, swap.starts[player], swap.starts[player + 1], scores)
                judge(scores, least, asked, briefs, 1 + player * draws + draw, first)


@kernel
def _tile_for(swap: Packed, width: int) -> _Tile:
    held = aligned(swap.values.shape[1], TILE, swap.values)
    offered = aligned(len(swap.places), TILE, swap.values)
    return _Tile(held, aligned(width, TILE, np.empty(0)), offered)


@inlined
def _hold(tile: _Tile, swap: Packed, first: int, weights: Floats, bias: Floats) -> None:
    """Take the rows from `first` on, and work out their sums."""
    for lane in range(TILE):
        row = min(first + lane, len(swap.values) - 1)
        for column in range(len(weights)):
            tile.held[column, lane] = swap.values[row, column]
    for unit in range(len(bias)):
        total = splat(bias[unit], TILE)
        for column in range(len(weights)):
            old = widen(load(tile.held, column * TILE, TILE))
            total = multiply_add(old, weights[column, unit], total)
        store(tile.sums, unit * TILE, total)


@inlined
def _offer(tile: _Tile, swap: Packed, draw: int, first: int) -> None:
    """Take the donors' values, and send for those of the next draw, which lie all over memory."""
    last, columns = len(swap.values) - 1, swap.source.shape[1]
    coming, ahead = (draw + 1, first) if draw + 1 < len(swap.donors) else (0, first + TILE)
    for lane in range(TILE):
        row = swap.donors[coming, min(ahead + lane, last)] * columns
        for at in range(0, len(swap.places), 8):
            prefetch(swap.source, row + swap.places[at])
        donor = unsigned(swap.donors[draw, min(first + lane, last)])
        for at in range(len(swap.places)):
            tile.offered[at, lane] = swap.source[donor, unsigned(swap.places[at])]


@inlined
def _change(tile: _Tile, swap: Packed, at: int) -> Any:
    old = load(tile.held, swap.places[unsigned(at)] * TILE, TILE)
    return widen(load(tile.offered, at * TILE, TILE)) - widen(old)


@inlined
def _moved(tile: _Tile, swap: Packed, slopes: Floats, start: int, stop: int, unit: int) -> Any:
    """A unit's sums, once the places from `start` to `stop` have changed."""
    sums = load(tile.sums, unit * TILE, TILE)
    for at in range(start, stop):
        sums = multiply_add(_change(tile, swap, at), slopes[unsigned(at), unit], sums)
    return sums


@inlined
def _score(tile: _Tile, swap: Packed, slopes: Floats, start: int, stop: int, scores: Array) -> None:
    if stop == start + 1:  # The usual case. Without the inner loop it takes half as long.
        change = _change(tile, swap, start)
        for unit in range(len(scores)):
            sums = multiply_add(change, slopes[start, unit], load(tile.sums, unit * TILE, TILE))
            store(scores, unit * TILE, narrow(sums, scores))
    else:
        for unit in range(len(scores)):
            store(
                scores, unit * TILE, narrow(_moved(tile, swap, slopes, start, stop, unit), scores)
            )


@inlined
def _shortened(sums: Any) -> Any:
    """Without their last bits, which tell the order of adding and so would break ties in AUC."""
    scaled = sums * _SPLIT
    return scaled - (scaled - sums)
