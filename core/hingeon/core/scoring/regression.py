"""Scorers for regression. Several outputs are scored apart and averaged, as in scikit-learn."""

from collections.abc import Callable

import numpy as np

from hingeon.core.arrays import Floats
from hingeon.core.model.prediction import Prediction
from hingeon.core.scoring.base import Builder, ColumnMetric, Metric, RowMetric, Truth, unsuited
from hingeon.core.scoring.delegated import delegated

Error = Callable[[Floats, Floats], Floats]
"""From true and predicted values, each one's loss."""


def _squared(y: Floats, predicted: Floats) -> Floats:
    errors = predicted - y
    return np.square(errors, out=errors)


def _absolute(y: Floats, predicted: Floats) -> Floats:
    return np.abs(predicted - y)


def _percentage(y: Floats, predicted: Floats) -> Floats:
    return np.asarray(_absolute(y, predicted) / np.maximum(np.abs(y), np.finfo(float).eps))


def _squared_log(y: Floats, predicted: Floats) -> Floats:
    return _squared(np.log1p(y), np.log1p(predicted))


def _poisson(y: Floats, predicted: Floats) -> Floats:
    return np.asarray(
        2 * (y * np.log(np.where(y > 0, y, 1)) - y * np.log(predicted) + predicted - y)
    )


def _gamma(y: Floats, predicted: Floats) -> Floats:
    return 2 * (np.log(predicted / y) + y / predicted - 1)


_DOMAINS: dict[Error, tuple[Callable[[float], bool], str]] = {
    _squared_log: (lambda lowest: lowest > -1, "above -1"),
    _poisson: (lambda lowest: lowest >= 0, "that are not negative"),
    _gamma: (lambda lowest: lowest > 0, "above 0"),
}


def _row_losses(
    truth: Truth, error: Error, shares: Floats | None = None
) -> Callable[[Prediction, slice], Floats]:
    """Each row's loss: its outputs' errors, averaged or added in these shares."""
    if error in _DOMAINS and not _DOMAINS[error][0](truth.y.min()):
        raise unsuited(f"needs targets {_DOMAINS[error][1]}, and the lowest is {truth.y.min():g}")
    outputs = truth.y.shape[1]
    shares = np.full(outputs, 1 / outputs) if shares is None else shares

    def losses(prediction: Prediction, rows: slice) -> Floats:
        if outputs > 1:
            return error(truth.y[rows], prediction.values) @ shares
        errors = error(truth.y[rows, 0], prediction.values[..., 0])
        return errors if shares[0] == 1 else np.multiply(errors, shares[0], out=errors)

    return losses


def _mean(error: Error) -> Builder:
    return lambda truth: RowMetric(_row_losses(truth, error))


def _root_mean(error: Error) -> Builder:
    def build(truth: Truth) -> Metric:
        losses = _row_losses(truth, error)
        if truth.y.shape[1] == 1:
            return RowMetric(losses, lambda mean: -np.sqrt(np.maximum(mean, 0)))
        return ColumnMetric(
            lambda p: -np.sqrt(truth.mean(error(truth.y, p.values).swapaxes(-1, -2))).mean(axis=-1)
        )

    return build


def _spread(truth: Truth, error: Error) -> Floats:
    """Each output's mean error under the best constant prediction."""
    if not np.ptp(truth.y[truth.weights > 0], axis=0).all():
        raise unsuited("is not defined for a constant target")
    centre = truth.mean(truth.y.T) if error is _squared else median(truth)
    return truth.mean(error(truth.y, centre).T)


def median(truth: Truth) -> Floats:
    return np.asarray(
        np.quantile(truth.y, 0.5, axis=0, weights=truth.weights, method="inverted_cdf")
    )


def _explained(error: Error) -> Builder:
    def build(truth: Truth) -> Metric:
        shares = 1 / _spread(truth, error) / truth.y.shape[1]
        return RowMetric(_row_losses(truth, error, shares), lambda mean: 1 - mean)

    return build


def _explained_variance(truth: Truth) -> Metric:
    variances = _spread(truth, _squared)

    def scores(prediction: Prediction) -> Floats:
        errors = (prediction.values - truth.y).swapaxes(-1, -2)
        left = truth.mean(_squared(truth.mean(errors)[..., None], errors))
        return np.asarray(1 - (left / variances).mean(axis=-1))

    return ColumnMetric(scores)


def _median_error(truth: Truth) -> Metric:
    if truth.weighted:
        return delegated("neg_median_absolute_error", truth)
    return ColumnMetric(lambda p: -np.median(_absolute(truth.y, p.values), axis=-2).mean(axis=-1))


def _max_error(truth: Truth) -> Metric:
    if truth.weighted or truth.y.shape[1] > 1:
        raise unsuited("takes neither weights nor several outputs")
    return ColumnMetric(lambda p: -_absolute(truth.y, p.values).max(axis=(-2, -1)))


BUILDERS: dict[str, Builder] = {
    "neg_mean_squared_error": _mean(_squared),
    "neg_root_mean_squared_error": _root_mean(_squared),
    "neg_mean_absolute_error": _mean(_absolute),
    "neg_mean_absolute_percentage_error": _mean(_percentage),
    "neg_mean_squared_log_error": _mean(_squared_log),
    "neg_root_mean_squared_log_error": _root_mean(_squared_log),
    "neg_mean_poisson_deviance": _mean(_poisson),
    "neg_mean_gamma_deviance": _mean(_gamma),
    "neg_median_absolute_error": _median_error,
    "neg_max_error": _max_error,
    "r2": _explained(_squared),
    "d2_absolute_error_score": _explained(_absolute),
    "explained_variance": _explained_variance,
}
