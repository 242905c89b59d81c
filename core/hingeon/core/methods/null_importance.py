"""PIMP (Altmann et al. 2010): a learner's importances, against those in shuffled labels."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from hingeon.core.arrays import Array, Arrays, Floats
from hingeon.core.errors import RefusalError
from hingeon.core.methods.base import Method, MethodOptions, Piece, Progress
from hingeon.core.methods.coefficients import spread_of_sum
from hingeon.core.methods.learners import Learner, WithImportances
from hingeon.core.results import Importance, Result
from hingeon.core.scoring.intervals import q_values
from hingeon.core.study import Study

_SEEDS = 2**31 - 1


class NullImportance(MethodOptions):
    """Whether a learner finds a feature more important than it does when the labels are
    shuffled. The learner is fitted here, so this describes the data and not the model."""

    method: Literal["null_importance"] = "null_importance"

    learner: WithImportances = "random_forest"
    """The scikit-learn estimator. Trees give their impurity importances, and linear its
    standardized coefficients."""

    n_shuffles: int = Field(100, ge=1)
    """How many times to refit on shuffled labels. No p-value is below 1 / (n_shuffles + 1)."""


def plan(study: Study, options: NullImportance) -> list[Piece]:
    """The first fit is to the labels as they are."""
    if study.options.cluster:
        raise RefusalError(
            "conflicting_options",
            "null_importance shuffles labels among independent rows, so with `cluster` its "
            "p-values would be too small. Post one row for each cluster, or use drop_column.",
        )
    study.limits.enforce("max_repeats", options.n_shuffles, "Shuffles")
    return Learner(options.learner, study).pieces(1 + options.n_shuffles)


def run(study: Study, options: NullImportance, piece: Piece, progress: Progress) -> Arrays:
    learner, fits = Learner(options.learner, study), range(*piece.spans["fits"])
    importances = []
    with learner.fitting():
        for fit in fits:
            random = np.random.RandomState([study.options.seed, fit])
            rows = random.permutation(study.rows) if fit else np.arange(study.rows)
            importances.append(_of_players(learner, rows))
            progress(len(importances) / len(fits))
    return {"importances": np.array(importances)}


def merge(
    study: Study, options: NullImportance, parts: Sequence[tuple[Piece, Arrays]]
) -> list[Result]:
    fits = np.concatenate([arrays["importances"] for _, arrays in parts])
    observed, null = fits[0], fits[1:]
    # A tie counts against the feature, also where rounding has broken it.
    p_values = (1 + (null >= observed * (1 - 1e-9)).sum(axis=0)) / len(fits)
    importances = [
        Importance(feature=name, mean=own.mean(), std=own.std(), repeats=own, p_value=p, q_value=q)
        for name, own, p, q in zip(
            study.players, (observed - null).T, p_values, q_values(p_values), strict=True
        )
    ]
    kind = "standardized coefficient" if options.learner == "linear" else "impurity importance"
    result = Result(
        method=options.method,
        measured=f"The {kind} in a {options.learner} learner, minus that with the labels shuffled, "
        f"over {len(null):,} shuffles of {study.rows:,} rows. The learner was fitted here, so this "
        f"describes the data and not the model.{Learner(options.learner, study).design.wording()}",
        importances=sorted(importances, key=lambda importance: -importance.mean),
    )
    return [result]


def _of_players(learner: Learner, rows: Array) -> list[float]:
    """The importances in a fit to the labels of these rows."""
    study = learner.study
    columns = [learner.design.columns(player) for player in study.players.values()]
    if learner.name != "linear":
        shares = _impurity_shares(learner, rows)
        return [float(shares[own].sum()) for own in columns]

    def covariances() -> list[Floats]:
        return [np.atleast_2d(np.cov(learner.x[:, own].T, ddof=0)) for own in columns]

    fitted = learner.fit(learner.x, rows)
    slopes = (np.atleast_2d(fitted[-1].coef_) / fitted[0].scale_).T
    within = study.memo.get(_of_players, covariances)
    return [spread_of_sum(slopes[own], each) for own, each in zip(columns, within, strict=True)]


def _impurity_shares(learner: Learner, rows: Array) -> Floats:
    """The learner's `feature_importances_`.

    A forest takes longer to set up a small tree than to grow it. So one tree is grown again and
    again here, with the seeds and the samples that the forest would give each of its own.
    """
    from sklearn.base import clone

    if learner.name == "decision_tree" or learner.truth.weighted:
        return np.asarray(learner.fit(learner.x, rows).feature_importances_)
    forest = learner.estimator(learner.design.width)
    settings = {name: getattr(forest, name) for name in forest.estimator_params}
    tree, random = clone(forest.estimator).set_params(**settings), np.random.RandomState()
    x, y, shares = learner.x.astype(np.float32), learner.labels(rows), 0
    unusual, tree.random_state = not np.isfinite(x).all(), random
    seeds = np.random.RandomState(forest.random_state).randint(_SEEDS, size=forest.n_estimators)
    for seed in seeds:
        random.seed(seed)
        counts = None
        if forest.bootstrap:
            counts = np.bincount(random.randint(len(x), size=len(x)), minlength=len(x))
            random.seed(seed)
        shares += tree.fit(x, y, counts, check_input=unusual).tree_.compute_feature_importances()
    return np.asarray(shares / (np.sum(shares) or 1))


METHOD = Method(NullImportance, plan, run, merge, needs=("target",))
