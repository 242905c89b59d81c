"""The method `shap_interactions`: Shapley values split into main effects and pairwise terms."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from hingeon.core.arrays import Arrays
from hingeon.core.engines.trees import OPERATORS
from hingeon.core.errors import RefusalError
from hingeon.core.methods.base import Method, Piece, Progress
from hingeon.core.methods.local import (
    background,
    explained,
    joined,
    local_result,
    predicted,
    row_pieces,
)
from hingeon.core.methods.shap.options import GameOptions
from hingeon.core.methods.shap.structural import Structural, structural, why_not_structural
from hingeon.core.methods.shap.terms import terms_of
from hingeon.core.results import Interaction, Result
from hingeon.core.scales import scale_of
from hingeon.core.study import Study

_STRONGEST = 50
_NEEDS = "Interactions need a model that is a sum of trees."


class ShapInteractions(GameOptions):
    """For trees: how much each pair of features adds to single predictions beyond what the two add
    apart (Lundberg et al. 2020). A feature's terms sum to its SHAP value."""

    method: Literal["shap_interactions"] = "shap_interactions"


def suits(study: Study) -> str | None:
    if OPERATORS.isdisjoint(study.model.operators):
        return _NEEDS
    scale = scale_of(study)
    return None if terms_of(scale) else f"{_NEEDS} {why_not_structural(study, scale)}"


def plan(study: Study, options: ShapInteractions) -> list[Piece]:
    explainer = _explainer(study, options)
    values_a_row = len(study.players) ** 2 * len(explainer.scale.outputs)
    return row_pieces(study, options, explainer.cost, values_a_row, explainer.best_rows)


def run(study: Study, options: ShapInteractions, piece: Piece, progress: Progress) -> Arrays:
    explainer, rows = _explainer(study, options), piece.span("rows")
    own = predicted(explainer.scale, explained(study, options), rows)
    return explainer.explain(rows, own, progress) | {"predictions": own}


def merge(
    study: Study, options: ShapInteractions, parts: Sequence[tuple[Piece, Arrays]]
) -> list[Result]:
    arrays, donors = joined(parts), background(study, options)
    names, interactions = list(study.players), arrays["interactions"]
    weights = explained(study, options).weights()
    means = np.average(np.abs(interactions).mean(axis=-1), axis=0, weights=weights)
    first, second = np.triu_indices(len(names), 1)
    both_halves = 2 * means[first, second]
    result = local_result(
        study,
        options,
        scale_of(study, options.scale),
        arrays["values"],
        measured=options.wording("Shapley values and their pairwise terms", donors),
        base_values=arrays["base_values"],
        predictions=arrays["predictions"],
        additive=True,
        others=arrays["others"],
        extras={
            "partners": ("partner", names),
            "interactions": ("row feature partner output", interactions),
        },
        algorithm="tree",
        background_size=len(donors),
        strongest_pairs=[
            Interaction(features=(names[first[at]], names[second[at]]), mean=both_halves[at])
            for at in np.argsort(-both_halves, kind="stable")[:_STRONGEST]
        ],
    )
    return [result]


def _explainer(study: Study, options: ShapInteractions) -> Structural:
    def make() -> Structural:
        scale = scale_of(study, options.scale)
        if found := structural(study, options, scale, interactions=True):
            return found
        raise RefusalError("unsuited_method", f"{_NEEDS} {why_not_structural(study, scale)}")

    return study.memo.get((_explainer, options.model_dump_json(), study.engine_choice.name), make)


METHOD = Method(ShapInteractions, plan, run, merge, kind="local", suits=suits)
