"""The kernel for mixtures of a row and a background row in a ReLU network.

For one coalition, the first layer's sums are what the row's present columns give plus what the
background row's other columns give. Each half serves every mixture that it is part of, so that
layer costs a mixture one addition, and no mixture is ever written out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hingeon.core.arrays import Array, aligned_zeros
from hingeon.core.engines.jit import inlined, kernel, unsigned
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
from hingeon.core.engines.layers import Layer

TILE = 4  # Rows that go through a layer together, and share each load of its weights.
_UNITS = 64
_NARROW = 6  # A last layer this narrow is quicker one output at a time.
_TINY = np.finfo(np.float32).tiny


class Stack(NamedTuple):
    """Layers with a ReLU between any two, as float32 with whole vectors of units. Each array
    holds its layer's weights and then its bias. One that is left out has no size."""

    first: Array
    middle: Array
    last: Array
    """Transposed."""
    width: int

    @classmethod
    def of(cls, layers: Sequence[Layer]) -> "Stack":
        """Two or three layers."""
        first = _filled(layers[0], len(layers[0].weights))
        middle, last = np.zeros((2, 0, 0), np.float32)
        width = len(layers[-1].bias)
        if len(layers) == 3 or width > _NARROW:
            middle = _filled(layers[1], first.shape[1])
        if len(layers) == 3 or width <= _NARROW:
            last = _filled(layers[-1], middle.shape[1] or first.shape[1])[:, :width].T.copy()
        return cls(first, middle, last, width)

    def products(self, rows: int) -> float:
        """Multiplications for one mixture, where so many rows share the background's half."""
        return self.first.size / (2 * rows) + self.middle.size + 4 * self.last.size

    def mix(self, own: Array, given: Array, present: Array) -> Array:
        """(rows, coalitions, background rows, width) from both tables' columns, and (coalitions,
        columns) presence."""
        ours, theirs = (
            np.resize(each.astype(np.float32), (_whole(len(each), TILE), each.shape[1]))
            for each in (own, given)
        )
        sides = np.zeros((len(present), 2, _whole(present.shape[1], _UNITS)), bool)
        sides[:, 0, : present.shape[1]], sides[:, 1, : present.shape[1]] = present, ~present
        words = np.packbits(sides, axis=-1, bitorder="little").view(np.int64)
        halves = aligned_zeros((len(ours) + len(theirs) + TILE, self.first.shape[1]), np.float32)
        deeper = aligned_zeros((TILE, self.middle.shape[1]), np.float32)
        outputs = np.empty((len(own), len(present), len(theirs), self.width), np.float32)
        _mix(self, ours, theirs, words, halves, deeper, outputs)
        return outputs[:, :, : len(given)]


def _whole(count: int, step: int) -> int:
    return count + -count % step


def _filled(layer: Layer, inputs: int) -> Array:
    count, units = layer.weights.shape
    filled = aligned_zeros((inputs + 1, _whole(units, _UNITS)), np.float32)
    filled[:count, :units], filled[-1, :units] = layer.weights, layer.bias
    return filled


@kernel
def _mix(
    stack: Stack, own: Array, given: Array, sides: Array, room: Array, deeper: Array, outputs: Array
) -> None:
    first, middle, last, width = stack
    units = first.shape[1]
    ours, theirs, hidden = room[: len(own)], room[len(own) : -TILE], room[-TILE:]
    bias, no_bias = first[-1], np.zeros(units, np.float32)
    middle_bias, ends = (middle[-1], deeper) if len(middle) else (no_bias, hidden)
    active = np.empty(units // _UNITS, np.int64)
    for coalition in range(len(sides)):
        for row in range(0, len(own), TILE):
            _layer(own, row, sides[coalition, 0], first, bias, ours)
        for donor in range(0, len(given), TILE):
            _layer(given, donor, sides[coalition, 1], first, no_bias, theirs)
        for row in range(len(outputs)):
            cells = outputs[row, coalition]
            for donor in range(0, len(given), TILE):
                for unit in range(0, units, _UNITS):
                    half = load(ours, row * units + unit, _UNITS)
                    together = splat(np.float32(0), _UNITS)
                    for at in range(TILE):
                        on = _relu(half + load(theirs, (donor + at) * units + unit, _UNITS))
                        store(hidden, at * units + unit, on)
                        together = together + on
                    active[unit // _UNITS] = ~to_bits(above(splat(_TINY, _UNITS), together))
                if len(middle):
                    _layer(hidden, 0, active, middle, middle_bias, deeper)
                for at in range(TILE):
                    for output in range(width):
                        value = _output(ends, at, last, output) if len(last) else ends[at, output]
                        cells[unsigned(donor + at), output] = value


@inlined
def _relu(sums: Array) -> Array:
    """A NaN stays one."""
    zeros = splat(np.float32(0), _UNITS)
    return where(above(zeros, sums), zeros, sums)  # type: ignore[no-any-return]


@inlined
def _layer(inputs: Array, row: int, used: Array, weights: Array, bias: Array, sums: Array) -> None:
    """One tile of rows, from only those inputs whose bits are set in `used`."""
    units = weights.shape[1]
    for unit in range(0, units, _UNITS):
        a = b = c = d = load(bias, unit, _UNITS)
        for word in range(len(used)):
            bits = used[word]
            while bits:
                at = word * _UNITS + trailing_zeros(bits)
                bits &= bits - 1
                lanes = load(weights, at * units + unit, _UNITS)
                a = multiply_add(lanes, inputs[unsigned(row), unsigned(at)], a)
                b = multiply_add(lanes, inputs[unsigned(row + 1), unsigned(at)], b)
                c = multiply_add(lanes, inputs[unsigned(row + 2), unsigned(at)], c)
                d = multiply_add(lanes, inputs[unsigned(row + 3), unsigned(at)], d)
        store(sums, row * units + unit, a)
        store(sums, (row + 1) * units + unit, b)
        store(sums, (row + 2) * units + unit, c)
        store(sums, (row + 3) * units + unit, d)


@inlined
def _output(sums: Array, row: int, last: Array, output: int) -> float:
    units, terms = sums.shape[1], splat(np.float32(0), _UNITS)
    for unit in range(0, units, _UNITS):
        weights = load(last, output * (units + 1) + unit, _UNITS)
        terms = multiply_add(_relu(load(sums, row * units + unit, _UNITS)), weights, terms)
    return total(terms) + last[output, units]  # type: ignore[no-any-return]
