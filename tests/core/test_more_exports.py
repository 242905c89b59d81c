"""Exports of many kinds, made here, match scikit-learn over onnxruntime."""

import numpy as np
import onnx
import onnxmltools
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.common.data_types import FloatTensorType
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from sklearn import ensemble, linear_model, naive_bayes, preprocessing, svm
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.inspection import permutation_importance
from sklearn.metrics import get_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

from hingeon.core import explain
from hingeon.core.library import as_model
from tests.graphs import export, graph
from tests.oracle import ExportedClassifier, ExportedRegressor

WINE, GRAPE = load_wine(return_X_y=True)
WINE = preprocessing.scale(WINE).astype(np.float32)
DIABETES, PROGRESSION = load_diabetes(return_X_y=True)
DIABETES = DIABETES.astype(np.float32)


def assert_matches(estimator, x, y, scoring, model=None, tolerance=1e-5, **fields):
    expected = permutation_importance(estimator, x, y, scoring=scoring, n_repeats=2, random_state=3)
    outcome = explain(
        model or estimator.model, x, y, scoring=scoring, n_repeats=2, seed=3, **fields
    )
    baseline = get_scorer(scoring)(estimator, x, y)
    means = {each.feature: each.mean for each in outcome.results[0].importances}
    order = getattr(x, "columns", outcome.wiring.features)
    assert np.abs(expected.importances_mean).max() > 0.005
    close = {"abs": tolerance * max(1, abs(baseline))}
    assert outcome.baseline[scoring] == pytest.approx(baseline, **close)
    assert [means[name] for name in order] == pytest.approx(expected.importances_mean, **close)
    assert outcome.results[0].engine_note is None
    return outcome


def forest(kind=ensemble.RandomForestClassifier):
    return kind(10, max_depth=4, random_state=0)


def logistic():
    return linear_model.LogisticRegression()


CLASSIFIERS = {
    "stacking": ensemble.StackingClassifier([("f", forest()), ("l", logistic())], cv=2),
    "soft voting": ensemble.VotingClassifier(
        [("f", forest()), ("l", logistic())], voting="soft", flatten_transform=False
    ),
    "pca": make_pipeline(PCA(4), logistic()),
    "gaussian naive bayes": naive_bayes.GaussianNB(),
    "bernoulli naive bayes": naive_bayes.BernoulliNB(),
    "discriminant": LinearDiscriminantAnalysis(),
    "extra trees": forest(ensemble.ExtraTreesClassifier),
    "multiclass boosting": ensemble.GradientBoostingClassifier(n_estimators=8, random_state=0),
    "adaboost": ensemble.AdaBoostClassifier(n_estimators=6, random_state=0),
    "bagging": ensemble.BaggingClassifier(DecisionTreeClassifier(max_depth=3), 4, random_state=0),
    "one against the rest": OneVsRestClassifier(logistic()),
    "binned": make_pipeline(preprocessing.KBinsDiscretizer(3, encode="onehot-dense"), logistic()),
    "scaled forest": make_pipeline(preprocessing.MinMaxScaler(), forest()),
}


@pytest.mark.parametrize("scoring", ["neg_brier_score", "f1_macro"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers(name, scoring):
    labels = np.array([3, 5, 8])[GRAPE]
    model = export(CLASSIFIERS[name].fit(WINE[::2], labels[::2]), WINE)
    assert_matches(ExportedClassifier(model, [3, 5, 8]), WINE[1::2], labels[1::2], scoring)


@pytest.mark.parametrize(
    "estimator",
    [
        svm.SVC(),
        svm.LinearSVC(),
        linear_model.RidgeClassifier(),
        ensemble.VotingClassifier([("f", forest()), ("l", logistic())], flatten_transform=False),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_classifiers_without_probabilities(estimator):
    model = export(estimator.fit(WINE[::2], GRAPE[::2]), WINE)
    assert_matches(ExportedClassifier(model, [0, 1, 2]), WINE[1::2], GRAPE[1::2], "accuracy")


@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy", "roc_auc_ovr"])
@pytest.mark.parametrize(("classes", "depth"), [(2, 1), (2, 3), (3, 1), (3, 3)])
def test_trees_that_vote_are_one_forest(classes, depth, scoring):
    labels = (GRAPE + (np.arange(len(GRAPE)) % 11 == 0)) % classes  # Noise keeps boosting going.
    native = ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=depth), random_state=0)
    model = export(native.fit(WINE[::2], labels[::2]), WINE)
    oracle = ExportedClassifier(model, list(range(classes)))
    result = assert_matches(oracle, WINE[1::2], labels[1::2], scoring).results[0]
    assert (result.engine, result.engine_note) == ("trees", None)


def test_trees_that_vote_have_exact_shapley_values():
    x, labels = WINE[:, :5], GRAPE % 2
    model = export(ensemble.AdaBoostClassifier(random_state=0).fit(x, labels), x)
    methods = [{"method": "shap", "rows": 5, "algorithm": each} for each in ("tree", "exact")]
    by_structure, by_coalitions = explain(model, x, methods=methods).results
    np.testing.assert_allclose(by_structure.bulk["values"], by_coalitions.bulk["values"], atol=1e-6)


REGRESSORS = {
    "stacking": ensemble.StackingRegressor(
        [("f", forest(ensemble.RandomForestRegressor)), ("r", linear_model.Ridge())], cv=2
    ),
    "polynomial": make_pipeline(preprocessing.PolynomialFeatures(2), linear_model.Ridge(0.1)),
    "poisson": linear_model.PoissonRegressor(alpha=0.01),
    "adaboost": ensemble.AdaBoostRegressor(DecisionTreeRegressor(max_depth=2), n_estimators=5),
}


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressors(name):
    model = export(REGRESSORS[name].fit(DIABETES[:300], PROGRESSION[:300]), DIABETES)
    assert_matches(ExportedRegressor(model), DIABETES[300:], PROGRESSION[300:], "r2")


@pytest.mark.parametrize(
    ("estimator", "convert"),
    [
        (XGBClassifier(n_estimators=8, n_jobs=1), onnxmltools.convert_xgboost),
        (LGBMClassifier(n_estimators=8, n_jobs=1, verbose=-1), onnxmltools.convert_lightgbm),
    ],
    ids=["xgboost", "lightgbm"],
)
def test_multiclass_boosting(estimator, convert):
    ports = [("x", FloatTensorType([None, 13]))]
    model = convert(estimator.fit(WINE[::2], GRAPE[::2]), initial_types=ports).SerializeToString()
    oracle = ExportedClassifier(model, [0, 1, 2])
    assert (
        assert_matches(oracle, WINE[1::2], GRAPE[1::2], "neg_log_loss").results[0].engine == "trees"
    )


def test_the_link_after_the_trees_is_applied():
    native = LGBMRegressor(objective="poisson", n_estimators=20, n_jobs=1, verbose=-1)
    ports = [("x", FloatTensorType([None, 10]))]
    model = onnxmltools.convert_lightgbm(native.fit(DIABETES, PROGRESSION), initial_types=ports)
    assert "Exp" in {node.op_type for node in model.graph.node}
    oracle = ExportedRegressor(model.SerializeToString())
    outcome = assert_matches(oracle, DIABETES, PROGRESSION, "neg_mean_poisson_deviance")
    assert outcome.results[0].engine == "trees"


def customers():
    random = np.random.default_rng(0)
    words = np.array(["Good", "bad", "FINE", "awful", "the", "service", "Écran"])
    x = pd.DataFrame(
        {
            "plan": random.choice(["basic", "plus", "NA"], 150).astype(object),
            "age": random.normal(40, 9, 150).astype(np.float32),
            "review": [" ".join(random.choice(words, 3)) for _ in range(150)],
        }
    )
    odds = (x.plan == "plus") * 2.0 + (x.age - 40) / 9 - 2 * x.review.str.contains("bad")
    return x, np.where(odds + random.normal(size=150) > 0, "stays", "leaves")


@pytest.mark.parametrize(
    "encoder",
    [
        preprocessing.OrdinalEncoder(),
        preprocessing.TargetEncoder(),
        preprocessing.OneHotEncoder(drop="first"),
    ],
    ids=lambda encoder: type(encoder).__name__,
)
def test_encoded_strings(encoder):
    x, y = customers()
    x = x.drop(columns="review")
    encode = make_column_transformer((encoder, ["plan"]), remainder="passthrough")
    model = export(make_pipeline(encode, forest()).fit(x, y), x)
    outcome = assert_matches(ExportedClassifier(model, ["leaves", "stays"]), x, y, "roc_auc")
    assert outcome.results[0].engine == "trees"
    assert not [finding for finding in outcome.findings if finding.severity == "warning"]


def test_a_text_pipeline_runs_without_its_locale():
    x, y = customers()
    x = x.drop(columns="plan")
    encode = make_column_transformer((TfidfVectorizer(), "review"), remainder="passthrough")
    pipeline = make_pipeline(encode, logistic()).fit(x, y)
    portable = export(pipeline, x, options={TfidfVectorizer: {"locale": "C.UTF-8"}})
    foreign = export(pipeline, x, options={TfidfVectorizer: {"locale": "xx_XX.UTF-8"}})
    for model in (export(pipeline, x), foreign):
        assert_matches(ExportedClassifier(portable, ["leaves", "stays"]), x, y, "roc_auc", model)


def network():
    hidden = np.random.default_rng(0).normal(size=(13, 24)) / 3
    last = logistic().fit(np.maximum(WINE @ hidden, 0), GRAPE)
    body = "h = MatMul(x, w1) a = Relu(h) z = MatMul(a, w2) y = Add(z, b)"
    signature = "(float[N, 13] x) => (float[N, 3] y)"
    return onnx.load_from_string(
        graph(signature, body, w1=hidden, w2=last.coef_.T, b=last.intercept_)
    )


def test_a_dynamically_quantized_network_is_run_one_row_at_a_time(tmp_path):
    quantization.quantize_dynamic(network(), tmp_path / "model.onnx")
    oracle = ExportedClassifier(
        (tmp_path / "model.onnx").read_bytes(), [0, 1, 2], batch=1, logits=True
    )
    assert assert_matches(oracle, WINE[::3], GRAPE[::3], "neg_log_loss").wiring.batch_size == 1


def test_a_statically_quantized_network(tmp_path):
    class Calibration(quantization.CalibrationDataReader):
        batches = iter([{"x": WINE}])

        def get_next(self):
            return next(self.batches, None)

    quantization.quantize_static(network(), tmp_path / "model.onnx", Calibration())
    oracle = ExportedClassifier((tmp_path / "model.onnx").read_bytes(), [0, 1, 2], logits=True)
    assert assert_matches(oracle, WINE, GRAPE, "neg_log_loss").wiring.batch_size is None


@pytest.mark.parametrize("keep_io_types", [False, True])
def test_a_half_precision_network(keep_io_types):
    model = convert_float_to_float16(network(), keep_io_types=keep_io_types).SerializeToString()
    oracle = ExportedClassifier(model, [0, 1, 2], logits=True)
    assert_matches(oracle, WINE, GRAPE, "neg_log_loss", tolerance=1e-4)


def binned(*before, encode="onehot-dense"):
    bins = preprocessing.KBinsDiscretizer(4, encode=encode, quantile_method="linear")
    return export(make_pipeline(*before, bins, logistic()).fit(WINE, GRAPE), WINE)


def with_gaps():
    gapped = WINE.copy()
    gapped[::7, 0] = np.nan
    return gapped


@pytest.mark.parametrize("encode", ["onehot-dense", "ordinal"])
def test_bins_leave_the_way_to_an_engine_open(encode):
    oracle = ExportedClassifier(binned(SimpleImputer(), encode=encode), np.unique(GRAPE))
    outcome = assert_matches(oracle, with_gaps(), GRAPE, "neg_log_loss")
    assert outcome.results[0].engine == "linear"


def test_a_gap_that_the_export_of_bins_spreads_to_other_features_is_followed():
    oracle = ExportedClassifier(binned(), np.unique(GRAPE))
    model = as_model(oracle.model)
    for x, engine in [(WINE, "linear"), (with_gaps(), "onnxruntime"), (WINE, "linear")]:
        assert assert_matches(oracle, x, GRAPE, "neg_log_loss", model).results[0].engine == engine


def test_so_is_one_in_a_background():
    method = {"method": "shap", "background": (id_ := "dataset_" + "0" * 32), "rows": 3}
    fields = {"methods": [method], "uploads": {id_: with_gaps()}}
    ours, plain = (explain(binned(), WINE, engine=e, **fields) for e in ("auto", "onnxruntime"))
    assert ours.results[0].bulk == plain.results[0].bulk


def test_the_feature_that_spreads_gaps_is_never_called_unused():
    bins = preprocessing.KBinsDiscretizer(4, encode="ordinal", quantile_method="linear")
    model = make_pipeline(bins, DecisionTreeRegressor(max_depth=1)).fit(WINE, WINE[:, 1])
    findings = explain(export(model, WINE), WINE, WINE[:, 1]).findings
    [unused] = (each.features for each in findings if each.code == "unused_feature")
    assert unused == [f"x[{at}]" for at in range(2, 13)]


@pytest.mark.parametrize(
    "steps",
    [
        [preprocessing.KBinsDiscretizer(4, encode="onehot-dense", quantile_method="linear")],
        [preprocessing.Binarizer(), preprocessing.OneHotEncoder(sparse_output=False)],
    ],
)
def test_a_number_that_the_model_puts_in_bins_is_still_a_number(steps):
    x = np.random.default_rng(0).normal(1, 1, (300, 3)).astype(np.float32)
    native = make_pipeline(*steps, linear_model.Ridge()).fit(x, x.sum(axis=1))
    methods = [{"method": "partial_dependence"}, {"method": "occlusion", "rows": "all"}]
    curves, occluded = (r.bulk for r in explain(export(native, x), x, methods=methods).results)
    for curve in curves.curves:
        assert curve["grid"].max() > np.percentile(x, 90)
    typical = np.c_[x[:, :2], np.full(len(x), x[:, 2].mean())]
    drops = native.predict(x) - native.predict(typical)
    np.testing.assert_allclose(occluded["values"][:, 2, 0], drops, atol=1e-5)
