"""Accumulated local effects (Apley and Zhu 2020).

Each row moves only to the points next to its own value, so the model is never asked about rows
far from the data, as it is by partial dependence where features are correlated.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from hingeon.core.arrays import Array, Arrays, Floats, thinned
from hingeon.core.bulk import Bulk
from hingeon.core.methods.base import Method, Piece, Progress
from hingeon.core.methods.curves import grids
from hingeon.core.methods.curves.grids import Grid
from hingeon.core.methods.curves.shared import CurveOptions, curve_result, moved
from hingeon.core.methods.pieces import swap_pieces
from hingeon.core.results import Result
from hingeon.core.scales import scale_of
from hingeon.core.study import Study

_MOST_LEVELS = 100
_LIKENESS_ROWS = 4096


class Ale(CurveOptions):
    """A feature's effect on the prediction, added up from small steps, so that it holds for
    correlated features too."""

    method: Literal["ale"] = "ale"

    bins: int = Field(20, ge=1, le=1000)
    """How many quantile bins a numeric feature is cut into. Tied values leave fewer."""


def plan(study: Study, options: Ale) -> list[Piece]:
    players = [grid.player for grid in _grids(study, options)]
    engine = scale_of(study, options.scale).study.engine
    return swap_pieces(engine, players, 2, study.rows, by_row=True)


def run(study: Study, options: Ale, piece: Piece, progress: Progress) -> Arrays:
    """`rises` is (players, steps, outputs): the weighted sums of the rows' local effects."""
    scale, rows = scale_of(study, options.scale), piece.span("rows")
    curves, count = _grids(study, options)[piece.span("players")], rows.stop - rows.start
    # Each row has two donors of its own, which hold the points below and above it.
    source = study.frame.take(np.tile(np.arange(rows.start, rows.stop), 2))
    for grid in curves:
        places = np.tile(grid.places[rows], 2)
        points = (places + np.repeat([-grid.has_levels, 1], count)).clip(0, len(grid) - 1)
        for feature, column in zip(grid.player, grid.columns, strict=True):
            np.copyto(source.feature(feature), column[points], where=places >= 0)
    donors = np.arange(study.rows) - rows.start + [[0], [count]]

    weights = study.sample.shares()
    rises = np.zeros((len(curves), max(map(len, curves)) + 1, len(scale.outputs)))
    done = 0
    for block in moved(scale, curves, rows, source, donors):
        own, swapped = scale.read(block.own), scale.read(block.swapped)
        for at, (below, above) in enumerate(swapped, block.players.start):
            places = curves[at].places[block.rows]
            weight = (weights[block.rows] * (places >= 0))[:, None]
            if curves[at].has_levels:  # A level lies between two steps, and a number within one.
                np.add.at(rises[at], places - 1, (own - below) * weight * (places > 0)[:, None])
                below = own
            np.add.at(rises[at], places, (above - below) * weight)
        done += block.size
        progress(done / (2 * count * len(curves)))
    return {"rises": rises}


def merge(study: Study, options: Ale, parts: Sequence[tuple[Piece, Arrays]]) -> list[Result]:
    scale, curves = scale_of(study, options.scale), _grids(study, options)
    rises = [np.zeros((len(grid) - 1, len(scale.outputs))) for grid in curves]
    for piece, arrays in parts:
        for total, part in zip(rises[piece.span("players")], arrays["rises"], strict=True):
            total += part[: len(total)]
    weights = study.sample.shares()
    drawn = [_curve(grid, rise, weights) for grid, rise in zip(curves, rises, strict=True)]
    return [curve_result(options, scale, drawn, "Accumulated local effects, centred on 0")]


def _curve(grid: Grid, rises: Floats, weights: Floats) -> Bulk:
    shares = grids.shares(grid.places, len(grid), weights)
    crossing = shares[:-1] + shares[1:] * grid.has_levels
    if not grid.has_levels and len(grid) > 1:  # Half of a bin's rows count for each of its edges.
        shares = (shares + np.roll(shares, 1)) / 2
    heights = np.cumsum(np.insert(rises / crossing[:, None], 0, 0, axis=0), axis=0)
    return Bulk.of(
        feature=("", grid.name),
        grid=("grid", grid.labels),
        shares=("grid", shares),
        mean=("grid output", heights - shares @ heights / (shares.sum() or 1)),
    )


def _grids(study: Study, options: Ale) -> list[Grid]:
    """A row's place is its level, or the lower edge of its bin."""

    def make(name: str) -> Grid:
        if not grids.has_levels(study, study.players[name]):
            return _edges(study, name, options.bins)
        levels = grids.level_grid(study, name, _MOST_LEVELS)
        return levels.take(_by_likeness(study, levels))

    return study.memo.get((_grids, options.bins), lambda: [make(name) for name in study.players])


def _edges(study: Study, name: str, bins: int) -> Grid:
    """Every edge is a value in the data, so no bin is empty. A bin holds its upper edge."""
    values, weights = study.frame.feature(study.players[name][0]), study.sample.weights()
    there = np.isfinite(values) & (weights > 0)
    edges = values[there]
    if len(edges):
        uneven = weights[there] if np.ptp(weights) else None
        edges = np.quantile(
            edges, np.arange(bins + 1) / bins, method="inverted_cdf", weights=uneven
        )
    grid = grids.number_grid(study, name, edges)
    return replace(grid, places=np.where(there, np.searchsorted(grid.labels[1:], values), -1))


def _by_likeness(study: Study, levels: Grid) -> Array:
    """An order in which neighbouring levels are alike in the other numeric features.

    It is that of the levels' standardized means along their first principal axis.
    """
    weights = study.sample.shares() * (levels.places >= 0)
    rows = np.flatnonzero(weights)
    rows = thinned(rows, _LIKENESS_ROWS)
    others = [f for f in range(study.frame.width) if not grids.has_levels(study, (f,))]
    others = [feature for feature in others if feature not in levels.player]
    if len(levels) < 3 or not others:
        return np.arange(len(levels))
    table = np.ma.masked_invalid([study.frame.feature(f)[rows].astype(float) for f in others])
    table = ((table - table.mean(axis=1)[:, None]) / table.std(axis=1)[:, None]).filled(0)
    members = (levels.places[rows] == np.arange(len(levels))[:, None]) * weights[rows]
    means = members @ table.T / members.sum(axis=1, keepdims=True).clip(1e-300)
    means -= means.mean(axis=0)
    scores = means @ np.linalg.svd(means, full_matrices=False).Vh[0]
    return np.argsort(scores if scores[0] <= scores[-1] else -scores, kind="stable")


METHOD = Method(Ale, plan, run, merge, kind="curve")
