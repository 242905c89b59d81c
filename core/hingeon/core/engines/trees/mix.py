"""The kernel for mixtures of a row and a background row: find each leaf with one AND.

A tree's leaves are the bits of 64-bit words, as in QuickScorer (Lucchese et al. 2015). Each value
of a row rules some leaves out. For one coalition, the leaves that a row's present values allow
serve every background row, and those that a background row's other values allow serve every row.
The mixture's leaf is the only one that both allow.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.jit import kernel
from hingeon.core.engines.trees.forest import LEAF, Forest
from hingeon.core.engines.treeshap.paths import Paths, apply_test, build_paths

_BITS = 64
_ALL = np.uint64(2**_BITS - 1)
_TILE = 4  # Coalitions that use a word's tables while those are in the cache.


@dataclass(frozen=True, eq=False)
class Words:
    """A forest as words of leaves. A *slot* is one word and one column that bears on it."""

    nodes: Array
    tests: Array
    """Rows of (slot, node, the length of its chain)."""
    spared: Array
    """(tests, 2): the leaves that are still allowed after a pass, and after a fail."""
    columns: Array
    """Each slot's column."""
    starts: Array
    """Each word's first slot, and then the count of slots."""
    values: Floats
    """(words, 1 or outputs, 65). The last is 0, for when the leaf is in another word."""
    first_output: Array
    base: Floats

    def allowed(self, codes: Array) -> Array:
        """(slots, rows): the leaves that each row's value in the slot's column allows."""
        allowed = np.full((len(self.columns), len(codes)), _ALL)
        _rule_out(self.nodes, self.tests, self.spared, np.array(codes.T, order="C"), allowed)
        return allowed

    def mix(self, own: Array, given: Array, present: Array) -> Floats:
        """(rows, coalitions, background rows, outputs) sums, from the leaves that the rows and
        the background allow, and (coalitions, columns) presence."""
        sums = np.empty((len(present), own.shape[1], len(self.base), given.shape[1]))
        sums[:] = self.base[:, None]
        _add_leaves(
            self.columns, self.starts, self.values, self.first_output,
            own, given, np.ascontiguousarray(present), sums,
        )  # fmt: skip
        return sums.transpose(1, 0, 3, 2)


_KNOWN: WeakKeyDictionary[Forest, Words | None] = WeakKeyDictionary()


def leaf_words(forest: Forest) -> Words | None:
    """None where `build_paths` cannot make each subtree's leaves a run."""
    if forest not in _KNOWN:
        anyone = np.zeros(forest.column_count, np.int64)
        paths = build_paths(forest, anyone, anyone)
        _KNOWN[forest] = paths and _pack(forest, paths)
    return _KNOWN[forest]


def _pack(forest: Forest, paths: Paths) -> Words:
    steps, starts = paths.steps[:-1], np.r_[paths.roots, len(paths.steps) - 1]
    is_leaf = steps["column"] == LEAF
    before = np.r_[0, np.cumsum(is_leaf)]
    counts = -(-np.diff(before[starts]) // _BITS)
    padding = _BITS * (np.cumsum(counts) - counts) - before[starts[:-1]]
    first = before[:-1] + np.repeat(padding, np.diff(starts))
    last = first[steps["end"] - 1]

    # A step has one test for each word that its subtree reaches into.
    reach = np.where(is_leaf, 0, last // _BITS - first // _BITS + 1)
    step = np.repeat(np.arange(len(steps)), reach)
    word = first[step] // _BITS + np.arange(len(step)) - (np.cumsum(reach) - reach)[step]
    lost = np.column_stack([steps["end"][step + 1], step + 1])  # The side that passes comes first.
    low, high = ((edge[lost] - _BITS * word[:, None]).clip(0, _BITS) for edge in (first, last + 1))
    below = np.array([2**count - 1 for count in range(_BITS + 1)], np.uint64)
    keys, slot = np.unique(word * forest.column_count + steps["column"][step], return_inverse=True)
    values = np.zeros((counts.sum(), forest.values.shape[1], _BITS + 1))
    leaves = forest.values[steps["node"][is_leaf]]
    values[first[is_leaf] // _BITS, :, first[is_leaf] % _BITS] = leaves
    return Words(
        nodes=forest.nodes,
        tests=np.column_stack([slot, steps["node"][step], steps["tests"][step]]).astype(np.int32),
        spared=np.ascontiguousarray(~(below[high] ^ below[low])),
        columns=keys % forest.column_count,
        starts=np.searchsorted(keys // forest.column_count, np.arange(len(values) + 1)),
        values=values,
        first_output=np.repeat(forest.first_output, counts).astype(np.int64),
        base=forest.base,
    )


@kernel
def _rule_out(nodes: Array, tests: Array, spared: Array, by_column: Array, allowed: Array) -> None:
    passes = np.empty(by_column.shape[1], np.uint8)
    for at in range(len(tests)):
        apply_test(nodes, tests[at, 1], tests[at, 2], by_column, passes)
        slot, if_pass, if_fail = tests[at, 0], spared[at, 0], spared[at, 1]
        for row in range(len(passes)):
            allowed[slot, row] &= if_pass if passes[row] else if_fail


@kernel
def _add_leaves(
    columns: Array,
    starts: Array,
    values: Floats,
    first_output: Array,
    own: Array,
    given: Array,
    present: Array,
    sums: Floats,
) -> None:
    rows, donors = own.shape[1], given.shape[1]
    ours, theirs = np.empty(rows, np.uint64), np.empty(donors, np.uint64)
    for tile in range(0, len(present), _TILE):
        for word in range(len(values)):
            for coalition in range(tile, min(tile + _TILE, len(present))):
                ours[:] = _ALL
                theirs[:] = _ALL
                for slot in range(starts[word], starts[word + 1]):
                    if present[coalition, columns[slot]]:
                        for row in range(rows):
                            ours[row] &= own[slot, row]
                    else:
                        for donor in range(donors):
                            theirs[donor] &= given[slot, donor]
                anyones = np.uint64(0)
                for donor in range(donors):
                    anyones |= theirs[donor]
                for output in range(values.shape[1]):
                    leaves = values[word, output]
                    for row in range(rows):
                        possible = ours[row] & anyones
                        if possible != 0:
                            total = sums[coalition, row, first_output[word] + output]
                            for donor in range(donors):
                                total[donor] += leaves[trailing_zeros(possible & theirs[donor])]
