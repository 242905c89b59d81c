"""Scorers of predicted classes. A ratio of nothing to nothing is 0, as in scikit-learn."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.jit import kernel
from hingeon.core.model.prediction import Prediction
from hingeon.core.scoring.base import (
    Builder,
    ColumnMetric,
    Divisors,
    Metric,
    RowMetric,
    Truth,
    unsuited,
)

# Each is a ratio of two sums of a class's hits, predicted rows and actual rows.
_FRACTIONS = {
    "precision": np.array([[1.0, 0, 0], [0, 1, 0]]),
    "recall": np.array([[1.0, 0, 0], [0, 0, 1]]),
    "f1": np.array([[2.0, 0, 0], [0, 1, 1]]),
    "jaccard": np.array([[1.0, 0, 0], [-1, 1, 1]]),
}
_HITS, _PREDICTED, _ACTUAL = range(3)

OfCounts = Callable[[Floats, Array], tuple[Floats, Floats]]
"""From the (draws, classes, 3) shares of rows, and the (draws, classes) mask of the classes that
occur or are predicted at any weight: the scores, and their derivatives by those shares."""


def _misses(truth: Truth, prediction: Prediction, rows: slice) -> Floats:
    labels = prediction.labels
    return np.asarray(labels != truth.y[rows].astype(labels.dtype), float)


def _accuracy(truth: Truth) -> RowMetric:
    return RowMetric(partial(_misses, truth), lambda mean: 1 - mean)


def _balanced_accuracy(truth: Truth) -> Metric:
    shares = truth.class_shares()
    costs = _divide(np.ones(1), shares * np.count_nonzero(shares))[truth.y]
    return RowMetric(
        lambda prediction, rows: _misses(truth, prediction, rows) * costs[rows],
        lambda mean: 1 - mean,
        Divisors(classes=truth.y),
    )


@kernel
def _count(labels: Array, y: Array, weights: Floats, sums: Floats, met: Array) -> None:
    """Add each draw's weights by predicted class, for misses and for hits."""
    for draw in range(len(labels)):
        for row in range(len(y)):
            label = np.uint64(labels[draw, row])
            sums[draw, label, np.uint64(labels[draw, row] == y[row])] += weights[row]
            met[draw, label] = True


@kernel
def _look_up(labels: Array, y: Array, weights: Floats, slopes: Floats, influences: Floats) -> None:
    for draw in range(len(labels)):
        said, own = labels[draw], influences[draw]
        hits, predicted = slopes[draw, :, _HITS].copy(), slopes[draw, :, _PREDICTED].copy()
        actual = slopes[draw, :, _ACTUAL].copy()
        for row in range(len(y)):
            label, true = np.uint64(said[row]), np.uint64(y[row])
            slope = hits[true] * (label == true) + predicted[label] + actual[true]
            own[row] = slope * weights[row]


def _of_counts(truth: Truth, score: OfCounts) -> Metric:
    y, classes, actual = truth.y.astype(np.int64), len(truth.classes), truth.class_shares()
    occurs = np.bincount(y, minlength=classes) > 0

    def count(prediction: Prediction) -> tuple[Array, Floats, Array]:
        labels = np.require(prediction.labels, np.int64, ["C", "W"])
        if labels.min() < 0 or labels.max() >= classes:
            raise unsuited("The model predicts a class beyond its own. List all with `classes`.")
        sums, met = np.zeros((len(labels), classes, 2)), np.tile(occurs, (len(labels), 1))
        _count(labels, y, truth.weights, sums, met)
        sums /= len(y)
        counts = np.broadcast_arrays(sums[..., 1], sums.sum(axis=-1), actual)
        return labels, np.stack(counts, axis=-1), met

    def influences(prediction: Prediction) -> tuple[Floats, Floats]:
        labels, counts, met = count(prediction)
        scores, slopes = score(counts, met)
        slopes[..., _ACTUAL] -= (slopes * counts).sum(axis=(1, 2))[:, None]  # Shares sum to 1.
        each = np.empty(labels.shape)
        _look_up(labels, y, truth.weights, slopes, each)
        return scores, each

    return ColumnMetric(lambda prediction: score(*count(prediction)[1:])[0], influences)


def _averaged(fraction: Floats, average: str, truth: Truth) -> Metric:
    positive = truth.positive_class() if not average else None
    top, bottom = fraction

    def score(counts: Floats, met: Array) -> tuple[Floats, Floats]:
        if average == "_micro":
            counts = np.broadcast_to(counts.sum(axis=1, keepdims=True), counts.shape)
        ratios = _divide(counts @ top, counts @ bottom)
        slopes = _divide(top - ratios[..., None] * bottom, (counts @ bottom)[..., None])
        if average == "_micro":
            return ratios[:, 0], slopes
        if average == "_weighted":
            parts = counts[..., _ACTUAL]
        elif average == "_macro":
            parts = met / met.sum(axis=1, keepdims=True)
        else:
            parts = np.eye(2)[positive]
        slopes *= parts[..., None]
        if average == "_weighted":
            slopes[..., _ACTUAL] += ratios
        return (ratios * parts).sum(axis=1), slopes

    return _of_counts(truth, score)


def _matthews(counts: Floats, _: Array) -> tuple[Floats, Floats]:
    hits, predicted, actual = np.moveaxis(counts, -1, 0)
    total = partial(np.sum, axis=1, keepdims=True)
    spreads = np.array([total(each * (total(each) - each)) for each in (predicted, actual)])
    scale = _divide(np.ones(1), np.sqrt(spreads[0] * spreads[1]))
    scores = (total(hits) - total(predicted * actual)) * scale
    slopes = np.broadcast_arrays(
        scale,
        _divide(scores * predicted, spreads[0]) - actual * scale,
        _divide(scores * actual, spreads[1]) - predicted * scale,
    )
    return scores[:, 0], np.stack(slopes, axis=-1)


def _divide(numerator: Floats, denominator: Floats) -> Floats:
    return numerator / np.where(denominator > 0, denominator, np.inf)


BUILDERS: dict[str, Builder] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "matthews_corrcoef": lambda truth: _of_counts(truth, _matthews),
    **{
        name + average: partial(_averaged, fraction, average)
        for name, fraction in _FRACTIONS.items()
        for average in ("", "_macro", "_micro", "_weighted")
    },
}
