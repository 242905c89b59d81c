"""drop_column and null_importance, against direct scikit-learn loops."""

import json

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from hingeon.core import explain
from hingeon.core.errors import RefusalError
from hingeon.core.library import as_model
from hingeon.core.methods import boosting
from tests.exports import CASES
from tests.graphs import export, graph, linear

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(200, 3)).astype(np.float32), columns=list("abc"), dtype=float)
Y = (2 * X.a - X.b + RANDOM.normal(size=200)).to_numpy()
MODEL = linear([2, -1, 0])
LOGIT = {"task": "classification", "output_kind": "logit"}


def scored(method, x=X, y=Y, model=MODEL, fields=None, **options):
    outcome = explain(model, x, y, methods=[{"method": method, **options}], **(fields or {}))
    return {each.feature: each for each in outcome.results[0].importances}


@pytest.mark.parametrize(
    ("learner", "estimator", "scoring"),
    [
        (None, HistGradientBoostingRegressor(random_state=7), "r2"),
        ("linear", make_pipeline(StandardScaler(), Ridge()), "neg_mean_absolute_error"),
        ("linear", make_pipeline(StandardScaler(), LogisticRegression()), "neg_log_loss"),
        ("decision_tree", DecisionTreeClassifier(random_state=7), "f1"),
        ("random_forest", RandomForestClassifier(random_state=7), "roc_auc"),
    ],
)
def test_drop_column_is_a_cross_validation_loop(learner, estimator, scoring):
    classifier = hasattr(estimator, "predict_proba")
    y = (Y > 0).astype(int) if classifier else Y
    folds = (StratifiedKFold if classifier else KFold)(2, shuffle=True, random_state=7)
    whole, without = (
        cross_val_score(estimator, x, y, cv=folds, scoring=scoring) for x in (X, X[["a", "c"]])
    )
    fields = {"scoring": scoring, "seed": 7, "only": ["b"]} | (LOGIT if classifier else {})
    [found] = scored("drop_column", y=y, fields=fields, learner=learner, cv=2).values()
    assert found.repeats == pytest.approx(whole - without, abs=1e-9)
    assert (found.mean, found.std) == pytest.approx((np.mean(found.repeats), np.std(found.repeats)))


def test_weights_count_in_fitting_and_in_scoring():
    weights = RANDOM.uniform(0, 2, size=200)

    def fold_score(x, train, test):
        tree = DecisionTreeRegressor(random_state=0).fit(x[train], Y[train], weights[train])
        return r2_score(Y[test], tree.predict(x[test]), sample_weight=weights[test])

    x, folds = X.to_numpy(), KFold(5, shuffle=True, random_state=0).split(X)
    expected = [fold_score(x, *fold) - fold_score(x[:, 1:], *fold) for fold in folds]
    fields = {"sample_weight": "w", "scoring": "r2"}
    found = scored("drop_column", X.assign(w=weights), fields=fields, learner="decision_tree")
    assert found["a"].repeats == pytest.approx(expected)


def test_a_cluster_is_never_on_both_sides_of_a_fold():
    x, y = pd.concat([X.assign(customer=range(200))] * 4), np.tile(RANDOM.normal(size=200), 4)
    fields = {"features": list("abc"), "groups": {"all": list("abc")}, "scoring": "r2"}
    assert scored("drop_column", x, y, fields=fields, learner="decision_tree")["all"].mean > 0.9
    fields["cluster"] = "customer"
    assert scored("drop_column", x, y, fields=fields, learner="decision_tree")["all"].mean < 0
    with pytest.raises(RefusalError, match="independent rows"):
        scored("null_importance", x, y, fields=fields)


def test_duplicates_score_nothing_singly_and_much_together():
    x, fields = X.assign(c=X.a), {"scoring": "r2"}
    singly = scored("drop_column", x, fields=fields, learner="linear")
    assert abs(singly["a"].mean) < 0.005 and abs(singly["c"].mean) < 0.005
    together = scored("drop_column", x, fields=fields | {"groups": "auto"}, learner="linear")
    assert together["a + c"].mean > 0.5


def test_without_any_feature_the_mean_is_predicted():
    fields = {"scoring": "r2", "groups": {"all": list("abc")}}
    assert scored("drop_column", fields=fields, learner="linear")["all"].mean > 0.7


def test_trap_a_predictive_feature_that_the_model_ignores_scores_zero():
    methods = ["permutation", {"method": "drop_column", "learner": "linear"}]
    outcome = explain(linear([0, -1, 1]), X, Y, methods=methods)
    of_model, of_data = ({i.feature: i.mean for i in each.importances} for each in outcome.results)
    assert of_model["a"] == 0 and of_data["a"] == max(of_data.values())
    assert [each.features for each in outcome.findings if each.code == "unused_feature"] == [["a"]]
    assert "describes the data and not the model" in outcome.results[1].measured


@pytest.mark.parametrize("name", ["skl_column_transformer", "xgb_nan", "skl_multi_output"])
@pytest.mark.parametrize("learner", ["linear", "decision_tree"])
def test_text_gaps_and_several_outputs_can_be_learned(name, learner):
    [case] = [case for case in CASES if case.name == name]
    methods = [
        {"method": "drop_column", "learner": learner, "cv": 2},
        {"method": "null_importance", "learner": learner, "n_shuffles": 9},
    ]
    dropped, null = explain(case.model, case.data, **case.request, methods=methods).results
    assert dropped.importances[0].mean > 0
    assert null.importances[0].p_value == 0.1


def test_a_column_with_no_value_can_be_boosted():
    fields, model = (
        {"scoring": "r2"},
        export(DecisionTreeRegressor().fit(X[["a", "b", "c"]], Y), X.to_numpy("f")),
    )
    empty, constant = (
        scored("drop_column", X.assign(c=value), Y, model, fields, cv=2) for value in (np.nan, 1.0)
    )
    assert empty == constant and empty["c"].mean == 0 and empty["a"].mean > 0.5
    x, fields = X.assign(c=X.c.where(X.b > 0), w=X.b <= 0), fields | {"sample_weight": "w"}
    assert scored("drop_column", x.astype(float), Y, model, fields, cv=2)["c"].mean == 0


@pytest.mark.parametrize("outputs", [1, 2])
def test_another_way_of_boosting_is_left_to_scikit_learn(monkeypatch, outputs):
    y = np.c_[Y, -X.c][:, :outputs]
    model = export(Ridge().fit(X.to_numpy(), y), X.to_numpy("f"))
    ours = scored("drop_column", y=y, model=model, cv=2)
    monkeypatch.setattr(boosting, "grow", lambda *_: None)
    assert scored("drop_column", y=y, model=model, cv=2) == ours


def test_a_class_too_rare_to_learn_is_refused():
    with pytest.raises(RefusalError, match="linear learner cannot be fitted"):
        scored("drop_column", y=np.arange(200) == 0, fields=LOGIT, learner="linear")


def refit_mse(weights):
    return np.mean((X.to_numpy() @ weights - Y) ** 2)


def test_refits_are_scored_against_the_model():
    uploads = {"model_1": as_model(linear([-1, 0.5])), "model_2": as_model(linear([1.5]))}
    fields = {"uploads": uploads, "groups": {"rest": ["b", "c"]}}
    found = scored("drop_column", fields=fields, refits={"A": "model_1", "rest": "model_2"})
    baseline = refit_mse([2, -1, 0])
    assert found["a"].mean == pytest.approx(refit_mse([0, -1, 0.5]) - baseline)
    assert found["rest"].mean == pytest.approx(refit_mse([1.5, 0, 0]) - baseline)


def test_a_refit_under_the_wrong_name_is_flagged():
    x = X + np.array([0, 100, 0])
    fewer = x[["b", "c"]].to_numpy()
    refit = as_model(export(make_pipeline(StandardScaler(), Ridge()).fit(fewer, Y), fewer))
    methods = [{"method": "drop_column", "refits": {"a": "m", "b": "m"}}]
    findings = explain(MODEL, x, Y, methods=methods, uploads={"m": refit}).findings
    assert [each.features for each in findings if each.code == "refit_suspect"] == [["b"]]


def test_a_refit_may_take_named_columns():
    def fitted(x):
        encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
        return make_pipeline(encode, Ridge()).fit(x, Y)

    x = X.assign(kind=np.where(X.b > 0, "p", "q"))
    fewer = x.drop(columns="a")
    fields = {"uploads": {"m": as_model(export(fitted(fewer), fewer))}, "scoring": "r2"}
    found = scored("drop_column", x, Y, export(fitted(x), x), fields, refits={"a": "m"})
    assert found["a"].mean == pytest.approx(fitted(x).score(x, Y) - fitted(fewer).score(fewer, Y))


@pytest.mark.parametrize(
    ("refits", "only", "message"),
    [
        ({"a": "same"}, None, "refit without 'a' must take the model's other columns"),
        ({"a": "absent"}, None, "not a model's id"),
        ({"y": "same"}, None, "`refits` names 'y'"),
        ({"a": "same"}, ["b"], "has no model for"),
    ],
)
def test_wrong_refits_are_refused(refits, only, message):
    fields = {"uploads": {"same": as_model(MODEL)}, "only": only}
    with pytest.raises(RefusalError, match=message):
        scored("drop_column", fields=fields, refits=refits)


@pytest.mark.parametrize(
    "options", [{"learner": "SVC"}, {"learner": "linear", "refits": {"a": "m"}}]
)
def test_learners_come_from_the_list_and_not_with_refits(options):
    with pytest.raises(ValidationError):
        scored("drop_column", **options)


def test_refits_over_http(service):
    id_ = service.post("/v1/models", files={"model": linear([-1, 0.5])}).json()["id"]
    job = service.post(
        "/v1/jobs",
        files={"model": MODEL, "data": X.assign(y=Y).to_csv(index=False)},
        data={
            "target": "y",
            "methods": json.dumps({"method": "drop_column", "refits": {"a": id_}}),
        },
        headers={"Prefer": "wait"},
    ).json()
    [found] = job["results"][0]["importances"]
    assert found["mean"] == pytest.approx(refit_mse([0, -1, 0.5]) - refit_mse([2, -1, 0]))


def test_rare_levels_change_no_boosted_fit():
    random = np.random.default_rng(5)
    kinds = random.permutation(np.repeat(list("pqrstu"), [90, 42, 39, 20, 8, 1]))
    x, y = X.assign(kind=kinds), Y + 3 * (kinds == "q") - 3 * (kinds == "r")
    encoder = make_column_transformer(("passthrough", list("abc")), (OneHotEncoder(), ["kind"]))
    wide = encoder.set_params(sparse_threshold=0).fit_transform(x)
    model = export(make_pipeline(encoder, Ridge()).fit(x, y), x)
    boosted, folds = HistGradientBoostingRegressor(), KFold(2, shuffle=True, random_state=0)
    full, without_a = (cross_val_score(boosted, each, y, cv=folds) for each in (wide, wide[:, 1:]))
    found = scored("drop_column", x, y, model, {"scoring": "r2"}, cv=2)
    assert found["a"].repeats == pytest.approx(full - without_a, abs=1e-9)


def test_null_importance_is_a_refitting_loop():
    orders = [np.random.RandomState([3, at]).permutation(200) for at in range(1, 40)]
    observed, *null = (
        DecisionTreeRegressor(random_state=3).fit(X, y).feature_importances_
        for y in [Y, *(Y[order] for order in orders)]
    )
    found = scored("null_importance", fields={"seed": 3}, learner="decision_tree", n_shuffles=39)
    p_values = (1 + (null >= observed).sum(axis=0)) / 40
    assert [found[name].mean for name in "abc"] == pytest.approx(observed - np.mean(null, axis=0))
    assert [found[name].p_value for name in "abc"] == pytest.approx(p_values)
    assert [found[n].q_value for n in "abc"] == pytest.approx(
        stats.false_discovery_control(p_values)
    )
    assert found["a"].p_value == 1 / 40


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("learner", "forest"),
    [
        ("random_forest", RandomForestClassifier),
        ("random_forest", RandomForestRegressor),
        ("extra_trees", ExtraTreesClassifier),
        ("extra_trees", ExtraTreesRegressor),
    ],
)
def test_null_importance_grows_the_trees_of_scikit_learns_forest(learner, forest, gaps):
    classifier = hasattr(forest, "predict_proba")
    x, y = X.assign(c=X.c.mask(gaps & (X.b > 1))), (Y > 0).astype(int) if classifier else Y
    model = graph("(float[N, 3] x) => (y)", "y = Gather<axis=1>(x, first)", first=np.array([0]))
    observed, null = (
        forest(random_state=3).fit(x, labels).feature_importances_
        for labels in (y, y[np.random.RandomState([3, 1]).permutation(200)])
    )
    fields = {"seed": 3} | (LOGIT if classifier else {})
    found = scored("null_importance", x, y, model, fields, learner=learner, n_shuffles=1)
    assert [found[name].mean for name in "abc"] == pytest.approx(observed - null, abs=1e-12)


@pytest.mark.parametrize("learner", ["decision_tree", "linear"])
def test_p_is_uniform_on_noise_of_any_cardinality(learner):
    p_values = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        x = pd.DataFrame(random.integers([2] * 8 + [1000] * 8, size=(120, 16))).add_prefix("f")
        y, model = random.normal(size=120), linear([1] * 16)
        found = scored("null_importance", x, y, model, learner=learner, n_shuffles=19)
        p_values.append([found[name].p_value for name in x.columns])
    for own in np.split(np.array(p_values), 2, axis=1):
        counts = np.histogram(own, [0, 0.26, 0.51, 0.76, 1])[0]
        assert stats.chisquare(counts).pvalue > 0.01
