"""The values that a curve is drawn at, in the types that the model takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.base import Player
from hingeon.core.errors import RefusalError, listing
from hingeon.core.findings.categories import categorical
from hingeon.core.model.frame import Frame
from hingeon.core.options import Label
from hingeon.core.study import Study


@dataclass(frozen=True)
class Grid:
    """The points of one feature or group."""

    name: str
    player: Player
    columns: Sequence[Array]
    """For each of the player's features, its value at each point."""
    labels: Array
    """The points as the user knows them: numbers, or text."""
    places: Array
    """Each row's point, or -1 if its value is missing or has none."""
    has_levels: bool = False

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, points: Array) -> "Grid":
        """These points only, in this order."""
        renumbered = np.full(len(self) + 1, -1, np.int32)
        renumbered[points] = np.arange(len(points))
        return replace(
            self,
            columns=[column[points] for column in self.columns],
            labels=self.labels[points],
            places=renumbered[self.places],
        )


def shares(places: Array, count: int, weights: Floats) -> Floats:
    """The weight of the rows at each of `count` places."""
    return np.asarray(np.bincount(places + 1, weights, count + 1)[1:], np.float64)


def has_levels(study: Study, player: Player) -> bool:
    """A group's values have no order, so its combinations count as levels."""
    return len(player) > 1 or player[0] in study.memo.get(categorical, lambda: categorical(study))


def level_grid(study: Study, name: str, most: int) -> Grid:
    """A feature's `most` commonest levels, sorted; or all of a group's combinations."""
    player = study.all_players[name]
    values = [study.frame.feature(feature) for feature in player]
    codes = np.column_stack([np.unique(each, return_inverse=True)[1] for each in values])
    _, first, places = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    if len(player) > 1 and len(first) > most:
        raise RefusalError(
            "unsuited_group",
            f"A curve for the group {name!r} would need a point for each of its {len(first):,} "
            f"combinations of values, and has {most:,}. Only groups such as one-hot blocks have "
            "curves: leave it out of `groups`, or name the others with `only`.",
        )
    columns = [each[first] for each in values]
    grid = Grid(name, player, columns, _labels(study, player, columns), places.ravel(), True)
    weight = shares(grid.places, len(grid), study.sample.shares())
    if len(player) == 1 and columns[0].dtype.kind == "f" and np.isfinite(columns[0]).any():
        weight[~np.isfinite(columns[0])] = -1
    commonest = np.argsort(-weight, kind="stable")[: min(most, max((weight > 0).sum(), 1))]
    return grid.take(np.sort(commonest))


def number_grid(study: Study, name: str, points: Array) -> Grid:
    """These points, cast to the feature's type and without duplicates. A row's is the nearest."""
    player = study.all_players[name]
    values = study.frame.feature(player[0])
    whole = values.dtype.kind != "f" and points.dtype.kind == "f"
    points = np.unique((points.round() if whole else points).astype(values.dtype))
    points = points if len(points) else values[:1]  # Nothing is finite.
    nearest = np.searchsorted(points[:-1] / 2 + points[1:] / 2, values).astype(np.int32)
    return Grid(name, player, [points], points, np.where(np.isfinite(values), nearest, -1))


def given_grid(study: Study, name: str, points: Sequence[Label]) -> Grid:
    """The caller's own points, for a single feature."""
    player = study.all_players[name]
    values, levels = study.frame.feature(player[0]), _levels(study, player[0])
    if levels:
        unfit = [point for point in points if point not in levels]
    elif values.dtype == object:
        unfit = [point for point in points if not isinstance(point, str)]
    else:
        unfit = [point for point in points if not _fits(point, values)]
    if unfit or len(player) > 1:
        raise RefusalError(
            "invalid_grid",
            f"`grid` gives {name!r} the values {listing(unfit or points)}, which it cannot hold. "
            "Give text for a text column, levels for one in `categories`, numbers of the input's "
            "type for any other, and nothing for a group.",
        )
    column = np.array([levels.index(p) for p in points] if levels else points, values.dtype)
    if not has_levels(study, player):
        return number_grid(study, name, column)
    places = np.full(len(values), -1)
    for at, point in enumerate(column):
        places[values == point] = at
    return Grid(name, player, [column], _labels(study, player, [column]), places, True)


def source_of(study: Study, grids: Sequence[Grid]) -> Frame:
    """Row k holds each grid's point k, or its last. The grids share no feature."""
    count = max(map(len, grids))
    source = study.frame.take(np.zeros(count, np.int64))
    for grid in grids:
        for feature, column in zip(grid.player, grid.columns, strict=True):
            source.feature(feature)[:] = column[np.arange(count).clip(max=len(grid) - 1)]
    return source


def crossed(first: Grid, second: Grid) -> Grid:
    """Every pair of their points, with the second changing fastest."""
    slow, fast = np.divmod(np.arange(len(first) * len(second)), len(second))
    there = (first.places >= 0) & (second.places >= 0)
    return Grid(
        name=f"{first.name} × {second.name}",
        player=first.player + second.player,
        columns=[*(each[slow] for each in first.columns), *(each[fast] for each in second.columns)],
        labels=np.arange(len(slow)),
        places=np.where(there, first.places * len(second) + second.places, -1),
    )


def _fits(point: Label, values: Array) -> bool:
    if isinstance(point, str):
        return False
    if values.dtype.kind == "f":
        return abs(point) <= float(np.finfo(values.dtype).max)
    if values.dtype.kind == "b":
        return point in (0, 1)
    limits = np.iinfo(values.dtype)
    return point == math.floor(point) and limits.min <= point <= limits.max


def _levels(study: Study, feature: int) -> list[Label]:
    """What the codes stand for, if the request says."""
    return study.sample.categories.get(study.features[feature], [])


def _labels(study: Study, player: Player, columns: Sequence[Array]) -> Array:
    def shown(feature: int, column: Array) -> Array:
        if levels := dict(enumerate(map(str, _levels(study, feature)))):
            return np.array([levels.get(code, "") for code in column.tolist()], object)
        return column

    shown_columns = [shown(*each) for each in zip(player, columns, strict=True)]
    if len(player) == 1:
        return shown_columns[0]
    names = [study.features[feature] for feature in player]
    points = [dict(zip(names, point, strict=True)) for point in zip(*shown_columns, strict=True)]
    if all(set(point.values()) <= {0, 1} for point in points):  # A block of flags.
        return np.array([", ".join(filter(p.__getitem__, p)) or "none" for p in points], object)
    return np.array([", ".join(f"{n}={v}" for n, v in p.items()) for p in points], object)
