"""The gradient methods against captum's answers, which tests/networks/make.py recorded."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from hingeon.core import explain
from hingeon.core.library import as_model

NETWORKS = Path(__file__).parents[1] / "networks"
SAMPLES = 1000
CAPTUM_SAMPLES = 4000


@cache
def load(network, exporter):
    return as_model(NETWORKS / network / f"{exporter}.onnx")


def cases():
    """Every answer for the default exporter, and one of each sort for the older one."""
    for path in sorted(NETWORKS.glob("*/answers.npz")):
        for key in np.load(path):
            yield path.parent.name, "dynamo", key
            if json.loads(key)["method"] in (
                "saliency",
                "deeplift",
                "grad_cam",
                "attention_rollout",
            ):
                yield path.parent.name, "torchscript", key


@pytest.mark.parametrize(("network", "exporter", "key"), list(cases()))
def test_agrees_with_captum(network, exporter, key):
    method = json.loads(key) | {"rows": [0, 1, 2, 3]}
    if "noise" in method:
        method["noise_samples"] = SAMPLES
    if method["method"] == "gradient_shap":
        method["n_samples"] = SAMPLES
    outcome = explain(load(network, exporter), NETWORKS / network / "data.npz", methods=[method])
    bulk = outcome.results[0].bulk
    expected = np.load(NETWORKS / network / "answers.npz")[key].reshape(4, -1, 1)
    gaps, rounding = abs(bulk["values"] - expected), 1e-4 * abs(expected).max()
    assert bulk["values"].shape == expected.shape
    if "standard_errors" not in bulk:
        assert gaps.max() <= rounding
        return
    scores = gaps / (bulk["standard_errors"] * np.sqrt(1 + SAMPLES / CAPTUM_SAMPLES) + rounding)
    assert scores.max() < 5
    assert 0.5 < np.sqrt(np.mean(scores[expected != 0] ** 2)) < 1.5  # The errors are honest, too.
