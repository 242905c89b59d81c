import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import onnx
import pandas as pd
import pyarrow as pa
import pytest

from hingeon.client import Client, ProblemError
from hingeon.core import explain
from hingeon.core.model.files import weights_beside
from tests.exports import Case
from tests.servers import free_port
from tests.service.support import LONG, WIDTH, linear, slow

X = np.random.default_rng(0).normal(size=(60, WIDTH))
Y = X @ np.arange(WIDTH)
FRAME = pd.DataFrame(X, index=range(100, 40, -1), columns=["<b>x", *"abcdefghijklmno"])


class Relay(BaseHTTPRequestHandler):
    """Stands between the client and the real service, to count bytes and to lose answers."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append((self.command, len(body), time.monotonic()))
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, int):
            answer = httpx.Response(fault, headers={"Retry-After": "1"}, html="busy")
        else:
            sent = {"content": body, "headers": self.headers.items()}
            answer = self.server.service.request(self.command, self.path, **sent)
        if fault != "lose the answer":
            self.send_response_only(answer.status_code)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.content)

    do_GET = do_POST = relay  # noqa: N815


@pytest.fixture
def relay(service):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.service, server.seen, server.faults = service, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def client(served):
    with Client(served.url) as client:
        yield client


def test_importing_loads_nothing_heavy():
    script = """if True:
        import sys
        from hingeon.client import Client
        heavy = {"fastapi", "numba", "onnx", "onnxruntime", "pandas", "pyarrow", "sqlalchemy"}
        assert not heavy & sys.modules.keys(), heavy & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("data", "y", "fields"),
    [
        (X, Y, {}),
        (X.astype(object), Y.tolist(), {}),
        ({"x": X, "label": Y}, None, {"target": "label"}),
        (FRAME, pd.Series(Y), {"only": FRAME.columns[:3]}),
        (FRAME, Y[:, None], {}),
        (FRAME.assign(price=Y), None, {"target": "price"}),
        (pa.table(FRAME), Y, {}),
    ],
)
def test_data_in_memory_gives_what_the_library_gives(client, data, y, fields):
    proto = onnx.load_from_string(linear())
    job = client.run(proto, data, y, n_repeats=np.int64(3), **fields)
    expected = explain(proto, data, y, n_repeats=3, **fields).results[0].importances
    frame = job.importances()
    assert frame.index.tolist() == [each.feature for each in expected]
    assert frame["mean"].tolist() == pytest.approx([each.mean for each in expected])


@pytest.mark.parametrize("name", ["skl_column_transformer", "skl_logistic_string_labels"])
def test_frames_and_arrays_may_hold_text(client, name):
    case = Case(name)
    frame = pd.read_csv(case.data)
    fields = dict(case.request)
    y = frame.pop(fields.pop("target")).to_numpy(object)
    for data in (frame, {column: frame[column].to_numpy(object) for column in frame}):
        job = client.job_json(client.run(case.model, data, y, **fields))
        case.check(job["baseline"], job["results"][0]["importances"])


def test_a_path_brings_its_weights_and_is_sent_once(relay):
    case = Case("torch_external_data")
    with Client(relay.url) as client:
        job = client.job_json(client.run(case.model, case.data, **case.request))
        case.check(job["baseline"], job["results"][0]["importances"])
        relay.seen.clear()
        client.submit(case.model, case.data, **case.request)
    ((_, size, _),) = relay.seen
    assert size < 1000


def test_only_the_file_that_is_new_is_sent(relay):
    with Client(relay.url) as client:
        client.upload_model(slow())
        relay.seen.clear()
        client.run(slow(), X + 1, Y, dry_run=True)
    assert X.nbytes < sum(size for _, size, _ in relay.seen) < len(slow())


def test_weights_are_never_taken_from_outside_the_models_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    for file in (tmp_path / "secret", folder / "own"):
        file.write_text("weights")
    (folder / "link").symlink_to(tmp_path / "secret")
    proto = onnx.load_from_string(linear())
    for location in ("own", "link", "../secret", str(tmp_path / "secret"), "absent"):
        tensor = proto.graph.initializer.add(data_location=onnx.TensorProto.EXTERNAL)
        tensor.external_data.add(key="location", value=location)
    (folder / "model.onnx").write_bytes(proto.SerializeToString())
    assert weights_beside(folder / "model.onnx") == {"own": folder / "own"}


def test_a_lost_answer_makes_no_second_job(relay, service):
    relay.faults += [None, None, None, "lose the answer"]  # The ids, two look-ups, the files.
    with Client(relay.url) as client:
        job = client.run(linear(9001), X + 2, Y)
    assert sum(size > X.nbytes for _, size, _ in relay.seen) == 2
    made = service.get("/v1/jobs", params={"model_id": job.request["model_id"]}).json()["items"]
    assert [each["id"] for each in made] == [job.id]


def test_retry_after_is_obeyed_while_patience_lasts(relay):
    relay.faults.append(503)
    with Client(relay.url) as client:
        list(client.jobs("queued"))
    assert relay.seen[1][2] - relay.seen[0][2] >= 1
    relay.faults.append(429)
    with Client(relay.url, patience=0.5) as client, pytest.raises(ProblemError) as raised:
        list(client.jobs())
    assert raised.value.status == 429


def test_a_key_of_your_own_gives_the_same_job(client):
    first, again = (client.submit(linear(), X, Y, idempotency_key="nightly") for _ in range(2))
    assert first.id == again.id
    assert first.id in {each.id for each in client.jobs()}


@pytest.mark.parametrize(
    ("model", "y", "fields", "code"),
    [
        (linear(), Y, {"targt": "y"}, "invalid_request"),
        (linear(), Y[1:], {}, "unequal_arrays"),
        (b"not a model", Y, {}, "invalid_model"),
        (
            linear(),
            Y,
            {"methods": [{"method": "shap", "background": "dataset_0"}]},
            "dataset_not_found",
        ),
    ],
    ids=range(4),
)
def test_problems_are_raised(client, model, y, fields, code):
    with pytest.raises(ProblemError) as raised:
        client.run(model, X, y, **fields)
    assert raised.value.code == code


def test_an_address_that_never_answers_is_a_problem():
    client = Client(f"127.0.0.1:{free_port()}", patience=0)
    with client, pytest.raises(ProblemError, match="Could not reach"):
        client.job("job_0")


def test_a_failed_job_keeps_its_other_results(client):
    with pytest.raises(ProblemError, match="impurity does not suit") as raised:
        client.run(linear(), X, Y, methods=["permutation", "impurity"])
    alone = client.run(linear(), X, Y)
    pd.testing.assert_frame_equal(raised.value.job.importances(0), alone.importances())
    with pytest.raises(ProblemError):
        raised.value.job.importances(1)


def test_progress_is_shown_and_an_interrupt_cancels(client):
    def interrupt(share):
        if share > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.run(slow(), np.tile(X, (10, 1)), np.tile(Y, 10), progress=interrupt, **LONG)
    with pytest.raises(ProblemError, match="canceled"):
        client.wait(next(client.jobs()))


def test_results_come_as_frames_files_and_a_report(client, tmp_path):
    job = client.run(linear(), FRAME, Y, methods=["permutation", {"method": "shap", "rows": 4}])
    assert client.frame(job).filter(like="repeats").shape == (WIDTH, 10)
    assert client.arrays(job)["feature"].tolist() == job.importances().index.tolist()
    values = client.frame(job, 1)["value"]
    assert values.tolist() == pytest.approx(np.ravel(client.result(job, 1)["values"]))
    client.save_result(job, tmp_path / "values.csv", 1)
    assert pd.read_csv(tmp_path / "values.csv")["value"].tolist() == pytest.approx(values.tolist())
    client.save_report(job, tmp_path / "report.html")
    assert "&lt;b&gt;x" in (tmp_path / "report.html").read_text()
    client.delete(job)
    with pytest.raises(ProblemError, match="no job"):
        client.job(job)


def test_a_feature_may_be_called_y(client):
    frame = FRAME.rename(columns={"a": "y", "b": "y_"})
    remote, local = client.run(linear(), frame, Y), explain(linear(), frame, Y)
    assert remote.wiring.features == local.wiring.features == list(frame)
    assert remote.baseline == local.baseline == explain(linear(), X, Y).baseline


def test_a_stored_table_serves_as_background_and_a_job_can_be_canceled(client):
    method = {"method": "shap", "background": client.upload_dataset(X[:7])}
    assert client.run(linear(), X, methods=[method]).results[0].background_size == 7
    assert client.cancel(client.submit(slow(), X, Y, **LONG)).status == "canceled"
