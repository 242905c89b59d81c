"""How a model is fed and read: the right value, or a refusal that names the cause."""

import pickle

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, LinearSVC

from hingeon.core import RefusalError, explain
from hingeon.core.limits import Limits
from tests.exports import Case
from tests.graphs import export, graph, linear

X = np.random.default_rng(0).normal(size=(80, 3)).astype(np.float32)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
WEIGHTS = np.array([2.0, -1.0, 0.5])
VALUE = X @ WEIGHTS
BINARY = (VALUE + np.random.default_rng(1).normal(size=80) > 0).astype(int)
THREE = X.argmax(axis=1)
MSE = "neg_mean_squared_error"


def refusal(code, *arguments, **fields):
    with pytest.raises(RefusalError) as caught:
        explain(*arguments, **fields)
    assert caught.value.code == code, caught.value.detail
    assert ".cc:" not in caught.value.detail
    return caught.value.detail


def by_column(*names):
    ports = ", ".join(f"float[N, 1] {name}" for name in names)
    body = f"x = Concat<axis = 1>({', '.join(names)}) y = MatMul(x, w)"
    return graph(f"({ports}) => (y)", body, w=WEIGHTS[: len(names), None])


def test_a_wide_input_echoes_its_mapping():
    outcome = explain(
        linear(WEIGHTS), FRAME.assign(w=1, price=VALUE), target="Price", sample_weight="w"
    )
    assert outcome.wiring.inputs == {"x": ["a", "b", "c"]}
    assert outcome.wiring.sources["features"] == "inferred"
    assert outcome.baseline[MSE] == pytest.approx(0, abs=1e-12)


def test_features_set_the_order_and_leave_other_columns_out():
    table = FRAME[["c", "a", "b"]].assign(note="text")
    outcome = explain(linear(WEIGHTS), table, VALUE, features=["a", "b", "c"])
    assert outcome.baseline[MSE] == pytest.approx(0, abs=1e-12)
    assert outcome.wiring.ignored_columns == ["note"]
    assert outcome.wiring.sources["features"] == "supplied"


def test_a_wrong_width_names_both_counts_and_the_columns():
    detail = refusal("wrong_width", linear(WEIGHTS), FRAME.assign(id=1), VALUE)
    assert all(part in detail for part in ("takes 3", "but 4", "'a', 'b', 'c', 'id'", "`features`"))


def test_rewritten_names_match_in_any_order_and_keep_the_tables_spelling():
    table = pd.DataFrame({"2nd": X[:, 1], "other": "text", "Delta 15 N (o/oo)": X[:, 0]})
    outcome = explain(by_column("Delta_15_N__o_oo_", "_2nd"), table, X[:, :2] @ WEIGHTS[:2])
    assert outcome.wiring.features == ["Delta 15 N (o/oo)", "2nd"]
    assert outcome.baseline[MSE] == pytest.approx(0, abs=1e-12)


def test_names_that_collide_are_refused_until_inputs_settles_them():
    table = FRAME.set_axis(["a b", "a_b", "c"], axis=1)
    assert "`inputs`" in refusal("ambiguous_inputs", by_column("a_b", "c"), table, VALUE)
    outcome = explain(by_column("a_b", "c"), table, VALUE, inputs={"a_b": ["a b"]})
    assert outcome.wiring.features == ["a b", "c"]


def test_a_named_input_is_never_filled_by_position():
    assert "'age'" in refusal("missing_columns", by_column("a", "b", "age"), FRAME, VALUE)


def test_the_target_may_not_be_an_input():
    refusal("target_is_feature", by_column("a", "b"), FRAME, target="b")


def test_several_wide_inputs_need_their_columns():
    case = Case("torch_embedding_two_inputs")
    assert "`inputs`" in refusal("ambiguous_inputs", case.model, case.data, target="vote")


def test_arrays_fill_the_inputs_of_their_names():
    body = "z = MatMul(second, w) y = Add(z, first)"
    model = graph("(float[N, 1] first, float[N, 3] second) => (y)", body, w=WEIGHTS[:, None])
    outcome = explain(model, {"second": X, "first": X[:, :1]}, VALUE + X[:, 0])
    assert outcome.baseline[MSE] == pytest.approx(0, abs=1e-12)


def test_images_keep_their_axes():
    images = np.random.default_rng(0).normal(size=(9, 2, 4, 3)).astype(np.float32)
    body = "y = ReduceMax<axes = [1, 2, 3]>(x)"
    free = graph("(float[N, 2, H, W] x) => (y)", body)
    assert explain(free, images, images.max(axis=(1, 2, 3))).baseline[MSE] == 0
    refusal("wrong_shape", graph("(float[N, 3, 2, 4] x) => (y)", body), images, np.arange(9))


def test_an_input_without_a_batch_axis():
    outcome = explain(graph("(float[3] x) => (y)", "y = MatMul(x, w)", w=WEIGHTS), X, VALUE)
    assert outcome.baseline[MSE] == pytest.approx(0, abs=1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_two_outputs_declared_as_one_column():
    native = MLPRegressor(hidden_layer_sizes=4, max_iter=30, random_state=0).fit(X, X[:, :2])
    outcome = explain(export(native, X), X, X[:, :2], scoring="r2")
    assert outcome.baseline["r2"] == pytest.approx(native.score(X, X[:, :2]), abs=1e-5)
    assert "2 values" in refusal("wrong_target_count", export(native, X), X, VALUE, scoring="r2")


@pytest.mark.parametrize("kind", [SVC, LinearSVC])
def test_margins_are_oriented_and_never_taken_for_probabilities(kind):
    native = kind().fit(X, BINARY)
    outcome = explain(export(native, X), X, BINARY, scoring="roc_auc")
    expected = metrics.roc_auc_score(BINARY, native.decision_function(X))
    assert outcome.baseline["roc_auc"] == pytest.approx(expected)
    assert outcome.wiring.output_kind == "margin"
    assert list(explain(export(native, X), X, BINARY).baseline) == ["accuracy"]
    refusal("unsuited_scorer", export(native, X), X, BINARY, scoring="neg_log_loss")


def test_one_logit_looks_like_a_regressor():
    assert "`task`" in refusal("ambiguous_task", linear(WEIGHTS), X, BINARY)
    expected = -metrics.log_loss(BINARY, expit(VALUE))
    for model, link in [(linear(WEIGHTS), "sigmoid"), (linear(WEIGHTS, "Sigmoid"), "identity")]:
        outcome = explain(model, X, BINARY, scoring="neg_log_loss")
        assert outcome.baseline["neg_log_loss"] == pytest.approx(expected, abs=1e-6)
        assert outcome.wiring.link == link
    assert explain(linear(WEIGHTS), X, BINARY, task="regression").wiring.task == "regression"


def test_one_column_within_0_and_1_may_be_either():
    model, x = linear([1.0]), expit(VALUE)[:, None]
    assert "`output_kind`" in refusal(
        "ambiguous_output_kind", model, x, BINARY, task="classification"
    )
    outcome = explain(model, x, BINARY, output_kind="probability")
    expected = -metrics.brier_score_loss(BINARY, x[:, 0])
    assert outcome.baseline["neg_brier_score"] == pytest.approx(expected)
    refusal("conflicting_options", linear(WEIGHTS), X, BINARY, output_kind="probability")


@pytest.mark.parametrize("last", ["", "Softmax", "LogSoftmax"])
def test_several_logits_and_their_links(last):
    outcome = explain(linear(np.eye(3), last), X, THREE, scoring="neg_log_loss")
    expected = -metrics.log_loss(THREE, softmax(X.astype(float), axis=1))
    assert outcome.baseline["neg_log_loss"] == pytest.approx(expected, abs=1e-6)


def test_a_networks_class_names_are_never_guessed():
    names = np.array(["red", "green", "blue"])
    for labels in (names[THREE], THREE + 1):
        assert "`classes`" in refusal("ambiguous_classes", linear(np.eye(3)), X, labels)
    outcome = explain(linear(np.eye(3)), X, names[THREE], classes=list(names), scoring="accuracy")
    assert outcome.baseline["accuracy"] == 1


def test_several_outputs_need_a_choice():
    model = graph("(float[N, 3] x) => (y, z)", "y = MatMul(x, w) z = Neg(y)", w=WEIGHTS[:, None])
    assert "'y', 'z'" in refusal("ambiguous_output", model, X, VALUE)
    assert explain(model, X, -VALUE, output="z").baseline[MSE] == pytest.approx(0, abs=1e-12)
    refusal("unknown_output", model, X, VALUE, output="w")


def test_a_model_that_gives_only_labels():
    model = graph("(float[N, 3] x) => (y)", "y = ArgMax<axis = 1>(x)")
    assert explain(model, X, THREE).baseline == {"accuracy": 1}
    refusal("unsuited_scorer", model, X, THREE, scoring="roc_auc_ovr")


@pytest.mark.parametrize(
    "spelling", [[0.0, 1.0], [False, True], ["0", "1"], ["0.0", "1.0"], ["FALSE", "TRUE"]], ids=str
)
def test_labels_match_by_value(spelling):
    native = LogisticRegression().fit(X, BINARY)
    outcome = explain(export(native, X), X, np.array(spelling)[BINARY], scoring="f1")
    assert outcome.baseline["f1"] == pytest.approx(metrics.f1_score(BINARY, native.predict(X)))


def test_classes_may_be_absent_from_the_data_but_not_from_the_model():
    labels = np.array([3, 5, 8])[THREE]
    native = LogisticRegression().fit(X, labels)
    x, y = X[labels != 5], labels[labels != 5]
    expected = -metrics.log_loss(y, native.predict_proba(x), labels=[3, 5, 8])
    outcome = explain(export(native, X), x, y, scoring="neg_log_loss")
    assert outcome.baseline["neg_log_loss"] == pytest.approx(expected, abs=1e-5)
    detail = refusal("unknown_label", export(native, X), X, np.r_[labels[:-1], 4])
    assert "holds 4" in detail and "row 80" in detail


def test_the_positive_class_is_not_assumed():
    native = LogisticRegression().fit(X, BINARY + 1)
    model, y = export(native, X), BINARY + 1
    assert "`positive_class`" in refusal("positive_class_required", model, X, y, scoring="f1")
    for positive in (1, 2):
        expected = metrics.f1_score(y, native.predict(X), pos_label=positive)
        outcome = explain(model, X, y, scoring="f1", positive_class=str(positive))
        assert outcome.baseline["f1"] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("engine", ["auto", "onnxruntime"])
@pytest.mark.parametrize(
    "native", [LogisticRegression(), MLPClassifier(4, max_iter=5), SVC()], ids=repr
)
def test_nan_in_never_becomes_a_label(native, engine):
    model, table = export(native.fit(X, BINARY), X), FRAME.copy()
    table.loc[17, "b"] = np.nan
    detail = refusal(
        "non_finite_prediction", model, table, BINARY, scoring="accuracy", engine=engine
    )
    assert "row 18" in detail and "'b'" in detail


def test_nan_that_only_a_shuffle_brings_about():
    model = graph("(float[N, 1] a, float[N, 1] b) => (y)", "d = Sub(b, a) y = Sqrt(d)")
    table = FRAME.assign(b=FRAME.a + 0.1)
    assert "group" in refusal("non_finite_prediction", model, table, VALUE)
    assert explain(model, table, VALUE, groups={"both": ["a", "b"]}).results[0].importances


@pytest.mark.parametrize(("column", "code"), [("y", "invalid_target"), ("w", "invalid_weight")])
def test_a_gap_in_the_target_or_the_weights(column, code):
    table = FRAME.assign(y=VALUE, w=1.0)
    table.loc[4, column] = np.nan
    assert "row 5" in refusal(code, linear(WEIGHTS), table, target="y", sample_weight="w")


def test_rows_that_depend_on_their_batch_run_alone():
    body = "m = ReduceMax<axes = [0]>(x) z = Add(x, m) y = MatMul(z, w)"
    outcome = explain(graph("(float[N, 3] x) => (y)", body, w=WEIGHTS[:, None]), X, 2 * VALUE)
    assert outcome.baseline[MSE] == pytest.approx(0, abs=1e-10)
    assert (outcome.wiring.batch_size, outcome.wiring.sources["batch_size"]) == (1, "inferred")
    refusal(
        "batch_dependent_model", graph("(float[8, 3] x) => (y)", body, w=WEIGHTS[:, None]), X, VALUE
    )


def test_sums_that_cancel_are_not_taken_for_rows_that_interact():
    x, y = make_classification(300, 12, n_informative=8, n_classes=5, random_state=1)
    x = (x * 10.0 ** (np.arange(12) % 5) + 3 * 10.0 ** (np.arange(12) % 6)).round(1)
    model = export(LinearDiscriminantAnalysis().fit(x, y), x.astype(np.float32))
    assert explain(model, x, y, dry_run=True).wiring.batch_size is None


def test_dropout_left_on_is_refused():
    body = "d = Dropout(x, rate, on) y = MatMul(d, w)"
    model = graph("(float[N, 3] x) => (y)", body, w=WEIGHTS[:, None], rate=0.3, on=np.array(True))
    assert "dropout" in refusal("random_model", model, X, VALUE)


@pytest.mark.parametrize(("declared", "baked"), [(1, 1), (7, 7), (100, 100), ("N", 1)])
def test_a_fixed_batch_size_changes_no_number(declared, baked):
    body = "r = Reshape(x, shape) y = MatMul(r, w)"
    weights = {"w": WEIGHTS[:, None], "shape": np.array([baked, 3])}
    outcome = explain(graph(f"(float[{declared}, 3] x) => (y)", body, **weights), X, X[:, 0])
    expected = explain(linear(WEIGHTS), X, X[:, 0]).results[0].importances
    assert outcome.wiring.batch_size == baked
    means = [each.mean for each in outcome.results[0].importances]
    assert means == pytest.approx([each.mean for each in expected], abs=1e-5)


def test_missing_weights_are_named():
    case = Case("torch_external_data")
    detail = refusal("missing_model_data", case.model.read_bytes(), case.data, target="target")
    assert "'model.onnx.data'" in detail


def test_weights_are_never_read_from_outside_the_models_folder(tmp_path):
    (tmp_path / "secret").write_bytes(bytes(12))
    (tmp_path / "inner").mkdir()
    for location in ("../secret", str(tmp_path / "secret")):
        model = onnx.load_from_string(linear(WEIGHTS))
        onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
        model.graph.initializer[0].ClearField("raw_data")
        (tmp_path / "inner" / "model.onnx").write_bytes(model.SerializeToString())
        detail = refusal("missing_model_data", tmp_path / "inner" / "model.onnx", X, VALUE)
        assert str(tmp_path) not in detail


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps({"weights": [1]}), "pickle"),
        (b"", "empty"),
        (b"a,b\n1,2\n", "not ONNX"),
        (linear(WEIGHTS)[:40], "cut short"),
        (graph("(float[N, 3] x) => (y)", "y = Relu(x)", opset=99), "99"),
        (graph("(float[N, 3] x) => (y)", "y = Invented(x)"), "Invented"),
        (graph("(float[N, 3] x) => (y)", "y = Add(x, z) z = Relu(y)"), "cycle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_model_is_refused_with_the_cause(content, cause):
    assert cause in refusal("invalid_model", content, X, VALUE)


def test_a_split_on_a_column_past_the_input():
    case = Case("xgb_regression")
    model = onnx.load(case.model)
    next(a for a in model.graph.node[0].attribute if a.name == "nodes_featureids").ints[0] = 10**6
    assert "1000000" in refusal("model_failed", model, case.data, target="target")


@pytest.mark.parametrize(
    "limit", [{"max_repeats": 9}, {"max_shuffled_rows": 799}, {"max_work_seconds": 1e-9}], ids=str
)
def test_work_past_a_limit_names_it(limit):
    detail = refusal("limit_exceeded", linear(WEIGHTS), X, VALUE, limits=Limits(**limit))
    assert f"HINGEON_{next(iter(limit)).upper()}" in detail


def test_a_dry_run_gives_all_but_the_results():
    outcome = explain(linear(WEIGHTS), X, -VALUE, dry_run=True, n_repeats=5000)
    assert outcome.results == []
    assert outcome.baseline[MSE] == pytest.approx(-4 * np.mean(VALUE**2))
    assert "worse_than_constant" in [finding.code for finding in outcome.findings]
    assert outcome.estimate.cpu_seconds > 0
