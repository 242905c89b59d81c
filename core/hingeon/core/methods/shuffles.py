"""scikit-learn's shuffles, draw for draw."""

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.engines.jit import kernel

_WORDS = 2**14


def shuffles(rows: int, repeats: int, seed: int) -> Array:
    """(repeats, rows): the row that donates its value to each row. Every feature uses the same.

    scikit-learn shuffles one index again and again, and applies it to the already shuffled column.
    """
    random = np.random.RandomState(np.random.RandomState(seed).randint(2**31, dtype=np.int64))
    index, donors = np.tile(np.arange(rows, dtype=np.int32), (2, 1))
    drawn = np.empty((repeats, rows), np.int32)
    words = np.empty(0, np.uint32)
    for repeat in range(repeats):
        last = rows - 1
        while last > 0:
            if not len(words):
                words = random.randint(2**32, size=min(2 * rows, _WORDS), dtype=np.uint32)
            last, used = _shuffle(index, last, words)
            words = words[used:]
        donors = donors.take(index, out=drawn[repeat], mode="wrap")  # The default mode buffers.
    return drawn


def within_strata(donors: Array, strata: Array) -> Array:
    """The same shuffles, kept to each row's stratum. With one stratum they are unchanged."""
    strata = strata.astype(np.min_scalar_type(strata.max()))  # Small integers sort by radix.
    receivers, kept = np.argsort(strata, kind="stable"), np.empty_like(donors)
    for draw, given in enumerate(donors):
        kept[draw, receivers] = given[np.argsort(strata[given], kind="stable")]
    return kept


@kernel
def _shuffle(index: Array, last: int, words: Array) -> tuple[int, int]:
    """`RandomState.shuffle` from position `last` down: where it got to, and the words used.

    That rejects a third of its random words, by a branch that cannot be predicted. Here a
    rejected word swaps a position with itself.
    """
    used = 0
    while last > 0 and used < len(words):
        mask = 1
        while mask < last:
            mask = 2 * mask + 1
        while last > mask // 2 and used < len(words):
            drawn = int(words[np.uint64(used)]) & mask
            here, there = np.uint64(last), np.uint64(min(drawn, last))
            index[here], index[there] = index[there], index[here]
            last -= drawn <= last
            used += 1
    return last, used
