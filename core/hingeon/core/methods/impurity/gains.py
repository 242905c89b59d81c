"""What each split of one tree gained, from sums over the rows that reach its two children."""

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.trees.cover import route
from hingeon.core.engines.trees.forest import COLUMN, LEAF, PASS, Forest
from hingeon.core.methods.impurity.ensembles import Ensemble


def child_sums(ensemble: Ensemble, tree: int, amounts: Floats) -> Floats:
    """(2, splits, kinds), for (rows, kinds) `amounts`."""
    sums = route(ensemble.forest, tree, ensemble.codes, amounts)[1]
    return np.asarray(sums[ensemble.splits(tree).children])


def variance_decrease(sums: Floats, weights: Floats) -> Floats:
    """The weighted decrease, over all outputs, from (2, splits, outputs) and (2, splits, 1).

    With a 0/1 output for each class this is the decrease in Gini impurity.
    """
    means = _ratio(sums, weights)
    harmonic = _ratio(weights[0] * weights[1], weights[0] + weights[1])
    return np.asarray((harmonic * (means[0] - means[1]) ** 2).sum(axis=-1))


def entropy_decrease(counts: Floats) -> Floats:
    """The weighted decrease in bits, from (2, splits, classes) weights."""

    def bits(counts: Floats) -> Floats:
        shares = _ratio(counts, counts.sum(axis=-1, keepdims=True))
        return np.asarray(-(counts * np.log2(np.where(shares > 0, shares, 1))).sum(axis=-1))

    return np.asarray(bits(counts.sum(axis=0)) - bits(counts).sum(axis=0)).clip(min=0)


def newton_gain(gradients: Floats, hessians: Floats, l1: float, l2: float) -> Floats:
    """Chen and Guestrin's (2016) gain, without its ½ as in XGBoost, from (2, splits, outputs)."""

    def score(gradients: Floats, hessians: Floats) -> Floats:
        shrunk = np.maximum(np.abs(gradients) - l1, 0)
        return np.asarray(_ratio(shrunk**2, hessians + l2).sum(axis=-1))

    parents = score(gradients.sum(axis=0), hessians.sum(axis=0))
    return np.asarray(score(gradients, hessians).sum(axis=0) - parents)


def prediction_changes(ensemble: Ensemble, tree: int, weights: Floats) -> tuple[Array, Floats]:
    """Features, and the variance of the tree's own output that splits on them account for.

    In its symmetric trees, CatBoost instead pairs the leaves that differ in just one level's test.
    """
    forest = ensemble.forest
    from_catboost = ensemble.study.model.graph.proto.producer_name == "CatBoost"
    if not from_catboost or (levels := _symmetric_levels(forest, tree)) is None:
        amounts = np.column_stack([ensemble.leaf_values(tree) * weights[:, None], weights])
        sums = child_sums(ensemble, tree, amounts)
        return ensemble.splits(tree).features, variance_decrease(sums[..., :-1], sums[..., -1:])
    columns, leaves = levels
    reached = route(forest, tree, ensemble.codes, weights[:, None])[1][leaves - forest.starts[tree]]
    amounts = np.concatenate([reached * forest.values[leaves], reached], axis=-1)
    pairs = (np.moveaxis(amounts, level, 0) for level in range(len(columns)))
    changes = [variance_decrease(pair[..., :-1], pair[..., -1:]).sum() for pair in pairs]
    return ensemble.owners[columns], np.array(changes)


def _symmetric_levels(forest: Forest, tree: int) -> tuple[Array, Array] | None:
    """If each level makes one test: their columns, and the leaves with an axis for each level."""
    columns: list[int] = []
    level = np.array(forest.starts[tree])
    while (forest.nodes[level, COLUMN] != LEAF).any():
        tests = forest.nodes[level, :PASS].reshape(-1, PASS)
        if forest.shares_nodes or (tests != tests[0]).any():
            return None
        columns.append(tests[0, COLUMN])
        level = forest.nodes[level, PASS:]
    return np.array(columns, int), level


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """0 for a node that no row reaches."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))
