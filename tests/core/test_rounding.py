"""Where the last digits of a prediction could decide a rank, or pass for an effect."""

from functools import cache

import numpy as np
import pytest
from onnx import helper, load_from_string
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hingeon.core import explain
from tests.graphs import export
from tests.oracle import ExportedClassifier

X, Y = load_breast_cancer(return_X_y=True)
X = X.astype(np.float32)
ROWS, LABELS = X[1::2], Y[1::2]
OVERCONFIDENT = {
    "trees": GradientBoostingClassifier(n_estimators=300, learning_rate=0.5, random_state=0),
    "linear": LogisticRegression(C=1e4, max_iter=1000),
    "dense": MLPClassifier(learning_rate_init=0.03, max_iter=500, random_state=0),
}


@cache
def fitted(engine):
    return make_pipeline(StandardScaler(), OVERCONFIDENT[engine]).fit(X[::2], Y[::2])


def with_softmax(model):
    proto = load_from_string(model)
    for node in proto.graph.node:
        for found in node.attribute:
            if found.name == "post_transform":
                found.CopyFrom(helper.make_attribute(found.name, "SOFTMAX"))
    return proto.SerializeToString()


def assert_as_scikit_learn(outcome, estimator, scoring, tolerance):
    options = {"scoring": scoring, "n_repeats": 2, "random_state": 0}
    expected = permutation_importance(estimator, ROWS, LABELS, **options).importances_mean
    means = {each.feature: each.mean for each in outcome.results[0].importances}
    got = [means[name] for name in outcome.wiring.features]
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance)


def severities(outcome):
    return [each.severity for each in outcome.findings if each.code == "clipped_probabilities"]


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision"])
@pytest.mark.parametrize(
    ("engine", "change"), [*((name, bytes) for name in OVERCONFIDENT), ("linear", with_softmax)]
)
def test_saturated_rows_rank_as_in_onnxruntime(engine, change, scoring):
    model = change(export(fitted(engine), X))
    fast, plain = (
        explain(model, ROWS, LABELS, scoring=scoring, n_repeats=2, engine=name)
        for name in ("auto", "onnxruntime")
    )
    assert fast.results[0].engine == engine
    assert fast.baseline == pytest.approx(plain.baseline, abs=1e-4)
    assert_as_scikit_learn(fast, ExportedClassifier(model, [0, 1]), scoring, 1e-4)
    assert severities(fast) == ["warning"]


def test_scores_before_the_link_rank_as_in_the_original_model():
    native = fitted("linear")
    model = export(native, X, options={LogisticRegression: {"raw_scores": True}})
    outcome = explain(model, ROWS, LABELS, scoring="average_precision", n_repeats=2)
    assert_as_scikit_learn(outcome, native, "average_precision", 1e-4)
    assert not severities(outcome)


def test_a_unanimous_forest_is_not_called_saturated():
    model = export(RandomForestClassifier(8, random_state=0).fit(X[::2], Y[::2]), X)
    assert not severities(explain(model, ROWS, LABELS, scoring="roc_auc", n_repeats=1))


@pytest.mark.parametrize("proved", [True, False])
@pytest.mark.parametrize("classes", [3, 4, 10])
def test_a_feature_that_changes_no_prediction_has_no_importance(classes, proved):
    """Unproved, it has a weight but only one value."""
    x, y = make_classification(
        1200, 8, n_informative=6, n_classes=classes, n_clusters_per_class=1, random_state=0
    )
    x = x.astype(np.float32)
    x[slice(600) if proved else slice(600, None), 7] = 0
    model = export(LogisticRegression().fit(x[:600], y[:600]), x)
    scoring = [f"roc_auc_{kind}{end}" for kind in ("ovo", "ovr") for end in ("", "_weighted")]
    outcome = explain(
        model, x[600:], y[600:], scoring=[*scoring, "average_precision", "neg_log_loss"]
    )
    for result in outcome.results:
        [last] = (each for each in result.importances if each.feature == "x[7]")
        assert (last.mean, last.std, last.p_value) == (0, 0, 1), result.scoring
        assert (last.ci_low == last.ci_high == 0) == proved, result.scoring
