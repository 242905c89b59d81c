"""Scorers of how well scores order the rows: ROC AUC and average precision."""

from functools import partial
from itertools import permutations

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.jit import kernel
from hingeon.core.model.prediction import Prediction
from hingeon.core.scoring.base import Builder, ColumnMetric, Metric, Truth, unsuited

_AUC, _AVERAGE_PRECISION = 0, 1


@kernel
def _areas(scores: Floats, order: Array, positive: Array, weights: Floats) -> tuple[float, float]:
    """ROC AUC and average precision, from the highest score down. Tied rows count as one step."""
    hits = misses = earlier_hits = earlier_misses = pairs = precision = 0.0
    for rank in range(len(order) - 1, -1, -1):
        row = order[rank]
        hits += weights[row] * positive[row]
        misses += weights[row] * (not positive[row])
        if (rank == 0 or scores[order[rank - 1]] != scores[row]) and hits + misses > 0:
            pairs += (misses - earlier_misses) * (hits + earlier_hits) / 2
            precision += (hits - earlier_hits) * hits / (hits + misses)
            earlier_hits, earlier_misses = hits, misses
    return pairs / (hits * misses), precision / hits


def _area(
    which: int, truth: Truth, prediction: Prediction, position: int, rows: Array | slice
) -> Floats:
    """For each draw, one class against the others among `rows`."""
    positive, weights = truth.y[rows] == position, truth.weights[rows]
    draws = np.ascontiguousarray(prediction.column(position)[:, rows])
    return np.array([_areas(each, each.argsort(), positive, weights)[which] for each in draws])


def _present(truth: Truth) -> Array:
    present = np.flatnonzero(truth.class_shares())
    if len(present) < 2:
        raise unsuited("is not defined for a target with one class")
    return present


def _one_against_rest(which: int, by_share: bool, truth: Truth) -> Metric:
    positions = _present(truth)
    if len(truth.classes) == 2:
        positions = np.array([1 if which == _AUC else truth.positive_class()])
    shares = truth.class_shares()[positions] if by_share else None

    def scores(prediction: Prediction) -> Floats:
        areas = [_area(which, truth, prediction, position, slice(None)) for position in positions]
        return np.asarray(np.average(areas, axis=0, weights=shares))

    return ColumnMetric(scores)


def _one_against_one(by_share: bool, truth: Truth) -> Metric:
    if len(truth.classes) == 2:
        return _binary_auc(truth)
    if truth.weighted:
        raise unsuited("takes no weights; use roc_auc_ovr")
    pairs = list(permutations(_present(truth), 2))
    shares = [truth.class_shares()[list(pair)].sum() for pair in pairs] if by_share else None

    def scores(prediction: Prediction) -> Floats:
        areas = [_area(_AUC, truth, prediction, pair[0], np.isin(truth.y, pair)) for pair in pairs]
        return np.asarray(np.average(areas, axis=0, weights=shares))

    return ColumnMetric(scores)


def _binary_auc(truth: Truth) -> Metric:
    if len(truth.classes) != 2:
        raise unsuited("is for two classes; use roc_auc_ovr or roc_auc_ovo")
    return _one_against_rest(_AUC, False, truth)


BUILDERS: dict[str, Builder] = {
    "roc_auc": _binary_auc,
    "roc_auc_ovr": partial(_one_against_rest, _AUC, False),
    "roc_auc_ovr_weighted": partial(_one_against_rest, _AUC, True),
    "roc_auc_ovo": partial(_one_against_one, False),
    "roc_auc_ovo_weighted": partial(_one_against_one, True),
    "average_precision": partial(_one_against_rest, _AVERAGE_PRECISION, False),
}
