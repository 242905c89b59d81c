"""Clusters of features that carry the same information.

Each feature becomes unit vectors over the rows: one of ranks for a number, and one for each level
of a category. The squared inner products of two features' vectors then add up to Spearman's ρ²,
to the correlation ratio η² of the ranks, or to Cramér's V², whichever the pair calls for.
"""

import math
from collections.abc import Sequence

import numpy as np

from hingeon.core.arrays import Array, spans

THRESHOLD = 0.7
MOST_LEVELS = 32
_FEWEST_ROWS = 5  # Of a level, or away from a commonest value. Fewer coincide by chance.


def could_be_levels(values: Array) -> bool:
    """Fractions are measurements, even where the model bins them and looks the bins up."""
    return values.dtype.kind != "f" or not (values > np.floor(values)).any()


def level_codes(values: Array) -> Array:
    """Each value's level, numbered from the commonest. NaN is a level too."""
    if values.dtype == object:  # Hashing is far quicker than sorting text.
        seen: dict[object, int] = {}
        values = np.array([seen.setdefault(value, len(seen)) for value in values.tolist()])
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-counts, kind="stable"))[codes]


def associations(numbers: Array, categories: Sequence[Array]) -> Array:
    """A square float32 matrix, from 0 to 1, over (features, rows) `numbers` and then `categories`.

    A pair with a category is corrected for chance, which grows with the count of levels.
    """
    ranks = _rank_vectors(numbers)
    if not categories:
        return np.asarray(np.abs(ranks @ ranks.T))
    blocks = [_level_vectors(values) for values in categories]
    vectors = np.concatenate([ranks, *blocks])
    sizes = np.array([1] * len(ranks) + [len(block) for block in blocks])
    starts, freedom = np.r_[0, np.cumsum(sizes)], np.maximum(sizes - 1, 1)
    nominal = np.arange(len(sizes)) >= len(ranks)
    matrix = np.empty((len(sizes), len(sizes)), np.float32)
    for some in spans(len(sizes), 64):
        squares = np.square(vectors[starts[some.start] : starts[some.stop]] @ vectors.T)
        squares = np.add.reduceat(squares, starts[some] - starts[some.start])
        squares = np.add.reduceat(squares, starts[:-1], axis=1)
        chance = np.outer(freedom[some], freedom) / vectors.shape[1]
        chance *= nominal[some, None] | nominal
        most = np.minimum.outer(freedom[some], freedom)
        matrix[some] = np.sqrt(np.maximum(squares - chance, 0) / (most - chance))
    return np.minimum(matrix, matrix.T)


def cutoff(features: int, rows: int) -> float:
    """`THRESHOLD`, or more where so many pairs on so few rows would reach it by chance."""
    log_odds = math.log(100 * max(features, 1) ** 2)  # One false pair in a hundred tables.
    if math.lgamma(rows + 1) < log_odds:  # Even the very same order would be no surprise.
        return math.inf
    return max(THRESHOLD, math.tanh(math.sqrt(2 * log_odds / (rows - 3))))


def clusters(matrix: Array, least: float) -> list[list[int]]:
    """Average linkage, by chains of nearest neighbours: the sets of two or more, in order."""
    linked = np.flatnonzero((matrix >= least).sum(axis=1) > (matrix.diagonal() >= least))
    near = matrix[np.ix_(linked, linked)]
    np.fill_diagonal(near, -np.inf)
    members = {at: [feature] for at, feature in enumerate(linked.tolist())}
    found: list[list[int]] = []
    chain: list[int] = []
    while members:
        chain = chain or [next(iter(members))]
        last = chain[-1]
        best = int(near[last].argmax())
        if len(chain) > 1 and near[last, chain[-2]] >= near[last, best]:
            other, sizes = chain[-2], (len(members[chain[-2]]), len(members[last]))
            merged = (sizes[0] * near[other] + sizes[1] * near[last]) / sum(sizes)
            near[other] = near[:, other] = merged
            members[other] += members.pop(last)
        elif near[last, best] >= least and best not in chain:
            chain.append(best)
            continue
        else:  # An average never exceeds its largest term, so nothing will come nearer.
            found.append(sorted(members.pop(last)))
        near[:, last] = -np.inf
        del chain[-2:]
    return sorted(cluster for cluster in found if len(cluster) > 1)


def _rank_vectors(values: Array) -> Array:
    """Ties share their mean rank, and a missing value takes the middle one."""
    rows = values.shape[1]
    missing = np.isnan(values)
    values = np.where(missing, np.inf, values)  # NaN would slow the sort.
    offsets = rows * np.arange(len(values))
    order = (np.argsort(values, axis=1) + offsets[:, None]).ravel()
    ordered = values.take(order)
    fresh = np.ones(len(order), bool)
    fresh[1:], fresh[::rows] = ordered[1:] != ordered[:-1], True
    firsts = np.flatnonzero(fresh)
    lengths = np.diff(firsts, append=len(order))
    ranks = np.empty(len(order), np.float32)
    places = np.tile(np.arange(rows, dtype=np.float32), len(values))[fresh]
    ranks[order] = np.repeat(2 * places + lengths.astype(np.float32), lengths)
    doubled = ranks.reshape(values.shape)
    doubled -= (rows - missing.sum(axis=1))[:, None]
    doubled[missing] = 0
    longest = np.maximum.reduceat(lengths, np.searchsorted(firsts, offsets))
    doubled[rows - longest < _FEWEST_ROWS] = 0
    return np.asarray(doubled / np.maximum(np.linalg.norm(doubled, axis=1, keepdims=True), 1))


def _level_vectors(values: Array) -> Array:
    """(levels, rows), spanning all that the levels can tell apart. Rare levels count as one."""
    codes = level_codes(values)
    common = min(int((np.bincount(codes) >= _FEWEST_ROWS).sum()), MOST_LEVELS - 1)
    rare = (codes >= common).sum() >= _FEWEST_ROWS
    codes = np.where(codes < common, codes, common * rare)
    counts = np.bincount(codes)[:, None]
    indicators = codes == np.arange(len(counts))[:, None]
    return np.asarray((indicators - counts / len(codes)) / np.sqrt(counts), np.float32)
