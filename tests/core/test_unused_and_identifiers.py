"""Features that the graph proves unused, and features that look like IDs."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from hingeon.core import explain
from tests.exports import CASES
from tests.graphs import export, graph, linear

SURVEY = {"dry_run": True, "methods": ["coefficients"]}
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(300, 4)), columns=list("abcd"))
WEIGHTS = np.array([[1.0, 0], [0, 0], [0, 1e-30], [0, 0]])


def flagged(outcome, code):
    return [name for each in outcome.findings if each.code == code for name in each.features]


def unused(model, x=X):
    return flagged(explain(model, x, **SURVEY), "unused_feature")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_real_exports_raise_no_false_alarm(case):
    outcome = explain(case.model, case.data, **case.request | {"engine": "onnxruntime"})
    moved = {each.feature for each in outcome.results[0].importances if any(each.repeats)}
    assert moved.isdisjoint(flagged(outcome, "unused_feature"))
    assert not flagged(outcome, "identifier_like")


@pytest.mark.parametrize(
    ("body", "weights", "expected"),
    [
        ("y = MatMul(x, w)", WEIGHTS, "bd"),
        ("h = Gemm<transB = 1>(x, w) y = Relu(h)", WEIGHTS.T, "bd"),
        ("h = Tanh(x) y = Gemm(h, w)", WEIGHTS, "bd"),
        ("y = Gather<axis = 1>(x, w)", np.array([3, 0]), "bc"),
        ("h = Softmax(x) z = MatMul(h, w) y = Neg(z)", WEIGHTS, ""),
        ("h = MatMul(x, w) m = ReduceMax<axes = [1]>(x) y = Add(h, m)", WEIGHTS, ""),
        ("y = MatMul(x, w) spare = ReduceMax<axes = [1]>(x)", WEIGHTS, "bd"),
    ],
)
def test_only_what_the_graph_proves_is_unused(body, weights, expected):
    assert unused(graph("(float[N, 4] x) => (y)", body, w=weights)) == list(expected)


def test_trees_use_what_they_split_on_unless_columns_are_mixed_first():
    x, stump = X.to_numpy(), DecisionTreeRegressor(max_depth=1)
    assert unused(export(make_pipeline(StandardScaler(), stump).fit(x, X.c), x)) == list("abd")
    assert unused(export(make_pipeline(PCA(), stump).fit(x, X.c), x)) == []


def test_a_category_is_used_if_one_level_is():
    x = X.assign(kind=np.resize(list("pqr"), 300), idle=np.resize(list("st"), 300))
    encode = make_column_transformer((OneHotEncoder(), ["kind", "idle"]), remainder="passthrough")
    model = make_pipeline(encode, Lasso(0.1)).fit(x, x.a + 3 * (x.kind == "q"))
    assert unused(export(model, x), x) == ["b", "c", "d", "idle"]


def identifiers(name, values, weight=1):
    x = pd.DataFrame({name: values, "other": 0.5})
    return flagged(explain(linear([weight, 1]), x, **SURVEY), "identifier_like")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(100)),
        ("n", RANDOM.permutation(10_000)[:2000]),
        ("when", 3600 * np.arange(500)),
        ("customer_id", RANDOM.integers(10**7, size=100)),
        ("PassengerId", RANDOM.integers(10**7, size=100)),
    ],
)
def test_identifiers_are_flagged_if_the_model_reads_them(name, values):
    assert identifiers(name, values) == [name]
    assert identifiers(name, values, weight=0) == []


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("paid", RANDOM.integers(10**7, size=100)),
        ("income", np.sort(RANDOM.lognormal(11, 1, size=2000).round())),
        ("cents", RANDOM.integers(10**7, size=30_000)),
        ("revenue", RANDOM.lognormal(25, 1, size=2000)),
        ("store_id", RANDOM.integers(40, size=1000)),
        ("n", np.arange(20)),
    ],
)
def test_measurements_are_not_identifiers(name, values):
    assert identifiers(name, values) == []


def test_a_code_for_each_row_is_an_identifier():
    x = pd.DataFrame({"ticket": [f"T{n}" for n in range(300)], "kind": np.resize(["p", "q"], 300)})
    encode = make_column_transformer((OneHotEncoder(), ["ticket", "kind"]))
    model = export(make_pipeline(encode, Ridge()).fit(x, X.a), x)
    assert flagged(explain(model, x, **SURVEY), "identifier_like") == ["ticket"]
