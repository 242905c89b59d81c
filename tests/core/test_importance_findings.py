"""Findings that are drawn from the importances."""

import numpy as np
import pandas as pd
import pytest

from hingeon.core import explain
from tests.graphs import graph, linear

_random = np.random.default_rng(0)
X = pd.DataFrame(_random.normal(size=(800, 4)).astype(np.float32), columns=list("abcd"))
NOISE = _random.normal(size=800)
SEVERAL = {
    "methods": ["permutation", "model_reliance", "permutation"],
    "scoring": ["r2", "neg_mean_absolute_error"],
}


def findings(weights, noise=1.0, **fields):
    return explain(linear(weights), X, X.to_numpy() @ weights + noise * NOISE, **fields).findings


def coded(code, found):
    return [finding for finding in found if finding.code == code]


def test_a_clear_ranking_has_no_findings():
    assert findings([3, 2.2, 1.4, 0.7], **SEVERAL) == []


def test_neighbours_that_cannot_be_told_apart_are_named_once():
    (finding,) = coded("ranking_uncertain", findings([3, 2, 2, 0.5], **SEVERAL))
    assert (finding.severity, sorted(finding.features)) == ("note", ["b", "c"])


def test_the_order_among_unimportant_features_is_no_finding():
    assert not coded("ranking_uncertain", findings([3, 2, 0.01, 0.01]))


@pytest.mark.parametrize(("noise", "severity"), [(0.05, "warning"), (3, "note")])
def test_a_dominant_feature_is_a_warning_if_the_model_is_nearly_perfect(noise, severity):
    (finding,) = coded("dominant_feature", findings([0.2, 5, 0.2, 0.1], noise, **SEVERAL))
    assert (finding.severity, finding.features) == (severity, ["b"])


@pytest.mark.parametrize("fields", [{"only": ["a", "c", "d"]}, {"groups": {"ab": ["a", "b"]}}])
def test_dominance_is_not_judged_from_some_features_or_of_a_group(fields):
    assert not coded("dominant_feature", findings([1, 5, 0.1, 0.1], **fields))


def test_all_zero_under_accuracy_with_a_rare_class():
    model = graph(
        "(float[N, 4] x) => (y)", "z = MatMul(x, w) y = Add(z, b)", w=[[0.5]] * 4, b=[-6.0]
    )
    y = X.sum(axis=1) + NOISE > 3.7
    fields = {"task": "classification", "output_kind": "logit"}
    found = explain(model, X, y, scoring=["accuracy", "f1"], **fields).findings
    (finding,) = coded("all_zero", found)
    assert finding.severity == "warning"
    assert "predicted class" in finding.message and "neg_brier_score" in finding.message
    assert not coded("all_zero", explain(model, X, y, **fields).findings)


def test_all_zero_by_proof_is_a_note():
    ratio = [{"method": "permutation", "compare": "ratio"}]
    (finding,) = coded("all_zero", findings([1, 1, 0, 0], only=["c", "d"], methods=ratio))
    assert finding.severity == "note"
    assert "is 1. The graph never uses" in finding.message
