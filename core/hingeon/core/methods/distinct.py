"""The values of a feature that a model can tell apart, and which of them each row holds."""

from collections.abc import Iterable, Iterator

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.engines.base import Player
from hingeon.core.engines.cut import CutEngine
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.study import Study


def values_held(study: Study, player: Player) -> Array:
    """Each row's value, or combination of values, numbered from 0."""
    return _numbered(study.rows, (study.frame.feature(feature) for feature in player))


def values_told_apart(study: Study, player: Player) -> Array:
    """As `values_held`, but to trees all the values between two thresholds are one."""
    engine = study.engine
    if isinstance(engine, CutEngine) and not engine.carried:
        trees = [part for part in engine.parts if isinstance(part, TreePart)]
        if len(trees) == len(engine.parts):
            return _numbered(study.rows, _codes(study, trees, player))
    return values_held(study, player)


def _codes(study: Study, trees: list[TreePart], player: Player) -> Iterator[Array]:
    for part in trees:
        columns = study.lineage.columns(study.frame, part.input)
        codes, places = part.coded(columns)[0], columns.of(player)
        yield from (codes[:, place] for place in places[places < codes.shape[1]])


def _numbered(rows: int, columns: Iterable[Array]) -> Array:
    numbers = np.zeros(rows, np.int64)
    for column in columns:
        ranks = _ranks(column)
        numbers = _ranks(numbers * (ranks.max() + 1) + ranks) if numbers.any() else ranks
    return numbers.astype(np.min_scalar_type(numbers.max()))


def _ranks(values: Array) -> Array:
    if values.dtype.kind == "i" and values.min() >= 0 and values.max() < len(values):
        return np.asarray((np.cumsum(np.bincount(values) > 0) - 1)[values])
    return np.unique(values, return_inverse=True)[1]
