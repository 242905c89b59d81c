"""Rows, backgrounds, baselines and the bulk, which all local methods share."""

import numpy as np
import pandas as pd
import pytest

from hingeon.core import RefusalError, as_model
from hingeon.core.bulk import Bulk
from hingeon.core.data import as_table
from hingeon.core.limits import Limits
from hingeon.core.methods.local import BaselineOptions, baseline
from hingeon.core.request import Request
from hingeon.core.study import Study
from tests.graphs import linear
from tests.shapley import shap_result

WEIGHTS = np.array([1.0, -2.0, 4.0])
MODEL = linear(WEIGHTS)
X = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])


def against(bulk, means):
    return pytest.approx((WEIGHTS * (X[bulk["rows"]] - means))[..., None], abs=1e-6)


def test_default_samples_are_seeded_and_stated():
    first, again, other = (shap_result(MODEL, X, request={"seed": seed}) for seed in (0, 0, 1))
    assert first == again
    assert first.bulk["rows"].tolist() != other.bulk["rows"].tolist()
    assert (first.row_count, first.background_size) == (100, 100)
    assert first.measured.count("100 rows sampled from 300") == 2


def test_the_json_is_small_and_holds_mean_absolute_values():
    result = shap_result(MODEL, X, rows="all")
    means = np.abs(result.bulk["values"]).mean(axis=(0, 2))
    assert [(each.feature, each.mean) for each in result.importances] == [
        (f"x[{at}]", pytest.approx(means[at])) for at in (2, 1, 0)
    ]
    assert len(result.model_dump_json()) < 2000
    assert np.array_equal(result.bulk["feature_values"], X)


@pytest.mark.parametrize("background", ["all", 1000, list(range(300))])
def test_a_background_is_never_cut(background):
    result = shap_result(MODEL, X, rows=[9, 2, 9], background=background)
    assert (result.background_size, result.bulk["rows"].tolist()) == (300, [9, 2, 9])
    assert result.bulk["values"] == against(result.bulk, X.mean(axis=0))


def test_a_background_dataset_is_matched_by_name_and_used_whole():
    other = (FRAME[:150] + 1)[["c", "a", "b"]].assign(extra=0)
    request = {"uploads": {"dataset_1": other}}
    result = shap_result(MODEL, FRAME, request=request, background="dataset_1")
    assert result.background_size == 150
    assert result.bulk["values"] == against(result.bulk, X[:150].mean(axis=0) + 1)
    request = {"uploads": {"dataset_1": other.drop(columns="b")}}
    with pytest.raises(RefusalError, match=r"`background` dataset .* 'b'"):
        shap_result(MODEL, FRAME, request=request, background="dataset_1")


@pytest.mark.parametrize("algorithm", ["linear", "exact"])
def test_weights_count_in_the_background_and_in_the_importances(algorithm):
    weights = np.arange(300) % 5
    asked = {"rows": 40, "background": list(range(20, 50)), "algorithm": algorithm}
    result = shap_result(MODEL, FRAME.assign(w=weights), request={"sample_weight": "w"}, **asked)
    means = np.average(X[20:50], axis=0, weights=weights[20:50])
    assert result.bulk["values"] == against(result.bulk, means)
    sizes = np.average(abs(result.bulk["values"][:, 2, 0]), weights=weights[result.bulk["rows"]])
    assert result.importances[0].mean == pytest.approx(sizes)


def test_row_numbers_are_the_tables_even_under_max_rows():
    request = {"max_rows": 20}
    listed = shap_result(MODEL, X, request=request, rows=[299, 0], background=[5]).bulk
    assert listed["values"] == against(listed, X[5])
    sampled = shap_result(MODEL, X, request=request).bulk
    assert len(sampled["rows"]) == 20
    assert sampled["values"] == against(sampled, X[sampled["rows"]].mean(axis=0))


def test_a_row_past_the_table_and_a_result_past_the_limit_are_refused():
    with pytest.raises(RefusalError, match=r"row 300, .* from 0 to 299"):
        shap_result(MODEL, X, rows=[300])
    with pytest.raises(RefusalError, match="HINGEON_MAX_RESULT_VALUES"):
        shap_result(MODEL, X, request={"limits": Limits(max_result_values=299)})


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (None, [[2.5, 1, 3]]),
        ("zeros", [[0, 0, 0]]),
        (0, [[1, 1, 2]]),
        ([3, 0], [[4, 0, 4], [1, 1, 2]]),
    ],
)
def test_baselines(given, expected):
    table = pd.DataFrame({"a": [1, 2, 3, 4], "town": list("qrqp"), "c": [2, np.nan, 3, 4]})
    request = Request(categories={"town": list("pqr")})
    study = Study(as_model(MODEL), as_table(table, None), request, Limits(), {})
    rows = baseline(study, BaselineOptions(method="any", baseline=given))
    assert rows.frame.tensors()["x"].tolist() == expected


def test_a_bulk_pages_by_row_and_unfolds_into_a_long_table():
    bulk = Bulk.of(
        rows=("row", [7, 8, 9]),
        features=("feature", ["a", "b"]),
        values=("row feature", [[1, 2], [3, np.nan], [5, 6]]),
        shape=("axis", [2, 1, 1]),
    )
    assert bulk.page(1, 1).lists() == {
        "rows": [8],
        "features": ["a", "b"],
        "values": [[3, None]],
        "shape": [2, 1, 1],
    }
    table = bulk.page(2, None).table()
    assert {name: cells.tolist() for name, cells in table.items()} == {
        "row": [9, 9],
        "feature": ["a", "b"],
        "value": [5, 6],
    }
