"""Scorers of predicted probabilities. With two classes, only the second's is looked at."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hingeon.core.arrays import Floats
from hingeon.core.model.prediction import Prediction
from hingeon.core.scoring.base import Builder, Divisors, RowMetric, Truth, unsuited

EPSILON = float(np.finfo(np.float64).eps)
LOGARITHMIC = frozenset({"neg_log_loss", "d2_log_loss_score"})


def true_class_probability(truth: Truth, prediction: Prediction, rows: slice) -> Floats:
    y, prediction = truth.y[rows], prediction.for_logarithms
    if len(truth.classes) > 2:
        return prediction.of_classes(y)
    second = prediction.column(1)
    second -= y == 0
    return np.abs(second, out=second)


def _log_loss(truth: Truth) -> RowMetric:
    def losses(prediction: Prediction, rows: slice) -> Floats:
        given = true_class_probability(truth, prediction, rows)
        given.clip(EPSILON, 1 - EPSILON, out=given)
        return np.negative(np.log(given, out=given), out=given)

    return RowMetric(losses)


def _brier(truth: Truth) -> RowMetric:
    targets = truth.y.astype(float)

    def losses(prediction: Prediction, rows: slice) -> Floats:
        y = truth.y[rows]
        if len(truth.classes) > 2:
            return np.asarray((1 - prediction.of_classes(y)) ** 2 + prediction.squares_of_others(y))
        errors = prediction.column(1)
        errors -= targets[rows]
        return np.square(errors, out=errors)

    return RowMetric(losses)


def _explained(build: Callable[[Truth], RowMetric], truth: Truth) -> RowMetric:
    if np.count_nonzero(truth.class_shares()) < 2:
        raise unsuited("is not defined for a target with one class")
    losses = build(truth).losses
    prior = losses(truth.constant_prediction(), slice(None))
    prior_loss = truth.mean(prior)
    return RowMetric(losses, lambda mean: 1 - mean / prior_loss, Divisors(prior[:, None]))


BUILDERS: dict[str, Builder] = {
    "neg_brier_score": _brier,
    "neg_log_loss": _log_loss,
    "d2_brier_score": partial(_explained, _brier),
    "d2_log_loss_score": partial(_explained, _log_loss),
}
