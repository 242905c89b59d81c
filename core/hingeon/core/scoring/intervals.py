"""Confidence intervals and p-values for importances, from a tally's sums by bucket."""

from typing import Any, NamedTuple

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.scoring.base import Divisors, RowMetric, Scorer
from hingeon.core.scoring.buckets import Buckets
from hingeon.core.scoring.spread import Spread
from hingeon.core.scoring.tally import Tally

_UPPER = 0.975
_RULE_OF_THREE = 3.0  # What never happened in n trials has a chance below 3/n, at the 95% level.
_LEAST_KEPT = 0.25  # Of the buckets' variance, whatever is taken off for noise counted twice.


class Intervals(NamedTuple):
    """For each player. NaN where the data gives no scale for an interval."""

    low: Floats
    high: Floats
    p_value: Floats


def intervals(
    tally: Tally, means: Floats, unused: Array, *, ratio: bool, shuffled: bool
) -> Intervals:
    """95% intervals around the importances `means`, and one-sided tests against no importance.

    `unused` marks the players that cannot change a prediction. `shuffled` says that the draws are
    a random sample of the pairs of rows, rather than all of them.
    """
    from scipy.special import ndtr, ndtri, stdtr, stdtrit

    scorer, spread = tally.scorer, tally.spread
    assert spread is not None
    weights, buckets = scorer.truth.weights, spread.buckets
    rows, draws, weight_shares = len(weights), tally.change.shape[1], _shares(buckets, weights)
    with np.errstate(all="ignore"):
        by_own, by_change = _slopes(tally, ratio)
        terms = by_change[:, None] * _centred_changes(scorer, spread, weight_shares)
        terms += by_own[:, None] * (spread.own - spread.own.sum() * weight_shares)
        # A large bucket pulls the estimate toward itself, and so hides part of its own term.
        terms /= rows * np.sqrt(1 - weight_shares)
        squares = np.square(terms)
        total = squares.sum(axis=1)

        # The shuffles' own noise is in the terms twice: in the receiver's and in the donor's.
        squared, sizes = spread.powers.T
        noise = (squared - spread.between - spread.terms.sum(axis=1) ** 2 / rows).clip(0)
        noise *= shuffled * (1 - spread.inside) * np.square(by_change / rows) / draws
        error = np.sqrt(np.maximum(total - noise, _LEAST_KEPT * total))

        parts = np.nan_to_num(squares / total[:, None])
        skew = np.nan_to_num((parts * terms).sum(axis=1) / np.sqrt(total))
        freedom = _degrees_of_freedom(parts, weight_shares)
        quantile = stdtrit(freedom, _UPPER)
        low = means - error * np.maximum(quantile, _unskewed_inverse(quantile, skew))
        high = means - error * np.minimum(-quantile, _unskewed_inverse(-quantile, skew))
        statistic = (means - ratio) / error
        p_value = stdtr(freedom, -np.minimum(statistic, _unskewed(statistic, skew)))

        # Where hardly any row changes, the sample may well have missed some that would.
        unseen = _RULE_OF_THREE * np.abs(by_change) * squared / sizes / rows
        low, high = np.fmin(low, means - unseen), np.fmax(high, means + unseen)
        p_value = np.fmax(p_value, ndtr((ratio - means) / unseen * ndtri(_UPPER)))

        if (still := (squared == 0) & ~tally.change.any(axis=1)).any():
            bound = np.abs(by_change) * _reach(scorer) * _RULE_OF_THREE / buckets.clusters
            bound = np.where(unused, 0, np.where(bound > 0, bound, np.nan))
            low[still], high[still] = (means - bound)[still], (means + bound)[still]
            p_value[still] = 1
    return Intervals(low.clip(0) if ratio else low, high, p_value)


def q_values(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's: the least false discovery rate at which each test rejects."""
    order = np.argsort(p_values)[::-1]
    adjusted = np.empty(len(order))
    ranks = np.arange(len(order), 0, -1)
    adjusted[order] = np.fmin.accumulate(p_values[order] * (len(order) / ranks))
    return np.where(np.isnan(p_values), np.nan, adjusted.clip(max=1))


def _shares(buckets: Buckets, values: Floats) -> Floats:
    return buckets.sums(values) / float(values.sum())


def _slopes(tally: Tally, ratio: bool) -> tuple[Floats, Floats]:
    """Each importance's derivatives by the tally's own value, and by the change in it."""
    metric, own = tally.scorer.metric, tally.own.mean(axis=1)
    finish = metric.finish if isinstance(metric, RowMetric) else np.positive
    step: Any = 1e-100  # A step along the imaginary axis differentiates without cancellation.
    before, after = (finish(at + 1j * step) for at in (own, own + tally.change.mean(axis=1)))
    slope_before, slope_after = before.imag / step, after.imag / step
    if not ratio:
        return slope_before - slope_after, -slope_after
    by_change = slope_after / before.real
    return by_change - slope_before * after.real / before.real**2, by_change


def _centred_changes(scorer: Scorer, spread: Spread, weight_shares: Floats) -> Floats:
    """(players, buckets): the changes received and caused, less those expected."""
    metric, buckets, weights = scorer.metric, spread.buckets, scorer.truth.weights
    divisors = (metric.divisors if isinstance(metric, RowMetric) else None) or Divisors()
    if divisors.classes is not None:
        places = divisors.classes * buckets.count + buckets.of_row
        flat = np.bincount(places, weights, divisors.count * buckets.count)
        sums = flat.reshape(divisors.count, -1)
        shares = np.nan_to_num(sums / sums.sum(axis=1, keepdims=True))
    elif divisors.sizes is not None:
        shares = np.array([_shares(buckets, weights * sizes) for sizes in divisors.sizes.T])
    else:
        shares = weight_shares[None]
    # A donor's own weight plays no part in what it causes.
    return np.asarray(spread.change - spread.terms @ (shares + buckets.shares))


def _degrees_of_freedom(parts: Floats, weight_shares: Floats) -> Floats:
    """Satterthwaite's, from each bucket's part of the variance: few where a few hold most."""
    count = int(np.count_nonzero(weight_shares))
    scatter = (np.square(parts).sum(axis=1) - 1 / count).clip(1e-12)
    return np.asarray(np.clip(2 / scatter, 1, max(count - 1, 1)))


def _unskewed(statistic: Floats, skew: Floats) -> Floats:
    """Hall's (1992) increasing cubic, which takes the skew out of a studentised mean."""
    return statistic + skew * statistic**2 / 3 + skew**2 * statistic**3 / 27 + skew / 6


def _unskewed_inverse(quantile: Floats, skew: Floats) -> Floats:
    root = np.cbrt(1 + skew * (quantile - skew / 6))
    return np.asarray(3 * (quantile - skew / 6) / (root * root + root + 1))


def _reach(scorer: Scorer) -> float:
    """How far one row's loss might move: as far as a constant prediction's worst."""
    metric, truth = scorer.metric, scorer.truth
    if isinstance(metric, RowMetric):
        return float(metric.losses(truth.constant_prediction(), slice(None)).max())
    if truth.classes:
        shares = truth.class_shares()
        return float(1 / shares[shares > 0].min())
    assert metric.influences is not None
    return float(np.abs(metric.influences(truth.constant_prediction()[None])[1]).max())
