"""Real exports over HTTP give scikit-learn's numbers."""

import json
from pathlib import Path

import pytest

from tests.exports import CASES

EXAMPLE = Path(__file__).parents[2] / "examples" / "diabetes"
# What is truly amiss in these files. Every other case must be free of warnings.
WARNINGS = {
    "skl_decision_tree": {"clipped_probabilities", "worse_than_constant"},
    "skl_random_forest_nan": {"missing_values_not_routed"},
}


def audit(service, model, data, request):
    files = [("model", model.read_bytes()), ("data", data.read_bytes())]
    files += [
        ("model_data", (path.name, path.read_bytes())) for path in model.parent.glob("*.data")
    ]
    response = service.post(
        "/v1/jobs", files=files, data={"spec": json.dumps(request)}, headers={"Prefer": "wait=60"}
    )
    assert response.status_code == 200, response.text
    return response.json()


@pytest.mark.parametrize("engine", [{}, {"engine": "onnxruntime"}], ids=["auto", "onnxruntime"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_an_export_gives_scikit_learns_numbers(service, case, engine):
    job = audit(service, case.model, case.data, case.request | engine)
    [result] = job["results"]
    case.check(job["baseline"], result["importances"])
    assert result["engine_note"] is None
    if engine:
        assert result["engine"] == "onnxruntime"
    elif b"TreeEnsemble" in case.model.read_bytes():
        assert result["engine"] == "trees"
    warnings = {each["code"] for each in job["findings"] if each["severity"] == "warning"}
    assert warnings == WARNINGS.get(case.name, set())


def test_all_cases_are_found():
    assert len(CASES) == 33


def test_the_example_in_scikit_learns_guide(service):
    request = {"target": "progression", "scoring": "r2", "n_repeats": 30, "seed": 0}
    job = audit(service, EXAMPLE / "model.onnx", EXAMPLE / "test.csv", request)
    top = job["results"][0]["importances"][:4]
    assert [f"{each['feature']} {each['mean']:.3f} ± {each['std']:.3f}" for each in top] == [
        "s5 0.204 ± 0.050",
        "bmi 0.176 ± 0.048",
        "bp 0.088 ± 0.033",
        "sex 0.056 ± 0.023",
    ]
