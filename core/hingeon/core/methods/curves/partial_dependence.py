"""Partial dependence (Friedman 2001) and ICE (Goldstein et al. 2015), on scikit-learn's grid."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hingeon.core.arrays import Array, Arrays
from hingeon.core.bulk import Bulk
from hingeon.core.errors import RefusalError, listing
from hingeon.core.methods.base import Method, Piece, Progress
from hingeon.core.methods.curves import grids
from hingeon.core.methods.curves.grids import Grid
from hingeon.core.methods.curves.shared import CurveOptions, curve_result, moved
from hingeon.core.methods.pieces import swap_pieces, tiers
from hingeon.core.options import Distinct, Label
from hingeon.core.results import Result
from hingeon.core.scales import scale_of
from hingeon.core.study import Study

_SINGLE_POINTS, _PAIR_POINTS, _MOST_POINTS = 100, 20, 1000
Share = Annotated[float, Field(ge=0, le=1)]


class PartialDependence(CurveOptions):
    """The mean prediction as a feature, or a pair, is set to each value of a grid."""

    method: Literal["partial_dependence"] = "partial_dependence"

    ice: bool = False
    """Keep each row's own curve too."""

    pairs: Distinct[tuple[str, str]] | None = None
    """Pairs of features to draw as surfaces. Single features are then drawn only if `only` names
    them."""

    grid_resolution: int | None = Field(None, ge=2, le=_MOST_POINTS)
    """The most points a feature gets. Default: 100, or 20 in a pair."""

    percentiles: tuple[Share, Share] = (0.05, 0.95)
    """Where the grid starts and ends, for a feature with more values than points."""

    grid: dict[str, Annotated[Distinct[Label], Field(max_length=_MOST_POINTS)]] | None = None
    """Your own points for some features, as {"feature": [values]}."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.percentiles[0] >= self.percentiles[1]:
            raise ValueError("the first of `percentiles` must be below the second")
        return self


def plan(study: Study, options: PartialDependence) -> list[Piece]:
    scale, curves = scale_of(study, options.scale), _curves(study, options)
    values = sum(map(len, curves)) * len(scale.outputs) * (study.rows if options.ice else 1)
    study.limits.enforce("max_result_values", values, "Points on all curves")
    # Single features are swapped together. Pairs may share a feature, so each goes by itself.
    singles = len(curves) - len(options.pairs or [])
    runs = [(0, singles)] * (singles > 0) + [(at, at + 1) for at in range(singles, len(curves))]
    pieces = []
    for start, stop in runs:
        players, points = [c.player for c in curves[start:stop]], max(map(len, curves[start:stop]))
        for piece in swap_pieces(scale.study.engine, players, points, study.rows, by_row=True):
            first, last = piece.spans["players"]
            spans = piece.spans | {"players": (start + first, start + last)}
            lines = (last - first) * len(range(*spans["rows"])) * options.ice
            values = lines * points * len(scale.outputs)
            pieces.append(Piece(seconds=piece.seconds, spans=spans, values=values))
    return pieces


def run(study: Study, options: PartialDependence, piece: Piece, progress: Progress) -> Arrays:
    scale, rows = scale_of(study, options.scale), piece.span("rows")
    curves = _curves(study, options)[piece.span("players")]
    source, weights = grids.source_of(study, curves), study.sample.shares()
    count, width = rows.stop - rows.start, len(scale.outputs)
    arrays = {"sums": np.zeros((len(curves), len(source), width))}
    done, total = 0, count * sum(map(len, curves))
    for tier in tiers(map(len, curves), scale.study.engine):
        left = [at for at, curve in enumerate(curves) if len(curve) > tier.start]
        donors = np.arange(tier.start, tier.stop, dtype=np.int32)[:, None]
        donors = np.broadcast_to(donors, (len(donors), study.rows))
        for block in moved(scale, [curves[at] for at in left], rows, source, donors):
            values, some = scale.read(block.swapped), left[block.players]
            points = slice(tier.start + block.draws.start, tier.start + block.draws.stop)
            arrays["sums"][some, points] += np.einsum("pdrw,r->pdw", values, weights[block.rows])
            for at, lines in zip(some if options.ice else [], values, strict=False):
                if f"ice{at}" not in arrays:
                    # No more digits than the model gave: these arrays are most of the job's work.
                    dtype = np.result_type(np.float32, *block.own.outputs.values())
                    arrays[f"ice{at}"] = np.empty((count, len(curves[at]), width), dtype)
                here = slice(block.rows.start - rows.start, block.rows.stop - rows.start)
                drawn = lines[: max(len(curves[at]) - points.start, 0)]
                arrays[f"ice{at}"][here, points] = drawn.swapaxes(0, 1)
            done += block.size
            progress(min(done / total, 1))
    return arrays


def merge(
    study: Study, options: PartialDependence, parts: Sequence[tuple[Piece, Arrays]]
) -> list[Result]:
    scale, curves = scale_of(study, options.scale), _curves(study, options)
    means = [np.zeros((len(curve), len(scale.outputs))) for curve in curves]
    strips: list[list[Array]] = [[] for _ in curves]
    for piece, arrays in parts:
        for at, number in enumerate(range(*piece.spans["players"])):
            means[number] += arrays["sums"][at, : len(curves[number])]
            strips[number] += [arrays.pop(f"ice{at}")] if options.ice else []
    weights, drawn = study.sample.shares(), []
    for curve, axes, mean, ice in zip(curves, _axes(study, options), means, strips, strict=True):
        names, shape = ["grid", "second_grid"][: len(axes)], [len(axis) for axis in axes]
        along = " ".join(names)
        lines = np.concatenate(ice) if ice else None
        ice.clear()  # Its memory serves the next curve.
        drawn.append(
            Bulk.of(
                (),
                feature=("", curve.name),
                pair=("member", [axis.name for axis in axes] if len(axes) > 1 else None),
                **{name: (name, axis.labels) for name, axis in zip(names, axes, strict=True)},
                shares=(along, grids.shares(curve.places, len(curve), weights).reshape(shape)),
                mean=(f"{along} output", mean.reshape(*shape, -1)),
                ice=(
                    f"row {along} output",
                    lines if lines is None else lines.reshape(study.rows, *shape, -1),
                ),
            )
        )
    measured = "The mean with a feature set to each value of its grid"
    return [curve_result(options, scale, drawn, measured, ice=options.ice)]


def _curves(study: Study, options: PartialDependence) -> list[Grid]:
    return [grids.crossed(*axes) if len(axes) > 1 else axes[0] for axes in _axes(study, options)]


def _axes(study: Study, options: PartialDependence) -> list[list[Grid]]:
    """Each curve's one or two grids: single features first, then pairs."""

    def make() -> list[list[Grid]]:
        singles = study.players if study.options.only or not options.pairs else {}
        wanted = [[name] for name in singles]
        wanted += [[_player(study, name, "pairs") for name in pair] for pair in options.pairs or []]
        if any(len(set(names)) < len(names) for names in wanted):
            raise RefusalError("invalid_pair", "Each of `pairs` needs two different features.")
        given = {_player(study, name, "grid"): own for name, own in (options.grid or {}).items()}
        if idle := [name for name in given if not any(name in names for names in wanted)]:
            raise RefusalError(
                "invalid_grid", f"`grid` names {listing(idle)}, for which no curve is asked."
            )

        def grid(name: str, default: int) -> Grid:
            most = options.grid_resolution or default
            if name in given:
                return grids.given_grid(study, name, given[name])
            if grids.has_levels(study, study.all_players[name]):
                return grids.level_grid(study, name, most)
            values = study.frame.feature(study.all_players[name][0])
            return grids.number_grid(study, name, _points(values, most, options.percentiles))

        return [
            [grid(name, _PAIR_POINTS if len(names) > 1 else _SINGLE_POINTS) for name in names]
            for names in wanted
        ]

    return study.memo.get((_axes, repr(options)), make)


def _points(values: Array, count: int, percentiles: tuple[float, float]) -> Array:
    """The distinct values if they are few; else even steps between two percentiles."""
    ordered = np.sort(values[np.isfinite(values)])
    if np.count_nonzero(ordered[1:] != ordered[:-1]) + 1 < count:
        return ordered
    shares = np.array(percentiles)
    ranks = len(ordered) * shares + 0.2 * shares - 0.6  # Cunnane's, as in scikit-learn.
    low, high = np.interp(ranks, np.arange(len(ordered)), ordered)
    if low == high:  # Nearly all rows share one value.
        low, high = ordered[[0, -1]].astype(np.float64)
    return np.linspace(low, high, count)


def _player(study: Study, name: str, field: str) -> str:
    found = name if name in study.all_players else study.sample.table.resolve(name, field)
    if found not in study.all_players:
        raise RefusalError(
            "unknown_feature",
            f"`{field}` names {name!r}, but the features and groups are "
            f"{listing(study.all_players)}.",
        )
    return found


METHOD = Method(PartialDependence, plan, run, merge, kind="curve")
