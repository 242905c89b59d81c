"""Intervals and tests on importances: their coverage, their formula, and their edge cases."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks import coverage
from hingeon.core import explain
from hingeon.core.engines import blocks
from hingeon.core.errors import RefusalError
from hingeon.core.methods import pieces
from hingeon.core.methods.shuffles import shuffles
from hingeon.core.scoring.intervals import q_values
from tests.graphs import linear

WEIGHTS = np.array([2, 0.5, 0.25, 0])
LOGITS = {"task": "classification", "output_kind": "logit"}


def sample(rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 4)).astype(np.float32)
    table = pd.DataFrame(x, columns=list("abcd"))
    return table.assign(y=2 * x[:, 0] + 0.5 * x[:, 1] + random.normal(size=rows))


def figures(table, model=None, **fields):
    outcome = explain(model or linear(WEIGHTS), table, **{"target": "y"} | fields)
    return [
        pd.DataFrame(map(dict, result.importances)).set_index("feature").sort_index()
        for result in outcome.results
    ]


def width(found):
    return (found.ci_high - found.ci_low).to_numpy()


@pytest.mark.parametrize(
    "setting",
    [
        coverage.Setting(False, 200, 5, "clustered"),
        coverage.Setting(True, 200, 5, "weighted"),
    ],
    ids=lambda setting: setting.name,
)
def test_coverage(setting):
    """Over 300 trials one cell is known only to ±2.5%, so the bounds hold for means of cells."""
    covered, rejected, _ = coverage.simulate(
        setting, coverage.true_importances(setting, 200_000), trials=300
    )
    for means in (covered.mean(axis=0), covered.mean(axis=1)):
        assert means.min() >= 0.92
        assert means.max() <= 0.98
    assert rejected.mean() <= 0.07


@pytest.mark.parametrize(("rows", "tolerance"), [(2000, 0.04), (20_000, 0.08)])
def test_the_variance_is_that_over_receivers_and_donors(rows, tolerance):
    table = sample(rows).sort_values("a")  # Buckets taken in turn would be too alike here.
    x, donors = table.to_numpy()[:, :4], shuffles(rows, 5, 0)
    errors = x @ WEIGHTS - table.y.to_numpy()
    (found,) = figures(table, n_repeats=5)
    for at in range(3):
        changes = (errors + WEIGHTS[at] * (x[donors, at] - x[:, at])) ** 2 - errors**2
        both = changes.mean(axis=0) + np.bincount(donors.ravel(), changes.ravel()) / 5
        error = np.sqrt((both.var() - changes.var() / 5) / rows)
        assert width(found)[at] == pytest.approx(2 * 1.96 * error, rel=tolerance)


def test_p_values_agree_with_intervals_and_q_values_with_scipy():
    for seed in range(8):
        (found,) = figures(sample(25, seed))
        assert ((found.p_value < 0.025) == (found.ci_low > 0)).all()
        assert ((found.ci_low <= found["mean"]) & (found["mean"] <= found.ci_high)).all()
        assert list(found.q_value) == pytest.approx(stats.false_discovery_control(found.p_value))
    assert np.isnan(q_values(np.array([0.01, np.nan, 0.5]))).tolist() == [False, True, False]


def test_only_an_unused_feature_gets_an_empty_interval():
    table = sample(300).assign(c=1.0)
    table["y"] = table.y > 0
    for found in figures(table, scoring=["accuracy", "roc_auc", "f1", "neg_log_loss"], **LOGITS):
        assert list(found.loc["d", ["mean", "ci_low", "ci_high", "p_value"]]) == [0, 0, 0, 1]
        assert list(found.loc["c", ["mean", "p_value"]]) == [0, 1]
        assert -found.ci_low.c == found.ci_high.c >= 2 / 300
    assert figures(table, scoring="accuracy", **LOGITS)[0].ci_high.c == pytest.approx(3 / 300)


def test_one_changed_row_is_no_surer_than_none():
    table = sample(300).assign(c=0.0)
    table["y"] = table.a * 2 + table.b / 2 > 0
    table.loc[0, "c"] = 100
    (found,) = figures(table, scoring="accuracy", **LOGITS)
    assert found["std"].c > 0
    assert width(found)[2] >= 2 * 3 / 300


def test_a_ratio_is_tested_against_one():
    (found,) = figures(sample(400), methods=[{"method": "permutation", "compare": "ratio"}])
    assert found.ci_low.a > 1 and found.p_value.a < 1e-6
    assert found.p_value.c > 0.05
    assert list(found.loc["d", ["ci_low", "ci_high", "p_value"]]) == [1, 1, 1]


def test_no_interval_where_none_is_sound_or_wanted():
    off = {"methods": [{"method": "permutation", "intervals": False}]}
    without = figures(sample(100), **off)
    for found in figures(sample(100), scoring=["neg_median_absolute_error", "neg_max_error"]):
        without.append(found)
    for found in without:
        assert found[["ci_low", "ci_high", "p_value", "q_value"]].isna().all(axis=None)
    assert list(without[0]["mean"]) == list(figures(sample(100))[0]["mean"])


@pytest.mark.parametrize(
    ("outputs", "pair", "fields"),
    [
        (2, ["r2", "explained_variance"], {}),
        (1, ["balanced_accuracy", "recall_macro"], LOGITS),
        (1, ["accuracy", "f1_micro"], LOGITS),
    ],
)
def test_row_losses_and_influences_give_like_intervals_for_like_scorers(outputs, pair, fields):
    table = sample(2000).assign(w=np.arange(2000) % 3 + 1)
    model, target = linear(WEIGHTS), "y"
    if outputs == 2:
        table["z"] = 10 * table.b + np.random.default_rng(1).normal(size=2000)
        model, target = linear(np.c_[WEIGHTS, [0, 10, 0, 0]]), ["y", "z"]
    else:
        table["y"] = table.y > 1.5
    first, second = figures(table, model, target=target, scoring=pair, sample_weight="w", **fields)
    assert width(first) == pytest.approx(width(second), rel=0.05)


def test_copies_of_rows_are_no_evidence_once_clustered():
    table = sample(250)
    copies = table.assign(customer=[f"c{at}" for at in range(250)]).iloc[np.arange(2250) % 250]
    (once,) = figures(table, n_repeats=30)
    (naive,), (clustered,) = figures(copies.iloc[:, :5]), figures(copies, cluster="customer")
    assert list(clustered["mean"]) == list(naive["mean"])
    assert width(clustered) == pytest.approx(width(once), rel=0.1)
    assert width(naive) == pytest.approx(width(once) / 3, rel=0.2)


def test_a_feature_may_mark_the_clusters():
    table = sample(200).assign(d=np.arange(200) // 4)
    (found,), (apart,) = figures(table, cluster="d"), figures(table.assign(e=table.d), cluster="e")
    assert found.equals(apart)


@pytest.mark.parametrize(
    ("column", "words"), [("same", "one cluster"), ([1, None, 2, 3], "empty or not finite")]
)
def test_clusters_that_mean_nothing_are_refused(column, words):
    with pytest.raises(RefusalError, match=words):
        figures(sample(4).assign(k=column), cluster="k")


@pytest.mark.parametrize("scoring", [["neg_log_loss", "balanced_accuracy"], ["roc_auc", "f1"]])
def test_the_way_work_is_cut_changes_no_interval(monkeypatch, scoring):
    table = sample(2500).assign(w=np.arange(2500) % 3)
    table["y"] = table.y > 0
    methods = ["permutation", "conditional_permutation"]
    fields = {"scoring": scoring, "sample_weight": "w", "n_repeats": 34, "methods": methods}
    whole = figures(table, **fields, **LOGITS)
    monkeypatch.setattr(pieces, "_SHORTEST", 1e-5)
    monkeypatch.setattr(blocks, "_MOST_ROWS", 96)
    for one, other in zip(whole, figures(table, **fields, **LOGITS), strict=True):
        for name in ("ci_low", "ci_high", "p_value"):
            assert list(one[name]) == pytest.approx(list(other[name]), rel=1e-9, abs=1e-12)


def test_over_http(service):
    table = sample(120).assign(shop=np.arange(120) // 3, region=np.arange(120) % 4)
    methods = ["permutation", "model_reliance"]
    methods += [{"method": "conditional_permutation", "within": "region"}]
    spec = {"target": "y", "cluster": "shop", "methods": methods}
    response = service.post(
        "/v1/jobs",
        files={"model": linear(WEIGHTS), "data": table.to_csv(index=False).encode()},
        data={"spec": json.dumps(spec)},
        headers={"Prefer": "wait=60"},
    )
    assert response.status_code == 200, response.text
    for result, expected in zip(response.json()["results"], figures(table, **spec), strict=True):
        top = result["importances"][0]
        for name in ("mean", "ci_low", "ci_high", "p_value", "q_value"):
            assert top[name] == pytest.approx(expected[name][top["feature"]], rel=1e-4)
