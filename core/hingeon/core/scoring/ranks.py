"""Scorers of how well scores order the rows, as ROC AUC and average precision, or the classes.

An area costs one plain sort, which is several times quicker than an argsort: a row's number
travels in the lowest bits of its score.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.jit import kernel, unsigned
from hingeon.core.model.prediction import Prediction
from hingeon.core.scoring.base import Builder, ColumnMetric, Metric, RowMetric, Truth, unsuited

_STRIP = 256


@dataclass(frozen=True)
class _Contest:
    """One class against some others."""

    position: int
    rows: Array | slice
    signed: Floats
    """Those rows' weights, negated for the other classes."""
    share: float
    """What the area counts for in the average."""


@kernel
def _keys(bits: Array, mask: int, keys: Array) -> None:
    """From float64 bits, integers that sort from the highest score down, and end in the row."""
    for row in range(len(bits)):
        size = bits[row] & 0x7FFF_FFFF_FFFF_FFFF
        keys[row] = (size if bits[row] < 0 else -size) & ~mask | row


@kernel
def _steps(
    scores: Floats, keys: Array, mask: int, signed: Floats, curve: Floats, step_of: Array
) -> int:
    """Fill `curve` with the hits and misses down to each distinct score, after a row of zeros.

    Returns its last row, or 0 if the keys were too short to put the scores in order.
    """
    hits = misses = curve[0, 0] = curve[0, 1] = 0.0
    step, earlier, disordered = 0, np.inf, False
    for rank in range(len(keys)):
        row = unsigned(keys[rank] & mask)
        score, weight = scores[row], signed[row]
        step += score != earlier
        disordered |= score > earlier
        earlier = score
        hits += (abs(weight) + weight) / 2
        misses += (abs(weight) - weight) / 2
        curve[unsigned(step), 0], curve[unsigned(step), 1], step_of[row] = hits, misses, step
    return 0 if disordered else step


@kernel
def _auc(curve: Floats, sloped: bool) -> float:
    """The area. If `sloped`, the curve is overwritten, which spares the cache a second one.

    Each step then holds the area's derivative by the weight of a hit there, and of a miss, less
    what all steps have in common. That is in the first row.
    """
    all_hits, all_misses = curve[-1, 0], curve[-1, 1]
    scale = 0.5 / (all_hits * all_misses)
    area = earlier_hits = earlier_misses = 0.0
    for step in range(1, len(curve)):
        hits, misses = curve[step, 0], curve[step, 1]
        area += (misses - earlier_misses) * (hits + earlier_hits)
        if sloped:
            curve[step, 0] = -(misses + earlier_misses) * scale
            curve[step, 1] = (hits + earlier_hits) * scale
        earlier_hits, earlier_misses = hits, misses
    area *= scale
    curve[0, 0], curve[0, 1] = (1 - area) / all_hits, -area / all_misses
    return float(area)


@kernel
def _average_precision(curve: Floats, sloped: bool) -> float:
    """As `_auc`. A row bears on the precision at its own step and at all lower ones."""
    area = raised = lowered = 0.0
    scale = 1 / curve[-1, 0]
    for back in range(1, len(curve)):
        step, before = unsigned(len(curve) - back), unsigned(len(curve) - back - 1)
        inverse = 1 / max(curve[step, 0] + curve[step, 1], 1e-300)
        recall, precision = (curve[step, 0] - curve[before, 0]) * scale, curve[step, 0] * inverse
        area += recall * precision
        if sloped:
            raised += recall * inverse
            lowered -= recall * precision * inverse
            curve[step, 0], curve[step, 1] = precision * scale + raised + lowered, lowered
    curve[0, 0] = -area * scale
    return area


@kernel
def _write_influences(
    slopes: Floats, step_of: Array, signed: Floats, factor: float, influences: Floats
) -> None:
    """In strips, so that only the looking up is done one row at a time."""
    flat, places, found = slopes.ravel(), np.empty(_STRIP, np.uint32), np.empty(_STRIP)
    of_hits, of_misses = slopes[0]
    for start in range(0, len(signed), _STRIP):
        some = slice(start, start + _STRIP)
        steps, weights, some_rows = step_of[some], signed[some], influences[some]
        for row in range(len(steps)):
            places[row] = 2 * steps[row] + (weights[row] < 0)
        for row in range(len(steps)):
            found[row] = flat[places[row]]
        for row in range(len(steps)):
            common = of_misses if weights[row] < 0 else of_hits
            some_rows[row] = (found[row] + common) * abs(weights[row]) * factor


def _areas(
    precision: bool, contest: _Contest, prediction: Prediction, sloped: bool
) -> tuple[Floats, Floats]:
    """Each draw's area and, if `sloped`, the contest's share of each of its rows' influence.

    Those overwrite the scores, which are still in the cache.
    """
    draws = np.ascontiguousarray(prediction.column(contest.position)[:, contest.rows])
    count, signed = len(contest.signed), contest.signed
    mask = 2 ** count.bit_length() - 1
    keys, step_of = np.empty(count, np.int64), np.empty(count, np.uint32)
    curve, areas = np.empty((count + 1, 2)), np.empty(len(draws))
    for draw, scores in enumerate(draws):
        _keys(scores.view(np.int64), mask, keys)
        keys.sort()
        if not (last := _steps(scores, keys, mask, signed, curve, step_of)):
            keys &= mask
            keys = keys[np.argsort(-scores[keys], kind="stable")]  # Quick, being nearly in order.
            last = _steps(scores, keys, mask, signed, curve, step_of)
        area = _average_precision if precision else _auc
        areas[draw] = area(curve[: last + 1], sloped)
        if sloped:
            factor = contest.share * prediction.raw.shape[1]
            _write_influences(curve, step_of, signed, factor, scores)
    return areas, draws


def _averaged(
    precision: bool, by_share: bool, truth: Truth, sides: Sequence[tuple[int, ...]]
) -> Metric:
    """The mean area. Each side is one class against the rest, or against a second class."""
    class_shares = truth.class_shares()
    sizes = np.array([class_shares[list(side)].sum() if by_share else 1.0 for side in sides])
    shares = sizes / sizes.sum()

    def contests() -> Iterator[_Contest]:
        for side, share in zip(sides, shares, strict=True):
            rows = np.flatnonzero(np.isin(truth.y, side)) if len(side) > 1 else slice(None)
            signed = (2.0 * (truth.y[rows] == side[0]) - 1) * truth.weights[rows]
            yield _Contest(side[0], rows, signed, share)

    def averaged(areas: Sequence[Floats]) -> Floats:
        """In turn: NumPy adds a lone draw's in pairs, and an unchanged draw must score the same."""
        return np.asarray(sum(map(np.multiply, shares, areas)))

    def scores(prediction: Prediction) -> Floats:
        return averaged([_areas(precision, each, prediction, False)[0] for each in contests()])

    def influences(prediction: Prediction) -> tuple[Floats, Floats]:
        if len(sides) == 1:  # A contest that is alone has all the rows.
            return _areas(precision, next(contests()), prediction, True)
        each, areas = np.zeros(prediction.raw.shape[:2]), []
        for contest in contests():
            area, own = _areas(precision, contest, prediction, True)
            each[:, contest.rows] += own
            areas.append(area)
        mean = averaged(areas)
        if by_share:  # A row also adds to its class's share.
            of_class = np.zeros((len(class_shares), len(mean)))
            for side, area in zip(sides, areas, strict=True):
                of_class[list(side)] += area - mean
            each += of_class.T[:, truth.y] * (truth.weights / sizes.sum())
        return mean, each

    return ColumnMetric(scores, influences)


def _present(truth: Truth) -> list[int]:
    present: list[int] = np.flatnonzero(truth.class_shares()).tolist()
    if len(present) < 2:
        raise unsuited("is not defined for a target with one class")
    return present


def _one_against_rest(precision: bool, by_share: bool, truth: Truth) -> Metric:
    positions = _present(truth)
    if len(truth.classes) == 2:
        positions, by_share = [truth.positive_class() if precision else 1], False
    return _averaged(precision, by_share, truth, [(position,) for position in positions])


def _one_against_one(by_share: bool, truth: Truth) -> Metric:
    if len(truth.classes) == 2:
        return _binary_auc(truth)
    if truth.weighted:
        raise unsuited("takes no weights; use roc_auc_ovr")
    return _averaged(False, by_share, truth, list(permutations(_present(truth), 2)))


def _binary_auc(truth: Truth) -> Metric:
    if len(truth.classes) != 2:
        raise unsuited("is for two classes; use roc_auc_ovr or roc_auc_ovo")
    return _one_against_rest(False, False, truth)


def _top_two(truth: Truth) -> RowMetric:
    """Of classes with equal scores, the later ranks higher."""

    def losses(prediction: Prediction, rows: slice) -> Floats:
        y, scores = truth.y[rows], prediction.values
        own = scores[..., np.arange(len(y)), y]
        ahead = np.zeros(own.shape, np.int32)
        for at, other in enumerate(np.moveaxis(scores, -1, 0)):
            ahead += (other > own) | (other == own) & (at > y)
        return np.asarray(ahead >= 2, float)

    return RowMetric(losses, lambda mean: 1 - mean)


BUILDERS: dict[str, Builder] = {
    "top_k_accuracy": _top_two,
    "roc_auc": _binary_auc,
    "roc_auc_ovr": partial(_one_against_rest, False, False),
    "roc_auc_ovr_weighted": partial(_one_against_rest, False, True),
    "roc_auc_ovo": partial(_one_against_one, False),
    "roc_auc_ovo_weighted": partial(_one_against_one, True),
    "average_precision": partial(_one_against_rest, True, False),
}
