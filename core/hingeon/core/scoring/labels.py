"""Scorers of predicted classes. A ratio of nothing to nothing is 0, as in scikit-learn."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.model.prediction import Prediction
from hingeon.core.scoring.base import Builder, ColumnMetric, Metric, RowMetric, Truth

Fraction = Callable[[Floats, Floats, Floats], tuple[Floats, Floats]]
"""From a class's hits, predicted rows and actual rows, a numerator and a denominator."""

_FRACTIONS: dict[str, Fraction] = {
    "precision": lambda hits, predicted, actual: (hits, predicted),
    "recall": lambda hits, predicted, actual: (hits, actual),
    "f1": lambda hits, predicted, actual: (2 * hits, predicted + actual),
    "jaccard": lambda hits, predicted, actual: (hits, predicted + actual - hits),
}


def _accuracy(truth: Truth, costs: Floats | None = None) -> Metric:
    """`costs` weighs a miss by the row's class."""
    cost = np.ones(len(truth.y)) if costs is None else costs[truth.y]
    return RowMetric(
        lambda prediction, rows: (prediction.labels != truth.y[rows]) * cost[rows],
        lambda mean: 1 - mean,
    )


def _balanced_accuracy(truth: Truth) -> Metric:
    shares = truth.class_shares()
    return _accuracy(truth, _divide(np.ones(1), shares * np.count_nonzero(shares)))


def _per_class(truth: Truth, labels: Array, weights: Array | None) -> Floats:
    """(draws, classes) total weights, from (draws, rows) labels."""
    each = np.broadcast_to(1.0 if weights is None else weights, labels.shape)
    totals = [np.bincount(*draw, len(truth.classes)) for draw in zip(labels, each, strict=True)]
    return np.array(totals, float)


def _counts(truth: Truth, labels: Array) -> tuple[Floats, Floats, Floats]:
    """The (draws, classes) shares of rows that are hits, predicted, and actual."""
    weights = truth.weights / len(truth.y)
    hits = _per_class(truth, labels, (labels == truth.y) * weights)
    return (
        hits,
        _per_class(truth, labels, weights),
        np.broadcast_to(truth.class_shares(), hits.shape),
    )


def _averaged(fraction: Fraction, average: str, truth: Truth) -> Metric:
    positive = truth.positive_class() if not average else None

    def scores(prediction: Prediction) -> Floats:
        counts = _counts(truth, prediction.labels)
        if average == "_micro":
            return _divide(*fraction(*(count.sum(axis=-1) for count in counts)))
        per_class = _divide(*fraction(*counts))
        if average == "_weighted":
            return per_class @ truth.class_shares()
        if average == "_macro":  # Over the classes that occur or are predicted, at any weight.
            met = _per_class(truth, prediction.labels, None) + _per_class(
                truth, truth.y[None], None
            )
            return np.asarray(per_class.sum(axis=-1) / np.count_nonzero(met, axis=-1))
        return per_class[:, positive]

    return ColumnMetric(scores)


def _matthews(truth: Truth) -> Metric:
    def scores(prediction: Prediction) -> Floats:
        hits, predicted, actual = _counts(truth, prediction.labels)
        spreads = [
            (c * (c.sum(axis=-1, keepdims=True) - c)).sum(axis=-1) for c in (predicted, actual)
        ]
        covariance = hits.sum(axis=-1) - (predicted * actual).sum(axis=-1)
        return _divide(covariance, np.sqrt(spreads[0] * spreads[1]))

    return ColumnMetric(scores)


def _divide(numerator: Floats, denominator: Floats) -> Floats:
    return np.divide(numerator, denominator, out=np.zeros(denominator.shape), where=denominator > 0)


BUILDERS: dict[str, Builder] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "matthews_corrcoef": _matthews,
    **{
        name + average: partial(_averaged, fraction, average)
        for name, fraction in _FRACTIONS.items()
        for average in ("", "_macro", "_micro", "_weighted")
    },
}
