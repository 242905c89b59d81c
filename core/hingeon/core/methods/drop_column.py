"""Leave one covariate out (Lei et al. 2018): the score lost by training without a feature."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hingeon.core.arrays import Arrays, Floats
from hingeon.core.errors import RefusalError
from hingeon.core.memo import Memo
from hingeon.core.methods.base import Method, MethodOptions, Piece, Progress
from hingeon.core.methods.folds import Fold
from hingeon.core.methods.learners import Learner, LearnerName
from hingeon.core.methods.pieces import cut, piece_count
from hingeon.core.methods.refits import own_scores, refit_scores, refit_suspect, refitted_players
from hingeon.core.results import Finding, Importance, Result
from hingeon.core.study import Study

_FOLDS = 5
_LOADING = 0.02  # Seconds to wire a refit.


class DropColumn(MethodOptions):
    """How much score is lost when a model is trained without a feature. A file cannot be
    retrained, so this cross-validates a stand-in learner, or scores your own refits."""

    method: Literal["drop_column"] = "drop_column"

    learner: LearnerName | None = None
    """The scikit-learn estimator to cross-validate. Default: hist_gradient_boosting."""

    cv: int | None = Field(None, ge=2, le=100)
    """The learner's number of folds. Default: 5."""

    refits: Annotated[dict[str, str], Field(min_length=1, max_length=1000)] | None = None
    """In place of a learner, your own models as {"feature or group": model_id}, each trained
    without those columns."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.refits and (self.learner or self.cv):
            raise ValueError("`refits` are scored as they are, so leave out `learner` and `cv`")
        return self

    def uploads(self) -> list[str]:
        return list((self.refits or {}).values())


def plan(study: Study, options: DropColumn) -> list[Piece]:
    """Fits go fold by fold: the first of each has all features, and the others lack a player."""
    if options.refits:
        fits = 1 + len(refitted_players(study, options.refits))
        seconds = _LOADING + study.rows * study.runtime.predict_cost
        return [
            Piece(seconds=seconds * (stop - start), spans={"fits": (start, stop)})
            for start, stop in cut(fits, piece_count(seconds * fits))
        ]
    folds = options.cv or _FOLDS
    if study.rows < 2 * folds:
        raise RefusalError(
            "too_few_rows", f"{folds} folds need {2 * folds} rows. Lower `cv`, or post more rows."
        )
    if study.options.cluster and study.sample.clusters().max() + 1 < folds:
        raise RefusalError("too_few_rows", f"{folds} folds need {folds} clusters. Lower `cv`.")
    return _learner(study, options).pieces(folds * (1 + len(study.players)))


def run(study: Study, options: DropColumn, piece: Piece, progress: Progress) -> Arrays:
    fits = range(*piece.spans["fits"])
    scores = []
    if options.refits:
        refits = list(refitted_players(study, options.refits).items())
        suspect = np.zeros(len(fits), bool)
        for at, fit in enumerate(fits):
            own, suspect[at] = (
                refit_scores(study, *refits[fit - 1]) if fit else (own_scores(study), False)
            )
            scores.append(own)
            progress(len(scores) / len(fits))
        return {"scores": np.array(scores), "suspect": suspect}
    learner = _learner(study, options)
    dropped = [np.empty(0, int), *map(learner.design.columns, study.players.values())]
    count = options.cv or _FOLDS
    latest = study.memo.get((Fold, learner.name, count), lambda: Memo(most=1))
    with learner.fitting():
        for fit in fits:
            number, lacking = divmod(fit, len(dropped))
            fold = latest.get(number, partial(Fold, learner, count, number))
            scores.append(fold.scores(dropped[lacking]))
            progress(len(scores) / len(fits))
    return {"scores": np.array(scores)}


def merge(
    study: Study, options: DropColumn, parts: Sequence[tuple[Piece, Arrays]]
) -> list[Result | Finding]:
    suspects = []
    if options.refits:
        names = list(refitted_players(study, options.refits))
        suspects = list(compress(names, np.concatenate([each["suspect"] for _, each in parts])[1:]))
        measured = (
            "of the model, minus that of your refit without the feature, on "
            f"{study.rows:,} rows. They should be rows that none of the models was trained on."
        )
    else:
        names, learner = list(study.players), _learner(study, options)
        measured = (
            f"of a {learner.name} learner with the feature, minus that without it, over "
            f"{options.cv or _FOLDS} folds of {study.rows:,} rows. The learner was fitted here, "
            f"so this describes the data and not the model.{learner.design.wording()}"
        )
    scores = np.concatenate([arrays["scores"] for _, arrays in parts])
    scores = scores.reshape(-1, 1 + len(names), len(study.scorers)).T  # (scorers, fits, folds)
    results = [
        Result(
            method=options.method,
            scoring=scorer.name,
            engine=study.runtime.name if options.refits else None,
            measured=f"{scorer.name} {measured}",
            importances=_importances(names, own[0] - own[1:]),
        )
        for scorer, own in zip(study.scorers, scores, strict=True)
    ]
    return [*results, *refit_suspect(suspects)]


def _importances(names: Sequence[str], drops: Floats) -> list[Importance]:
    importances = [
        Importance(feature=name, mean=own.mean(), std=own.std(), repeats=own.tolist())
        if len(own) > 1
        else Importance(feature=name, mean=own[0])
        for name, own in zip(names, drops, strict=True)
    ]
    return sorted(importances, key=lambda importance: -importance.mean)


def _learner(study: Study, options: DropColumn) -> Learner:
    return Learner(options.learner or "hist_gradient_boosting", study)


METHOD = Method(DropColumn, plan, run, merge, needs=("target",), scored=True)
