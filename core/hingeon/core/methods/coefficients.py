"""Standardized coefficients of a least-squares fit, to the model's predictions or to the label."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Literal

import numpy as np

from hingeon.core.arrays import Array, Arrays, Floats, spans
from hingeon.core.engines.base import Demand
from hingeon.core.errors import RefusalError, listing
from hingeon.core.methods.base import Method, MethodOptions, Piece, Progress
from hingeon.core.methods.design import design
from hingeon.core.methods.pieces import cut, piece_count
from hingeon.core.results import Finding, Importance, Result
from hingeon.core.scales import Scale, scale_of
from hingeon.core.study import Study

_BLOCK_VALUES = 2**17
_MOST_MOMENTS = 2**24  # Over all pieces, each of which hands in a square of them.
_SINGULAR = 1e-11  # Of the largest eigenvalue: above what float32 rounding of a column leaves.
_INFLATED, _UNIDENTIFIED = 10, 1e7  # Variance inflation factors.
_POOR_FIT = 0.5
_MULTIPLY, _COPY = 4e-11, 4e-9  # Seconds.


class Coefficients(MethodOptions):
    """The slope of a linear fit along each feature, per standard deviation of that feature."""

    method: Literal["coefficients"] = "coefficients"

    fit_to: Literal["predictions", "target"] = "predictions"
    """predictions approximates the model, and `r2` says how well. target fits the label, and so
    describes the data and not the model."""


def plan(study: Study, options: Coefficients) -> list[Piece]:
    if options.fit_to == "target" and study.truth is None:
        raise RefusalError("target_required", "coefficients needs `target` to fit to it.")
    width = design(study, filled=True).width
    study.limits.enforce("max_fitted_columns", width, "Columns to fit, with one for each level")
    a_row = study.engine.predict_cost + width * (_COPY + width * _MULTIPLY)
    a_row += 4 * _MULTIPLY * width**3 / study.rows  # Its share of solving the equations.
    count = min(piece_count(study.rows * a_row), max(_MOST_MOMENTS // width**2, 1))
    return [
        Piece(seconds=a_row * (stop - start), spans={"rows": (start, stop)})
        for start, stop in cut(study.rows, count)
    ]


def run(study: Study, options: Coefficients, piece: Piece, progress: Progress) -> Arrays:
    """Weighted sums of products of the design's columns, the fitted values and a constant.

    They are taken about the heaviest row, so that a large offset costs no digits and a constant
    column has a variance of exactly 0.
    """
    layout, weights, own = design(study, filled=True), study.sample.weights(), piece.span("rows")
    first = int(weights.argmax())
    heaviest = slice(first, first + 1)
    x_origin, y_origin = layout.matrix(heaviest), _fitted_values(study, options, heaviest)
    size = layout.width + y_origin.size + 1
    products = np.zeros((size, size))
    for rows in spans(own.stop, max(_BLOCK_VALUES // size, size), own.start):
        block = np.ones((rows.stop - rows.start, size))
        np.subtract(layout.matrix(rows), x_origin, out=block[:, : layout.width])
        block[:, layout.width : -1] = _fitted_values(study, options, rows) - y_origin
        if study.options.sample_weight:
            block *= np.sqrt(weights[rows, None] / weights[first])
        products += block.T @ block
        progress((rows.stop - own.start) / (own.stop - own.start))
    return {"products": products}


def _solve(study: Study, products: Floats) -> Arrays:
    layout = design(study, filled=True)
    width, moments = layout.width, products[:-1] / products[-1, -1]
    covariance = moments[:, :-1] - np.outer(moments[:, -1], moments[:, -1])
    spread = np.sqrt(covariance.diagonal()[:width].clip(min=0))
    spread[spread == 0] = np.inf
    correlation = covariance[:width, :width] / spread / spread[:, None]
    with_y = covariance[:width, width:] / spread[:, None]

    # Where columns are dependent, this is the smallest of the solutions that fit equally well.
    eigenvalues, vectors = np.linalg.eigh(correlation)
    floor = _SINGULAR * max(eigenvalues[-1], 1)
    kept = eigenvalues > floor
    slopes = vectors[:, kept] @ (vectors[:, kept].T @ with_y / eigenvalues[kept, None])
    slopes[spread == np.inf] = 0
    inverse_root = vectors / np.sqrt(np.maximum(eigenvalues, floor))

    magnitudes, inflation = np.empty((2, len(study.players)))
    for at, player in enumerate(study.players.values()):
        own = layout.columns(player)
        within, root = correlation[np.ix_(own, own)], inverse_root[own]
        magnitudes[at] = spread_of_sum(slopes[own], within)
        inflation[at] = np.linalg.eigvals(within @ root @ root.T).real.max()
    variances = covariance.diagonal()[width:]
    explained = (slopes * with_y).sum(axis=0)[variances > 0] / variances[variances > 0]
    return {"slopes": slopes, "magnitudes": magnitudes, "inflation": inflation, "r2": explained}


def spread_of_sum(slopes: Floats, covariance: Floats) -> float:
    """The standard deviation of what some columns add to a linear fit, averaged over outputs.

    `slopes` is (columns, outputs). For one standardized column, this is its slope's magnitude.
    """
    return float(np.sqrt(np.abs((slopes * (covariance @ slopes)).sum(axis=0))).mean())


def merge(
    study: Study, options: Coefficients, parts: Sequence[tuple[Piece, Arrays]]
) -> list[Result | Finding]:
    fit = _solve(study, reduce(np.add, (arrays["products"] for _, arrays in parts)))
    layout, scale = design(study, filled=True), _scale(study, options)
    importances = []
    for (name, player), magnitude in zip(study.players.items(), fit["magnitudes"], strict=True):
        signed = len(player) == 1 and player[0] not in layout.codes
        slopes = fit["slopes"][layout.starts[player[0]]].tolist() if signed else []
        importances.append(
            Importance(
                feature=name,
                mean=magnitude,
                coefficient=slopes[0] if len(slopes) == 1 else None,
                coefficients=slopes if len(slopes) > 1 else None,
            )
        )
    r2 = min(float(fit["r2"].mean()), 1.0) if len(fit["r2"]) else None
    of_model = options.fit_to == "predictions"
    fitted = scale.wording if of_model else _label_wording(study, scale)
    result = Result(
        method=options.method,
        engine=scale.study.engine_choice.name if of_model else None,
        engine_note=scale.study.engine_choice.note if of_model else None,
        scale=scale.name if of_model else None,
        r2=r2,
        measured=f"The change in {fitted} per standard deviation of a feature, in a least-squares "
        f"fit to {study.rows:,} rows{'' if r2 is None else f' (R² {r2:.3f})'}. The fit was made "
        f"here, and {'approximates the model' if of_model else 'describes the data, not the model'}"
        f".{' Magnitudes are averaged over the outputs.' * (len(scale.outputs) > 1)}"
        f"{layout.wording()}",
        importances=sorted(importances, key=lambda importance: -importance.mean),
    )
    return [result, *_collinear(study, fit["inflation"]), *_poor_fit(r2 if of_model else None)]


def _scale(study: Study, options: Coefficients) -> Scale:
    return scale_of(study, "output" if options.fit_to == "target" else None)


def _label_wording(study: Study, scale: Scale) -> str:
    if study.reading.task == "regression":
        return "the target"
    whose = f"class {scale.outputs[0]!r}" if len(scale.outputs) == 1 else "each class"
    return f"the target's share of {whose}"


def _fitted_values(study: Study, options: Coefficients, rows: slice) -> Floats:
    """(rows, outputs)."""
    scale, truth = _scale(study, options), study.truth
    if options.fit_to == "target" and truth:
        y = truth.y[rows]
        return np.asarray(y[:, None] == scale.classes if truth.classes else y, float)
    demand = Demand(labels=study.reading.output is None)
    own = scale.study.engine.predict(study.frame, rows, demand)
    study.require_finite(own, rows)
    return scale.read(own)


def _collinear(study: Study, inflation: Array) -> Iterator[Finding]:
    players = np.array(list(study.players), object)
    exact = inflation > _UNIDENTIFIED
    if features := players[exact].tolist():
        yield Finding(
            code="collinear_features",
            severity="warning",
            features=features,
            message=f"In these rows, {listing(features)} can be computed from other features, so "
            "many sets of coefficients fit equally well, and those shown are merely the smallest. "
            "Put such features in one group, or post more rows than there are features.",
        )
    if features := players[~exact & (inflation > _INFLATED)].tolist():
        yield Finding(
            code="collinear_features",
            severity="note",
            features=features,
            message=f"Other features explain over 90% of the variance of {listing(features)} "
            f"(inflation factors up to {inflation[~exact].max():,.0f}). Such coefficients can be "
            'large and cancel out. With `groups`, or "auto", their sum is measured.',
        )


def _poor_fit(r2: float | None) -> Iterator[Finding]:
    if r2 is not None and r2 < _POOR_FIT:
        yield Finding(
            code="poor_linear_fit",
            severity="warning",
            message=f"A linear fit explains only {max(r2, 0):.0%} of the variance of the "
            "predictions, so its coefficients miss most of what the model does. Use permutation.",
        )


METHOD = Method(Coefficients, plan, run, merge)
