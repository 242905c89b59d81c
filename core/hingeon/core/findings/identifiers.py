"""Features that name a row and do not describe it: a common way for a label to leak."""

import re
from collections.abc import Iterator

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.errors import listing
from hingeon.core.findings.categories import categorical
from hingeon.core.findings.unused import unused_features
from hingeon.core.findings.views import names
from hingeon.core.results import Finding
from hingeon.core.study import Study

_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|rowid|rownames?)(\W|_|$))|[a-z]I[dD]$")
_FEWEST_ROWS, _FIRST_LOOK, _MOST_ROWS = 50, 32, 2**14
_MOST_COLUMNS, _MOST_CANDIDATES = 5000, 16
_MOSTLY = 0.9
_MISSING_TIES = 14  # A measurement avoids that many expected ties about once in a million.


def identifier_like(study: Study) -> Iterator[Finding]:
    if study.rows < _FEWEST_ROWS:
        return
    candidates = sorted(set(_candidates(study)) - unused_features(study))
    named = {at for at in candidates if _NAME.search(study.features[at])}
    levelled = categorical(study) if candidates else set()
    candidates.sort(key=lambda at: at not in named)
    suspects = [
        at
        for at in candidates[:_MOST_CANDIDATES]
        if _identifies(study.frame.feature(at)[:_MOST_ROWS], at in named, at in levelled)
    ]
    if features := names(study, suspects):
        yield Finding(
            code="identifier_like",
            severity="warning",
            features=features,
            message=f"The model reads {listing(features)}, whose values hardly ever repeat, as "
            "with an ID, a row number or a time stamp. What it learned there may be the order in "
            "which the data was collected, and will not hold for new rows. If that column "
            "matters, suspect a leak and train without it.",
        )


def _candidates(study: Study) -> Iterator[int]:
    """A quick look at a few rows leaves text, and whole numbers that are mostly distinct."""
    rows = np.linspace(0, study.rows - 1, _FIRST_LOOK).astype(int)
    for name, columns in study.frame.inputs.items():
        if len(study.sample.feeds[name].shape) > 2:
            continue  # An image or a sequence.
        if columns.values.dtype == object:
            yield from columns.owners.tolist()
            continue
        values = np.sort(columns.values[rows, :_MOST_COLUMNS], axis=0)
        distinct = (values[1:] > values[:-1]).sum(axis=0) >= 0.75 * len(rows)
        whole = ~(values > np.floor(values)).any(axis=0)
        yield from columns.owners[:_MOST_COLUMNS][distinct & whole].tolist()


def _identifies(values: Array, named: bool, levelled: bool) -> bool:
    if values.dtype == object:  # Free text does not repeat either, but it has spaces.
        words = {text for text in values.tolist() if named or " " not in text}
        return len(words) >= _MOSTLY * len(values)
    count, values = len(values), np.sort(values[np.isfinite(values)].astype(np.float64))
    steps = np.diff(values)
    if (values != np.floor(values)).any() or np.count_nonzero(steps) + 1 < _MOSTLY * count:
        return False
    if named or levelled:
        return True
    # Measured whole numbers that lie this densely would tie, by the birthday problem.
    middle = steps[len(steps) // 4 : -len(steps) // 4]
    if not middle.all() or middle.sum() >= 2**62:
        return False
    places = middle.sum() / np.gcd.reduce(middle.astype(np.int64))
    return bool(len(middle) ** 2 / (2 * places) >= _MISSING_TIES)
