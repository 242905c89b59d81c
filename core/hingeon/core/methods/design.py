"""The features as a matrix of numbers, for the methods that fit something to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.correlation import could_be_levels, level_codes
from hingeon.core.findings.categories import categorical
from hingeon.core.model.frame import Columns, Frame
from hingeon.core.study import Study

MOST_LEVELS = 256


@dataclass(frozen=True, eq=False)
class Design:
    """A number is one column, and a category is a 0/1 column for each level.

    In a filled design, a number with gaps is followed by a column that marks them. Least squares
    then gives those rows their own mean, so the value that fills the gaps plays no part.
    """

    frame: Frame
    starts: Array
    """Each feature's first column, and then the count of columns."""
    codes: dict[int, Array]
    """For each category, each row's level."""
    fills: dict[int, float]
    """For each number with gaps, what stands in them."""

    @property
    def width(self) -> int:
        return int(self.starts[-1])

    def columns(self, features: Sequence[int]) -> Array:
        return np.concatenate([np.arange(*self.starts[at : at + 2]) for at in features])

    def matrix(self, rows: slice = slice(None)) -> Floats:
        """(rows, width). An infinite value counts as missing."""
        tensors = [each.values[rows] for each in self.frame.inputs.values()]
        if not self.codes and self.width == self.frame.width:
            matrix = np.hstack(tensors, dtype=np.float64)
        else:
            matrix = np.zeros((len(tensors[0]), self.width))
            for values, each in zip(tensors, self.frame.inputs.values(), strict=True):
                numeric = ~np.isin(each.owners, list(self.codes))
                matrix[:, self.starts[each.owners[numeric]]] = values[:, numeric]
        for feature, codes in self.codes.items():
            matrix[np.arange(len(matrix)), self.starts[feature] + codes[rows]] = 1
        for feature, fill in self.fills.items():
            first, stop = self.starts[feature : feature + 2]
            gaps = ~np.isfinite(matrix[:, first])
            matrix[gaps, first] = fill
            matrix[gaps, first + 1 : stop] = 1
        return matrix

    def wording(self) -> str:
        """For `Result.measured`: what was done to the features, if anything."""
        said = " Categories enter as one column a level." if self.codes else ""
        if any(codes.max() == MOST_LEVELS - 1 for codes in self.codes.values()):
            said += f" Past the {MOST_LEVELS - 1} commonest, levels count as one."
        marked = not np.isnan(list(self.fills.values())).all()
        return said + " Missing values enter as a column that marks them." * marked


def design(study: Study, *, filled: bool) -> Design:
    """Unless `filled`, missing values stay NaN."""
    return study.memo.get((design, filled), lambda: _design(study, filled))


def _design(study: Study, filled: bool) -> Design:
    frame = study.frame
    sizes = np.ones(frame.width, int)
    codes, fills = {}, {}
    for feature in sorted(categorical(study)):
        values = frame.feature(feature)
        if values.dtype != bool and could_be_levels(values):
            codes[feature] = np.minimum(level_codes(values), MOST_LEVELS - 1).astype(np.uint8)
            sizes[feature] = int(codes[feature].max()) + 1
    for columns in frame.inputs.values():
        for feature in _with_gaps(columns) - codes.keys():
            values = frame.feature(feature)
            known = values[np.isfinite(values)]
            fills[feature] = (
                float(known.sum(dtype=float) / max(len(known), 1)) if filled else np.nan
            )
            sizes[feature] += filled
    return Design(frame, np.r_[0, np.cumsum(sizes)], codes, fills)


def _with_gaps(columns: Columns) -> set[int]:
    if columns.values.dtype.kind != "f" or np.isfinite(columns.values).all():
        return set()
    return set(columns.owners[~np.isfinite(columns.values).all(axis=0)].tolist())
