"""The library gives the same outcome with `n_jobs` as in one process."""

import os
from concurrent.futures import BrokenExecutor, Future
from itertools import islice

import numpy as np
import pandas as pd
import pytest

from hingeon.core import RefusalError, as_model, explain, library, parallel
from hingeon.core.methods import pieces
from tests.exports import Case
from tests.graphs import linear

METHODS = ["permutation", {"method": "shap", "rows": 9, "background": 5}, "ale"]
CLAIM_AND_RUN = parallel._claim_and_run


@pytest.fixture(autouse=True)
def every_job_is_shared(monkeypatch):
    monkeypatch.setattr(library, "_WORTH_SHARING", 0)
    monkeypatch.setattr(pieces, "_SHORTEST", 1e-3)
    # This process would end such short jobs before a helper came.
    monkeypatch.setattr(parallel, "_claim_and_run", lambda *given: islice(CLAIM_AND_RUN(*given), 1))


@pytest.mark.parametrize("name", ["skl_column_transformer", "catboost_binary", "torch_mlp_logits"])
def test_a_model_that_has_run_before_gives_the_same_digits(name, monkeypatch):
    case = Case(name)
    model, fields = as_model(case.model), case.request | {"methods": METHODS}
    alone = explain(model, case.data, **fields)
    monkeypatch.chdir(case.data.parent)  # Processes that are reused stay where they began.
    shared = explain(model, case.data.name, n_jobs=2, **fields)
    assert shared.estimate.shards > 1
    assert (shared.results, shared.findings) == (alone.results, alone.findings)


def test_a_helper_that_has_died_is_replaced():
    with pytest.raises(BrokenExecutor):
        parallel._pool(1).submit(os._exit, 1).result()
    result = explain(linear([1, 0]), np.eye(3, 2), [1, 0, 0.5], n_jobs=2).results[0]
    assert [each.mean > 0 for each in result.importances] == [True, False]


def test_a_helper_that_comes_too_late_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(parallel, "_claim_and_run", CLAIM_AND_RUN)
    monkeypatch.setattr(parallel, "_call_helpers", lambda *_: [Future()])
    alone, shared = (explain(linear([1, 0]), np.eye(3, 2), [1, 0, 0.5], n_jobs=n) for n in (1, 2))
    assert shared.results == alone.results


def test_a_frame_in_memory_and_a_refusal():
    case = Case("skl_column_transformer")
    frame = pd.read_csv(case.data)
    alone, shared = (explain(case.model, frame, n_jobs=n, **case.request) for n in (1, 2))
    assert shared.results == alone.results
    method = {"method": "shap", "rows": [10**6]}
    with pytest.raises(RefusalError, match="names row 1,000,000"):
        explain(case.model, frame, n_jobs=2, **case.request | {"methods": ["ale", method]})


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_background_may_be_an_array_or_a_file(tmp_path, n_jobs):
    x, others = np.eye(2), np.full((3, 2), 5.0)
    np.save(tmp_path / "others.npy", others)
    method = {"method": "shap", "background": "dataset_b"}
    for given in (others, tmp_path / "others.npy"):
        fields = {"methods": [method], "uploads": {"dataset_b": given}, "n_jobs": n_jobs}
        values = explain(linear([1, 2]), x, **fields).results[0].bulk["values"]
        np.testing.assert_allclose(values[..., 0], (x - 5) * [1, 2])


def test_a_file_that_is_replaced_meanwhile_is_refused(tmp_path, monkeypatch):
    path, run_shards = tmp_path / "data.csv", parallel.run_shards
    path.write_text("a,y\n1,1\n2,2\n3,3\n")

    def late(*arguments):
        path.write_text("a,y\n10,1\n20,2\n30,3\n")
        return run_shards(*arguments)

    monkeypatch.setattr(parallel, "run_shards", late)
    with pytest.raises(RefusalError, match="changed"):
        explain(linear([1]), path, target="y", n_jobs=2)


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_n_jobs_is_a_count(n_jobs):
    with pytest.raises(RefusalError, match="n_jobs"):
        explain(linear([1]), np.ones((2, 1)), [1, 2], n_jobs=n_jobs)
