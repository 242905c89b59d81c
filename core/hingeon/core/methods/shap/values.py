"""The method `shap`: which algorithm runs, and what it reports."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from hingeon.core.arrays import Arrays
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
from hingeon.core.methods.shap.agnostic import Agnostic, agnostic
from hingeon.core.methods.shap.options import GameOptions
from hingeon.core.methods.shap.structural import Structural, structural, why_not_structural
from hingeon.core.results import Result
from hingeon.core.scales import scale_of
from hingeon.core.study import Study

_SUMS = {"tree": "a sum of trees", "linear": "linear in what each feature gives"}


class Shap(GameOptions):
    """How much each feature adds to single predictions, as Shapley values: they sum to the gap
    between a row's prediction and the background's mean."""

    method: Literal["shap"] = "shap"

    algorithm: Literal["auto", "tree", "linear", "exact", "kernel", "permutation", "partition"] = (
        "auto"
    )
    """tree, linear and exact give exact values; kernel and permutation estimate them; partition
    gives Owen values over clusters of correlated features. auto takes the first that suits."""

    n_samples: int | None = Field(None, ge=4, le=2**24)
    """The most coalitions to ask about for each row, where they are sampled. Default: 2,048 and
    two for each feature."""


def plan(study: Study, options: Shap) -> list[Piece]:
    explainer = _explainer(study, options)
    values_a_row = len(study.all_players) * len(explainer.scale.outputs)
    return row_pieces(study, options, explainer.cost, values_a_row, explainer.best_rows)


def run(study: Study, options: Shap, piece: Piece, progress: Progress) -> Arrays:
    explainer, rows = _explainer(study, options), piece.span("rows")
    own = predicted(explainer.scale, explained(study, options), rows)
    return explainer.explain(rows, own, progress) | {"predictions": own}


def merge(study: Study, options: Shap, parts: Sequence[tuple[Piece, Arrays]]) -> list[Result]:
    explainer, arrays = _explainer(study, options), joined(parts)
    donors = background(study, options)
    what, extras = "Shapley values", {}
    if isinstance(explainer, Agnostic) and explainer.name == "partition":
        what, extras = "Owen values", {"clusters": ("cluster half", explainer.clusters)}
    if (errors := arrays.get("standard_errors")) is not None and errors.any():
        what = f"Estimated {what}"
    result = local_result(
        study,
        options,
        explainer.scale,
        arrays["values"],
        measured=options.wording(what, donors),
        base_values=arrays["base_values"],
        predictions=arrays["predictions"],
        additive=True,
        others=arrays["others"],
        standard_errors=errors,
        extras=extras,
        algorithm=explainer.name,
        background_size=len(donors),
    )
    return [result]


def _explainer(study: Study, options: Shap) -> Structural | Agnostic:
    key = (_explainer, options.model_dump_json(), study.engine_choice.name)
    return study.memo.get(key, lambda: _choose(study, options))


def _choose(study: Study, options: Shap) -> Structural | Agnostic:
    scale, wanted = scale_of(study, options.scale), options.algorithm
    if options.n_samples and wanted in ("tree", "linear", "exact"):
        raise RefusalError(
            "conflicting_options", f"{wanted} samples nothing, so leave `n_samples` out."
        )
    if options.perturbation == "path_dependent":
        if wanted not in ("auto", "tree"):
            raise RefusalError(
                "conflicting_options",
                f"path_dependent follows a tree's branches, which {wanted} does not. "
                "Set `algorithm` to tree, or leave `perturbation` out.",
            )
        wanted = "tree"
    if wanted in ("auto", *_SUMS):
        found = structural(study, options, scale)
        if found and wanted in ("auto", found.name):
            return found
        if wanted != "auto":
            raise RefusalError(
                "unsuited_algorithm",
                f"The {wanted} algorithm needs a model that is {_SUMS[wanted]}. "
                f"{why_not_structural(study, scale)} Leave `algorithm` and `perturbation` out, "
                "and one that suits is chosen.",
            )
    return agnostic(study, options, scale, wanted, options.n_samples)


METHOD = Method(Shap, plan, run, merge, kind="local")
