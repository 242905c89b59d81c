"""Every scorer against scikit-learn's own, on the same predictions."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from hingeon.core.errors import RefusalError
from hingeon.core.model.prediction import Prediction, Reading
from hingeon.core.scoring import labels, make_scorer, probabilities, ranks, regression, task_of
from hingeon.core.scoring.base import ColumnMetric, Truth

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = 61
REGRESSION = list(regression.BUILDERS)
CLASSIFICATION = [name for name in metrics.get_scorer_names() if name not in REGRESSION]
OUR_CLASSIFICATION = [*labels.BUILDERS, *probabilities.BUILDERS, *ranks.BUILDERS]


class Regressor(RegressorMixin, BaseEstimator):
    def predict(self, values):
        return values


class Classifier(ClassifierMixin, BaseEstimator):
    def predict(self, chances):
        return chances.argmax(axis=1)

    def predict_proba(self, chances):
        return chances


def theirs(name, values, truth):
    """scikit-learn's score, or None where it has none."""
    estimator = Classifier() if truth.classes else Regressor()
    estimator.classes_ = np.arange(len(truth.classes))
    weights = {} if truth.given_weights is None else {"sample_weight": truth.given_weights}
    try:
        return metrics.get_scorer(name)(estimator, values, truth.y, **weights)
    except (ValueError, TypeError):
        return None


def predicted(values, truth, kind=None):
    task, usual = ("classification", "probability") if truth.classes else ("regression", "value")
    return Prediction(
        Reading(task, kind or usual, "out", values.shape[-1], truth.classes), {"out": values}
    )


def ours(name, values, truth, kind=None):
    prediction = predicted(values, truth, kind)
    return make_scorer(name, prediction.reading, truth).score(prediction)


def check(name, values, truth):
    if (expected := theirs(name, values, truth)) is None:
        with pytest.raises(RefusalError, match=name):
            ours(name, values, truth)
    else:
        assert ours(name, values, truth) == pytest.approx(expected, rel=1e-10, abs=1e-12), name


def some_weights(random, weighted):
    return random.integers(0, 4, ROWS) * random.random(ROWS) if weighted else None


def regression_case(outputs=1, weighted=False, seed=0):
    random = np.random.default_rng(seed)
    y = random.gamma(2, size=(ROWS, outputs)) * np.arange(1, outputs + 1)
    return y * random.lognormal(0, 0.5, y.shape), Truth(y, some_weights(random, weighted))


def classification_case(classes=2, weighted=False, tied=False, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=ROWS)
    odds = random.integers(1, 4, (ROWS, classes)) if tied else random.random((ROWS, classes))
    odds = odds * (1 + np.eye(classes)[y])
    truth = Truth(y, some_weights(random, weighted), tuple(range(classes)), 1)
    return odds / odds.sum(axis=1, keepdims=True), truth


def test_each_name_is_scikit_learns_and_implies_its_task():
    assert {*REGRESSION, *OUR_CLASSIFICATION} <= set(metrics.get_scorer_names())
    assert task_of(REGRESSION) == "regression"
    assert task_of(CLASSIFICATION) == "classification"
    assert task_of(["r2", "accuracy"]) is None


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("outputs", [1, 3])
def test_regression(outputs, weighted):
    for seed in range(2):
        values, truth = regression_case(outputs, weighted, seed)
        for name in REGRESSION:
            if outputs == 1 or "deviance" not in name:
                check(name, values, truth)


def test_deviances_of_several_outputs_are_averaged():
    values, truth = regression_case(outputs=2)
    apart = [metrics.mean_poisson_deviance(truth.y[:, at], values[:, at]) for at in range(2)]
    assert ours("neg_mean_poisson_deviance", values, truth) == pytest.approx(-np.mean(apart))


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_classification(classes, weighted, tied):
    values, truth = classification_case(classes, weighted, tied)
    for name in CLASSIFICATION:
        check(name, values, truth)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("absent", ["from the target", "from the predictions", "from both"])
def test_labels_with_an_absent_class(absent, weighted):
    values, truth = classification_case(4, weighted)
    if absent != "from the target":
        values[:, 2] = 0
    if absent != "from the predictions":
        truth.y[truth.y == 2] = 0
    for name in labels.BUILDERS:
        check(name, values, truth)


def test_probabilities_and_ranks_with_a_class_absent_from_the_target():
    values, truth = classification_case(4)
    truth.y[truth.y == 2] = 0
    every = {"labels": range(4)}
    areas = [metrics.roc_auc_score(truth.y == each, values[:, each]) for each in (0, 1, 3)]
    for name, expected in {
        "neg_log_loss": -metrics.log_loss(truth.y, values, **every),
        "neg_brier_score": -metrics.brier_score_loss(truth.y, values, **every),
        "d2_log_loss_score": metrics.d2_log_loss_score(truth.y, values, **every),
        "d2_brier_score": metrics.d2_brier_score(truth.y, values, **every),
        "roc_auc_ovr": np.mean(areas),
    }.items():
        assert ours(name, values, truth) == pytest.approx(expected), name


@pytest.mark.parametrize(
    "name",
    ["f1", "precision", "recall", "jaccard", "average_precision", "positive_likelihood_ratio"],
)
def test_the_positive_class_may_be_the_first_and_must_be_known(name):
    values, truth = classification_case(weighted="ratio" not in name)
    first = Truth(truth.y, truth.given_weights, ("no", "yes"), 0)
    mirrored = Truth(1 - truth.y, truth.given_weights, (0, 1), 1)
    assert ours(name, values, first) == pytest.approx(theirs(name, values[:, ::-1], mirrored))
    with pytest.raises(RefusalError) as refusal:
        ours(name, values, Truth(truth.y, None, ("no", "yes")))
    assert refusal.value.code == "positive_class_required"


def test_one_column_and_logits_score_as_the_probabilities_do():
    values, truth = classification_case()
    logits = np.log(values)
    forms = [(values[:, 1:], "probability"), (logits, "logit"), (np.diff(logits), "logit")]
    for name in OUR_CLASSIFICATION:
        for form, kind in forms:
            assert ours(name, form, truth, kind) == pytest.approx(theirs(name, values, truth)), name


def test_probabilities_are_clipped():
    truth = Truth(np.array([0, 1, 1, 0]), None, (0, 1), 1)
    second = np.array([1.0000001, 0, 1.0000001, -1e-8], np.float32)
    clipped = second.astype(float).clip(0, 1)
    for name in probabilities.BUILDERS:
        expected = theirs(name, np.column_stack([1 - clipped, clipped]), truth)
        assert ours(name, second[:, None], truth) == pytest.approx(expected)


@pytest.mark.parametrize(
    "levels",
    [1 - np.arange(9) * 2.0**-53, [-0.0, 0.0, 5e-324, -5e-324], [-1e300, -2, -1, 3, 1e300], [0.5]],
    ids=["last bits", "zeros", "margins", "constant"],
)
def test_ranks_of_awkward_scores(levels):
    _, truth = classification_case(weighted=True)
    scores = np.random.default_rng(1).choice(levels, ROWS)
    for name, peer in [
        ("roc_auc", metrics.roc_auc_score),
        ("average_precision", metrics.average_precision_score),
    ]:
        expected = peer(truth.y, scores, sample_weight=truth.given_weights)
        assert ours(name, scores[:, None], truth, "margin") == pytest.approx(expected, abs=1e-12)


def test_equal_weights_are_none():
    values, truth = regression_case()
    equal = Truth(truth.y, np.full(ROWS, 0.3))
    assert all(ours(name, values, equal) == ours(name, values, truth) for name in REGRESSION)


@pytest.mark.parametrize(
    ("names", "case"),
    [
        (REGRESSION, regression_case(3, weighted=True)),
        (OUR_CLASSIFICATION, classification_case(2, weighted=True, tied=True)),
        (OUR_CLASSIFICATION, classification_case(3, weighted=True)),
    ],
)
def test_influences_are_derivatives_of_scikit_learns_score(names, case):
    values, truth = case
    prediction, step, checked = predicted(values, truth), 1e-6, 0
    direction = np.random.default_rng(2).normal(size=ROWS)
    for name in (name for name in names if theirs(name, values, truth) is not None):
        metric = make_scorer(name, prediction.reading, truth).metric
        if isinstance(metric, ColumnMetric) and metric.influences:
            (score,), (influences,) = metric.influences(prediction[None])
            up, down = (
                theirs(name, values, Truth(truth.y, truth.weights * (1 + nudge), truth.classes))
                for nudge in (step * direction, -step * direction)
            )
            assert score == pytest.approx(theirs(name, values, truth)), name
            assert influences @ direction / ROWS == pytest.approx(
                (up - down) / (2 * step), abs=1e-7
            ), name
            checked += 1
    assert checked >= 2


@pytest.mark.parametrize(
    ("name", "y", "classes", "kind", "words"),
    [
        ("r22", [[1.0], [2.0]], (), "value", "Did you mean 'r2'"),
        ("accuracy", [[1.0], [2.0]], (), "value", "not for regression"),
        ("r2", [0, 1], (0, 1), "probability", "not for classification"),
        ("r2", [[1.0], [1.0]], (), "value", "constant target"),
        ("neg_mean_poisson_deviance", [[-1.0], [1.0]], (), "value", "the lowest is -1"),
        ("neg_mean_gamma_deviance", [[0.0], [1.0]], (), "value", "above 0"),
        ("neg_mean_squared_log_error", [[-1.0], [1.0]], (), "value", "above -1"),
        ("neg_log_loss", [0, 1], (0, 1), "margin", "needs probabilities"),
        ("roc_auc", [0, 1], (0, 1), "label", "only labels"),
        ("roc_auc", [1, 1], (0, 1), "probability", "one class"),
        ("d2_brier_score", [1, 1], (0, 1), "probability", "one class"),
        ("roc_auc", [0, 1], (0, 1, 2), "probability", "roc_auc_ovr"),
        ("f1", [0, 1], (0, 1, 2), "probability", "_macro"),
    ],
)
def test_refusals_name_the_cause(name, y, classes, kind, words):
    with pytest.raises(RefusalError, match=words):
        ours(name, np.full((2, len(classes) or 1), 0.5), Truth(np.array(y), None, classes), kind)
