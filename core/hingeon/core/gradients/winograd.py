"""Convolution with a 3 × 3 kernel in a quarter of the products: Winograd's F(4 × 4, 3 × 3).

Each 4 × 4 tile of the output is a product of two polynomials, which is known from its values at
6 × 6 points (Lavin and Gray 2016). So patches and weights are evaluated at those points, multiplied
over the channels, and interpolated. The points on each axis are 0, ±⅝, ±1½ and infinity, which
leave about twice the rounding error of the plain sum.

Tensors are float32, as (batch, height, width, channels), and are padded by one all round.
"""

import numpy as np

from hingeon.core.arrays import Array, aligned_zeros
from hingeon.core.engines.jit import inlined, kernel
from hingeon.core.engines.lanes import load, multiply_add, splat, store
from hingeon.core.gradients.direct import BLOCK, multiply

LANES = 16
"""Counts of channels must be multiples of this."""

_TILES = 48  # Those that share one evaluation of the weights.
_WEIGHTS_STEP = BLOCK * BLOCK + LANES  # Steps of a power of two would clash in the cache.
_A, _B = 0.625, 1.5
_POINTS = np.array([0, _A, -_A, _B, -_B])
_GAPS = (_POINTS[:, None] - _POINTS + np.eye(5)).prod(axis=1, keepdims=True)
_POWERS = np.vstack([np.vander(_POINTS, 3, increasing=True) / _GAPS, [0, 0, 1]], dtype=np.float32)


def convolve(x: Array, weights: Array, y: Array) -> None:
    """Fill `y`, from `direct.blocked` weights. No image's result depends on its batch."""
    batch, height, width, channels = x.shape
    tiles = batch * -(-height // 4) * -(-width // 4)
    rounds = -(-tiles // _TILES)
    size = -(-tiles // (6 * rounds)) * 6
    step = size * BLOCK + LANES  # From one point's values to the next one's.
    lengths = -(-channels // BLOCK) * 36 * step, 36 * step, 6 * _WEIGHTS_STEP, 36 * LANES
    scratch = tuple(aligned_zeros((length,), np.float32) for length in lengths)
    _convolve(x, weights, y, tiles, size, step, scratch)


@kernel
def _convolve(
    x: Array, weights: Array, y: Array, tiles: int, size: int, step: int, scratch: tuple[Array, ...]
) -> None:
    batch, _, _, channels = x.shape
    patches, products, factors, patch = scratch
    for first in range(0, tiles, size):
        count = min(size, tiles - first)
        corners, cells = np.arange(-(-count // 6) * 6) * BLOCK, np.arange(BLOCK)
        _evaluate_patches(x, first, count, patches, step, patch)
        for block in range(len(weights)):
            for low in range(0, channels, BLOCK):
                some, given = weights[block, low : low + BLOCK], low // BLOCK * 36 * step
                for point in range(36):
                    if point % 6 == 0:
                        _evaluate_weights(some, point // 6, factors)
                    multiply(
                        patches[given + point * step :], corners, cells[: len(some)],
                        factors[point % 6 * _WEIGHTS_STEP :], products[point * step :], BLOCK,
                        low > 0,
                    )  # fmt: skip
            _interpolate_tiles(products, step, first, count, y, block * BLOCK, patch)
    for image in range(batch):
        _clear_blanks(x[image], y[image])


@kernel
def _clear_blanks(x: Array, y: Array) -> None:
    """A window of zeros must give exactly 0: its tile's rounding would open a ReLU at random."""
    height, width, channels = x.shape
    reached = np.zeros((height + 2, width + 2), np.bool_)
    for row in range(height):
        for column in range(width):
            for channel in range(channels):
                if x[row, column, channel] != 0:
                    for near in range(9):
                        reached[row + near // 3, column + near % 3] = True
                    break
    for row in range(height):
        for column in range(width):
            if not reached[row + 1, column + 1]:
                y[row, column] = 0


@inlined
def _corner(tensor: Array, tile: int) -> tuple[int, int, int]:
    """A tile's top row and left column, and the flat position of its first value."""
    _, height, width, channels = tensor.shape
    across = -(-width // 4)
    image, place = divmod(tile, -(-height // 4) * across)
    top, left = place // across * 4, place % across * 4
    return top, left, ((image * height + top) * width + left) * channels


@kernel
def _evaluate_patches(
    x: Array, first: int, count: int, patches: Array, step: int, patch: Array
) -> None:
    """Into (blocks of channels, points, tiles, channels)."""
    _, height, width, channels = x.shape
    line = width * channels
    for tile in range(count):
        top, left, corner = _corner(x, first + tile)
        inside = 0 < top < height - 4 and 0 < left < width - 4
        for low in range(0, channels, LANES):
            for column in range(6):
                at, to = corner - line + (column - 1) * channels + low, column * LANES
                if inside:
                    _evaluate(x, at, line, patch, to, 6 * LANES)
                    continue
                for row in range(6):
                    there = 0 < top + row <= height and 0 < left + column <= width
                    cell = load(x, at + row * line, LANES) if there else splat(np.float32(0), LANES)
                    store(patch, to + row * 6 * LANES, cell)
                _evaluate(patch, to, 6 * LANES, patch, to, 6 * LANES)
            to = low // BLOCK * 36 * step + tile * BLOCK + low % BLOCK
            for row in range(6):
                _evaluate(patch, row * 6 * LANES, LANES, patches, to + row * 6 * step, step)


@inlined
def _evaluate(source: Array, at: int, gap: int, target: Array, to: int, step: int) -> None:
    """Six values, `gap` apart, at the six points."""
    a, b, c, d, e, f = _six(source, at, gap)
    ends, middle = (_A * _B) ** 2, -(_A**2) - _B**2
    store(target, to, multiply_add(a, ends, multiply_add(c, middle, e)))
    store(target, to + 5 * step, multiply_add(b, ends, multiply_add(d, middle, f)))
    for place, point, other in ((1, _A, _B), (3, _B, _A)):
        even, odd = multiply_add(c, -other * other, e), multiply_add(b, -other * other, d)
        store(target, to + place * step, multiply_add(odd, point, even))
        store(target, to + (place + 1) * step, multiply_add(odd, -point, even))


@inlined
def _six(source: Array, at: int, gap: int) -> tuple[Array, ...]:
    return (
        load(source, at, LANES),
        load(source, at + gap, LANES),
        load(source, at + 2 * gap, LANES),
        load(source, at + 3 * gap, LANES),
        load(source, at + 4 * gap, LANES),
        load(source, at + 5 * gap, LANES),
    )


@kernel
def _evaluate_weights(weights: Array, row: int, factors: Array) -> None:
    """At one row of the points. Kept for all points, weights would take four times the memory."""
    powers = _POWERS[row, 0], _POWERS[row, 1], _POWERS[row, 2]
    for channel in range(len(weights)):
        for low in range(0, BLOCK, LANES):
            at, to = channel * 9 * BLOCK + low, channel * BLOCK + low
            a = _down(weights, at, powers)
            b = _down(weights, at + BLOCK, powers)
            c = _down(weights, at + 2 * BLOCK, powers)
            store(factors, to, a * _POWERS[0, 0])
            store(factors, to + 5 * _WEIGHTS_STEP, c)
            for place in (1, 3):
                even = multiply_add(a, _POWERS[place, 0], c * _POWERS[place, 2])
                for side in (place, place + 1):
                    value = multiply_add(b, _POWERS[side, 1], even)
                    store(factors, to + side * _WEIGHTS_STEP, value)


@inlined
def _down(weights: Array, at: int, powers: tuple[float, float, float]) -> Array:
    last = load(weights, at + 6 * BLOCK, LANES) * powers[2]
    last = multiply_add(load(weights, at + 3 * BLOCK, LANES), powers[1], last)
    return multiply_add(load(weights, at, LANES), powers[0], last)  # type: ignore[no-any-return]


@kernel
def _interpolate_tiles(
    products: Array, step: int, first: int, count: int, y: Array, lowest: int, patch: Array
) -> None:
    """From (points, tiles, channels), for one block of channels."""
    _, height, width, channels = y.shape
    for tile in range(count):
        top, left, corner = _corner(y, first + tile)
        for low in range(0, min(BLOCK, channels - lowest), LANES):
            for column in range(6):
                at = column * step + tile * BLOCK + low
                _interpolate(products, at, 6 * step, patch, column * LANES, 6 * LANES)
            for row in range(min(4, height - top)):
                at, to = row * 6 * LANES, corner + row * width * channels + lowest + low
                _interpolate(patch, at, LANES, patch, at, LANES)
                for column in range(min(4, width - left)):
                    store(y, to + column * channels, load(patch, at + column * LANES, LANES))


@inlined
def _interpolate(source: Array, at: int, gap: int, target: Array, to: int, step: int) -> None:
    """Four values from those at the six points."""
    a, b, c, d, e, f = _six(source, at, gap)
    store(target, to, a + (b + c) + (d + e))
    store(target, to + step, multiply_add(b - c, _A, (d - e) * _B))
    store(target, to + 2 * step, multiply_add(b + c, _A**2, (d + e) * _B**2))
    store(target, to + 3 * step, multiply_add(b - c, _A**3, multiply_add(d - e, _B**3, f)))
