"""Scorers of many classes get predictions in brief, and must still give scikit-learn's numbers."""

from dataclasses import replace

import numpy as np
import onnx.parser
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.datasets import make_blobs
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB

from hingeon.core import explain
from hingeon.core.data import as_table
from hingeon.core.engines.base import Demand
from hingeon.core.engines.briefs import brief_engine
from hingeon.core.engines.judging import DOUBTFUL, Asked, judged
from hingeon.core.engines.linear import LinearPart
from hingeon.core.errors import RefusalError
from hingeon.core.study import EngineChoice
from tests.core.test_engines import study_for, study_of
from tests.families import TABLE
from tests.graphs import export

SCORERS = ["accuracy", "balanced_accuracy", "f1_macro", "neg_brier_score", "neg_log_loss"]


@pytest.mark.parametrize(
    ("name", "labels", "probabilities"),
    [
        ("logistic, 4 classes", True, True),
        ("naive bayes, 5 classes", True, True),
        ("mlp, 8 classes", True, True),
        ("gaussian naive bayes, 4 classes", True, True),
        ("gaussian naive bayes, double", True, False),
        ("one against the rest", True, True),
        ("sgd, 5 classes", True, True),
        ("svc, 4 classes", False, False),
        ("calibrated", False, False),
        ("logistic", False, False),
    ],
)
def test_which_tails_are_skipped(name, labels, probabilities):
    study = study_for(name)
    assert bool(brief_engine(study.engine, Demand(labels=True), None)) == labels
    assert bool(brief_engine(study.engine, Demand(), study.truth.y)) == probabilities


@pytest.mark.parametrize(("rows", "classes"), [(1, 3), (16, 4), (37, 70)])
def test_briefs_are_those_of_the_softmax(rows, classes):
    random = np.random.default_rng(rows)
    scores = random.normal(0, 6, (3, rows, classes)).astype(np.float32)
    truth, labels = random.integers(classes, size=rows), random.permutation(classes)
    briefs = judged(scores[0], scores[1:], Asked.of(labels, 1e-9, truth))
    shares, is_true = softmax(scores.astype(float), axis=-1), truth[:, None] == np.arange(classes)
    np.testing.assert_array_equal(briefs.labels, labels[scores.argmax(axis=-1)])
    np.testing.assert_allclose(briefs.given, shares[:, is_true], 5e-6)
    np.testing.assert_allclose(briefs.others, (shares**2 * ~is_true).sum(axis=-1), 5e-6, 1e-27)


def test_close_and_unsound_scores_are_doubtful():
    scores = np.array([[1, 2, 2.001], [2, 1, 2], [np.nan, 1, 2], [-np.inf, 1, 2], [1, 2, 3]])
    close, any_lead = (judged(scores, scores[:0], Asked.of(np.arange(3), t)) for t in (0.01, 0))
    assert close.labels.tolist() == [[DOUBTFUL] * 4 + [2]]
    assert any_lead.labels.tolist() == [[2, 0, DOUBTFUL, DOUBTFUL, 2]]


@pytest.mark.parametrize("scoring", [*SCORERS, SCORERS])
def test_scikit_learns_numbers(scoring):
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(333, 5)).astype(np.float32), random.uniform(size=333)
    y = np.array(list("gfedcba"))[(x @ random.normal(size=(5, 7))).argmax(axis=1)]
    x = x.astype(float)  # Or scikit-learn's log loss would clip at float32's epsilon.
    model, options = LogisticRegression(C=5).fit(x, y), {"scoring": scoring, "n_repeats": 3}
    expected = permutation_importance(model, x, y, sample_weight=weights, random_state=0, **options)
    table = pd.DataFrame(x).add_prefix("x").assign(w=weights)
    for result in explain(
        export(model, x.astype(np.float32)), table, y, sample_weight="w", **options
    ).results:
        theirs = expected[result.scoring] if scoring == SCORERS else expected
        ours = [each.repeats for each in sorted(result.importances, key=lambda e: e.feature)]
        assert result.engine == "linear"
        np.testing.assert_allclose(ours, theirs.importances, atol=2e-6)


@pytest.mark.parametrize("scoring", ["accuracy", "neg_brier_score", "neg_log_loss"])
@pytest.mark.parametrize(
    "model",
    [
        OneVsRestClassifier(LogisticRegression(C=1e3)),
        SGDClassifier("log_loss", random_state=0),
        GaussianNB(),
    ],
    ids=repr,
)
def test_a_sure_model_gives_onnxruntimes_numbers(model, scoring):
    """Its sigmoids reach 0 and 1, where different sums tie."""
    x, y = make_blobs(600, 6, centers=12, random_state=0)
    x = x.astype(np.float32)
    ours, theirs = (
        explain(export(model.fit(x, y), x), x, y, scoring=scoring, engine=engine).results[0]
        for engine in ("auto", "onnxruntime")
    )
    assert ours.engine == "linear"
    for one, other in zip(ours.importances, theirs.importances, strict=True):
        assert one.repeats == pytest.approx(other.repeats, abs=1e-5)


def layer(tail):
    return onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 13]> layer (float[N, 2] x) => (y) {{
            w = Constant <value = float[2, 3] {{1, -1, 0, 0, 2, -2}}> ()
            sums = MatMul(x, w)  {tail}
        }}""")


@pytest.mark.parametrize(
    "tail",
    [
        "y = Softmax(sums)",
        "y = LogSoftmax(sums)",
        "y = Identity(sums)",
        "twice = Add(sums, sums)  y = Softmax(twice)",
        "once = Softmax(sums)  y = Softmax(once)",
        "top = Constant <value = float {30}> ()  held = Min(sums, top)  y = Softmax(held)",
    ],
)
@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss"])
def test_a_tail_is_taken_for_what_it_is(tail, scoring):
    x = np.random.default_rng(0).normal(size=(400, 2)).astype(np.float32)
    x[[7, 200]] = [[1e13, 1], [40, 25]]
    kind = "probability" if "y = Softmax" in tail else "logit"
    options = {"scoring": scoring, "output_kind": kind, "n_repeats": 2}
    ours, theirs = (
        explain(layer(tail), x, np.arange(400) % 3, engine=engine, **options).results[0]
        for engine in ("auto", "onnxruntime")
    )
    assert ours.engine == "linear"
    for one, other in zip(ours.importances, theirs.importances, strict=True):
        assert one.repeats == pytest.approx(other.repeats, abs=1e-6)


def test_a_sum_that_overflows_only_in_a_swap_is_refused():
    x = np.random.default_rng(0).normal(size=(4000, 2)).astype(np.float32)
    x[1::2] = np.tile([[-3e38, 0], [0, 1e38]], (1000, 1))
    with pytest.raises(RefusalError, match="no finite prediction"):
        explain(layer("y = Softmax(sums)"), x, np.arange(4000) % 3, scoring="accuracy")


@pytest.mark.parametrize("added", ["0", "1e-9"])
def test_a_softmax_that_fails_far_from_zero_keeps_its_tail(added):
    model = layer(f"""
        axes = Constant <value = int64[1] {{1}}> ()  more = Constant <value = float {{{added}}}> ()
        sizes = Exp(sums)  total = ReduceSum(sizes, axes)  safe = Add(total, more)
        y = Div(sizes, safe)""")
    x = np.random.default_rng(0).normal(size=(50, 2))
    study = study_of(
        model, as_table(x, np.arange(50) % 3), {"target": "y", "task": "classification"}
    )
    assert study.choose_engine() == EngineChoice(name="linear", brief=False)


def test_briefs_that_disagree_give_way_to_the_tail(monkeypatch):
    study = study_of(*TABLE["logistic, 4 classes"].make())
    assert study.choose_engine() == EngineChoice(name="linear", brief=True)
    briefs = LinearPart.briefs
    monkeypatch.setattr(
        LinearPart, "briefs", lambda part, *rest: briefs(replace(part, bias=-part.bias), *rest)
    )
    assert study.choose_engine() == EngineChoice(name="linear", brief=False)


@pytest.mark.parametrize("scoring", ["neg_log_loss", ["neg_brier_score", "roc_auc_ovr"]])
def test_gaussians_leave_rows_that_training_never_saw_to_onnxruntime(scoring):
    x, y = make_blobs(2000, 5, centers=4, cluster_std=6, random_state=0)
    x = np.c_[x, np.zeros(len(x))].astype(np.float32)
    model = export(GaussianNB().fit(x, y), x)
    x[301::400, -1] = 1
    ours, theirs = (
        explain(model, x, y, scoring=scoring, engine=engine).results[0]
        for engine in ("auto", "onnxruntime")
    )
    assert ours.engine == "linear"
    for one, other in zip(ours.importances, theirs.importances, strict=True):
        assert one.repeats == pytest.approx(other.repeats, abs=1e-6)
