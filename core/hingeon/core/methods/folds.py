"""Cross-validation of a learner, with some columns left out."""

from dataclasses import replace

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
        self._x = learner.x[self._train]
        self._booster = None
        if learner.name == "hist_gradient_boosting":
            estimator = learner.estimator(self._x.shape[1])
            # These cannot fill a leaf, and scikit-learn fails on a column with no value.
            self._x[:, (~np.isnan(self._x)).sum(axis=0) < estimator.min_samples_leaf] = 0
            y = learner.truth.y[self._train].reshape(len(self._x), -1)
            weights, asked = learner.weights(self._train), learner.x[self._test]
            self._booster = Booster.proved(estimator, self._x, y, weights, asked)

    def scores(self, dropped: Array) -> list[float]:
        """Each scorer's, on the held-out rows, for a fit without these columns."""
        learner, truth = self._learner, self._learner.truth
        prediction = self._predict(np.delete(np.arange(self._x.shape[1]), dropped))
        held_out = replace(truth, y=truth.y[self._test], given_weights=learner.weights(self._test))
        scores = []
        for name in (each.name for each in learner.study.scorers):
            try:
                scorer = make_scorer(name, learner.reading, held_out)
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
            values = predict(learner.x[self._test][:, kept]).reshape(len(self._test), -1)
        if learner.truth.classes:
            seen, given = np.unique(learner.labels(self._train)), values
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
