"""Scorers for regression. Several outputs are scored apart and averaged, as in scikit-learn."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hingeon.core.arrays import Floats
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


def _row_metric(
    truth: Truth,
    error: Error,
    finish: Callable[[Floats], Floats] = np.negative,
    shares: Floats | None = None,
) -> RowMetric:
    """Each row's loss is its outputs' errors, averaged or added in these shares."""
    if error in _DOMAINS and not _DOMAINS[error][0](truth.y.min()):
        raise unsuited(f"needs targets {_DOMAINS[error][1]}, and the lowest is {truth.y.min():g}")
    outputs = truth.y.shape[1]
    shares = np.full(outputs, 1 / outputs) if shares is None else shares

    def losses(prediction: Prediction, rows: slice) -> Floats:
        if outputs > 1:
            return error(truth.y[rows], prediction.values) @ shares
        errors = error(truth.y[rows, 0], prediction.values[..., 0])
        return errors if shares[0] == 1 else np.multiply(errors, shares[0], out=errors)

    return RowMetric(losses, finish, squares=shares if error is _squared else None)


def _mean(error: Error) -> Builder:
    return lambda truth: _row_metric(truth, error)


def _root_mean(error: Error) -> Builder:
    def build(truth: Truth) -> Metric:
        metric = _row_metric(truth, error, lambda mean: -np.sqrt(np.maximum(mean, 0)))
        if truth.y.shape[1] == 1:
            return metric

        def roots(prediction: Prediction) -> tuple[Floats, Floats]:
            errors = error(truth.y, prediction.values).swapaxes(-1, -2)
            return errors, np.sqrt(truth.mean(errors))[..., None]

        def influences(prediction: Prediction) -> tuple[Floats, Floats]:
            errors, root = roots(prediction)
            slopes = (root - errors / np.where(root > 0, root, 1)) / 2
            return -root.mean(axis=(1, 2)), slopes.mean(axis=1) * truth.weights

        return ColumnMetric(lambda p: -roots(p)[1].mean(axis=(1, 2)), influences)

    return build


def _constant_errors(truth: Truth, error: Error) -> Floats:
    """The (rows, outputs) errors of the best constant prediction."""
    if not np.ptp(truth.y[truth.weights > 0], axis=0).all():
        raise unsuited("is not defined for a constant target")
    if error is _squared:
        return error(truth.y, truth.mean(truth.y.T))
    median = np.quantile(truth.y, 0.5, axis=0, weights=truth.weights, method="inverted_cdf")
    return error(truth.y, median)


def _explained(error: Error) -> Builder:
    def build(truth: Truth) -> Metric:
        sizes = _constant_errors(truth, error)
        shares = 1 / truth.mean(sizes.T) / truth.y.shape[1]

        def by_output(prediction: Prediction, rows: slice) -> Floats:
            return np.asarray(error(truth.y[rows], prediction.values) * shares)

        metric = _row_metric(truth, error, lambda mean: 1 - mean, shares)
        return replace(metric, divisors=Divisors(sizes, by_output if len(shares) > 1 else None))

    return build


def _explained_variance(truth: Truth) -> Metric:
    sizes = _constant_errors(truth, _squared).T
    variances = truth.mean(sizes)[:, None]

    def unexplained(prediction: Prediction) -> tuple[Floats, Floats]:
        errors = (prediction.values - truth.y).swapaxes(-1, -2)
        left = _squared(truth.mean(errors)[..., None], errors) / variances
        return left, truth.mean(left)[..., None]

    def influences(prediction: Prediction) -> tuple[Floats, Floats]:
        left, share = unexplained(prediction)
        slopes = share * (sizes / variances) - left
        return 1 - share.mean(axis=(1, 2)), slopes.mean(axis=1) * truth.weights

    return ColumnMetric(lambda p: 1 - unexplained(p)[1].mean(axis=(1, 2)), influences)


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
