"""Local values and curves reach a caller exactly as the library gives them."""

import io
import json
from functools import partial

import httpx
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from hingeon.core import explain
from hingeon.core.bulk import Bulk
from hingeon.core.errors import RefusalError
from hingeon.core.stretched import Stretched
from hingeon.service import exports
from hingeon.worker import chunks
from tests.exports import Case
from tests.graphs import graph
from tests.service.support import WIDTH, linear, run, table


def stored(bulk, size=2**20):
    return chunks.unpack(list(chunks.pack(bulk, size)).__getitem__)


def result(service, files, method, **fields):
    job = run(service, files, methods=json.dumps(method), **fields)
    assert not {"values", "curves"} & job["results"][0].keys()
    return lambda **query: service.get(f"/v1/jobs/{job['id']}/results/0", params=query)


def test_local_values_are_paged_across_chunks(service):
    rows = 24_000
    data = table(rows=rows)
    method = {"method": "occlusion", "rows": rows, "baseline": "zeros"}
    read = result(service, {"model": linear(), "data": data}, method)
    x = pd.read_csv(io.BytesIO(data)).drop(columns="y").to_numpy()
    whole = read().json()
    assert whole["rows"] == list(range(rows))
    np.testing.assert_allclose(np.array(whole["values"])[..., 0], x * np.arange(WIDTH), atol=0.06)
    for offset, limit in [(0, 1), (5, 23_000), (23_998, 10), (rows, 1)]:
        page = read(offset=offset, limit=limit).json()
        assert page["values"] == whole["values"][offset : offset + limit]
        assert page["features"] == whole["features"]
    long = pd.read_parquet(io.BytesIO(read(format="parquet").content))
    assert long["value"].tolist() == np.ravel(whole["values"]).tolist()
    arrays = np.load(io.BytesIO(read(format="npz", offset=3).content))
    assert arrays["values"].tolist() == whole["values"][3:]
    assert arrays["features"].tolist() == whole["features"]
    text = pd.read_csv(io.BytesIO(read(format="csv", offset=7, limit=1).content))
    assert text["feature"].tolist() == whole["features"]
    assert set(text["row"]) == {7}


@pytest.mark.parametrize(
    "method", [{"method": "partial_dependence", "ice": True}, {"method": "ale"}]
)
def test_curves_over_numbers_and_text_equal_the_librarys(service, method):
    case = Case("skl_column_transformer")
    files = {"model": case.model.read_bytes(), "data": case.data.read_bytes()}
    target = case.request["target"]
    bulk = explain(case.model, case.data, methods=[method], target=target).results[0].bulk
    read = result(service, files, method, target=target)
    whole, page = read().json(), read(offset=1, limit=2).json()
    assert {name: whole[name] for name in bulk.lists()} == bulk.lists()
    assert page["curves"] == bulk.page(1, 2).lists()["curves"]
    arrays = np.load(io.BytesIO(read(format="npz").content))
    for at, curve in enumerate(whole["curves"]):
        assert all(arrays[f"curves/{at}/{name}"].tolist() == curve[name] for name in curve)
    for format, parse in [
        ("csv", partial(pd.read_csv, low_memory=False)),
        ("parquet", pd.read_parquet),
    ]:
        long = parse(io.BytesIO(read(format=format).content))
        expected = np.concatenate([part.table()["mean"] for part in bulk.parts()])
        np.testing.assert_allclose(long["mean"], expected, rtol=1e-6)
        assert read(format=format, offset=10**6).status_code == 200


def test_gaps_and_users_text_survive_storage_and_stay_text():
    bulk = Bulk.of(
        rows=("row", [4, 2]),
        features=("feature", ["=cmd()", "-é\n"]),
        cells=("row feature", np.array([[-1.5, "@x"], [None, np.int64(3)]], object)),
        values=("row feature", [[np.nan, 1.0], [2.0, 3.0]]),
    )
    for rows in ([0, 1], [1], [1, 0], []):
        assert stored(bulk, 7).take(np.array(rows, int)) == bulk.take(np.array(rows, int))
    file = io.BytesIO(b"".join(exports.stream("csv", {}, stored(bulk, 7))))
    text = pd.read_csv(file, dtype=str, keep_default_na=False)
    assert text["feature"].tolist() == ["'=cmd()", "'-é\n"] * 2
    assert text["cell"].tolist() == ["-1.5", "'@x", "", "3"]
    assert text["value"].tolist() == ["", "1", "2", "3"]


@pytest.mark.parametrize("format", ["json", "csv", "parquet", "npz"])
def test_a_download_is_the_same_however_the_rows_were_stored(format, monkeypatch):
    texts = np.array([[None, None], ["a long one", None], [None, "b"]], object)
    bulk = Bulk.of(
        features=("feature", ["x", "y"]),
        values=("row feature", np.arange(6.0).reshape(3, 2)),
        texts=("row feature", texts),
    )
    downloads = []
    for size in (1, 10**6):
        monkeypatch.setattr(exports, "_AT_ONCE", size)
        monkeypatch.setattr(exports, "_TABLE_BYTES", size)
        file = io.BytesIO(b"".join(exports.stream(format, {"kind": "local"}, stored(bulk, size))))
        if format == "npz":
            downloads.append({name: each.tolist() for name, each in np.load(file).items()})
        else:
            downloads.append(
                pd.read_parquet(file).to_json() if format == "parquet" else file.read()
            )
    assert downloads[0] == downloads[1]


def test_one_long_text_does_not_blow_up_an_npz_file():
    bulk = Bulk.of(texts=("row", np.array(["x" * 10**6, *[""] * 10**4], object)))
    with pytest.raises(RefusalError, match="parquet"):
        exports.stream("npz", {}, stored(bulk))


def test_a_page_reads_only_its_own_chunks():
    bulk = Bulk.of(values=("row feature", np.arange(10**5).reshape(-1, 10)))
    every, asked = list(chunks.pack(bulk, 1000)), []
    page = chunks.unpack(lambda number: asked.append(number) or every[number]).page(5000, 2)
    assert np.array_equal(page["values"], bulk["values"][5000:5002])
    assert len(asked) <= 3


def test_a_download_breaks_off_if_its_job_is_deleted(service):
    method = {"method": "partial_dependence", "ice": True}
    job = run(service, {"model": linear(), "data": table(rows=8000)}, methods=json.dumps(method))
    path = f"/v1/jobs/{job['id']}"
    with service.stream("GET", f"{path}/results/0", params={"format": "npz"}) as download:
        assert download.status_code == 200
        service.delete(path).raise_for_status()
        with pytest.raises(httpx.RemoteProtocolError):
            download.read()


def test_a_page_past_the_last_feature_keeps_its_header():
    result = {"importances": [{"feature": "a", "mean": 1.0, "repeats": [1.0]}]}
    table = pd.read_csv(io.BytesIO(b"".join(exports.stream("csv", result, None, offset=1))))
    assert (len(table), list(table)) == (0, ["feature", "mean", "repeats_1"])


@pytest.mark.parametrize(
    ("cells", "sides"), [((5,), (12,)), ((3, 1), (8, 5)), ((2, 3, 4), (5, 3, 9))]
)
def test_maps_are_stored_coarse_and_read_stretched(cells, sides):
    coarse = np.random.default_rng(0).random((200, *cells, 2), np.float32)
    factors = (1, *np.divide(sides, cells), 1)
    fine = ndimage.zoom(coarse, factors, order=1, mode="nearest", grid_mode=True)
    bulk = Bulk.of(values=("row feature output", Stretched(coarse, sides)))
    whole = bulk.filled()
    np.testing.assert_allclose(whole["values"], fine.reshape(200, -1, 2), atol=1e-6)
    assert sum(map(len, chunks.pack(bulk))) < coarse.nbytes + 1000
    for rows in (slice(None), slice(7, 8), slice(0), np.array([9, 2, 3])):
        assert stored(bulk, 100).take(rows).filled() == whole.take(rows)


def test_grad_cam_on_a_large_upload_equals_the_librarys(service):
    """The upload is stored without a copy, and its images are read at odd addresses."""
    random = np.random.default_rng(0)
    body = """
        a = Conv<strides=[8, 8]>(x, k)  b = Relu(a)  c = GlobalAveragePool(b)
        d = Flatten(c)  y = MatMul(d, w)
    """
    weights = {"k": random.normal(size=(4, 3, 3, 3)), "w": random.normal(size=(4, 3))}
    model = graph("(float[N, 3, 64, 48] x) => (y)", body, **weights)
    images, data = random.standard_normal((240, 3, 64, 48), np.float32), io.BytesIO()
    np.savez(data, x=images, y=np.arange(240) % 3)
    method = {"method": "grad_cam", "rows": "all"}
    expected = explain(model, images, np.arange(240) % 3, methods=[method]).results[0].bulk
    assert isinstance(expected["values"], np.ndarray)
    read = result(service, {"model": model, "data": data.getvalue()}, method)
    arrays = np.load(io.BytesIO(read(format="npz").content))
    for name in ("values", "thumbnails", "mean_sizes"):
        np.testing.assert_array_equal(arrays[name], expected[name])
    page = {"offset": 100, "limit": 2}
    assert read(**page).json()["values"] == expected["values"][100:102].tolist()
    long = pd.read_parquet(io.BytesIO(read(format="parquet", **page).content))
    assert long["value"].tolist() == expected["values"][100:102].ravel().tolist()
    assert "<image" in read(format="svg").text
