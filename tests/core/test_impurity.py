"""Recomputed tree importances, against each library's own on its training rows."""

import json
from pathlib import Path
from typing import get_args

import lightgbm
import numpy as np
import onnxmltools
import pandas as pd
import pytest
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from hingeon.core import explain
from hingeon.core.errors import RefusalError
from hingeon.core.methods.impurity import Measure
from tests.exports import CASES
from tests.graphs import export

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 5)).astype(np.float32)
X[:, 4] = RANDOM.integers(9, size=400)
SIGNAL = 2 * X[:, 0] + X[:, 1] * X[:, 2] + (X[:, 4] % 3 == 1) + RANDOM.normal(size=400) / 2
TARGETS = {
    "value": SIGNAL + 50.0,
    "centred": SIGNAL - SIGNAL.mean(),
    "pair": np.c_[SIGNAL, X[:, 3] + SIGNAL / 4],
    "count": RANDOM.poisson(np.exp(SIGNAL / 4)),
    "two": (SIGNAL > 1.5).astype(int),
    "three": np.digitize(SIGNAL, [-1, 2]),
}
WEIGHTS = RANDOM.uniform(0.2, 3, size=400)
PORTS = [("x", FloatTensorType([None, 5]))]


def impurity(model, x, y=None, weights=None, fields=None, **options):
    """The importances in the model's order."""
    fields = {"methods": [{"method": "impurity", **options}], **(fields or {})}
    if weights is not None:
        x, fields["sample_weight"] = {"x": x, "w": weights}, "w"
    outcome = explain(model, x, y, **fields)
    means = {each.feature: each.mean for each in outcome.results[0].importances}
    return (
        [means[name] for name in outcome.wiring.features if name in means]
        if not outcome.wiring.groups
        else means
    )


@pytest.mark.parametrize(("rows", "expected"), [(5, [0.625, 0.375]), (15, [0.41667, 0.58333])])
def test_the_worked_trees(rows, expected):
    x, y = make_classification(rows, 2, n_informative=2, n_redundant=0, random_state=0)
    model = export(DecisionTreeClassifier(random_state=0).fit(x, y), x)
    assert impurity(model, x, y) == pytest.approx(expected, abs=1e-5)


FOREST = {"n_estimators": 8, "bootstrap": False, "max_features": 2, "max_depth": 7}


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (DecisionTreeRegressor(max_depth=6), "value"),
        (DecisionTreeClassifier(criterion="entropy"), "three"),
        (ensemble.RandomForestClassifier(**FOREST), "two"),
        (ensemble.RandomForestClassifier(criterion="entropy", **FOREST), "two"),
        (ensemble.ExtraTreesClassifier(**FOREST), "three"),
        (ensemble.RandomForestRegressor(**FOREST), "value"),
        (ensemble.RandomForestRegressor(**FOREST), "pair"),
        (ensemble.ExtraTreesRegressor(**FOREST | {"n_estimators": 2}), "centred"),
        (ensemble.GradientBoostingRegressor(n_estimators=15), "value"),
        (ensemble.GradientBoostingRegressor(n_estimators=15, init="zero"), "centred"),
        (ensemble.GradientBoostingClassifier(n_estimators=15), "two"),
        (ensemble.GradientBoostingClassifier(n_estimators=8), "three"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_mdi_is_scikit_learns(estimator, target, weights):
    y = TARGETS[target]
    estimator.set_params(random_state=0).fit(X, y, sample_weight=weights)
    criterion = "entropy" if estimator.criterion == "entropy" else "gini"
    found = impurity(export(estimator, X), X, y, weights, criterion=criterion)
    assert found == pytest.approx(estimator.feature_importances_, abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "target", "penalties"),
    [
        (xgboost.XGBRegressor, "value", {}),
        (xgboost.XGBRegressor, "value", {"reg_lambda": 7, "reg_alpha": 2}),
        (xgboost.XGBClassifier, "two", {}),
        (xgboost.XGBClassifier, "three", {"reg_lambda": 0.5}),
    ],
)
def test_measures_are_xgboosts(kind, target, penalties):
    x, y = np.where(RANDOM.random(X.shape) < 0.1, np.nan, X), TARGETS[target]
    fitted = kind(n_estimators=8, max_depth=4, n_jobs=1, **penalties)
    model = onnxmltools.convert_xgboost(
        fitted.fit(x, y, sample_weight=WEIGHTS), initial_types=PORTS
    )
    for measure in ("gain", "total_gain", "cover", "total_cover", "weight"):
        scores = fitted.get_booster().get_score(importance_type=measure)
        expected = [scores.get(f"f{at}", 0) for at in range(5)]
        options = penalties if "gain" in measure else {}
        found = impurity(model, x, y, WEIGHTS, measure=measure, **options)
        assert found == pytest.approx(expected, rel=1e-3), measure


@pytest.mark.parametrize(
    ("kind", "target", "split"),
    [
        (lightgbm.LGBMRegressor, "value", None),
        (lightgbm.LGBMRegressor, "centred", 3),
        (lightgbm.LGBMClassifier, "two", None),
        (lightgbm.LGBMClassifier, "three", None),
    ],
)
def test_gain_and_splits_are_lightgbms_with_a_set_of_categories_as_one_split(kind, target, split):
    y = TARGETS[target]
    plain = {"cat_l2": 0, "cat_smooth": 1, "min_data_per_group": 5}
    fitted = kind(n_estimators=8, num_leaves=8, n_jobs=1, verbose=-1, **plain)
    fitted.fit(X, y, categorical_feature=[4])
    model = onnxmltools.convert_lightgbm(fitted, initial_types=PORTS, split=split)
    counts = fitted.booster_.feature_importance("split")
    assert counts[4] and impurity(model, X, measure="weight") == counts.tolist()
    expected = fitted.booster_.feature_importance("gain")
    assert impurity(model, X, y, measure="total_gain") == pytest.approx(expected, rel=1e-3)


def test_a_log_link_means_poisson_gradients():
    y = TARGETS["count"]
    settings = {"objective": "poisson", "poisson_max_delta_step": 1e-9, "verbose": -1}
    fitted = lightgbm.LGBMRegressor(n_estimators=8, n_jobs=1, **settings).fit(X, y)
    model = onnxmltools.convert_lightgbm(fitted, initial_types=PORTS)
    expected = fitted.booster_.feature_importance("gain")
    assert impurity(model, X, y, measure="total_gain") == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("measure", ["prediction_change", "loss_change"])
@pytest.mark.parametrize("name", ["regression", "binary", "multiclass"])
def test_measures_are_catboosts(name, measure):
    folder = Path(__file__).parent / "catboost_importances"
    rows, expected = (
        np.load(folder / "rows.npz"),
        json.loads((folder / "expected.json").read_text()),
    )
    found = impurity(
        folder / f"{name}.onnx", rows["x"], rows[name], rows["weights"], measure=measure
    )
    assert found == pytest.approx(expected[name][measure], rel=1e-5)


@pytest.mark.parametrize("positive", [0, 1])
def test_loss_change_of_a_stump_is_the_step_back_to_a_constant(positive):
    y = TARGETS["two"]
    stump = DecisionTreeClassifier(max_depth=1).fit(X, y)
    error = np.sqrt(np.mean((stump.predict_proba(X)[:, 1] - y) ** 2))
    fields = {"positive_class": positive}
    found = impurity(export(stump, X), X, y, fields=fields, measure="loss_change")
    assert found == pytest.approx([y.std() - error, 0, 0, 0, 0], abs=1e-7)


def test_prediction_change_of_a_regression_tree_is_its_mdi_without_labels():
    tree = DecisionTreeRegressor(max_depth=5).fit(X, SIGNAL)
    found = impurity(export(tree, X), X, measure="prediction_change")
    assert found == pytest.approx(100 * tree.feature_importances_, abs=1e-4)


def test_a_one_hot_block_and_a_group_add_up_and_only_keeps_the_shares():
    x = pd.DataFrame(X[:, :3], columns=list("abc")).assign(kind=X[:, 4].astype(int).astype(str))
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    fitted = make_pipeline(encode, DecisionTreeRegressor(max_depth=6)).fit(x, SIGNAL)
    shares = fitted[-1].feature_importances_
    fields = {"groups": {"bc": ["b", "c"]}, "only": ["bc", "kind"]}
    found = impurity(export(fitted, x), x, SIGNAL, fields=fields)
    assert found == pytest.approx({"kind": shares[:9].sum(), "bc": shares[10:].sum()})


def test_a_sharded_forest_adds_up():
    forest = ensemble.ExtraTreesRegressor(40, max_depth=5, random_state=0).fit(X, SIGNAL)
    x, y = np.tile(X, (150, 1)), np.tile(SIGNAL, 150)
    model = export(forest, X)
    assert explain(model, x, y, methods=["impurity"], dry_run=True).estimate.shards > 1
    assert impurity(model, x, y) == pytest.approx(forest.feature_importances_)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_export_is_measured_or_refused_with_what_suits(case):
    request = case.request | {"methods": ["impurity"]}
    if b"TreeEnsemble" not in case.model.read_bytes():
        with pytest.raises(RefusalError, match=r"do: .*permutation") as refusal:
            explain(case.model, case.data, **request)
        assert refusal.value.code == "unsuited_method"
        return
    [result] = explain(case.model, case.data, **request).results
    assert sum(each.mean for each in result.importances) == pytest.approx(1)
    assert "recomputed" in result.measured
    forest = any(word in case.name for word in ("forest", "decision", "calibrated", "multi"))
    assert ("boosted" in result.measured) != forest
    measures = {*get_args(Measure)} - ({"loss_change"} if "calibrated" in case.name else set())
    request["methods"] = [{"method": "impurity", "measure": measure} for measure in measures]
    for each in explain(case.model, case.data, **request).results:
        assert each.importances[0].mean > 0


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(PCA(), DecisionTreeRegressor(max_depth=2)),
        ensemble.VotingRegressor([("a", Ridge()), ("b", DecisionTreeRegressor(max_depth=2))]),
    ],
)
def test_trees_that_are_not_the_whole_story_are_refused(estimator):
    with pytest.raises(RefusalError, match="does not suit"):
        impurity(export(estimator.fit(X, SIGNAL), X), X, SIGNAL)


def test_boosters_whose_gradients_are_unknown_are_refused():
    members = [(name, ensemble.GradientBoostingRegressor(n_estimators=3)) for name in "ab"]
    model = export(ensemble.VotingRegressor(members).fit(X, SIGNAL), X)
    with pytest.raises(RefusalError, match="not the sum"):
        impurity(model, X, SIGNAL)
    assert sum(impurity(model, X, measure="weight")) == 42


def test_trap_noise_with_many_values_ranks_high_by_impurity_alone():
    random = np.random.default_rng(1)
    x = np.c_[random.integers(2, size=(2000, 2)), random.random(2000)].astype(np.float32)
    y = (x[:, 0] + x[:, 1] / 2 + random.normal(size=2000) / 2 > 0.75).astype(int)
    forest = ensemble.RandomForestClassifier(30, random_state=0).fit(x[:1000], y[:1000])
    model = export(forest, x)
    _, real, noise = impurity(model, x[:1000], y[:1000])
    assert noise > 3 * real
    *_, last = explain(model, x[1000:], y[1000:]).results[0].importances
    assert last.feature == "x[2]" and abs(last.mean) < 0.02
