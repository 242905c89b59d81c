"""scikit-learn's shuffles, draw for draw."""

import numpy as np

from hingeon.core.arrays import Array


def shuffles(rows: int, repeats: int, seed: int) -> Array:
    """(repeats, rows): the row that donates its value to each row. Every feature uses the same.

    scikit-learn shuffles one index again and again, and applies it to the already shuffled column.
    """
    random = np.random.RandomState(np.random.RandomState(seed).randint(2**31, dtype=np.int64))
    index, donors = np.arange(rows), np.arange(rows, dtype=np.int32)
    drawn = np.empty((repeats, rows), np.int32)
    for repeat in range(repeats):
        random.shuffle(index)
        donors = drawn[repeat] = donors.take(index)
    return drawn
