"""Interventional values from leaves with up to 64 players, by the pairs of rows that meet there.

A mixture of a row and a background row can reach a leaf only if no player sends both elsewhere.
Then the `a` players that turn the background row away must all be present, and the `c` that turn
the row away must all be absent (Lundberg et al. 2020). Each of the first gains `shares[a, c]` of
the leaf's value, and each of the second loses `shares[c, a]`. Few pairs get far down a tree, so
the walk carries a list of the rows that still have a partner, and the partners as bits.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.jit import kernel, unsigned
from hingeon.core.engines.lanes import from_bits, splat, store, where
from hingeon.core.engines.trees.forest import LEAF
from hingeon.core.engines.treeshap.paths import Paths, apply_test

SLOTS = DONORS = 64
_LANES = 16
_ROW, _STRAYS, _PARTNERS = range(3)


def share_table() -> Floats:
    """[a, c]: the share of orders in which one of `a` players comes last of them, and yet before
    all of `c` others. Zero where `a` is."""
    shares = np.zeros((SLOTS + 1, SLOTS + 1))
    shares[1:] = [
        [1 / (a * math.comb(a + c, c)) for c in range(SLOTS + 1)] for a in range(1, SLOTS + 1)
    ]
    return shares


@kernel
def add_by_pairs(
    paths: Paths,
    codes: Array,
    weights: Floats,
    shares: Floats,
    done: int,
    sums: Floats,
    crossed: Floats,
) -> None:
    """Add to (places, outputs, rows) `sums` from the leaves with more than `done` players, and to
    (places, places, outputs, rows) `crossed` each interaction once, unless it is empty.

    `codes` is (columns, rows and then up to `DONORS` background rows).
    """
    steps, rows, donors = paths.steps, sums.shape[2], len(weights)
    passes = np.empty((paths.depth, codes.shape[1]), np.uint8)
    theirs = np.zeros((paths.depth, donors), np.int64)
    listed, counts = np.zeros((paths.depth, rows, 3), np.int64), np.full(paths.depth, rows)
    for row in range(rows):
        listed[0, row, _ROW], listed[0, row, _PARTNERS] = row, ~(-2 << (donors - 1))
    path, places = np.empty(paths.depth, np.int64), np.empty(SLOTS, np.uint64)
    for tree, at in enumerate(paths.roots):
        output, stop = paths.first_output[tree], steps[at].end
        while at < stop:
            step = steps[at]
            depth = step.depth
            path[depth] = at
            if depth and step.most > done:
                slot = steps[path[depth - 1]].slot
                counts[depth] = _descend(
                    listed, counts[depth - 1], theirs, depth, slot, passes[depth - 1], step.passed
                )
            if step.most <= done or not counts[depth]:
                at = step.end
            elif step.column != LEAF:
                places[step.slot] = step.place
                apply_test(paths.nodes, step.node, step.tests, codes, passes[depth])
                at += 1
            else:
                met, values = listed[depth, : counts[depth]], paths.values[step.node]
                own = places[: step.above]
                _add_leaf(met, theirs[depth], weights, shares, own, values, output, sums)
                if len(crossed):
                    _cross_leaf(met, theirs[depth], weights, shares, own, values, output, crossed)
                at += 1


@kernel
def _descend(
    listed: Array, count: int, theirs: Array, depth: int, slot: int, passes: Array, side: int
) -> int:
    """Take the rows down one branch, and give how many still have a partner."""
    rows, staying = listed.shape[1], 0
    for donor in range(theirs.shape[1]):
        strays = theirs[depth - 1, donor] | np.int64(passes[unsigned(rows + donor)] != side) << slot
        theirs[depth, donor] = strays
        staying |= (~strays >> slot & 1) << donor
    before, after, kept = listed[depth - 1], listed[depth], unsigned(0)
    for at in range(count):
        row = before[at, _ROW]
        strays = before[at, _STRAYS] | np.int64(passes[unsigned(row)] != side) << slot
        partners = before[at, _PARTNERS] & (staying | (strays >> slot & 1) - 1)
        after[kept, _ROW], after[kept, _STRAYS], after[kept, _PARTNERS] = row, strays, partners
        kept += unsigned(partners != 0)
    return int(kept)


@kernel
def _size(bits: int) -> int:
    count = unsigned(0)
    while bits:  # Compiled to one instruction.
        bits &= bits - 1
        count += unsigned(1)
    return count  # type: ignore[return-value]


@kernel
def _add_leaf(
    met: Array,
    theirs: Array,
    weights: Floats,
    shares: Floats,
    places: Array,
    values: Floats,
    output: int,
    sums: Floats,
) -> None:
    gains = np.empty(_LANES)
    for first in range(0, len(places), _LANES):
        some = places[first : first + _LANES]
        for at in range(len(met)):
            row, strays, partners = unsigned(met[at, _ROW]), met[at, _STRAYS], met[at, _PARTNERS]
            c, gained, lost = _size(strays), splat(0.0, _LANES), 0.0
            while partners:
                donor = unsigned(trailing_zeros(partners))
                partners &= partners - 1
                a, weight = _size(theirs[donor]), weights[donor]
                share = splat(weight * shares[a, c], _LANES)
                gained = gained + where(from_bits(theirs[donor] >> first, _LANES), share, 0.0)
                lost += weight * shares[c, a]
            losing = from_bits(strays >> first, _LANES)
            store(gains, 0, where(losing, splat(-lost, _LANES), gained))
            for own in range(len(values)):
                value, total = values[own], unsigned(output + own)
                for slot in range(len(some)):
                    sums[some[slot], total, row] += gains[slot] * value


@kernel
def _cross_leaf(
    met: Array,
    theirs: Array,
    weights: Floats,
    shares: Floats,
    places: Array,
    values: Floats,
    output: int,
    crossed: Floats,
) -> None:
    """Two players interact by the share that one would have, were the other not in the game."""
    for at in range(len(met)):
        row, strays, partners = met[at, _ROW], met[at, _STRAYS], met[at, _PARTNERS]
        c = np.int64(_size(strays))
        while partners:
            donor = trailing_zeros(partners)
            partners &= partners - 1
            a, rest = np.int64(_size(theirs[donor])), theirs[donor] | strays
            by_absent = shares[a - 1, c], -shares[a, c - 1], shares[c - 1, a]
            while rest:
                one = trailing_zeros(rest)
                others = rest = rest & (rest - 1)
                while others:
                    other = trailing_zeros(others)
                    others &= others - 1
                    share = by_absent[(strays >> one & 1) + (strays >> other & 1)] * weights[donor]
                    for own in range(len(values)):
                        crossed[places[one], places[other], output + own, row] += (
                            share * values[own]
                        )
