"""Made-up rows like a table's, and how each of them relates to a row that is explained.

As in the `lime` package, they follow each column's own distribution and not the explained row.
So one set of them, predicted once, serves every row.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from hingeon.core.arrays import Array, Floats
from hingeon.core.findings.categories import categorical
from hingeon.core.model.frame import Frame
from hingeon.core.study import Study

_QUARTILES = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class _Column:
    """One feature's made-up values. Their codes, and the rows', are bins, levels or z-scores."""

    values: Array
    codes: Array
    row_codes: Array
    edges: Floats | None = None
    """Between the bins, if the codes are bins."""
    is_measured: bool = False
    """Whether the codes are z-scores."""


class Neighbours:
    """`count` rows for the model, and their terms in the linear fit around each of `rows`."""

    def __init__(
        self,
        study: Study,
        rows: Frame,
        kind: Literal["quartiles", "gaussian"],
        count: int,
        random: Generator,
    ) -> None:
        weights, levelled = study.sample.shares(), categorical(study)
        counted = np.flatnonzero(weights)
        weights = weights[counted]
        self.frame = study.frame.take(np.zeros(count, np.int64))
        self._columns = []
        for feature in range(study.frame.width):
            known, own = study.frame.feature(feature)[counted], rows.feature(feature)
            drawn = known[random.choice(len(known), count, p=weights)]
            if feature in levelled or _has_few_values(known):
                column = _levels(drawn, own)
            else:
                there = np.isfinite(known)
                make = _quartiles if kind == "quartiles" else _gaussian
                column = make(known[there].astype(np.float64), weights[there], drawn, own, random)
            self.frame.feature(feature)[:] = column.values
            self._columns.append(column)
        self._codes = np.column_stack([each.codes for each in self._columns])
        self._row_codes = np.column_stack([each.row_codes for each in self._columns])
        self._measured = np.flatnonzero([each.is_measured for each in self._columns])

    def around(self, row: int) -> tuple[Floats, Floats]:
        """The (count, features) terms, and each neighbour's squared distance from the row.

        A term is 1 where the neighbour shares the row's bin or level, or else a z-score.
        """
        own, measured = self._row_codes[row], self._measured
        terms = (self._codes == own).astype(np.float64)
        terms[:, measured] = 1
        distances = len(own) - terms.sum(axis=1)
        terms[:, measured] = scores = self._codes[:, measured]
        offsets = np.nan_to_num(scores - own[measured], posinf=0, neginf=0)
        return terms, distances + np.square(offsets).sum(axis=1)

    def bins(self, rows: slice) -> Floats:
        """(2, rows, features): the lower and upper edge of each row's bin, or NaN for none."""
        bounds = np.full((2, *self._row_codes[rows].shape), np.nan)
        for at, column in enumerate(self._columns):
            if column.edges is not None:
                edges = np.r_[np.nan, column.edges, np.nan, np.nan]
                bounds[..., at] = edges[column.row_codes[rows] + np.arange(2)[:, None]]
        return bounds


def _has_few_values(values: Array) -> bool:
    """Flags and the like are not cut into bins, which could lump their values together."""
    return len(np.unique(values[np.isfinite(values)])) <= len(_QUARTILES) + 1


def _levels(drawn: Array, own: Array) -> _Column:
    codes = np.unique(np.concatenate([drawn, own]), return_inverse=True)[1]
    return _Column(drawn, codes[: len(drawn)], codes[len(drawn) :])


def _quartiles(
    known: Floats, weights: Floats, drawn: Array, own: Array, random: Generator
) -> _Column:
    """Each drawn value gives way to one from its bin's normal distribution, cut off at the bin's
    edges. Missing values have a bin of their own."""
    if np.ptp(weights):
        edges = np.unique(np.quantile(known, _QUARTILES, method="inverted_cdf", weights=weights))
    else:
        edges = np.unique(np.quantile(known, _QUARTILES))
    if edges[0] == known.max():  # Else one bin would hold everything.
        edges = known[known < edges[0]].max(keepdims=True)

    def bins(values: Array) -> Array:
        return np.where(np.isfinite(values), np.searchsorted(edges, values), len(edges) + 1)

    codes, values, known_codes = bins(drawn), drawn.copy(), bins(known)
    bounds = np.r_[known.min(), edges, known.max()]
    for code in np.unique(codes[codes <= len(edges)]) if drawn.dtype.kind == "f" else ():
        members, pending = known_codes == code, np.flatnonzero(codes == code)
        if not np.ptp(known[members]):
            continue
        mean, spread = _moments(known[members], weights[members])
        for _ in range(64):  # About half of the draws fall inside, at worst.
            values[pending] = fresh = random.normal(mean, spread, len(pending))
            if not len(pending := pending[(fresh < bounds[code]) | (fresh > bounds[code + 1])]):
                break
    return _Column(values, codes, bins(own), edges)


def _gaussian(
    known: Floats, weights: Floats, drawn: Array, own: Array, random: Generator
) -> _Column:
    mean, spread = _moments(known, weights)
    values = random.normal(mean, spread, len(drawn))
    if drawn.dtype.kind != "f":
        values = values.round().clip(known.min(), known.max())
    return _Column(values, (values - mean) / spread, (own - mean) / spread, is_measured=True)


def _moments(values: Floats, weights: Floats) -> tuple[float, float]:
    mean = float(np.average(values, weights=weights))
    return mean, float(np.sqrt(np.average(np.square(values - mean), weights=weights)))
