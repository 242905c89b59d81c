"""Scorers of predicted probabilities. With two classes, only the second's is looked at."""

import numpy as np

from hingeon.core.arrays import Floats
from hingeon.core.model.prediction import Prediction
from hingeon.core.scoring.base import Builder, RowMetric, Truth, unsuited

EPSILON = float(np.finfo(np.float64).eps)
LOGARITHMIC = frozenset({"neg_log_loss", "d2_log_loss_score"})


def true_class_probability(truth: Truth, prediction: Prediction, rows: slice) -> Floats:
    y = truth.y[rows]
    if len(truth.classes) > 2:
        return prediction.values[..., np.arange(len(y)), y]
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
    def losses(prediction: Prediction, rows: slice) -> Floats:
        y = truth.y[rows]
        if len(truth.classes) > 2:
            errors = prediction.values - (y[:, None] == np.arange(len(truth.classes)))
            return np.asarray(np.einsum("...k,...k", errors, errors))
        errors = prediction.column(1)
        errors -= y
        return np.square(errors, out=errors)

    return RowMetric(losses)


def _explained(metric: RowMetric, prior_loss: float) -> RowMetric:
    if prior_loss < EPSILON:
        raise unsuited("is not defined for a target with one class")
    return RowMetric(metric.losses, lambda mean: 1 - mean / prior_loss)


def _d2_brier(truth: Truth) -> RowMetric:
    gini = 1 - np.square(truth.class_shares()).sum()
    return _explained(_brier(truth), gini / 2 if len(truth.classes) == 2 else gini)


def _d2_log_loss(truth: Truth) -> RowMetric:
    shares = truth.class_shares()
    return _explained(_log_loss(truth), -float(shares @ np.log(shares.clip(EPSILON))))


BUILDERS: dict[str, Builder] = {
    "neg_brier_score": _brier,
    "neg_log_loss": _log_loss,
    "d2_brier_score": _d2_brier,
    "d2_log_loss_score": _d2_log_loss,
}
