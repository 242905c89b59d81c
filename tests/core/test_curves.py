"""Partial dependence against scikit-learn, and ALE against closed forms and a direct loop."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from hingeon.core import explain
from hingeon.core.errors import RefusalError
from tests.exports import CASES, Case
from tests.graphs import export, graph, linear
from tests.oracle import ExportedRegressor

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(240, 3)).astype(np.float32), columns=list("abc"))
X["c"] = X["c"].round()
Y = X["a"] * X["b"] + X["c"]
WEIGHTS = RANDOM.integers(4, size=len(X))
SHOPS = pd.DataFrame({"town": RANDOM.choice(["Ely", "Ayr", "Rye"], len(X)), "size": X["a"]})
TOWNS = {"Ayr": 0.0, "Ely": 5.0, "Rye": -2.0}


def curves(model, data, method="partial_dependence", fields=None, **options):
    result = explain(model, data, methods=[{"method": method, **options}], **fields or {}).results[
        0
    ]
    return {str(curve["feature"]): curve for curve in result.bulk.curves}


@pytest.fixture(scope="module")
def forest():
    fitted = RandomForestRegressor(8, max_depth=6, random_state=0).fit(X.to_numpy(), Y)
    return fitted, export(fitted, X.to_numpy())


@pytest.fixture(scope="module")
def shops():
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    y = SHOPS["town"].map(TOWNS) + SHOPS["size"]
    fitted = make_pipeline(encoder, LinearRegression()).fit(SHOPS, y)
    return fitted, export(fitted, SHOPS)


@pytest.mark.parametrize("engine", ["auto", "onnxruntime"])
def test_partial_dependence_and_ice_are_scikit_learns(forest, engine):
    fields = {"engine": engine, "sample_weight": "w"}
    ours = curves(forest[1], X.assign(w=WEIGHTS), fields=fields, ice=True)
    for at, name in enumerate(X):
        theirs = partial_dependence(
            forest[0], X.to_numpy(), [at], method="brute", kind="both", sample_weight=WEIGHTS
        )
        np.testing.assert_allclose(ours[name]["grid"], theirs.grid_values[0], atol=1e-6)
        np.testing.assert_allclose(ours[name]["mean"].T, theirs.average, atol=1e-5)
        np.testing.assert_allclose(ours[name]["ice"][..., 0], theirs.individual[0], atol=1e-5)


def test_pairs_that_share_a_feature_are_scikit_learns(forest):
    ours = curves(forest[1], X, pairs=[["a", "b"], ["c", "a"]], grid_resolution=9, ice=True)
    assert list(ours) == ["a × b", "c × a"]
    for curve, pair in zip(ours.values(), [(0, 1), (2, 0)], strict=True):
        theirs = partial_dependence(
            forest[0], X.to_numpy(), pair, method="brute", kind="both", grid_resolution=9
        )
        np.testing.assert_allclose(curve["second_grid"], theirs.grid_values[1], atol=1e-6)
        np.testing.assert_allclose(curve["mean"][..., 0], theirs.average[0], atol=1e-5)
        np.testing.assert_allclose(curve["ice"][..., 0], theirs.individual[0], atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("scale", ["output", "margin"])
def test_a_classifiers_curves_are_on_the_scale_asked_for(classes, scale):
    x, y = X.to_numpy(), pd.qcut(Y, classes, labels=False)
    fitted = GradientBoostingClassifier(n_estimators=8, random_state=0).fit(x, y)
    ours = curves(export(fitted, x), X, scale=scale, grid_resolution=12)["a"]
    response = "predict_proba" if scale == "output" else "decision_function"
    theirs = partial_dependence(
        fitted, x, [0], method="brute", response_method=response, grid_resolution=12
    )
    np.testing.assert_allclose(ours["mean"].T, theirs.average, atol=1e-5)


def test_a_text_column_has_a_point_for_each_level(shops):
    ours = curves(shops[1], SHOPS)["town"]
    theirs = partial_dependence(shops[0], SHOPS, ["town"], categorical_features=["town"])
    assert ours["grid"].tolist() == theirs.grid_values[0].tolist()
    np.testing.assert_allclose(ours["mean"].T, theirs.average, atol=1e-5)
    own = curves(shops[1], SHOPS, grid={"town": ["Rye", "Ayr"], "size": [3, 1]})
    np.testing.assert_allclose(np.diff(own["town"]["mean"].ravel()), 2, atol=1e-5)
    assert own["size"]["grid"].tolist() == [1, 3]


@pytest.mark.parametrize("method", ["partial_dependence", "ale"])
def test_a_one_hot_group_is_drawn_as_its_levels(method):
    table = pd.get_dummies(SHOPS["town"]).astype(np.float32)
    fields = {"groups": {"town": list(TOWNS)}}
    curve = curves(linear(list(TOWNS.values())), table, method, fields)["town"]
    heights = dict(zip(curve["grid"], curve["mean"][:, 0], strict=True))
    assert {town: heights[town] - heights["Ayr"] for town in TOWNS} == pytest.approx(TOWNS)
    with pytest.raises(RefusalError, match="240 combinations"):
        curves(linear([1, 1, 1]), X, method, {"groups": {"both": ["a", "b"]}})


@pytest.mark.parametrize("method", ["partial_dependence", "ale"])
def test_missing_values_stay_out_of_the_grid(method):
    case = Case("xgb_nan")
    table = pd.read_csv(case.data)
    assert table.isna().any().any()
    for name, curve in curves(case.model, case.data, method, case.request).items():
        assert np.isfinite(curve["grid"]).all()
        assert np.isfinite(curve["mean"]).all()
        assert curve["shares"].sum() == pytest.approx(table[name].notna().mean())


def test_a_grid_has_the_inputs_type_and_no_duplicates():
    model = graph("(int64[N, 1] x) => (y)", "y = Cast<to = 1>(x)")
    counts = np.r_[np.arange(600) % 20, np.arange(100, 125)][:, None]
    [curve] = curves(model, counts, grid_resolution=40).values()
    assert curve["grid"].tolist() == list(range(1, 20))
    np.testing.assert_allclose(curve["mean"][:, 0], curve["grid"])


def test_a_column_of_nearly_one_value_is_drawn_over_its_whole_range():
    sparse = np.r_[np.zeros(990), np.arange(1, 11)].astype(np.float32)[:, None]
    [curve] = curves(linear([1]), sparse, grid_resolution=3).values()
    assert curve["grid"].tolist() == [0, 5, 10]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {"a": ["big"]}}, "cannot hold"),
        ({"grid": {"a": [1e39]}}, "cannot hold"),
        ({"grid": {"c": [1]}, "pairs": [["a", "b"]]}, "no curve is asked"),
        ({"pairs": [["a", "nothing"]]}, "nothing"),
        ({"pairs": [["a", "A"]]}, "two different"),
    ],
)
def test_a_grid_or_pair_that_does_not_fit_is_refused(options, message):
    with pytest.raises(RefusalError, match=message):
        curves(linear([1, 1, 1]), X, **options)


def test_ale_has_its_closed_form_on_correlated_gaussians():
    """For a·b the slope in a is E[b | a] = rho·a, where partial dependence is flat."""
    rho = 0.9
    x = np.random.default_rng(1).multivariate_normal([0, 0], [[1, rho], [rho, 1]], 40_000)
    model = graph("(float[N, 2] x) => (y)", "y = ReduceProd<axes = [1]>(x)")
    curve = curves(model, pd.DataFrame(x, columns=["a", "b"]), "ale", bins=200)["a"]
    inner = abs(curve["grid"]) < 2
    expected = rho * (curve["grid"][inner] ** 2 - 1) / 2
    np.testing.assert_allclose(curve["mean"][inner, 0], expected, atol=0.03)


def test_ale_is_a_direct_loop_and_weights_are_repeated_rows(forest):
    x = X.to_numpy().repeat(WEIGHTS, axis=0)
    ours = curves(forest[1], X.assign(w=WEIGHTS), "ale", {"sample_weight": "w"}, bins=8)
    for at, name in enumerate(X):
        edges = np.unique(np.quantile(x[:, at], np.arange(9) / 8, method="inverted_cdf"))
        bins = np.digitize(x[:, at], edges, right=True).clip(1)
        low, high = x.copy(), x.copy()
        low[:, at], high[:, at] = edges[bins - 1], edges[bins]
        model = ExportedRegressor(forest[1])
        steps = pd.Series(model.predict(high) - model.predict(low)).groupby(bins).mean()
        heights = np.r_[0, steps.cumsum()]
        heights -= (heights[bins - 1] + heights[bins]).mean() / 2
        assert ours[name]["grid"].tolist() == edges.tolist()
        np.testing.assert_allclose(ours[name]["mean"][:, 0], heights, atol=1e-5)


def test_ale_orders_levels_by_likeness_and_centres_them(shops):
    table = SHOPS.assign(size=SHOPS["size"] + SHOPS["town"].map(TOWNS))
    curve = curves(shops[1], table, "ale")["town"]
    assert curve["grid"][1] == "Ayr"
    expected = [TOWNS[town] - SHOPS["town"].map(TOWNS).mean() for town in curve["grid"]]
    np.testing.assert_allclose(curve["mean"][:, 0], expected, atol=1e-4)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_export_has_the_same_curves_on_both_engines(case):
    methods = [{"method": "partial_dependence", "grid_resolution": 5}, {"method": "ale", "bins": 4}]
    fields = case.request | {"methods": methods, "max_rows": 40}
    fast, plain = (
        explain(case.model, case.data, **fields, engine=e) for e in ("auto", "onnxruntime")
    )
    for ours, theirs in zip(fast.results, plain.results, strict=True):
        heights = [np.concatenate([c["mean"] for c in r.bulk.curves]) for r in (ours, theirs)]
        np.testing.assert_allclose(*heights, atol=1e-4 * max(abs(heights[1]).max(), 1))
