"""Convolution as a plain sum of products, and max pooling, for any window and any number of axes.

Tensors are float32, as (batch, *space, channels).
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from llvmlite.binding import get_host_cpu_features

from hingeon.core.arrays import Array, aligned_zeros
from hingeon.core.engines.jit import inlined, kernel, unsigned
from hingeon.core.engines.lanes import load, multiply_add, splat, store
from hingeon.core.gradients.windows import Axis

BLOCK = 64
"""Channels that are made at a time."""

_HELD = BLOCK if get_host_cpu_features().get("avx512f") else 16  # Six such fill the registers.


def blocked(weights: Array) -> Array:
    """(*space, in, out) weights in the order that they are read: (blocks, in, *space, block)."""
    if lacking := -weights.shape[-1] % BLOCK:
        weights = np.pad(weights, [(0, 0)] * (weights.ndim - 1) + [(0, lacking)])
    return np.moveaxis(weights.reshape(*weights.shape[:-1], -1, BLOCK), (-2, -3), (0, 1))


def convolve(x: Array, weights: Array, axes: Sequence[Axis]) -> Array:
    """From `blocked` weights, so the result has whole blocks of channels."""
    sides = (axis.before + axis.length + axis.after for axis in axes)
    padded = np.zeros_like(x, shape=(len(x), *sides, x.shape[-1]))  # In whatever order `x` lies.
    padded[:, *(slice(axis.before, axis.before + axis.length) for axis in axes)] = x
    image, *steps, channel = (stride // x.itemsize for stride in padded.strides)
    along = list(zip(axes, steps, strict=True))
    corners = _places((len(x), image), *((a.count, a.stride * step) for a, step in along))
    cells = _places((x.shape[-1], channel), *((a.size, a.dilation * step) for a, step in along))
    sixes = np.resize(corners, math.ceil(len(corners) / 6) * 6)
    y = aligned_zeros((len(sixes), len(weights) * BLOCK), np.float32)
    _convolve(padded.ravel("K"), sixes, cells, weights.reshape(len(weights), -1), y.ravel())
    return y[: len(corners)].reshape(len(x), *(axis.count for axis in axes), -1)


def max_pool(x: Array, axes: Sequence[Axis]) -> Array:
    """NaN is above everything."""
    peaks = _peaks(np.ascontiguousarray(x).reshape(len(x), -1, x.shape[-1]), _windows(*axes))
    return peaks.reshape(len(x), *(axis.count for axis in axes), -1)


@lru_cache
def _places(*axes: tuple[int, int]) -> Array:
    """The flat positions of a grid, from each axis's count and step."""
    return np.ravel(sum(np.ix_(*(np.arange(count) * step for count, step in axes))))


@lru_cache
def _windows(*axes: Axis) -> Array:
    """(stops, cells): flat positions in space, and -1 in the padding."""
    found = np.zeros((1, 1), int)
    for axis in axes:
        earlier, places = found[:, None, :, None], axis.places[:, None]
        inside = (earlier >= 0) & (places >= 0) & (places < axis.length)
        found = np.where(inside, earlier * axis.length + places, -1)
        found = found.reshape(len(found) * axis.count, -1)
    return found


@kernel
def _peaks(x: Array, windows: Array) -> Array:
    peaks = np.full((len(x), len(windows), x.shape[2]), -np.inf, x.dtype)
    for image, stop in np.ndindex(peaks.shape[:2]):
        for place in windows[stop]:
            for channel in range(x.shape[2] if place >= 0 else 0):
                best, value = peaks[image, stop, channel], x[image, unsigned(place), channel]
                peaks[image, stop, channel] = np.maximum(best, value)
    return peaks


@kernel
def finish(sums: Array, bias: Array, floor: np.float32) -> None:
    """Add the bias to (places, channels), and raise what is below the floor. NaN stays."""
    for place in range(len(sums)):
        for channel in range(len(bias)):
            value = sums[place, channel] + bias[channel]
            sums[place, channel] = floor if value < floor else value


@kernel
def _convolve(x: Array, corners: Array, cells: Array, weights: Array, y: Array) -> None:
    for block in range(len(weights)):
        multiply(x, corners, cells, weights[block], y[block * BLOCK :], len(weights) * BLOCK, False)


@inlined
def multiply(
    x: Array, corners: Array, cells: Array, weights: Array, sums: Array, step: int, adding: bool
) -> None:
    """`x[corner + cell]` by (cells, block) weights, for six corners at a time. One corner's sums
    lie `step` before the next one's."""
    for first in range(0, len(corners), 6):
        p, q, r = corners[first], corners[first + 1], corners[first + 2]
        s, t, u = corners[first + 3], corners[first + 4], corners[first + 5]
        for low in range(0, BLOCK, _HELD):
            a = b = c = d = e = f = splat(np.float32(0), _HELD)
            for at in range(len(cells)):
                row, cell = load(weights, at * BLOCK + low, _HELD), cells[unsigned(at)]
                a = multiply_add(row, x[unsigned(p + cell)], a)
                b = multiply_add(row, x[unsigned(q + cell)], b)
                c = multiply_add(row, x[unsigned(r + cell)], c)
                d = multiply_add(row, x[unsigned(s + cell)], d)
                e = multiply_add(row, x[unsigned(t + cell)], e)
                f = multiply_add(row, x[unsigned(u + cell)], f)
            to = first * step + low
            _put(sums, to, a, adding)
            _put(sums, to + step, b, adding)
            _put(sums, to + 2 * step, c, adding)
            _put(sums, to + 3 * step, d, adding)
            _put(sums, to + 4 * step, e, adding)
            _put(sums, to + 5 * step, f, adding)


@inlined
def _put(sums: Array, to: int, lanes: Array, adding: bool) -> None:
    store(sums, to, lanes + load(sums, to, _HELD) if adding else lanes)
