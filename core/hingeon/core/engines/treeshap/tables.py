"""Interventional values from leaves whose paths have few players, by one table a leaf.

To a leaf, a row is only the set of the path's players that would send it elsewhere. With few
players there are few such sets, so each one's values are worked out once, from a count of the
background's sets, and every row looks its own up. See pairs.py for the values themselves.
"""

from typing import Any

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.jit import inlined, kernel, unsigned
from hingeon.core.engines.lanes import load, store, zipped
from hingeon.core.engines.trees.forest import LEAF
from hingeon.core.engines.treeshap.paths import Paths, apply_test

SLOTS = 8
_SETS = 2**SLOTS
_MEMBERS = (np.arange(_SETS)[:, None] >> np.arange(SLOTS) & 1).astype(np.float64)
_SIZES = _MEMBERS.sum(axis=1).astype(np.uint8)


@kernel
def add_by_tables(
    paths: Paths, codes: Array, weights: Floats, shares: Floats, own: int, sums: Floats
) -> None:
    """Add to (places, outputs, rows) `sums` what comes of each leaf's value number `own`.

    `codes` is (columns, rows and then the background's rows).
    """
    steps, rows = paths.steps, sums.shape[2]
    passes, strays = np.zeros((2, paths.depth, codes.shape[1]), np.uint8)
    path = np.empty(paths.depth, np.int64)
    counts, table = np.zeros(_SETS), np.zeros(_SETS * SLOTS)
    starts = np.empty(SLOTS, np.int64)  # Where each slot's player has its sums.
    for tree, at in enumerate(paths.roots):
        output, stop = paths.first_output[tree] + own, steps[at].end
        while at < stop:
            step = steps[at]
            depth, here = step.depth, strays[step.depth]
            path[depth], flip = at, 0
            if depth:
                parent = steps[path[depth - 1]]
                if parent.end == at + 2 and step.column == LEAF and parent.earlier < 0:
                    # To this leaf's twin, every row's set differs by just the parent's player,
                    # so the two share the twin's table.
                    flip = 1 << parent.slot
                before, passing = strays[depth - 1], passes[depth - 1]
                side, bit = np.uint8(step.passed), np.uint8(1 << parent.slot)
                for row in range(len(here)):
                    here[row] = before[row] | (bit if passing[row] != side else np.uint8(0))
            if step.column == LEAF:
                for donor, weight in enumerate(weights):
                    counts[here[unsigned(rows + donor)]] += weight
                _fill(table, flip, counts, step.above, paths.values[step.node, own], shares)
                if not flip:
                    _look_up(table, here[:rows], starts[: step.above], sums.ravel())
                    table[: SLOTS << step.above] = 0
            elif step.slot < SLOTS:
                starts[step.slot] = (step.place * sums.shape[1] + output) * rows
                apply_test(paths.nodes, step.node, step.tests, codes, passes[depth])
                at += 1
                continue
            at = step.end


@kernel
def _look_up(table: Floats, sets: Array, starts: Array, sums: Floats) -> None:
    """Add the values of each row's set. Eight rows of slots are turned into slots of rows."""
    whole = len(sets) - len(sets) % SLOTS
    for row in range(0, whole, SLOTS):
        by_slot = _dealt(_dealt(_dealt(_found(table, sets, row))))
        for slot in range(SLOTS):
            if slot < len(starts):
                cell = starts[slot] + row
                store(sums, cell, load(sums, cell, SLOTS) + by_slot[slot])
    for row in range(whole, len(sets)):
        for slot, start in enumerate(starts):
            sums[start + row] += table[sets[row] * SLOTS + slot]


@inlined
def _found(table: Floats, sets: Array, row: int) -> Any:
    def of(at: int) -> Any:
        return load(table, sets[unsigned(row + at)] * SLOTS, SLOTS)

    return of(0), of(1), of(2), of(3), of(4), of(5), of(6), of(7)


@inlined
def _dealt(lanes: Any) -> Any:
    """Three times over, this transposes eight sets of eight lanes."""
    a, b, c, d, e, f, g, h = lanes
    return zipped(a, e) + zipped(b, f) + zipped(c, g) + zipped(d, h)


@kernel
def _fill(
    table: Floats, flip: int, counts: Floats, players: int, value: float, shares: Floats
) -> None:
    """Add each set's values by slot, at that set with `flip` toggled. Empties `counts`."""
    everyone = (1 << players) - 1
    for theirs in range(everyone + 1):
        if counts[theirs] == 0:
            continue
        amount, counts[theirs] = counts[theirs] * value, 0
        gaining, a = load(_MEMBERS, theirs * SLOTS, SLOTS) * amount, _SIZES[theirs]
        own = free = everyone & ~theirs
        while True:  # Every set that has no player in common with theirs.
            c = _SIZES[unsigned(own)]
            losing = load(_MEMBERS, own * SLOTS, SLOTS) * (amount * shares[c, a])
            cell = (own ^ flip) * SLOTS
            store(table, cell, load(table, cell, SLOTS) + gaining * shares[a, c] - losing)
            if not own:
                break
            own = (own - 1) & free
