"""One round's tree, grown best leaf first from histograms of binned columns (Ke et al. 2017).

Near ties are common, and the last digit of a gain decides them. So every sum here is taken in the
order in which scikit-learn takes it.
"""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.jit import inlined, kernel, unsigned
from hingeon.core.engines.lanes import load, store

TERMS = 4
"""What a row adds to a sum: its gradient, its hessian, 1 to count it, and 0 to fill a vector."""
_LEAST_HESSIAN = 1e-3

_Sum = tuple[float, float, float]


class Binned(NamedTuple):
    """The rows to fit come first. The others only follow the splits."""

    codes: Array
    """(rows, columns). A column's last bin is for its missing values."""
    starts: Array
    """Each column's first place in a histogram, and then the count of places."""
    gaps: Array
    """Whether each column has missing values among the rows to fit."""


class _Split(NamedTuple):
    gain: float
    column: int
    last: int
    """The last bin to go left."""
    missing_left: bool
    left: _Sum


@kernel
def tally(binned: Binned, terms: Floats, rows: Array, histogram: Floats) -> None:
    """Sum these rows' terms by bin into `histogram`, of (places, TERMS)."""
    codes, starts, _ = binned
    histogram[:] = 0
    for row in rows:
        own = load(terms, row * TERMS, TERMS)
        for column in range(unsigned(codes.shape[1])):
            at = (starts[column] + codes[row, column]) * TERMS
            store(histogram, at, load(histogram, at, TERMS) + own)


@inlined
def _value(sums: _Sum) -> float:
    """Newton's step."""
    return -sums[0] / (sums[1] + 1e-15)


@inlined
def _minus(whole: _Sum, part: _Sum) -> _Sum:
    return whole[0] - part[0], whole[1] - part[1], whole[2] - part[2]


@kernel
def _best_split(
    binned: Binned, histogram: Floats, whole: _Sum, value: float, smallest: int
) -> _Split:
    """The first of the best. A column with gaps is also read backwards, which sends them left."""
    _, starts, gaps = binned
    best, loss = _Split(0.0, 0, 0, False, whole), whole[0] * value
    for column in range(len(gaps)):
        first, bins = starts[column], starts[column + 1] - starts[column] - 1
        for backwards in (False, True):
            if backwards and not gaps[column]:
                break
            read = 0.0, 0.0, 0.0
            for step in range(bins if gaps[column] and not backwards else bins - 1):
                at = unsigned(first + (bins - 1 - step if backwards else step))
                read = (
                    read[0] + histogram[at, 0],
                    read[1] + histogram[at, 1],
                    read[2] + histogram[at, 2],
                )
                rest = _minus(whole, read)
                if read[2] < smallest or read[1] < _LEAST_HESSIAN:
                    continue
                if rest[2] < smallest or rest[1] < _LEAST_HESSIAN:
                    break
                left, right = (rest, read) if backwards else (read, rest)
                gain = loss - left[0] * _value(left) - right[0] * _value(right)
                if gain > best.gain:
                    last = bins - 2 - step if backwards else step
                    missing_left = backwards if gaps[column] else left[2] > right[2]
                    best = _Split(gain, column, last, missing_left, left)
    return best


@kernel
def _partition(binned: Binned, split: _Split, rows: Array, spare: Array) -> int:
    """Move the rows that go left to the front, and count them. Each side keeps its order."""
    codes = binned.codes[:, split.column]
    missing = binned.starts[split.column + 1] - binned.starts[split.column] - 1
    also = missing if split.missing_left else -1
    lefts = 0
    for at in range(len(rows)):
        row = rows[unsigned(lefts)] = spare[unsigned(at - lefts)] = rows[unsigned(at)]
        lefts += (codes[row] <= split.last) | (codes[row] == also)
    for at in range(unsigned(len(rows) - lefts)):
        rows[unsigned(lefts) + at] = spare[at]
    return lefts


@kernel
def grow(
    binned: Binned,
    terms: Floats,
    histograms: Floats,
    whole: _Sum,
    smallest: int,
    rate: float,
    margins: Floats,
) -> None:
    """Add a tree's values, times `rate`, to every row's margin.

    `histograms` has one for each leaf that the tree may get, and the first comes filled for the
    root. `whole` is the root's sum, and `smallest` the fewest rows of a leaf.
    """
    order = np.arange(len(margins), dtype=np.uint32)
    spare = np.empty_like(order)
    root = _best_split(binned, histograms[0], whole, 0.0, smallest)
    if root.gain == 0:
        return
    leaves = [(order, whole)]
    # NaN is neither above nor below itself, so equal gains are left to the heap's own order.
    waiting = [(-root.gain, np.nan, 0, root)]
    while waiting and len(leaves) < len(histograms):
        _, _, old, split = heappop(waiting)
        (rows, sums), new = leaves[old], len(leaves)
        lefts = _partition(binned, split, rows, spare)
        left, right = (rows[:lefts], split.left), (rows[lefts:], _minus(sums, split.left))
        # The smaller side is tallied. The other is what that leaves of the old histogram.
        left_smaller = left[1][2] < right[1][2]
        leaves[old] = right if left_smaller else left
        leaves.append(left if left_smaller else right)
        if len(leaves) == len(histograms) or leaves[old][1][2] < 2 * smallest:
            continue
        rows, sums = leaves[new]
        tally(binned, terms, rows[: int(sums[2])], histograms[new])
        for at in range(0, histograms[0].size, TERMS):
            rest = load(histograms[old], at, TERMS) - load(histograms[new], at, TERMS)
            store(histograms[old], at, rest)
        for leaf in (new, old) if left_smaller else (old, new):
            sums = leaves[leaf][1]
            if sums[2] >= 2 * smallest:
                best = _best_split(binned, histograms[leaf], sums, _value(sums), smallest)
                if best.gain > 0:
                    heappush(waiting, (-best.gain, np.nan, leaf, best))
    for rows, sums in leaves:
        step = _value(sums) * rate
        for row in rows:
            margins[row] += step
