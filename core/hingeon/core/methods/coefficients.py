"""Standardized coefficients of a least-squares fit, to the model's predictions or to the label."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from hingeon.core.arrays import Array, Arrays, Floats, spans
from hingeon.core.engines.base import Demand
from hingeon.core.errors import RefusalError, listing
from hingeon.core.methods.base import Method, MethodOptions, Piece, Progress
from hingeon.core.methods.design import Design, design
from hingeon.core.results import Finding, Importance, Result
from hingeon.core.scales import Scale, scale_of
from hingeon.core.study import Study

_BLOCK_VALUES = 2**18
_SINGULAR = 1e-11  # Of the largest eigenvalue: above what float32 rounding of a column leaves.
_INFLATED, _UNIDENTIFIED = 10, 1e7  # Variance inflation factors.
_POOR_FIT = 0.5
_MULTIPLY, _COPY = 5e-11, 8e-9  # Seconds.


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
    return [Piece(seconds=study.rows * a_row + 4 * _MULTIPLY * width**3)]


def run(study: Study, options: Coefficients, _: Piece, progress: Progress) -> Arrays:
    layout, y = design(study, filled=True), _fitted_values(study, options)
    width = layout.width
    covariance = _covariance(layout, y, study.sample.weights(), progress)
    spread = np.sqrt(covariance.diagonal()[:width])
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
    [(_, fit)] = parts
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


def _fitted_values(study: Study, options: Coefficients) -> Floats:
    """(rows, outputs)."""
    scale, truth = _scale(study, options), study.truth
    if options.fit_to == "target" and truth:
        return np.asarray(truth.y[:, None] == scale.classes if truth.classes else truth.y, float)
    own = scale.study.swapper(Demand(labels=study.reading.output is None)).own()
    study.require_finite(own, slice(None))
    return scale.read(own)


def _covariance(layout: Design, y: Floats, weights: Floats | None, progress: Progress) -> Floats:
    """Of the design's columns and then y's, a block of rows at a time.

    Sums are taken about one of the rows, so a large offset costs no digits and a constant column
    has a variance of exactly 0.
    """
    first = 0 if weights is None else int(weights.argmax())
    origin = np.r_[layout.matrix(slice(first, first + 1))[0], y[first], 0]
    products = np.zeros((len(origin), len(origin)))
    for rows in spans(len(y), max(_BLOCK_VALUES // len(origin), len(origin))):
        block = np.column_stack([layout.matrix(rows), y[rows], np.ones(len(y[rows]))])
        block -= origin
        if weights is not None:
            block *= np.sqrt(weights[rows, None] / weights[first])
        products += block.T @ block
        progress(rows.stop / len(y))
    moments = products[:-1] / products[-1, -1]
    return np.asarray(moments[:, :-1] - np.outer(moments[:, -1], moments[:, -1]))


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
