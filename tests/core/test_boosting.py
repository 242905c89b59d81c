"""Our boosting against scikit-learn's, to the last digit."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from hingeon.core.methods.boosting import Booster


def table(seed, rows):
    """With ties, copies, rare levels, gaps that tell, and gaps only among the rows asked about."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows + 100, 8))
    x[:, 1], x[:, 2], x[:, 3] = x[:, 1].round(), x[:, 2] > 2, x[:, 3] > 0
    x[:, 4], x[:, 7] = 1 - x[:, 3], 1
    y = (
        x[:, 0]
        + x[:, 1] * x[:, 3]
        + x[:, 5]
        + (x[:, 6] > 1)
        + random.normal(size=len(x)) * (seed % 2)
    )
    x[x[:, 5] < -0.5, 5] = x[x[:, 6] > 1, 7] = x[x[:, 6] > 1, 6] = x[-30:, 0] = np.nan
    x = np.roll(x, seed, axis=1)
    return x[:rows], y[:rows], x[rows:]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(("seed", "rows"), [(0, 30), (0, 900), (1, 300), (2, 1500), (3, 10_100)])
def test_a_refit_is_scikit_learns_to_the_last_digit(seed, rows, classes, weighted):
    x, y, asked = table(seed, rows)
    if classes:
        y = 2 * np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    weights = np.random.default_rng(seed).integers(0, 4, rows) * 0.7 if weighted else None
    kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    # Few bins and long steps, so that it is quick, and stops early where it has the rows to.
    estimator = kind(max_iter=40, learning_rate=0.4, max_bins=31, random_state=seed)
    with threadpool_limits(1):
        booster = Booster.proved(estimator, x, y[:, None], weights, asked)
        for columns in (np.arange(8), np.arange(2, 7)):
            estimator.fit(x[:, columns], y, weights)
            expected = getattr(estimator, "predict_proba", estimator.predict)(asked[:, columns])
            assert np.array_equal(booster.predict(columns).ravel(), expected.ravel())
            assert (estimator.n_iter_ < 40) == (rows > 10_000)
