"""The library gives the same outcome with `n_jobs` as in one process."""

import pandas as pd
import pytest

from hingeon.core import RefusalError, as_model, explain, library
from hingeon.core.methods import pieces
from tests.exports import Case

METHODS = ["permutation", {"method": "shap", "rows": 9, "background": 5}, "ale"]


@pytest.fixture(autouse=True)
def every_job_is_shared(monkeypatch):
    monkeypatch.setattr(library, "_WORTH_SHARING", 0)
    monkeypatch.setattr(pieces, "_SHORTEST", 1e-3)


@pytest.mark.parametrize("name", ["skl_column_transformer", "catboost_binary", "torch_mlp_logits"])
def test_a_model_that_has_run_before_gives_the_same_digits(name, monkeypatch):
    case = Case(name)
    model, fields = as_model(case.model), case.request | {"methods": METHODS}
    alone = explain(model, case.data, **fields)
    monkeypatch.chdir(case.data.parent)  # Processes that are reused stay where they began.
    shared = explain(model, case.data.name, n_jobs=2, **fields)
    assert shared.estimate.shards > 1
    assert (shared.results, shared.findings) == (alone.results, alone.findings)


def test_a_frame_in_memory_and_a_refusal():
    case = Case("skl_column_transformer")
    frame = pd.read_csv(case.data)
    alone, shared = (explain(case.model, frame, n_jobs=n, **case.request) for n in (1, 2))
    assert shared.results == alone.results
    method = {"method": "shap", "rows": [10**6]}
    with pytest.raises(RefusalError, match="names row 1,000,000"):
        explain(case.model, frame, n_jobs=2, **case.request | {"methods": ["ale", method]})
