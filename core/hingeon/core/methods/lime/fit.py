"""LIME's sparse weighted linear fit, and how far it can be trusted."""

from typing import NamedTuple

import numpy as np

from hingeon.core.arrays import Floats

# The `lime` package's ridge penalties. Beside thousands of samples they only break ties.
_CHOOSING_PENALTY, _PENALTY = 0.01, 1.0


class Fit(NamedTuple):
    values: Floats
    """(terms, outputs) coefficients, 0 for the terms that were left out."""
    base_values: Floats
    """(outputs,) intercepts."""
    r2: Floats
    """The weighted share of the predictions' variance that the fit explains."""
    stability: Floats
    """The cosine between the coefficients that each half of the samples gives by itself."""


def sparse_fit(terms: Floats, predictions: Floats, weights: Floats, most: int) -> Fit:
    """Fit (samples, outputs) predictions, each on the `most` largest terms of a full fit."""
    count = terms.shape[1]
    offset = predictions[0]  # Taken off, so that the squares lose no digits.
    table = np.column_stack([np.ones(len(terms)), terms, predictions - offset])
    table *= np.sqrt(weights / weights.mean())[:, None]
    first, second = (half.T @ half for half in np.array_split(table, 2))
    values, intercepts, r2 = _solve(first + second, count, most)
    one, other = (_solve(half, count, most)[0] for half in (first, second))
    lengths = np.linalg.norm(one, axis=0) * np.linalg.norm(other, axis=0)
    return Fit(values, intercepts + offset, r2, _ratio((one * other).sum(axis=0), lengths))


def _solve(products: Floats, count: int, most: int) -> tuple[Floats, Floats, Floats]:
    """From the weighted sums of products of 1, the terms and the predictions."""
    means = _ratio(products[0, 1:], products[0, :1])
    centred = products[1:, 1:] - products[0, 0] * np.outer(means, means)
    gram, moments = centred[:count, :count], centred[:count, count:]
    if most >= count:
        values = _ridge(gram, moments, _PENALTY)
    else:
        values, sizes = np.zeros_like(moments), abs(_ridge(gram, moments, _CHOOSING_PENALTY))
        for output, kept in enumerate(np.argsort(-sizes, axis=0, kind="stable")[:most].T):
            values[kept, output] = _ridge(gram[np.ix_(kept, kept)], moments[kept, output], _PENALTY)
    explained = (values * (2 * moments - gram @ values)).sum(axis=0)
    r2 = _ratio(explained, centred.diagonal()[count:])
    return values, means[count:] - means[:count] @ values, r2


def _ridge(gram: Floats, moments: Floats, penalty: float) -> Floats:
    return np.asarray(np.linalg.solve(gram + penalty * np.eye(len(gram)), moments), np.float64)


def _ratio(above: Floats, below: Floats) -> Floats:
    """1 for 0 / 0: a constant prediction is fitted perfectly, by the same zeros every time."""
    return np.asarray(np.divide(above, below, out=np.ones_like(above), where=below > 0))
