"""Strata of rows that are alike in what predicts a feature: the leaves of a shallow tree."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.engines.base import Player
from hingeon.core.study import Study

_FITTED_ROWS = 4000
_MOST_LEVELS = 16
_MOST_PREDICTORS = 32
_LEAST_ROWS = 10
_CHANCE_GAIN = 12.0  # With 2·log(predictors), about the 99th percentile of noise's best split.


@dataclass(frozen=True)
class Predictors:
    """A sample of the rows, with numbers as ranks and each common category as a 0/1 column."""

    matrix: Array
    standardised: Array
    owners: Array
    """Each column's feature."""
    levels: list[Any]
    """For a column of ranks, the array of values that they stand for; else the category."""

    @classmethod
    def of(cls, study: Study) -> "Predictors":
        random = np.random.RandomState(study.options.seed)
        rows = np.sort(random.permutation(study.rows)[:_FITTED_ROWS])
        columns: list[tuple[Array, int, Any]] = []
        for feature, name in enumerate(study.features):
            values = study.frame.feature(feature)[rows]
            levels, ranks = np.unique(values, return_inverse=True)
            if values.dtype.kind in "fiub" and name not in study.sample.categories:
                columns.append((ranks.astype(np.float32), feature, levels))
            else:
                common = np.argsort(-np.bincount(ranks), kind="stable")[:_MOST_LEVELS]
                columns += [(ranks == rank, feature, levels[rank]) for rank in common]
        vectors, owners, meanings = zip(*columns, strict=True)
        matrix = np.array(vectors, np.float32).T
        standardised = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0).clip(1e-6)
        return cls(matrix, standardised, np.array(owners), list(meanings))


def fitting_cost(study: Study, depth: int) -> float:
    """Expected CPU seconds for one player."""
    predictors = min(len(study.features), _MOST_PREDICTORS)
    return min(study.rows, _FITTED_ROWS) * predictors * depth * 5e-8 + study.rows * depth * 1e-8


def fitted_strata(study: Study, player: Player, depth: int) -> Array:
    """Each row's stratum, numbered from 0. There is only one if nothing predicts the player."""
    from sklearn.tree import DecisionTreeRegressor

    known = study.memo.get(Predictors, lambda: Predictors.of(study))
    own, strata = np.isin(known.owners, player), np.zeros(study.rows, np.int64)
    if own.all():
        return strata
    targets, others = known.standardised[:, own], np.flatnonzero(~own)
    closeness = np.square(targets.T @ known.standardised).sum(axis=0)[others]
    chosen = np.sort(others[np.argsort(-closeness, kind="stable")[:_MOST_PREDICTORS]])
    learner = DecisionTreeRegressor(max_depth=depth, min_samples_leaf=_LEAST_ROWS, random_state=0)
    tree = learner.fit(known.matrix[:, chosen], targets).tree_
    unexplained = tree.impurity * tree.n_node_samples
    by_chance = _CHANCE_GAIN + 2 * math.log(len(others))

    pending, count = [(0, np.arange(study.rows))], 0
    while pending:
        node, rows = pending.pop()
        left, right = tree.children_left[node], tree.children_right[node]
        gain = unexplained[node] - unexplained[left] - unexplained[right]
        if left < 0 or gain <= by_chance * max(tree.impurity[node], 1e-9):
            strata[rows], count = count, count + 1
            continue
        column = chosen[tree.feature[node]]
        values, levels = study.frame.feature(known.owners[column])[rows], known.levels[column]
        if isinstance(levels, np.ndarray):  # NaN ranks last, and fails every comparison.
            low = values <= levels[int(tree.threshold[node])]
        else:
            low = (values != levels) if levels == levels else (values == values)
        pending += [(left, rows[low]), (right, rows[~low])]
    return strata
