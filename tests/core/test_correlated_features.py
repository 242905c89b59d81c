"""Automatic groups, and the finding that suggests them."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.stats.contingency import association, crosstab
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from hingeon.core import explain
from hingeon.core.correlation import associations, clusters
from hingeon.core.errors import RefusalError
from hingeon.core.limits import Limits
from tests.graphs import export, graph, linear

SURVEY = {"dry_run": True, "methods": ["coefficients"]}


def table(rows=600):
    """b falls as a grows, far from linearly; d is a noisy c; e stands alone."""
    a, c, e, noise = np.random.default_rng(0).normal(size=(4, rows))
    x = pd.DataFrame({"a": a, "b": np.exp(-2 * a), "c": c, "d": c + 0.3 * noise, "e": e})
    return x.assign(y=x.sum(axis=1))


def notes(outcome):
    return [finding for finding in outcome.findings if finding.code == "correlated_features"]


def test_a_texts_padding_is_no_reason_to_group():
    folder = Path(__file__).parents[1] / "networks" / "transformer"
    arrays = {n: np.tile(v, (50, 1)) for n, v in np.load(folder / "data.npz").items()}
    assert not notes(explain(folder / "dynamo.onnx", arrays, methods=["attention_rollout"]))


@pytest.mark.parametrize(("side", "noted"), [(8, True), (32, False)])
def test_only_a_small_images_pixels_are_worth_grouping(side, noted):
    model = graph(f"(float[N, {side}, {side}] x) => (y)", "y = ReduceMean<axes=[1, 2]>(x)")
    shades = np.random.default_rng(0).normal(size=(100, 1, 1)) + np.zeros((side, side))
    assert bool(notes(explain(model, shades, methods=["occlusion"]))) == noted


def test_numbers_get_spearmans_correlation_ties_included():
    random = np.random.default_rng(1)
    x = (random.normal(size=(6, 6)) @ random.normal(size=(6, 300))).round()
    assert associations(x, []) == pytest.approx(abs(stats.spearmanr(x.T).statistic), abs=1e-5)


def test_categories_get_cramers_v_and_the_correlation_ratio():
    random = np.random.default_rng(2)
    kind = random.integers(4, size=4000)
    alike = np.where(random.random(4000) < 0.8, kind, random.integers(6, size=4000))
    number = np.array([0, 3, -3, 1])[kind] + random.normal(size=4000)
    matrix = associations(number[None], [kind, alike.astype(str).astype(object)])
    ratio = stats.kruskal(*(number[kind == level] for level in range(4))).statistic / 3999
    assert matrix[0, 1] == pytest.approx(np.sqrt(ratio), abs=1e-3)
    assert matrix[1, 2] == pytest.approx(association(crosstab(kind, alike).count), abs=1e-3)


@pytest.mark.parametrize("seed", range(20))
def test_clusters_are_scipys_average_linkage(seed):
    random = np.random.default_rng(seed)
    matrix = abs(np.corrcoef(random.normal(size=(40, 3)) @ random.normal(size=(3, 50))))
    labels = fcluster(linkage(squareform(1 - matrix, checks=False), "average"), 0.3, "distance")
    expected = [np.flatnonzero(labels == label).tolist() for label in set(labels)]
    assert clusters(matrix, 0.7) == sorted(each for each in expected if len(each) > 1)


def test_auto_gives_the_numbers_of_the_groups_that_the_wiring_shows():
    found = explain(linear([1] * 5), table(), target="y", groups="auto")
    assert found.wiring.groups == {"a + b": ["a", "b"], "c + d": ["c", "d"]}
    assert found.wiring.sources["groups"] == "inferred"
    stated = explain(linear([1] * 5), table(), target="y", groups=found.wiring.groups)
    assert found.results[0].importances == stated.results[0].importances
    assert not notes(found) and not notes(stated)


@pytest.mark.parametrize("name", ["d", "c + d"])
def test_only_takes_an_automatic_group_or_a_member(name):
    outcome = explain(linear([1] * 5), table(), target="y", groups="auto", only=[name])
    assert [each.feature for each in outcome.results[0].importances] == ["c + d"]


def test_an_automatic_group_never_takes_a_features_name():
    data = table().rename(columns={"e": "a + b"})
    outcome = explain(linear([1] * 5), data, target="y", groups="auto")
    assert len(outcome.results[0].importances) == 3


def test_the_suggested_group_can_be_pasted():
    first, second = notes(explain(linear([1] * 5), table(), target="y"))
    assert (first.severity, first.features, second.features) == ("note", ["a", "b"], ["c", "d"])
    groups = json.loads(re.search(r"\{.*\}", first.message)[0])
    assert notes(explain(linear([1] * 5), table(), target="y", groups=groups)) == [second]


@pytest.mark.parametrize("weights", [[1, 0, 0, 1, 1], [0] * 5])
def test_an_unused_feature_hides_nothing(weights):
    assert not notes(explain(linear(weights), table(), target="y"))


def test_text_clusters_with_text_and_with_numbers():
    random = np.random.default_rng(3)
    city = random.integers(12, size=800)
    x = pd.DataFrame(
        {
            "city": [f"c{each}" for each in city],
            "region": [f"r{each % 3}" for each in city],
            "rain": (city % 3 == 1) * 9.0 - (city % 3 == 2) * 9 + random.normal(size=800),
            "shop": [f"s{each}" for each in random.integers(200, size=800)],
            "till": [f"t{each}" for each in random.integers(30, size=800)],
        }
    )
    words = ["city", "region", "shop", "till"]
    encode = make_column_transformer((OneHotEncoder(), words), remainder="passthrough")
    y = random.normal(size=800)
    model = export(make_pipeline(encode, Ridge()).fit(x, y), x)
    groups = explain(model, x, y, groups="auto", **SURVEY).wiring.groups
    assert list(groups.values()) == [["city", "region", "rain"]]


def test_missing_values_do_not_hide_a_copy():
    x = np.random.default_rng(4).normal(size=(3, 200))
    x[1], x[2] = x[0], np.nan
    x[0, :10] = x[1, 10:20] = np.nan
    assert clusters(associations(x, []), 0.7) == [[0, 1]]


@pytest.mark.parametrize(("rows", "density"), [(2, 1), (8, 1), (20, 1), (500, 0.004), (60, 0.1)])
def test_chance_makes_no_groups(rows, density):
    random = np.random.default_rng(rows)
    x = random.normal(size=(rows, 400)) * (random.random((rows, 400)) < density)
    assert not explain(linear([1] * 400), x, groups="auto", **SURVEY).wiring.groups


def test_wide_tables_are_bounded_and_say_so():
    x = np.random.default_rng(5).normal(size=(100, 600))
    x[:, 1] = x[:, 0]
    [note] = notes(explain(linear([1] * 600), x, **SURVEY))
    assert "first 512 features" in note.message
    with pytest.raises(RefusalError, match="MAX_CLUSTERED_FEATURES"):
        explain(linear([1] * 600), x, groups="auto", limits=Limits(max_clustered_features=599))


def test_auto_as_a_form_field_in_a_sharded_job(service):
    data = table(60_000)
    files = {"model": linear([1] * 5), "data": data.to_parquet()}
    fields = {"target": "y", "groups": "auto", "engine": "onnxruntime"}
    job = service.post("/v1/jobs", files=files, data=fields, headers={"Prefer": "wait"}).json()
    expected = explain(files["model"], data, **fields)
    assert job["wiring"]["groups"] == expected.wiring.groups
    assert {each["feature"]: each["mean"] for each in job["results"][0]["importances"]} == (
        pytest.approx({each.feature: each.mean for each in expected.results[0].importances})
    )
