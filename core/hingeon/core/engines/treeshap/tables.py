"""Interventional values from leaves whose paths have few players, by tables.

To a leaf, a row is only the set of the path's players that would send it elsewhere. With few
players there are few such sets, so each one's values are worked out once, from a count of the
background's sets. See pairs.py for the values themselves.

A small subtree's leaves share one table. A row's key in it is a byte: its set on the way to the
subtree, and its answer to each test there.
"""

from typing import Any, NamedTuple

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.jit import aligned, inlined, kernel, unsigned
from hingeon.core.engines.lanes import load, store, zipped
from hingeon.core.engines.trees.forest import LEAF
from hingeon.core.engines.treeshap.paths import Paths, apply_test

SLOTS = 8
_SETS = 2**SLOTS
_MEMBERS = (np.arange(_SETS)[:, None] >> np.arange(SLOTS) & 1).astype(np.float64)
_SIZES = _MEMBERS.sum(axis=1).astype(np.uint8)


class _Tally(NamedTuple):
    """The background's weight on each byte, and a list of the bytes that have any."""

    weights: Floats
    met: Array


class _Room(NamedTuple):
    """What `_tabulate` works in. The first two are by the level in a subtree."""

    sets: Array
    """Every key's set."""
    levels: Array
    """The path's slots as bits; and the bit and the slot of its test."""
    by_key: _Tally
    by_set: _Tally
    leaf_table: Floats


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
    (table, leaf_table), places = aligned(2, _SETS * SLOTS, sums), np.empty(SLOTS, np.int64)
    room = _Room(
        np.empty((SLOTS + 1, _SETS), np.uint8),
        np.empty((3, SLOTS + 1), np.int64),
        _Tally(np.zeros(_SETS), np.empty(_SETS + 1, np.uint8)),
        _Tally(np.zeros(_SETS), np.empty(_SETS + 1, np.uint8)),
        leaf_table,
    )
    for tree, at in enumerate(paths.roots):
        output, stop = paths.first_output[tree] + own, steps[at].end
        while at < stop:
            step = steps[at]
            depth, here = step.depth, strays[step.depth]
            path[depth] = at
            if depth:
                before, passing = strays[depth - 1], passes[depth - 1]
                side, bit = np.uint8(step.passed), np.uint8(1 << steps[path[depth - 1]].slot)
                for row in range(len(here)):
                    here[row] = before[row] | (bit if passing[row] != side else np.uint8(0))
            bits = step.above + (step.end - at) // 2
            if bits <= SLOTS:
                _append_tests(paths, at, codes, passes[depth], here)
                slots = _tabulate(paths, at, own, here[rows:], weights, shares, places, table, room)
                starts = (places[:slots] * sums.shape[1] + output) * rows
                _look_up(table, here[:rows], starts, sums.ravel())
                table[: SLOTS << bits], here[:] = 0, 0
            elif step.column != LEAF and step.slot < SLOTS:
                places[step.slot] = step.place
                apply_test(paths.nodes, step.node, step.tests, codes, passes[depth])
                at += 1
                continue
            at = step.end


@inlined
def _append_tests(paths: Paths, top: int, codes: Array, passes: Array, keys: Array) -> None:
    """After the bits for the players above a subtree, set one for each of its tests."""
    bit = np.uint8(1 << paths.steps[top].above)
    for step in paths.steps[top : paths.steps[top].end]:
        if step.column != LEAF:
            apply_test(paths.nodes, step.node, step.tests, codes, passes)
            for row in range(len(keys)):
                keys[row] |= bit if passes[row] else np.uint8(0)
            bit = np.uint8(2 * bit)


@inlined
def _tabulate(
    paths: Paths,
    top: int,
    own: int,
    donors: Array,
    weights: Floats,
    shares: Floats,
    places: Array,
    table: Floats,
    room: _Room,
) -> int:
    """Add each key's values by slot to the table. The subtree's own players take the slots
    after those above it: this notes their `places`, and gives the count of all."""
    first, (sets, levels, by_key, by_set, leaf_table) = paths.steps[top], room
    everyone, bit_at, slot_at = levels[0], levels[1], levels[2]
    bit = slots = first.above
    keys, everyone[0], kinds = 1 << (bit + (first.end - top) // 2), (1 << slots) - 1, 0
    for donor in range(len(weights)):
        kinds = _note(by_key, kinds, donors[donor], weights[donor])
    for key in range(keys):
        sets[0, key] = key & everyone[0]
    for step in paths.steps[top : first.end]:
        level = step.depth - first.depth
        here = sets[level]
        if level:
            before, tested, joins = sets[level - 1], bit_at[level - 1], 1 << slot_at[level - 1]
            everyone[level], side = everyone[level - 1] | joins, step.passed
            for key in range(keys):
                here[key] = before[key] | (joins if key >> tested & 1 != side else 0)
        if step.column == LEAF:
            count = 0
            for key in by_key.met[:kinds]:
                count = _note(by_set, count, here[key], by_key.weights[key])
            _fill(leaf_table, by_set, count, everyone[level], paths.values[step.node, own], shares)
            for key in range(keys):
                found = load(leaf_table, here[key] * SLOTS, SLOTS)
                store(table, key * SLOTS, load(table, key * SLOTS, SLOTS) + found)
            leaf_table[: SLOTS * (everyone[level] + 1)] = 0
            continue
        bit_at[level], bit = bit, bit + 1
        if step.earlier < 0:
            slot_at[level], places[slots], slots = slots, step.place, slots + 1
        elif step.slot < first.above:
            slot_at[level] = step.slot
        else:
            slot_at[level] = slot_at[step.earlier - first.depth]
    for key in by_key.met[:kinds]:
        by_key.weights[key] = 0
    return int(slots)


@kernel
def _look_up(table: Floats, keys: Array, starts: Array, sums: Floats) -> None:
    """Add the values of each row's key. Eight rows of slots are turned into slots of rows."""
    whole = len(keys) - len(keys) % SLOTS
    for row in range(0, whole, SLOTS):
        by_slot = _dealt(_dealt(_dealt(_found(table, keys, row))))
        for slot in range(SLOTS):
            if slot < len(starts):
                cell = starts[slot] + row
                store(sums, cell, load(sums, cell, SLOTS) + by_slot[slot])
    for row in range(whole, len(keys)):
        for slot, start in enumerate(starts):
            sums[start + row] += table[keys[row] * SLOTS + slot]


@inlined
def _found(table: Floats, keys: Array, row: int) -> Any:
    def of(at: int) -> Any:
        return load(table, keys[unsigned(row + at)] * SLOTS, SLOTS)

    return of(0), of(1), of(2), of(3), of(4), of(5), of(6), of(7)


@inlined
def _dealt(lanes: Any) -> Any:
    """Three times over, this transposes eight sets of eight lanes."""
    a, b, c, d, e, f, g, h = lanes
    return zipped(a, e) + zipped(b, f) + zipped(c, g) + zipped(d, h)


@inlined
def _note(tally: _Tally, count: int, byte: int, weight: float) -> int:
    """Add to a tally that lists `count` bytes, and say how many it lists then."""
    tally.met[unsigned(count)] = byte
    count += (tally.weights[byte] == 0) & (weight > 0)
    tally.weights[byte] += weight
    return int(count)


@inlined
def _fill(
    table: Floats, by_set: _Tally, count: int, everyone: int, value: float, shares: Floats
) -> None:
    """Add a leaf's values by slot for each set among `everyone`. Empties the tally."""
    for theirs in by_set.met[:count]:
        amount, by_set.weights[theirs] = by_set.weights[theirs] * value, 0
        gaining, a = load(_MEMBERS, theirs * SLOTS, SLOTS) * amount, _SIZES[theirs]
        own = free = everyone ^ np.int64(theirs)
        while True:  # Every set that has no player in common with theirs.
            c = _SIZES[unsigned(own)]
            losing = load(_MEMBERS, own * SLOTS, SLOTS) * (amount * shares[c, a])
            cell = own * SLOTS
            store(table, cell, load(table, cell, SLOTS) + gaining * shares[a, c] - losing)
            if not own:
                break
            own = (own - 1) & free
