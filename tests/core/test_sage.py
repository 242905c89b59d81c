"""SAGE against enumeration of every coalition."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor

from hingeon.core import explain
from hingeon.core.errors import RefusalError
from tests.exports import CASES
from tests.graphs import export, linear

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 4)).astype(np.float32)
X[:, 1] += X[:, 0]
Y = X[:, 0] * X[:, 2] + X[:, 1] + RANDOM.normal(size=len(X)) / 3
BACKGROUND = list(range(12))


def sage(model, x, y, options=None, **fields):
    method = {"method": "sage", "background": BACKGROUND} | (options or {})
    table = pd.DataFrame(x).add_prefix("x").assign(y=y, **fields.pop("columns", {}))
    return explain(model, table, target="y", methods=[method], **fields)


def figures(result):
    ordered = sorted(result.importances, key=lambda each: each.feature)
    return np.array([(each.mean, each.standard_error) for each in ordered]).T


def enumerated(predict, x, score, weights=None):
    """Shapley values from their definition, with predictions averaged before they are scored."""
    count, worth = x.shape[1], {}
    given = None if weights is None else weights[BACKGROUND]
    for present in product([False, True], repeat=count):
        mixed = [predict(np.where(present, x, x[donor])) for donor in BACKGROUND]
        worth[present] = score(np.average(mixed, axis=0, weights=given))
    return np.array(
        [
            sum(
                (worth[(*present[:at], True, *present[at + 1 :])] - value)
                / (count * math.comb(count - 1, sum(present)))
                for present, value in worth.items()
                if not present[at]
            )
            for at in range(count)
        ]
    )


def check(result, expected):
    values, errors = figures(result)
    assert (abs(values - expected) <= 4 * errors + 1e-6).all()
    assert errors.max() <= 0.025 * abs(values).max()
    assert values.sum() == pytest.approx(expected.sum(), abs=1e-5)  # The loss gap.


def test_a_regressors_weighted_values_are_the_enumerated_ones():
    fitted = RandomForestRegressor(6, max_depth=5, random_state=0).fit(X, Y)
    weights = RANDOM.integers(4, size=len(X))
    scoring = ["neg_mean_absolute_error", "r2"]
    outcome = sage(
        export(fitted, X), X, Y, scoring=scoring, sample_weight="w", columns={"w": weights}
    )
    scores = [
        lambda said: -metrics.mean_absolute_error(Y, said, sample_weight=weights),
        lambda said: metrics.r2_score(Y, said, sample_weight=weights),
    ]
    for result, score in zip(outcome.results, scores, strict=True):
        check(result, enumerated(fitted.predict, X, score, weights))


@pytest.mark.parametrize(("classes", "fields"), [(2, {}), (2, {"positive_class": 0}), (3, {})])
def test_a_classifiers_probabilities_are_averaged_before_the_loss(classes, fields):
    y = pd.qcut(Y, classes, labels=False)
    fitted = GradientBoostingClassifier(n_estimators=10, random_state=0).fit(X, y)
    [result] = sage(export(fitted, X), X, y, scoring="neg_log_loss", **fields).results
    check(result, enumerated(fitted.predict_proba, X, lambda said: -metrics.log_loss(y, said)))


def test_standard_errors_cover_the_truth_when_most_rows_are_never_sampled():
    random, weights = np.random.default_rng(1), np.array([1, 2, 0.5])
    x = (random.normal(size=(20_000, 3)) + random.normal(size=(20_000, 1))).astype(np.float32)
    y = x @ weights + random.normal(size=len(x))
    expected = enumerated(lambda rows: rows @ weights, x, lambda said: -np.mean((y - said) ** 2))
    scores = []
    for seed in range(20):
        values, errors = figures(sage(linear(weights), x, y, seed=seed).results[0])
        assert values.sum() == pytest.approx(expected.sum(), rel=1e-5)
        scores.append((values - expected) / errors)
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.4


def test_stopping_at_the_cap_is_a_warning():
    options = {"tolerance": 1e-4, "max_samples": 1024}
    outcome = sage(linear([1, 1, 0, 0], "Tanh"), X, Y, options)
    assert "not_converged" in [finding.code for finding in outcome.findings]
    assert "not_converged" not in [f.code for f in sage(linear([0, 1, 0, 0]), X, Y).findings]


def test_one_feature_and_three_rows_get_the_whole_gap():
    x = np.float32([[1], [2], [6]])
    [result] = sage(linear([1]), x, x[:, 0], {"background": "all"}).results
    assert result.importances[0].mean == pytest.approx(x.var())


@pytest.mark.parametrize("scoring", ["neg_root_mean_squared_error", "neg_median_absolute_error"])
def test_a_score_that_is_no_mean_of_losses_is_refused(scoring):
    with pytest.raises(RefusalError, match="mean of the rows' losses"):
        sage(linear([1, 1, 1, 1]), X, Y, scoring=scoring)


@pytest.mark.parametrize("case", CASES[::3], ids=lambda case: case.name)
def test_exports_score_better_with_their_features_than_without(case):
    method = {"method": "sage", "background": 4, "tolerance": 0.5}
    fields = case.request | {"scoring": None, "methods": [method]}
    [result] = explain(case.model, case.data, **fields).results
    assert sum(importance.mean for importance in result.importances) > 0
