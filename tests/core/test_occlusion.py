"""Occlusion against a direct loop over onnxruntime, and against captum's stored answers."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from hingeon.core import explain
from hingeon.core.errors import RefusalError
from tests.exports import Case
from tests.graphs import graph
from tests.oracle import Exported

NETWORKS = Path(__file__).parents[1] / "networks"
ROWS = [0, 1, 2, 3]


def occlusion(model, data, fields=None, **options):
    method = {"method": "occlusion", "rows": ROWS} | options
    return explain(model, data, methods=[method], **fields or {}).results[0].bulk


def network(name):
    return NETWORKS / name / "dynamo.onnx", NETWORKS / name / "data.npz"


@pytest.mark.parametrize("engine", ["auto", "onnxruntime"])
@pytest.mark.parametrize("baseline", [None, [7, 9]])
def test_a_pipelines_columns_give_way_to_their_mean_or_mode_or_to_rows(engine, baseline):
    case = Case("skl_column_transformer")
    fields = case.request | {"engine": engine}
    bulk = occlusion(case.model, case.data, fields, baseline=baseline, scale="output")
    table = pd.read_csv(case.data)[list(bulk["features"])]
    table = table.fillna(dict.fromkeys(table.select_dtypes(exclude="number"), ""))
    typical = {n: c.mean() if c.dtype.kind in "fi" else c.mode()[0] for n, c in table.items()}
    typical["Sample Number"] = round(typical["Sample Number"])
    references = table.iloc[baseline].to_dict("records") if baseline else [typical]
    ports = [port.name for port in onnxruntime.InferenceSession(case.model).get_inputs()]

    def predict(rows):
        return Exported(case.model).run(rows.set_axis(ports, axis=1), -1)

    rows = table.iloc[ROWS]
    for at, name in enumerate(table):
        without = np.mean([predict(rows.assign(**{name: each[name]})) for each in references], 0)
        np.testing.assert_allclose(bulk["values"][:, at], predict(rows) - without, atol=1e-5)


def stored_answers():
    for name in ("dense", "convolutional", "transformer"):
        for method, values in np.load(NETWORKS / name / "occlusion.npz").items():
            yield pytest.param(name, json.loads(method), values, id=f"{name} {method}")


@pytest.mark.parametrize(("name", "options", "expected"), list(stored_answers()))
def test_features_patches_and_tokens_agree_with_captum(name, options, expected):
    bulk = occlusion(*network(name), **options)
    if name == "dense":  # For a table, every class is explained.
        values = bulk["values"][ROWS, :, bulk["predictions"].argmax(axis=1)]
    else:
        values = bulk["values"].reshape(len(ROWS), *bulk["shape"])
    np.testing.assert_allclose(values, expected, atol=1e-4 * abs(expected).max())


def test_a_class_can_be_asked_for_also_the_first_of_two():
    every, third = (occlusion(*network("dense"), **each) for each in ({}, {"explained_class": 2}))
    np.testing.assert_array_equal(third["values"][..., 0], every["values"][..., 2])
    case = Case("xgb_binary")
    second, first = (
        occlusion(case.model, case.data, case.request, scale="output", **each)
        for each in ({}, {"explained_class": 0})
    )
    assert (second["outputs"].tolist(), first["outputs"].tolist()) == (["1"], ["0"])
    np.testing.assert_allclose(first["values"], -second["values"], atol=1e-12)
    np.testing.assert_allclose(first["predictions"], 1 - second["predictions"])


def test_tokens_carry_their_text_and_the_class_that_they_explain():
    model, path = network("transformer")
    data = dict(np.load(path))
    data["tokens"] = np.strings.add("word", data["input_ids"].astype(str))
    bulk = occlusion(model, data)
    assert bulk["feature_texts"].tolist() == data["tokens"][ROWS].tolist()
    logits = onnxruntime.InferenceSession(model).run(None, dict(np.load(path)))[0]
    assert bulk["classes"].tolist() == [str(top) for top in logits[ROWS].argmax(axis=1)]


def test_a_patch_goes_through_the_channels_of_an_image_that_has_them_last():
    images = np.random.default_rng(0).normal(size=(4, 6, 6, 3)).astype(np.float32)
    model = graph("(float[N, 6, 6, 3] x) => (y)", "f = Flatten(x) y = MatMul(f, w)", w=[[1]] * 108)
    values = occlusion(model, {"x": images}, patch=3)["values"].reshape(images.shape)
    np.testing.assert_allclose(values[:, 4, 1, 2], images[:, 3:, :3].sum(axis=(1, 2, 3)), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("convolutional", {"patch": 2, "stride": 3}, "would skip"),
        ("convolutional", {"patch": [2, 2]}, "one for each axis"),
        ("transformer", {"mask_token": 30}, "has no token 30"),
        ("transformer", {"baseline": "mean"}, "one `mask_token`"),
        ("transformer", {"stride": 2}, "for images"),
    ],
)
def test_options_that_do_not_fit_the_input_are_refused(name, options, message):
    with pytest.raises(RefusalError, match=message):
        occlusion(*network(name), **options)
