"""The importances that tree libraries report, recomputed by routing the posted rows."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal

import numpy as np
from pydantic import Field, FiniteFloat

from hingeon.core.arrays import Array, Arrays, Floats
from hingeon.core.errors import RefusalError
from hingeon.core.methods.base import Method, MethodOptions, Piece, Progress
from hingeon.core.methods.impurity import gains, loss_change
from hingeon.core.methods.impurity.ensembles import Ensemble, ensembles, unsuited
from hingeon.core.methods.impurity.training import Booster, boosters, is_boosted, summed, targets
from hingeon.core.methods.pieces import cut, piece_count
from hingeon.core.results import Importance, Result
from hingeon.core.study import Study

Measure = Literal[
    "mdi",
    "gain",
    "total_gain",
    "cover",
    "total_cover",
    "weight",
    "prediction_change",
    "loss_change",
]
Credits = Iterator[tuple[Array, Floats]]
"""For each tree, the features of its splits and what each split is credited with."""

_GAINS, _COVERS = ("gain", "total_gain"), ("cover", "total_cover")
_OF_STRUCTURE = ("weight", "prediction_change")
_TREE, _STEP, _ROW = 1e-4, 2.5e-9, 2e-8  # Seconds.


class Impurity(MethodOptions):
    """What the splits on a feature achieved, as tree libraries report it. Files do not keep
    that, so it is recomputed: post the training rows to get the library's own numbers."""

    method: Literal["impurity"] = "impurity"

    measure: Measure = "mdi"
    """mdi is scikit-learn's feature_importances_. gain, cover, their totals and weight (the count
    of splits) are XGBoost's. prediction_change and loss_change are CatBoost's."""

    criterion: Literal["gini", "entropy"] = "gini"
    """The impurity of a classification tree or forest. All other trees use the variance."""

    ensemble: Literal["auto", "forest", "boosted"] = "auto"
    """Whether the trees were fitted to the label, or each to its stage's gradients."""

    reg_lambda: FiniteFloat | None = Field(None, ge=0)
    """A booster's L2 penalty, for gain. Default: 0 for LightGBM, otherwise XGBoost's 1."""

    reg_alpha: FiniteFloat = Field(0, ge=0)
    """A booster's L1 penalty, for gain."""


def plan(study: Study, options: Impurity) -> list[Piece]:
    """A booster's trees cannot be cut apart, since each needs the sum of those before it."""
    measure, boosted = options.measure, _boosted(study, options)
    if study.truth is None and measure not in (*_OF_STRUCTURE, *_COVERS):
        raise RefusalError(
            "target_required",
            f"impurity needs `target` for {measure}; weight, cover and prediction_change do not.",
        )
    if options.criterion == "entropy" and (boosted or study.reading.task == "regression"):
        raise RefusalError(
            "conflicting_options", "entropy is for classification forests. Leave `criterion` out."
        )
    penalised = options.reg_alpha or options.reg_lambda is not None
    if penalised and not (boosted and measure in _GAINS):
        raise RefusalError(
            "conflicting_options",
            "`reg_lambda` and `reg_alpha` are for gain and total_gain on boosted trees.",
        )
    if measure not in _OF_STRUCTURE:
        targets(study)  # This and `boosters` refuse trees whose training cannot be replayed.
    if measure == "loss_change":
        return loss_change.plan(study, _whole(study, options))
    if boosted:
        boosters(study)
    found = ensembles(study)
    trees = sum(each.tree_count for each in found)
    a_row = (_ROW + _STEP * found[0].forest.mean_depth) * (1 + boosted) * (measure != "weight")
    seconds = _TREE + a_row * study.rows
    return [
        Piece(seconds=seconds * (stop - start), spans={"trees": (start, stop)})
        for start, stop in cut(trees, 1 if boosted else piece_count(seconds * trees))
    ]


def run(study: Study, options: Impurity, piece: Piece, progress: Progress) -> Arrays:
    if options.measure == "loss_change":
        return loss_change.run(study, _whole(study, options), piece, progress)
    trees, boosted = piece.span("trees"), _boosted(study, options)
    weights = study.sample.weights()  # As given, since a booster's penalties make scale matter.
    credits = (
        _of_stages(study, options, weights)
        if boosted
        else _of_trees(study, options, weights, trees)
    )
    totals, counts = np.zeros((2, len(study.features) + 1))
    for done, (features, amounts) in enumerate(credits, 1):
        # As in scikit-learn, a forest's trees count alike, and a booster's by what they achieve.
        if options.measure == "mdi" and not boosted and amounts.sum() > 0:
            amounts = amounts / amounts.sum()
        np.add.at(totals, features, amounts)
        np.add.at(counts, features, 1)
        progress(done / (trees.stop - trees.start))
    return {"totals": totals, "counts": counts}


def merge(study: Study, options: Impurity, parts: Sequence[tuple[Piece, Arrays]]) -> list[Result]:
    sums = [arrays for _, arrays in parts]
    if options.measure == "loss_change":
        values = loss_change.changes(study, _whole(study, options), sums)
    else:
        values = _of_players(study, options.measure, sums)
    importances = [
        Importance(feature=name, mean=value)
        for name, value in zip(study.players, values, strict=True)
    ]
    result = Result(
        method=options.method,
        measured=_wording(study, options),
        importances=sorted(importances, key=lambda importance: -importance.mean),
    )
    return [result]


def _of_players(study: Study, measure: Measure, sums: Sequence[Arrays]) -> Floats:
    totals, counts = (np.sum([each[key] for each in sums], axis=0) for key in ("totals", "counts"))
    if whole := {"mdi": 1, "prediction_change": 100}.get(measure):
        totals *= whole / (totals.sum() or 1)
    totals, counts = (
        np.array([each.take(player).sum() for player in study.players.values()])
        for each in (totals, counts)
    )
    return np.asarray(totals / np.maximum(counts, 1) if measure in ("gain", "cover") else totals)


def _whole(study: Study, options: Impurity) -> Booster:
    """All the trees as one sum, with the loss that it was fitted under."""
    found = boosters(study) if _boosted(study, options) else []
    return found[0] if len(found) == 1 else summed(study)


def _boosted(study: Study, options: Impurity) -> bool:
    """Whether gradients must be replayed."""
    if options.measure in _OF_STRUCTURE:
        return False
    if options.ensemble != "auto":
        return options.ensemble == "boosted"
    return study.memo.get(is_boosted, lambda: is_boosted(study))


def _l2(study: Study, options: Impurity) -> float:
    default = 0 if ensembles(study)[0].from_lightgbm else 1
    return default if options.reg_lambda is None else options.reg_lambda


def _of_trees(study: Study, options: Impurity, weights: Floats, some: slice) -> Credits:
    """For a forest, and for the measures that do not depend on how the trees were fitted."""
    every = ((each, tree) for each in ensembles(study) for tree in range(each.tree_count))
    amounts = weights[:, None]
    if options.measure in ("mdi", *_GAINS):
        amounts = np.column_stack([targets(study) * amounts, weights])
    for ensemble, tree in islice(every, some.start, some.stop):
        features = ensemble.splits(tree).features
        if options.measure == "weight":
            yield features, np.ones(len(features))
        elif options.measure == "prediction_change":
            yield gains.prediction_changes(ensemble, tree, weights)
        else:
            yield features, _credit(options, ensemble, tree, amounts)


def _credit(options: Impurity, ensemble: Ensemble, tree: int, amounts: Floats) -> Floats:
    """From each row's weighted targets, and then its weight."""
    sums = gains.child_sums(ensemble, tree, amounts)
    if options.measure in _COVERS:
        return np.asarray(sums.sum(axis=(0, 2)))
    if options.criterion == "entropy":
        return gains.entropy_decrease(sums[..., :-1])
    return gains.variance_decrease(sums[..., :-1], sums[..., -1:])


def _of_stages(study: Study, options: Impurity, weights: Floats) -> Credits:
    y, column, l2 = targets(study), weights[:, None], _l2(study, options)
    for booster in boosters(study):
        for ensemble, tree, gradients, hessians in booster.stages(y, weights):
            if options.measure in _GAINS:
                sums = gains.child_sums(ensemble, tree, np.hstack([gradients, hessians]) * column)
                first, second = np.split(sums, 2, axis=-1)
                credit = gains.newton_gain(first, second, options.reg_alpha, l2)
            elif options.measure in _COVERS:
                credit = _credit(options, ensemble, tree, hessians * column)
            else:
                credit = _credit(options, ensemble, tree, np.hstack([gradients * column, column]))
            yield ensemble.splits(tree).features, credit


def _wording(study: Study, options: Impurity) -> str:
    measure, boosted = options.measure, _boosted(study, options)
    if measure == "weight":
        return "How many splits test the feature, counted in the file. The rows play no part."
    if measure == "loss_change":
        loss = _whole(study, options).loss.replace("squared", "root mean squared")
        return (
            f"The rise in {loss} once the feature's path-dependent SHAP value is taken from each "
            f"prediction, recomputed from the {study.rows:,} posted rows. Nothing was refitted."
        )
    impurity = "variance"
    if not boosted and study.reading.task == "classification":
        impurity = "Gini impurity" if options.criterion == "gini" else "entropy"
    credit = f"decrease in {impurity}"
    if measure in _COVERS:
        credit = "sum of hessians" if boosted else "weight of rows"
    elif boosted and measure in _GAINS:
        credit = f"gain (reg_lambda {_l2(study, options):g}, reg_alpha {options.reg_alpha:g})"
    what = {
        "mdi": f"The share of the {credit}",
        "prediction_change": "The percentage of the change in the trees' output",
    }.get(measure, f"The {'total' if measure.startswith('total') else 'mean'} {credit}")
    fitted = "" if measure in _OF_STRUCTURE else ", taking each tree as fitted to the target"
    if boosted:
        fitted = f", taking the trees as boosted under {boosters(study)[0].loss}"
    return (
        f"{what} at the splits on a feature. The file does not keep it, so it was recomputed from "
        f"the {study.rows:,} posted rows{fitted}. Only the training rows can give the library's "
        "own numbers."
    )


METHOD = Method(Impurity, plan, run, merge, suits=unsuited)
