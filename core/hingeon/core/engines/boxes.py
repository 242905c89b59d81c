"""The nearest among many points: look only in the boxes that are near.

The boxes are a k-d tree's leaves, each drawn tight around its points. That matters, since a
shuffled row often lies far from all the points. A crate holds as many boxes as a vector has lanes.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.jit import inlined, kernel
from hingeon.core.engines.lanes import (
    above,
    from_bits,
    larger,
    largest,
    load,
    magnitude,
    multiply_add,
    splat,
    store,
    to_bits,
    where,
)

_STEP, _BOX = 16, 64


class Boxes(NamedTuple):
    points: Floats
    """(boxes, columns, points in a box). The last box is filled up with infinities."""
    numbers: Array
    """(boxes, points in a box)."""
    bounds: Floats
    """(crates, columns, 2, boxes in a crate): the least and the greatest values."""
    crates: Floats
    """The same for the crates, in groups."""
    power: float

    @classmethod
    def of(cls, points: Floats, power: float, wanted: Array) -> "Boxes":
        """Of the points with the `wanted` numbers."""
        crates = _halved(points, wanted, _BOX * _STEP)
        parts = [part for crate in crates for part in _halved(points, crate, _BOX)]
        numbers = np.stack([np.resize(part, _BOX) for part in parts])
        held = np.array(points[numbers].swapaxes(1, 2), order="C")
        bounds = _grouped(held, held)
        held[-1, :, len(parts[-1]) :] = np.inf
        return cls(held, numbers, bounds, _grouped(bounds[:, :, 0], bounds[:, :, 1]), power)

    def nearest(self, rows: Array, count: int) -> tuple[Floats, Array, int]:
        """(rows, count) sums of powers and points' numbers, and how many boxes were opened."""
        sums, numbers = np.full((len(rows), count), np.inf), np.zeros((len(rows), count), np.int64)
        return sums, numbers, _search(self, np.array(rows, float, order="C"), sums, numbers)


def _grouped(lows: Floats, highs: Floats) -> Floats:
    """The bounds of (items, columns, values), a vector of items at a time. Empty ones fill up."""
    bounds = np.tile([np.inf, -np.inf], (len(lows) + -len(lows) % _STEP, lows.shape[1], 1))
    bounds[: len(lows)] = np.stack([lows.min(axis=2), highs.max(axis=2)], axis=-1)
    return np.moveaxis(bounds.reshape(-1, _STEP, *bounds.shape[1:]), 1, -1).copy()


def _halved(points: Floats, numbers: Array, size: int) -> Iterator[Array]:
    """Runs of `size` points that lie together. Only the last may be shorter."""
    if len(numbers) <= size:
        yield numbers
        return
    some, middle = points[numbers], (len(numbers) + size - 1) // size // 2 * size
    for half in np.split(
        numbers[some[:, some.std(axis=0).argmax()].argpartition(middle)], [middle]
    ):
        yield from _halved(points, half, size)


@kernel
def _search(boxes: Boxes, rows: Floats, sums: Floats, numbers: Array) -> int:
    """The nearest crate, box and point come first, so that they rule most others out."""
    crates, opened = len(boxes.crates) * _STEP, 0
    to_crates, to_boxes, to_points = np.empty(crates), np.empty(_STEP), np.empty(_BOX)
    for row in range(len(rows)):
        for at in range(len(boxes.crates)):
            store(to_crates, at * _STEP, _ways(boxes.crates, at, rows, row, boxes.power))
        for _ in range(crates):
            crate, way = _take_nearest(to_crates, crates)
            if way >= sums[row, -1]:
                break
            store(to_boxes, 0, _ways(boxes.bounds, crate, rows, row, boxes.power))
            for _ in range(_STEP):
                box, way = _take_nearest(to_boxes, _STEP)
                if way >= sums[row, -1]:
                    break
                _open(boxes, crate * _STEP + box, rows, row, to_points, sums, numbers)
                opened += 1
    return opened


@inlined
def _ways(bounds: Floats, group: int, rows: Floats, row: int, power: float) -> Any:
    """The least sums of powers from a row to the points within a group of bounds."""
    way, columns = splat(0.0, _STEP), rows.shape[1]
    for column in range(columns):
        at, value = (group * columns + column) * 2 * _STEP, splat(rows[row, column], _STEP)
        low, high = load(bounds, at, _STEP), load(bounds, at + _STEP, _STEP)
        gap = larger(larger(low - value, value - high), 0.0)
        way = multiply_add(gap, gap, way) if power == 2 else way + gap
    return way


@inlined
def _take_nearest(ways: Floats, count: int) -> tuple[int, float]:
    """Strike out the least of the ways, and give its place and length."""
    negated = splat(-np.inf, _STEP)
    for at in range(0, count, _STEP):
        negated = larger(load(ways, at, _STEP) * -1, negated)
    least, nearest = -largest(negated), 0
    for at in range(0, count, _STEP):
        bits = ~to_bits(above(load(ways, at, _STEP), least)) & (2**_STEP - 1)
        nearest = at + trailing_zeros(bits) if bits else nearest
    first = nearest & -_STEP  # A whole vector is stored, or the next load of it would stall.
    struck = from_bits(1 << (nearest - first), _STEP)
    store(ways, first, where(struck, splat(np.inf, _STEP), load(ways, first, _STEP)))
    return nearest, least


@inlined
def _open(
    boxes: Boxes, box: int, rows: Floats, row: int, distances: Floats, sums: Floats, numbers: Array
) -> None:
    """Sort a box's points in among the row's nearest."""
    total, columns = splat(0.0, _BOX), rows.shape[1]
    for column in range(columns):
        gap = load(boxes.points, (box * columns + column) * _BOX, _BOX) - rows[row, column]
        total = multiply_add(gap, gap, total) if boxes.power == 2 else total + magnitude(gap)
    store(distances, 0, total)
    while to_bits(above(splat(sums[row, -1], _BOX), load(distances, 0, _BOX))):
        (point, distance), at = _take_nearest(distances, _BOX), sums.shape[1] - 1
        while at and sums[row, at - 1] > distance:
            sums[row, at], numbers[row, at], at = sums[row, at - 1], numbers[row, at - 1], at - 1
        sums[row, at], numbers[row, at] = distance, boxes.numbers[box, point]
