"""Permutation importance as a library call, against scikit-learn and plain loops."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.metrics import get_scorer

from hingeon.core import RefusalError, as_model, explain
from hingeon.core.engines import blocks
from hingeon.core.methods import pieces
from hingeon.core.methods.shuffles import shuffles
from tests.graphs import export
from tests.oracle import ExportedClassifier

X, Y = make_classification(700, 6, n_informative=4, random_state=0)
X = X.astype(np.float32)
FILE = export(RandomForestClassifier(12, random_state=0).fit(X[:400], Y[:400]), X)
MODEL, ORACLE = as_model(FILE), ExportedClassifier(FILE, [0, 1])
X, Y = X[400:], Y[400:]
TABLE = pd.DataFrame(X, columns=list("abcdef")).assign(label=Y)
SCORERS = ["neg_brier_score", "neg_log_loss", "accuracy", "roc_auc"]
both_engines = pytest.mark.parametrize("engine", ["auto", "onnxruntime"])


def repeats(outcome, index=0):
    return {each.feature: each.repeats for each in outcome.results[index].importances}


def test_the_shuffles_are_scikit_learns():
    assert shuffles(6, 3, 42).tolist() == [
        [4, 0, 5, 2, 1, 3],
        [2, 0, 1, 5, 4, 3],
        [2, 0, 3, 4, 1, 5],
    ]


@both_engines
def test_several_scorers_with_weights(engine):
    weights = np.random.default_rng(0).integers(4, size=len(Y))
    expected = permutation_importance(
        ORACLE, X, Y, scoring=SCORERS, n_repeats=3, random_state=7, sample_weight=weights
    )
    fields = {"scoring": SCORERS, "n_repeats": 3, "seed": 7, "sample_weight": "w", "engine": engine}
    outcome = explain(MODEL, TABLE.assign(w=weights), target="label", **fields)
    assert [result.scoring for result in outcome.results] == SCORERS
    for index, name in enumerate(SCORERS):
        got = [repeats(outcome, index)[feature] for feature in "abcdef"]
        np.testing.assert_allclose(
            got, expected[name].importances, atol=1e-3 if "auc" in name else 1e-6
        )


@both_engines
def test_groups_move_together_over_more_repeats_than_one_pass_holds(engine):
    fields = {"groups": {"pair": ["b", "e"]}, "only": ["pair", "c"], "engine": engine}
    got = repeats(explain(MODEL, TABLE, target="label", n_repeats=35, **fields))
    score = get_scorer("neg_brier_score")
    assert got.keys() == {"pair", "c"}
    for repeat, donors in enumerate(shuffles(len(X), 35, 0)):
        shuffled = X.copy()
        shuffled[:, [1, 4]] = X[donors][:, [1, 4]]
        assert got["pair"][repeat] == pytest.approx(
            score(ORACLE, X, Y) - score(ORACLE, shuffled, Y), abs=1e-6
        )


def test_max_rows_samples_the_baseline_and_the_weights_too():
    table = TABLE.assign(w=np.arange(len(Y)))
    rows = np.sort(np.random.RandomState(5).choice(len(Y), 100, replace=False))
    fields = {"target": "label", "sample_weight": "w", "seed": 5}
    sampled, direct = (
        explain(MODEL, table, max_rows=100, **fields),
        explain(MODEL, table.iloc[rows], **fields),
    )
    assert (sampled.baseline, sampled.results) == (direct.baseline, direct.results)


def test_unit_weights_arrays_and_memory_order_change_nothing():
    plain = repeats(explain(MODEL, TABLE, target="label"))
    assert repeats(explain(MODEL, TABLE.assign(w=1), target="label", sample_weight="w")) == plain
    assert list(repeats(explain(MODEL, np.asfortranarray(X), Y)).values()) == list(plain.values())


def test_a_ratio_divides_the_losses():
    ratio = [{"method": "permutation", "compare": "ratio"}]
    outcome = explain(MODEL, TABLE, target="label", methods=["permutation", *ratio])
    loss = -outcome.baseline["neg_brier_score"]
    assert repeats(outcome, 1)["a"] == pytest.approx(1 + np.array(repeats(outcome)["a"]) / loss)
    with pytest.raises(RefusalError, match="ratio"):
        explain(MODEL, TABLE, target="label", methods=ratio, scoring="roc_auc")


@both_engines
@pytest.mark.parametrize("scoring", ["neg_log_loss", ["roc_auc", "accuracy"]], ids=str)
def test_shards_and_blocks_change_nothing(monkeypatch, engine, scoring):
    fields = {"target": "label", "scoring": scoring, "engine": engine}
    whole = explain(MODEL, TABLE, **fields)
    monkeypatch.setattr(pieces, "piece_count", lambda seconds: 4)
    monkeypatch.setattr(blocks, "_MOST_ROWS", 64)
    monkeypatch.setattr(blocks, "_WHOLE_VALUES", 2000)
    cut = explain(MODEL, TABLE, **fields)
    assert cut.estimate.shards > whole.estimate.shards
    for feature, values in repeats(whole).items():
        assert repeats(cut)[feature] == pytest.approx(values, abs=1e-12)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"groups": {"one": ["a", "b"], "two": ["b"]}}, "invalid_groups"),
        ({"groups": {"a": ["b", "c"]}}, "invalid_groups"),
        ({"groups": {"one": ["label"]}}, "invalid_groups"),
        ({"groups": {"one": ["a", "b"]}, "only": ["a"]}, "unknown_feature"),
        ({"only": ["z"]}, "unknown_column"),
        ({"scoring": "mse"}, "unknown_scorer"),
        ({"scoring": "r2"}, "unsuited_scorer"),
        ({"target": None, "features": list("abcdef")}, "target_required"),
    ],
)
def test_a_request_that_cannot_be_met(fields, code):
    with pytest.raises(RefusalError) as caught:
        explain(MODEL, TABLE, **{"target": "label"} | fields)
    assert caught.value.code == code
