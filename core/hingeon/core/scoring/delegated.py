"""The rarer scorers, left to scikit-learn. It is slow to import, so that waits until needed."""

import warnings
from functools import cache

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.errors import RefusalError
from hingeon.core.model.prediction import Prediction
from hingeon.core.scoring.base import ColumnMetric, Truth, unsuited


def scorer_names() -> list[str]:
    from sklearn.metrics import get_scorer_names

    return list(get_scorer_names())


@cache
def _replay(classifier: bool) -> type:
    """An estimator whose input is the prediction already."""
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

    class Replay(ClassifierMixin if classifier else RegressorMixin, BaseEstimator):  # type: ignore[misc]
        def predict(self, prediction: Prediction) -> Array:
            return prediction.labels if classifier else prediction.values

    return Replay


def delegated(name: str, truth: Truth) -> ColumnMetric:
    from sklearn.metrics import get_scorer

    scorer, estimator = get_scorer(name), _replay(bool(truth.classes))()
    estimator.classes_ = np.arange(len(truth.classes))
    weights = {"sample_weight": truth.given_weights} if truth.weighted else {}
    # scikit-learn takes the second class as the positive one.
    swap_classes = "likelihood_ratio" in name and truth.positive_class() == 0

    def score(prediction: Prediction) -> float:
        y = truth.y
        if swap_classes:
            y, prediction = 1 - y, Prediction.of_labels(prediction.reading, 1 - prediction.labels)
        try:
            with warnings.catch_warnings(action="ignore"):  # An undefined score comes back as NaN.
                return float(scorer(estimator, prediction, y, **weights))
        except RefusalError:
            raise
        except (ValueError, TypeError) as error:
            raise unsuited(f"scikit-learn cannot compute {name} here: {error}") from error

    def scores(prediction: Prediction) -> Floats:
        draws = len(next(iter(prediction.outputs.values())))
        return np.array([score(prediction[draw]) for draw in range(draws)])

    return ColumnMetric(scores)
