"""The method: sample around each row, predict, weigh by closeness, and fit."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from hingeon.core.arrays import Arrays, Floats, spans
from hingeon.core.engines.base import Demand
from hingeon.core.errors import RefusalError
from hingeon.core.methods import sampling
from hingeon.core.methods.base import Method, Piece, Progress
from hingeon.core.methods.lime.fit import Fit, sparse_fit
from hingeon.core.methods.lime.neighbours import Neighbours
from hingeon.core.methods.local import explained, joined, predicted, row_pieces
from hingeon.core.methods.segments import SegmentOptions, segments
from hingeon.core.results import Result
from hingeon.core.scales import ScaleName, scale_of
from hingeon.core.study import Study

Neighbourhood = Literal["quartiles", "gaussian", "masks"]
_MEASURED = {
    "quartiles": "what being in the row's quartile, or at its level, adds",
    "gaussian": "the slope for one standard deviation, or what being at the row's level adds",
    "masks": "what keeping a {kind} adds over {reference}",
}
_PREDICTED_ROWS = 2048
_TERM_COST, _PRODUCT_COST, _FIT_COST = 5e-9, 4e-11, 2e-4  # Seconds.


class Lime(SegmentOptions):
    """A sparse linear model that mimics the model around each row."""

    method: Literal["lime"] = "lime"

    neighbourhood: Neighbourhood | None = None
    """quartiles compares the row's quartile of each feature with the others; gaussian gives
    slopes; masks replaces parts by the `baseline`. Default: quartiles, but masks for images,
    tokens and `groups`, or with a `baseline`."""

    n_samples: int | None = Field(None, ge=10, le=10**6)
    """How many made-up rows the fit rests on. Default: 5,000, or 1,000 with masks."""

    max_features: int = Field(10, ge=1)
    """How many terms each row's fit keeps. The others get 0."""

    kernel_width: float | None = Field(None, ge=1e-3, le=1e6)
    """How fast a made-up row's weight falls with its distance. Default: 0.75 × √features, or
    0.25 with masks, whose distance is the cosine's."""

    scale: ScaleName = "output"
    """output explains values and probabilities; margin, what goes into the link."""


def plan(study: Study, options: Lime) -> list[Piece]:
    parts = segments(study, options)
    terms, samples = len(parts.players), _samples(study, options)
    if samples < 2 * (terms + 1):
        raise RefusalError(
            "too_few_samples",
            f"A fit of {terms:,} terms needs `n_samples` of at least {2 * (terms + 1):,}. Raise "
            "it, or make fewer terms with `groups` or a larger `patch`.",
        )
    columns = terms + parts.coalitions.width
    study.limits.enforce("max_result_values", samples * columns, "Samples × (terms + outputs)")
    seconds = _FIT_COST + samples * columns * (_TERM_COST + _PRODUCT_COST * columns)
    if _neighbourhood(study, options) == "masks":
        seconds += samples * parts.coalitions.cost
    return row_pieces(study, options, seconds, study.frame.width * parts.width)


def run(study: Study, options: Lime, piece: Piece, progress: Progress) -> Arrays:
    rows = range(*piece.spans["rows"])
    scale, sample = scale_of(study, options.scale), explained(study, options)
    predictions = predicted(scale, sample, piece.span("rows"))
    masks = _neighbourhood(study, options) == "masks"
    fits = []
    for fit in (_masked_fits if masks else _table_fits)(study, options, rows, predictions):
        fits.append(fit)
        progress(len(fits) / len(rows))
    arrays = dict(zip(Fit._fields, map(np.array, zip(*fits, strict=True)), strict=True))
    if _neighbourhood(study, options) == "quartiles":
        bins = _neighbours(study, options)[0].bins(piece.span("rows"))
        arrays["lower_edges"], arrays["upper_edges"] = bins
    return arrays | {"predictions": predictions}


def merge(study: Study, options: Lime, pieces: Sequence[tuple[Piece, Arrays]]) -> list[Result]:
    parts, arrays = segments(study, options), joined(pieces)
    kind = _neighbourhood(study, options)
    extras = {name: ("row output", arrays[name]) for name in ("r2", "stability")}
    kept = [name in study.players for name in study.all_players]
    extras |= {n: ("row feature", v[:, kept]) for n, v in arrays.items() if n.endswith("_edges")}
    measured = (
        f"The {min(options.max_features, len(parts.players)):,} largest terms of a linear fit to "
        f"{_samples(study, options):,} made-up rows (median R² {np.median(arrays['r2']):.2f}, "
        f"stability {np.median(arrays['stability']):.2f}): "
        + _MEASURED[kind].format(kind=parts.kind, reference=parts.reference.wording)
    )
    return [parts.result(arrays, extras, measured=measured, algorithm=kind)]


def _table_fits(study: Study, options: Lime, rows: range, own: Floats) -> Iterator[Fit]:
    neighbours, predictions = _neighbours(study, options)
    width = options.kernel_width or 0.75 * math.sqrt(study.frame.width)
    for row in rows:
        terms, squares = neighbours.around(row)
        picked = segments(study, options).focus.pick(predictions[None], own[[row - rows.start]])[0]
        yield sparse_fit(terms, picked, _closeness(squares, width), options.max_features)


def _masked_fits(study: Study, options: Lime, rows: range, own: Floats) -> Iterator[Fit]:
    parts, sample = segments(study, options), explained(study, options)
    game = parts.coalitions
    samples, numbers = _samples(study, options), sample.row_numbers
    for row in rows:
        movable = parts.movable(row)
        random, count = sampling.generator(study.options.seed, int(numbers[row])), len(movable)
        if parts.kind == "token" and count > 1:
            terms = sampling.of_sizes(count, random.integers(count + 1, size=samples), random)
        else:
            terms = sampling.coin_flips(count, samples, random)
        present = np.ones((samples, game.players), bool)
        present[:, movable] = terms
        squares = np.square(1 - np.sqrt(terms.sum(axis=1) / max(count, 1)))
        weights = _closeness(squares, options.kernel_width or 0.25)
        predictions = parts.focus.pick(
            game.values(np.array([row]), present), own[[row - rows.start]]
        )[0]
        fit = sparse_fit(terms.astype(np.float64), predictions, weights, options.max_features)
        values = np.zeros((game.players, parts.width))
        values[movable] = fit.values
        yield fit._replace(values=values)


def _closeness(squared_distances: Floats, width: float) -> Floats:
    """Relative to the nearest, so that the weights around an outlier do not all vanish."""
    return np.asarray(np.exp((squared_distances.min() - squared_distances) / (2 * width**2)))


def _neighbours(study: Study, options: Lime) -> tuple[Neighbours, Floats]:
    def make() -> tuple[Neighbours, Floats]:
        scale, count = scale_of(study, options.scale), _samples(study, options)
        neighbours = Neighbours(
            study,
            explained(study, options).frame,
            "gaussian" if options.neighbourhood == "gaussian" else "quartiles",
            count,
            sampling.generator(study.options.seed),
        )
        blocks = [
            scale.study.engine.predict(neighbours.frame, some, Demand())
            for some in spans(count, _PREDICTED_ROWS)
        ]
        if any(block.first_not_finite() for block in blocks):
            raise RefusalError(
                "non_finite_prediction",
                "The model has no finite prediction for some of the rows that lime makes up. "
                "Fill in missing values, or set `neighbourhood` to masks.",
            )
        return neighbours, np.concatenate([scale.read(block) for block in blocks])

    return study.memo.get((_neighbours, repr(options)), make)


def _neighbourhood(study: Study, options: Lime) -> Neighbourhood:
    plain = segments(study, options).kind == "feature" and not study.options.groups
    if plain and options.baseline is None:
        return options.neighbourhood or "quartiles"
    if options.neighbourhood not in (None, "masks"):
        raise RefusalError(
            "conflicting_options",
            f"The {options.neighbourhood} neighbourhood is for a table's single features, and has "
            "no `baseline`. For images, tokens and `groups`, set `neighbourhood` to masks.",
        )
    return "masks"


def _samples(study: Study, options: Lime) -> int:
    return options.n_samples or (1000 if _neighbourhood(study, options) == "masks" else 5000)


METHOD = Method(Lime, plan, run, merge, kind="local")
