"""The report draws every kind of result, stands alone, and keeps users' text as text."""

import io
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import Ridge

from hingeon.client import Client, ProblemError
from tests.exports import Case
from tests.graphs import export, graph
from tests.service.support import LONG, large, refused, submit

NAMES = ["<b>x", "=1+1", "$a_$", '"><script>alert(1)</script>', "顧客の年間所得" * 12]
NETWORKS = Path(__file__).parents[1] / "networks"
TAGS = {
    *"html head meta title link style body main header section div span p h1 h2 h3 a b i".split(),  # noqa: SIM905
    *"bdi code pre table thead tr th td ul li figure figcaption details summary".split(),  # noqa: SIM905
    *"svg g rect path circle text image".split(),  # noqa: SIM905
}


class Page(HTMLParser):
    """A report's text by the tag that it directly follows."""

    def __init__(self, html):
        super().__init__()
        self.texts, self.links, self._tag = {}, [], None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self._tag = tag
        self.texts.setdefault(tag, [])
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        if self._tag and data.strip():
            self.texts[self._tag].append(data.strip())


@pytest.fixture(scope="module")
def client(served):
    with Client(served.url) as client:
        yield client


@pytest.fixture(scope="module")
def hostile(client, tmp_path_factory):
    """A job whose columns, classes and files all have names that some program would obey."""
    x = np.random.default_rng(0).normal(size=(200, len(NAMES))).astype(np.float32)
    y = np.array(["<b>no", "=yes"])[(x[:, 0] * x[:, 1] + x[:, 2:].sum(axis=1) > 0) * 1]
    folder = tmp_path_factory.mktemp("hostile")
    model, data = folder / "<b>m.onnx", folder / "<b>d.csv"
    model.write_bytes(export(GradientBoostingClassifier(n_estimators=20).fit(x, y), x))
    pd.DataFrame(x, columns=NAMES).assign(**{"<b>y": y}).to_csv(data, index=False)
    curves = {"method": "partial_dependence", "ice": True}
    surface = {"method": "partial_dependence", "pairs": [NAMES[:2]]}
    methods = ["permutation", "shap_interactions", curves, surface, "ale", "lime"]
    return client.run(model, data, target="<b>y", methods=methods)


def test_each_kind_of_result_gets_its_charts(client, hostile):
    page = Page(client.report(hostile))
    titles = " / ".join(page.texts["h3"])
    for expected in [
        "Rank and relative importance",
        "Importance of each feature",
        "Every row's values",
        "the highest prediction",
        "Pairs that act together",
        "How the prediction moves with each feature",
        "<b>x × =1+1",
    ]:
        assert expected in titles
    assert page.texts["h2"][0] == "The checks raised no warnings"
    assert {"How well the model predicts", "How to repeat this audit"} <= set(page.texts["h2"])


def test_the_bars_show_the_jobs_own_numbers(client, hostile):
    drawn = Page(client.report(hostile)).texts["text"]
    for each in hostile.results[0].importances:
        assert f"{each.mean:z.3f}".replace("-", "−") in drawn


def test_names_stay_text_and_nothing_is_fetched(service, hostile):
    response = service.get(f"/v1/jobs/{hostile.id}/report")
    page = Page(response.text)
    assert page.texts.keys() <= TAGS
    assert {*NAMES, "<b>m.onnx", "<b>d.csv", "<b>y", "<b>no", "=yes"} <= set(page.texts["bdi"])
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert 'http-equiv="Content-Security-Policy"' in response.text
    assert "<" not in response.headers["Content-Disposition"]


@pytest.mark.parametrize("n", range(6))
def test_each_result_comes_as_svg_and_as_a_safe_table(service, hostile, n):
    address = f"/v1/jobs/{hostile.id}/results/{n}"
    picture = service.get(address, params={"format": "svg"})
    root = ElementTree.fromstring(picture.text)
    assert {each.tag.rpartition("}")[2] for each in root.iter()} <= TAGS
    assert "<b>x" in "".join(root.itertext())
    assert "default-src 'none'" in picture.headers["Content-Security-Policy"]
    table = pd.read_csv(io.BytesIO(service.get(address, params={"format": "csv"}).content))
    assert not table["feature"].str.startswith("=").any()


def test_the_request_in_the_report_repeats_the_job(client, service, hostile):
    request = json.loads(Page(client.report(hostile)).texts["pre"][0])
    files = {name: hostile.request[name] for name in ("model_id", "dataset_id")}
    again = service.post("/v1/jobs", json=request | files, headers={"Prefer": "wait"}).json()
    assert again["results"] == client.job_json(hostile)["results"]


def test_pixels_are_drawn_as_heat_maps(client):
    case = Case("torch_cnn_digits")
    methods = ["permutation", {"method": "occlusion", "rows": 3}]
    job = client.run(case.model, case.data, target="target", n_repeats=1, methods=methods)
    titles = Page(client.report(job)).texts["h3"]
    assert {"Importance of each pixel", "Single images"} <= set(titles)


def test_a_photograph_keeps_the_job_small_and_its_heat_maps(client):
    x = np.random.default_rng(0).normal(size=(6, 1, 120, 100)).astype(np.float32)
    model = graph("(float[N, 1, 120, 100] x) => (y)", "m = GlobalAveragePool(x) y = Flatten(m)")
    methods = ["permutation", {"method": "occlusion", "patch": 60}]
    job = client.run(model, x, x.mean(axis=(1, 2, 3)), only=["x[0,3,4]"], methods=methods[:1])
    assert job.wiring.features == ["x"]
    assert "Importance of each pixel" in Page(client.report(job)).texts["h3"]
    job = client.run(model, x, methods=methods[1:])
    assert len(job.results[0].importances) == 100
    assert client.arrays(job)["mean_sizes"].shape == (12_000,)
    assert "Single images" in Page(client.report(job)).texts["h3"]


def test_tokens_are_shaded_and_stay_text(client):
    arrays = dict(np.load(NETWORKS / "transformer" / "data.npz"))
    arrays["tokens"] = np.array(NAMES[:3])[arrays["input_ids"] % 3]
    job = client.run(NETWORKS / "transformer" / "dynamo.onnx", arrays, methods=["occlusion"])
    page = Page(client.report(job))
    assert "Tokens of single rows" in page.texts["h3"]
    assert page.texts.keys() <= TAGS
    assert set(NAMES[:3]) <= set(page.texts["title"])


def test_thousands_of_features_give_a_short_report(client):
    x = np.random.default_rng(0).normal(size=(40, 3000)).astype(np.float32)
    html = client.report(client.run(export(Ridge().fit(x, x[:, 7]), x), x, x[:, 7], n_repeats=1))
    assert re.search(r"Not drawn: 2,980 more features", html)
    assert len(html) < 100_000


def test_a_failed_job_has_a_report_and_a_running_one_has_none(client, service):
    with pytest.raises(ProblemError) as failed:
        client.run(b"<b>no model", np.ones((3, 2)), np.ones(3))
    assert Page(client.report(failed.value.job)).texts["h2"][0] == "This audit failed"
    address = submit(service, large(), **LONG)
    refused(service.get(f"{address}/report"), 409, "job_not_finished")
    service.post(f"{address}/cancel")
    assert "This audit was canceled" in service.get(f"{address}/report").text
