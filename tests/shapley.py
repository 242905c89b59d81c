"""Shapley values by their definitions, as slow as they come: the reference for every algorithm."""

import math
from itertools import combinations

import numpy as np

from hingeon.core import explain


def shap_result(model, data, groups=None, only=None, method="shap", request=None, **options):
    methods = [{"method": method, **options}]
    return explain(model, data, methods=methods, groups=groups, only=only, **request or {}).results[
        0
    ]


def subsets(players):
    players = list(players)
    return (frozenset(each) for n in range(len(players) + 1) for each in combinations(players, n))


def interventional_game(predict, rows, background, players=None, weights=None):
    """Each coalition's (rows, outputs) worth. `players` lists each one's columns."""
    players = players or [[column] for column in range(rows.shape[1])]
    worth = {}
    for coalition in subsets(range(len(players))):
        mixed = np.tile(background, (len(rows), 1, 1))
        for column in (column for player in coalition for column in players[player]):
            mixed[:, :, column] = rows[:, None, column]
        predictions = predict(mixed.reshape(-1, rows.shape[1])).reshape(*mixed.shape[:2], -1)
        worth[coalition] = np.average(predictions.astype(float), axis=1, weights=weights)
    return worth


def path_dependent_game(tree, rows, cover_rows, players=None):
    """The same for a scikit-learn regression tree, whose absent players split a row by cover."""
    players = players or [[column] for column in range(rows.shape[1])]
    owner = {column: at for at, columns in enumerate(players) for column in columns}
    cover, nodes = np.ravel(tree.decision_path(cover_rows).sum(axis=0)), tree.tree_

    def value(row, coalition, node):
        left, right, column = (
            nodes.children_left[node],
            nodes.children_right[node],
            nodes.feature[node],
        )
        if left < 0:
            return nodes.value[node, :, 0]
        if owner[column] in coalition:
            return value(row, coalition, left if row[column] <= nodes.threshold[node] else right)
        share = cover[left] / cover[node] if cover[node] else 0.5
        return share * value(row, coalition, left) + (1 - share) * value(row, coalition, right)

    return {
        coalition: np.array([value(row, coalition, 0) for row in rows])
        for coalition in subsets(range(len(players)))
    }


def shapley_values(worth):
    """(rows, players, outputs)."""
    players = max(worth, key=len)
    values = [
        sum(
            (worth[others | {one}] - worth[others]) / math.comb(len(players) - 1, len(others))
            for others in subsets(players - {one})
        )
        for one in sorted(players)
    ]
    return np.stack(values, axis=1) / len(players)


def interaction_values(worth):
    """(rows, players, players, outputs), with the main effects on the diagonal."""
    values, players = shapley_values(worth), max(worth, key=len)
    count = len(players)
    terms = np.zeros((len(values), count, *values.shape[1:]))
    for one, other in combinations(players, 2):
        for rest in subsets(players - {one, other}):
            joint = worth[rest | {one, other}] - worth[rest | {one}] - worth[rest | {other}]
            term = (joint + worth[rest]) / (2 * (count - 1) * math.comb(count - 2, len(rest)))
            terms[:, one, other] += term
            terms[:, other, one] += term
    terms[:, range(count), range(count)] = values - terms.sum(axis=2)
    return terms
