"""The `dense` engine: update a network's first layer, and follow it through ReLU layers.

A swap moves the first layer's sums by `(new − old) · weights`. Behind a ReLU, the next layer is
linear in that step, but for the few units that it switches on or off. So a wide second layer
costs one slope for each row and feature, and a correction for each switched unit.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from onnx import NodeProto

from hingeon.core.arrays import Array, aligned_zeros
from hingeon.core.engines.base import MOST_DRAWS
from hingeon.core.engines.jit import inlined, kernel
from hingeon.core.engines.lanes import (
    above,
    load,
    multiply_add,
    splat,
    store,
    to_bits,
    total,
    where,
)
from hingeon.core.engines.layers import Layer, read_layer, sole_reader
from hingeon.core.engines.linear import LinearPart
from hingeon.core.engines.part import FLOAT32, ROUNDING, ColumnSwap, Packed, typical_sizes
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph

_UNITS = 64  # Widths are padded to this, which fills half of the vector registers.
_NARROW = 6  # A layer this narrow is quicker to compute than to update.
_MOST_LAST = 16
_CANCELLED = 16.0  # An old term this much larger than the new sum leaves too much rounding behind.

# Seconds.
_CELL = 6e-9
_PRODUCT = 4e-11
_SWITCHED_SHARE = 0.2


class _Network(NamedTuple):
    """Layers as padded float32 arrays, with a ReLU between any two. One left out has no size."""

    first: Array
    """(columns + 1, units): the weights, then the bias."""
    middle: Array
    """(units + 2, units): the weights, the bias, and room for a slope."""
    last: Array
    """(width, units): the weights, transposed."""
    last_bias: Array
    reach: Array
    """(columns + 1,): the largest magnitude in each row of `first`."""


class DensePart:
    """The first two or three layers of a float32 ReLU network."""

    engine = "dense"
    dtype = FLOAT32
    keeps_ties = False
    most_draws = MOST_DRAWS

    def __init__(self, source: str, layers: Sequence[Layer]) -> None:
        self.input, self.output, self.width = source, layers[-1].output, len(layers[-1].bias)
        self.layers, self.head = layers, layers[-1].head
        first, *later = layers
        self._columns = len(first.weights)
        self._gain = np.prod([np.linalg.norm(each.weights, axis=0).max() for each in later])
        start = _stacked(first, self._columns, 1)
        middle, last = np.zeros((2, 0, 0), np.float32)
        if len(later) == 2 or self.width > _NARROW:
            middle = _stacked(later.pop(0), start.shape[1], 2)
        if later:
            last = _padded(later[0].weights.T, self.width)
        bias, reach = layers[-1].bias.astype(np.float32), np.abs(start).max(axis=1)
        self._network = _Network(start, middle, last, bias, reach)

    def slack(self, columns: Columns) -> float:
        return float(
            ROUNDING * self._gain * (np.r_[typical_sizes(columns), 1] @ self._network.reach)
        )

    def cost(self, places: Sequence[Array], draws: int) -> float:
        first, middle, last = self._network[:3]
        singles = sum(len(place) == 1 for place in places)
        middles = singles * (1 + draws * _SWITCHED_SHARE) + (len(places) - singles) * draws
        updates = (sum(map(len, places)) + len(places)) * first.shape[1] + len(places) * last.size
        products = first.size + (1 + middles) * middle.size / 2 + draws * updates
        return float(_PRODUCT * products + _CELL * (1 + len(places) * draws))

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        packed = swap.packed(FLOAT32, self._columns)
        own = np.empty((len(packed.values), self.width), FLOAT32)
        swapped = swap.stack(self.width, FLOAT32)
        longest = max(*self._network.first.shape, *self._network.middle.shape)
        room = aligned_zeros((6, _round_up(longest)), FLOAT32)
        bits = np.zeros((2, self._network.first.shape[1] // _UNITS), np.int64)
        _swap_layers(packed, self._network, room, bits, own.ravel(), swapped.ravel())
        packed.decline_beyond(1e25, own, swapped)  # Our ReLU would hide a NaN.
        return own, swapped


def recognise(graph: Graph, node: NodeProto) -> DensePart | LinearPart | None:
    first = read_layer(graph, node)
    if first is None or not _feeds_a_layer(graph, first.output):
        return None
    layers = [first]
    while first.dtype == FLOAT32 and len(layers) < 3 and (after := _behind_relu(graph, layers[-1])):
        layers.append(after)
    if len(layers) == 3 and len(layers[-1].bias) > _MOST_LAST:
        layers.pop()
    if len(layers) == 1 or any(len(a.bias) != len(b.weights) for a, b in pairwise(layers)):
        return LinearPart.of(node, first, engine=DensePart.engine)
    return DensePart(node.input[0], layers)


def _feeds_a_layer(graph: Graph, tensor: str) -> bool:
    later = (node.input[0] for node in graph.nodes if node.op_type in ("MatMul", "Gemm"))
    return tensor in graph.upstream(later)


def _behind_relu(graph: Graph, layer: Layer) -> Layer | None:
    relu = sole_reader(graph, layer.output)
    after = sole_reader(graph, relu.output[0]) if relu and relu.op_type == "Relu" else None
    return read_layer(graph, after) if after else None


def _round_up(count: int) -> int:
    return -(-count // _UNITS) * _UNITS


def _padded(weights: Array, rows: int) -> Array:
    padded = aligned_zeros((rows, _round_up(weights.shape[1])), FLOAT32)
    padded[: len(weights), : weights.shape[1]] = weights
    return padded


def _stacked(layer: Layer, rows: int, extra: int) -> Array:
    stacked = _padded(layer.weights, rows + extra)
    stacked[rows, : len(layer.bias)] = layer.bias
    return stacked


@kernel
def _swap_layers(
    swap: Packed, network: _Network, room: Array, bits: Array, own: Array, swapped: Array
) -> None:
    values, source, donors, places, starts = swap
    first, middle, last, last_bias, reach = network
    columns, units, deep = len(first) - 1, first.shape[1], len(middle) > 0
    sums, moved, deeper, moved_deeper, factors = room[0], room[1], room[2], room[3], room[4]
    zeros, picks = room[5], np.empty(room.shape[1], np.uint64)
    active, none = bits[0], bits[1]
    bias, slope = (middle[units], middle[units + 1]) if deep else (zeros, zeros)
    width = len(last_bias)
    ends = (deeper, moved_deeper) if deep else (sums, moved)

    for row in range(len(values)):
        size = np.float64(reach[columns])
        for column in range(columns):
            picks[column], factors[column] = column, values[row, column]
            size += abs(values[row, column]) * reach[column]
        _add_rows(sums, first[columns], first, picks, factors, columns)
        if deep:
            for block in range(len(active)):
                active[block] = to_bits(above(load(sums, block * _UNITS, _UNITS), 0))
            _add_rows(deeper, bias, middle, picks, factors, _switched(sums, none, picks, factors))
        _finish(ends[0], last, last_bias, own, row * width)

        for player in range(len(starts) - 1):
            begin, end = starts[player], starts[player + 1]
            sloped = False
            for draw in range(len(donors)):
                cell = ((player * len(donors) + draw) * len(values) + row) * width
                donor, count, lost, gained = np.uint64(donors[draw, row]), 0, 0.0, 0.0
                for at in range(begin, end):
                    place = np.uint64(places[at])
                    old, new = values[row, place], source[donor, place]
                    if new != old:
                        picks[count], factors[count] = place, new - old
                        lost += abs(old) * reach[place]
                        gained += abs(new) * reach[place]
                        count += 1
                if count == 0 or not (lost <= _CANCELLED * (size - lost + gained) < 1e30):
                    for unit in range(width):
                        swapped[cell + unit] = np.nan if count else own[row * width + unit]
                    continue
                _add_rows(moved, sums, first, picks, factors, count)
                if deep and end - begin > 1:
                    count = _switched(moved, none, picks, factors)
                    _add_rows(moved_deeper, bias, middle, picks, factors, count)
                elif deep:
                    step = factors[0]
                    if not sloped:
                        count, sloped = _switched(sums, none, picks, factors), True
                        for at in range(count):
                            factors[at] = first[places[begin], picks[at]]
                        _add_rows(slope, zeros, middle, picks, factors, count)
                    count = _switched(moved, active, picks, factors)
                    picks[count], factors[count] = units + 1, step
                    _add_rows(moved_deeper, deeper, middle, picks, factors, count + 1)
                _finish(ends[1], last, last_bias, swapped, cell)


@inlined
def _add_rows(
    into: Array, base: Array, matrix: Array, picks: Array, factors: Array, count: int
) -> None:
    """`into = base + factors @ matrix[picks]`, for the first `count` picks."""
    units = matrix.shape[1]
    for unit in range(0, units, _UNITS):
        sums = load(base, unit, _UNITS)
        for at in range(count):
            weights = load(matrix, np.int64(picks[at]) * units + unit, _UNITS)
            sums = multiply_add(weights, factors[at], sums)
        store(into, unit, sums)


@inlined
def _switched(sums: Array, active: Array, picks: Array, factors: Array) -> int:
    """List the units whose state is not that in the bits of `active`, with their magnitudes.

    Whether it went on or off, that is what a unit's output has beyond the linear step.
    """
    count = np.uint64(0)
    for block in range(len(active)):
        bits = to_bits(above(load(sums, block * _UNITS, _UNITS), 0)) ^ active[block]
        while bits:
            unit = np.uint64(block * _UNITS + trailing_zeros(bits))
            picks[count], factors[count] = unit, abs(sums[unit])
            count += np.uint64(1)
            bits &= bits - 1
    return np.int64(count)  # type: ignore[return-value]


@inlined
def _finish(sums: Array, last: Array, bias: Array, cells: Array, cell: int) -> None:
    """Write the last layer's values; or the sums themselves, if it is left out."""
    if len(last) == 0:
        for unit in range(len(bias)):
            cells[np.uint64(cell + unit)] = sums[unit]
    units = last.shape[1]
    for output in range(len(last)):
        result = splat(np.float32(0), 32)
        for unit in range(0, units, 32):
            given = load(sums, unit, 32)
            weights = load(last, output * units + unit, 32)
            result = multiply_add(where(above(given, 0), given, 0), weights, result)
        cells[np.uint64(cell + output)] = total(result) + bias[output]
