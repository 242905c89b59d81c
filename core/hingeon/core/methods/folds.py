"""Cross-validation of a learner, with some columns left out."""

from dataclasses import replace
from typing import Any

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.errors import RefusalError
from hingeon.core.methods.boosting import Booster
from hingeon.core.methods.learners import Learner
from hingeon.core.model.prediction import Prediction
from hingeon.core.scoring import make_scorer


class Fold:
    """One of `count` ways to hold rows out, with all that its fits have in common."""

    def __init__(self, learner: Learner, count: int, number: int) -> None:
        self._learner = learner
        self._train, self._test = _splits(learner, count)[number]
        self._x, self._asked = learner.x[self._train], learner.x[self._test]
        self._columns = np.arange(learner.design.width)
        truth, weights = learner.truth, learner.weights(self._test)
        self._held_out = replace(truth, y=truth.y[self._test], given_weights=weights)
        self._seen_classes = np.unique(truth.y[self._train]) if truth.classes else None
        self._booster: Booster | None = None
        if learner.name == "hist_gradient_boosting":
            self._prepare_boosting(learner.estimator(learner.design.width))

    def _prepare_boosting(self, estimator: Any) -> None:
        """Leave out the columns that cannot fill a leaf, as a rare level's cannot."""
        learner, x, smallest = self._learner, self._x, estimator.min_samples_leaf
        weights, known = learner.weights(self._train), ~np.isnan(x)
        counted = known if weights is None else known[weights > 0]
        # scikit-learn fails on a column with no value to bin.
        x[:, (known.sum(axis=0) < smallest) | ~counted.any(axis=0)] = 0
        useful = np.count_nonzero(x, axis=0) >= smallest
        # A fit's first column gives each tree's totals, and so their last digits.
        useful[learner.design.starts[:-1]] = True
        self._columns, self._x, self._asked = (
            self._columns[useful],
            x[:, useful],
            self._asked[:, useful],
        )
        y = learner.truth.y[self._train].reshape(len(x), -1)
        self._booster = Booster.proved(estimator, self._x, y, weights, self._asked)

    def scores(self, dropped: Array) -> list[float]:
        """Each scorer's, on the held-out rows, for a fit without these columns."""
        learner = self._learner
        prediction = self._predict(np.flatnonzero(~np.isin(self._columns, dropped)))
        scores = []
        for name in (each.name for each in learner.study.scorers):
            try:
                scorer = make_scorer(name, learner.reading, self._held_out)
                scores.append(scorer.score(prediction))
                scorer.require_finite(scores[-1], "there")
            except RefusalError as refusal:
                raise RefusalError(
                    refusal.code,
                    f"A fold of {len(self._test):,} rows cannot be scored; a lower `cv` may help. "
                    f"{refusal.detail}",
                ) from None
        return scores

    def _predict(self, kept: Array) -> Prediction:
        learner = self._learner
        if self._booster and len(kept):
            values = self._booster.predict(kept)
        else:
            fitted = learner.fit(self._x[:, kept], self._train)
            predict = fitted.predict_proba if learner.truth.classes else fitted.predict
            values = predict(self._asked[:, kept]).reshape(len(self._test), -1)
        if (seen := self._seen_classes) is not None:
            given = values
            values = np.zeros((len(given), len(learner.truth.classes)))
            values[:, seen] = given[:, : len(seen)]
        return Prediction(learner.reading, {"fit": values})


def _splits(learner: Learner, count: int) -> list[tuple[Array, Array]]:
    """Shuffled, since tables are often sorted. They keep clusters whole, or else classes even."""
    from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

    study, y = learner.study, learner.truth.y
    clusters = study.sample.clusters() if study.options.cluster else None
    splitter = GroupKFold if clusters is not None else StratifiedKFold if y.ndim == 1 else KFold
    return list(
        splitter(count, shuffle=True, random_state=study.options.seed).split(y, y, clusters)
    )
