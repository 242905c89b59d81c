"""Standardized coefficients, against closed forms and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from hingeon.core import explain
from hingeon.core.errors import RefusalError
from hingeon.core.limits import Limits
from tests.exports import CASES
from tests.graphs import export, graph, linear

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(3, [1, 20, 0.1], (500, 3)), columns=list("abc"), dtype=np.float32)
W = np.array([2, -0.3, 5])
Y = X.to_numpy() @ W + RANDOM.normal(size=500)
SD = X.to_numpy(float).std(axis=0)


def fit(model, x=X, y=None, fit_to="predictions", **fields):
    outcome = explain(model, x, y, methods=[{"method": "coefficients", "fit_to": fit_to}], **fields)
    [result] = outcome.results
    findings = {(each.code, each.severity): each.features for each in outcome.findings}
    return {each.feature: each for each in result.importances}, result, findings


def signed(importances):
    return [importances[name].coefficient for name in "abc"]


def test_a_linear_model_gives_weight_times_spread():
    importances, result, findings = fit(linear(W))
    assert signed(importances) == pytest.approx(W * SD, rel=1e-6)
    assert [each.mean for each in result.importances] == pytest.approx(sorted(abs(W * SD))[::-1])
    assert result.r2 == pytest.approx(1) and not findings


@pytest.mark.parametrize("fit_to", ["predictions", "target"])
def test_a_columns_unit_changes_nothing(fit_to):
    scaled = fit(linear(W * [1, 1e5, 1]), X * [1, 1e-5, 1], Y, fit_to)[0]
    assert signed(scaled) == pytest.approx(signed(fit(linear(W), X, Y, fit_to)[0]), rel=1e-5)


def test_a_weighted_fit_to_the_target_is_scikit_learns():
    weights = RANDOM.integers(4, size=500).astype(float)
    z = StandardScaler().fit_transform(X.astype(float), sample_weight=weights)
    expected = LinearRegression().fit(z, Y, weights)
    importances, result, _ = fit(
        linear([1, 1, 1]), X.assign(w=weights), Y, "target", sample_weight="w"
    )
    assert signed(importances) == pytest.approx(expected.coef_, rel=1e-9)
    assert result.r2 == pytest.approx(expected.score(z, Y, weights))
    assert "describes the data" in result.measured


@pytest.mark.parametrize("positive", [0, 1])
def test_a_logistic_model_is_read_in_log_odds_even_where_it_saturates(positive):
    fitted = LogisticRegression().fit(X.to_numpy(), Y > 20)
    fitted.classes_, fitted.coef_ = np.array([0, 1]), 10 * fitted.coef_
    importances, result, _ = fit(export(fitted, X.to_numpy()), positive_class=positive)
    assert signed(importances) == pytest.approx((2 * positive - 1) * fitted.coef_[0] * SD, rel=1e-4)
    assert result.scale == "margin"


def test_several_outputs_each_get_a_coefficient():
    importances = fit(linear(np.c_[W, -3 * W]))[0]
    assert importances["a"].coefficients == pytest.approx([2 * SD[0], -6 * SD[0]])
    assert importances["a"].mean == pytest.approx(4 * SD[0])


def test_a_category_or_a_group_gets_the_spread_of_its_sum():
    x = X.assign(kind=RANDOM.choice(list("pqr"), 500))
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    fitted = make_pipeline(encode, Ridge()).fit(x, Y + 4 * (x.kind == "q"))
    terms = fitted[0].transform(x) * fitted[1].coef_
    importances, _, findings = fit(export(fitted, x), x, groups={"ab": ["a", "b"]})
    assert importances["kind"].mean == pytest.approx(terms[:, :3].sum(axis=1).std(), rel=1e-5)
    assert importances["ab"].mean == pytest.approx(terms[:, 3:5].sum(axis=1).std(), rel=1e-5)
    assert importances["kind"].coefficient is None and not findings


def test_gaps_get_their_own_mean():
    body = "gap = IsNaN(x) filled = Where(gap, fill, x) y = MatMul(filled, w)"
    model = graph("(float[N, 3] x) => (y)", body, fill=[40], w=W[:, None])
    x = X.assign(a=X.a.mask(X.index < 50))
    importances, result, _ = fit(model, x)
    assert importances["a"].mean == pytest.approx(2 * x.a.fillna(40).std(ddof=0), rel=1e-5)
    assert result.r2 == pytest.approx(1) and "Missing values" in result.measured


def test_collinearity_is_flagged_until_it_is_grouped():
    summed, near = X.assign(d=X.a + X.c), X.assign(d=X.a + RANDOM.normal(size=500) / 10)
    model = linear([1, 1, 1, 1])
    assert fit(model, summed)[2]["collinear_features", "warning"] == ["a", "c", "d"]
    assert fit(model, near)[2]["collinear_features", "note"] == ["a", "d"]
    importances, _, findings = fit(model, summed, groups={"acd": ["a", "c", "d"]})
    assert importances["acd"].mean == pytest.approx(2 * summed.d.std(ddof=0), rel=1e-5)
    assert not findings


def test_a_constant_column_and_a_constant_model_score_zero():
    assert fit(linear(W), X.assign(c=0.1))[0]["c"].mean == 0
    importances, result, _ = fit(linear([0, 0, 0]))
    assert signed(importances) == [0, 0, 0] and result.r2 is None


def test_a_model_that_is_far_from_linear_is_flagged():
    tree = DecisionTreeRegressor(max_depth=4).fit(X.to_numpy(), abs(X.a - 3))
    assert ("poor_linear_fit", "warning") in fit(export(tree, X.to_numpy()))[2]


def test_pieces_add_up():
    x = pd.concat([X] * 4000)
    dry = explain(linear(W), x, methods=["coefficients"], dry_run=True, engine="onnxruntime")
    assert dry.estimate.shards > 1
    assert signed(fit(linear(W), x, engine="onnxruntime")[0]) == pytest.approx(W * SD, rel=1e-6)


def test_refusals():
    with pytest.raises(RefusalError, match="needs `target`"):
        fit(linear(W), fit_to="target")
    with pytest.raises(RefusalError, match="MAX_FITTED_COLUMNS"):
        fit(linear(W), limits=Limits(max_fitted_columns=2))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_export_is_fitted_and_linear_ones_exactly(case):
    methods = ["coefficients", {"method": "coefficients", "fit_to": "target"}]
    of_model, of_data = explain(case.model, case.data, **case.request, methods=methods).results
    assert 0 < of_data.r2 <= 1
    assert (of_model.r2 > 1 - 1e-9) == (
        b"Linear" in case.model.read_bytes() or "ridge" in case.name
    )
