"""Findings about the model and how it is fed: hits, and no false alarms."""

import numpy as np
import onnxmltools
import pandas as pd
import pytest
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import datasets, preprocessing
from sklearn.ensemble import (
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

from hingeon.core import RefusalError, explain
from tests.exports import Case
from tests.graphs import export, graph, linear


def findings(name, change=lambda table: table, **fields):
    case = Case(name)
    table = change(pd.read_csv(case.data))
    outcome = explain(case.model, table, **case.request | fields, dry_run=True)
    return {finding.code: finding for finding in outcome.findings}


def warnings(*arguments, **fields):
    outcome = explain(*arguments, **fields, dry_run=True)
    return {each.code: each for each in outcome.findings if each.severity == "warning"}


@pytest.mark.parametrize(
    "name", ["skl_logistic_zipmap", "skl_ridge_double", "torch_external_data", "xgb_regression"]
)
def test_columns_in_another_order(name):
    found = findings(name, lambda table: table[table.columns[::-1]])
    assert {"column_order_suspect", "worse_than_constant"} <= found.keys()


@pytest.mark.parametrize("name", ["skl_mlp_regressor", "lgbm_regression"])
def test_the_suspect_column_is_named(name):
    found = findings(name, lambda table: table.assign(bmi=table.bmi * 10))
    assert found["column_order_suspect"].features == ["bmi"]


@pytest.mark.parametrize(
    "load", [datasets.load_breast_cancer, datasets.load_digits, datasets.load_wine]
)
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(preprocessing.StandardScaler(), Ridge(10)),
        make_pipeline(preprocessing.StandardScaler(with_mean=False), Ridge(10)),
        make_pipeline(preprocessing.RobustScaler(), Ridge(10)),
        make_pipeline(preprocessing.MinMaxScaler(), Ridge()),
        RandomForestRegressor(8, random_state=0),
        GradientBoostingRegressor(n_estimators=30, random_state=0),
    ],
    ids=lambda estimator: repr(estimator)[:48],
)
def test_held_out_rows_raise_no_alarm(load, estimator):
    x, y = load(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(x))
    train, test = order[40:400], order[:40]
    assert (
        warnings(export(estimator.fit(x[train], y[train]), x), x[test], y[test], task="regression")
        == {}
    )


def test_a_label_that_is_not_the_top_class():
    assert "In 22 of 300 rows" in findings("skl_svc_probability")["label_disagrees"].message
    assert "label_disagrees" not in findings("skl_random_forest_binary")


def test_clipped_probabilities():
    assert findings("skl_decision_tree")["clipped_probabilities"].severity == "warning"
    assert "clipped_probabilities" not in findings("skl_decision_tree", scoring="neg_brier_score")
    beyond = findings("skl_random_forest_labels_2_4", scoring="neg_brier_score")
    assert "1.00000012" in beyond["clipped_probabilities"].message


def test_a_forests_zero_that_is_only_rounded_away_still_warns_under_log_loss():
    x = np.repeat(np.float32([[-1], [1]]), 20, axis=0)
    y = (x[:, 0] > 0) * 1
    model = export(RandomForestClassifier(random_state=0).fit(x, y), x)
    assert "clipped_probabilities" not in warnings(model, x, y, scoring="neg_log_loss")
    y[-1] = 0  # A hundred votes of 0.01 leave this class 7e-7.
    assert "clipped_probabilities" in warnings(model, x, y, scoring="neg_log_loss")


@pytest.mark.parametrize(
    ("rows", "method", "warns"),
    [
        (2, {"method": "shap"}, True),
        (9, {"method": "occlusion"}, True),
        (10, {"method": "shap"}, False),
        (2, {"method": "shap", "background": [0]}, False),
        (2, {"method": "occlusion", "baseline": "zeros"}, False),
        (2, {"method": "partial_dependence"}, False),
    ],
)
def test_few_reference_rows(rows, method, warns):
    x = np.random.default_rng(0).normal(size=(rows, 2))
    codes = {each.code for each in explain(linear([1, 2]), x, methods=[method]).findings}
    assert ("few_reference_rows" in codes) == warns


def test_lost_routing_names_only_columns_with_gaps():
    found = findings(
        "skl_random_forest_nan", lambda table: table.fillna(table.drop(columns="bp").mean())
    )
    assert found["missing_values_not_routed"].features == ["bp"]


def test_an_export_is_checked_against_the_original():
    x, y = datasets.load_diabetes(return_X_y=True, as_frame=True)
    ports = [("x", FloatTensorType([None, 10]))]
    native = XGBRegressor(n_estimators=10, n_jobs=1).fit(x.to_numpy(), y)
    model, said = onnxmltools.convert_xgboost(native, initial_types=ports), native.predict(x)
    check = {"y": y, "reference_prediction": "said"}
    for faithful in (said, said.astype(float).round(1), said.round()):
        assert warnings(model, x.assign(said=faithful), **check) == {}
    found = warnings(model, x.assign(said=said + (np.arange(442) % 2)), **check)
    assert "221 of 442 rows (50.0%)" in found["reference_mismatch"].message


def test_a_classifiers_reference_may_be_labels_or_probabilities():
    x, y = datasets.load_iris(return_X_y=True, as_frame=True)
    native = LogisticRegression(max_iter=500).fit(x.to_numpy(), y == 1)
    model, probabilities = export(native, x.to_numpy()), native.predict_proba(x.to_numpy())
    for said in (probabilities[:, 1:], probabilities, probabilities.argmax(axis=1)[:, None]):
        names = [f"said {at}" for at in range(said.shape[1])]
        for values, expected in [(said, False), (1 - said, True)]:
            table = x.join(pd.DataFrame(values, columns=names))
            found = warnings(model, table, y == 1, reference_prediction=names)
            assert ("reference_mismatch" in found) == expected


def test_unknown_categories_are_counted():
    def misspell(table):
        table.loc[:6, "Island"] = "biscoe"
        return table

    found = findings("skl_column_transformer", misspell)["unknown_category"]
    assert found.features == ["Island"]
    assert "'biscoe' (7)" in found.message


def test_a_column_with_no_known_category_is_refused():
    with pytest.raises(RefusalError, match=r"'Island'.*'BISCOE'") as caught:
        findings(
            "skl_column_transformer", lambda table: table.assign(Island=table.Island.str.upper())
        )
    assert caught.value.code == "unknown_category"


def test_a_negative_index_is_an_unknown_category():
    body = "y = Gather(table, code)"
    model, codes = (
        graph("(int64[N, 1] code) => (y)", body, table=[1, 2, 3]),
        np.array([0, 1, 2, -1]),
    )
    found = warnings(model, {"code": codes}, np.array([1, 2, 3, 3]))
    assert "'-1' (1)" in found["unknown_category"].message


def test_levels_sent_in_place_of_codes():
    assert (
        findings("lgbm_pandas_category", categories=None)["category_codes_suspect"].severity
        == "warning"
    )
    assert "category_codes_suspect" not in findings("lgbm_pandas_category")


def test_a_model_as_good_as_a_constant_is_not_worse():
    y = np.array([-1.0, 1, -2, 2])
    assert warnings(linear([0.0]), y[:, None], y) == {}
    assert list(warnings(linear([-0.1]), y[:, None], y)) == ["worse_than_constant"]
