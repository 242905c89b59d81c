"""Small models and tables made on the spot, and short ways to call the service."""

import contextlib
import functools

import numpy as np
import onnx.parser
import psutil
from onnx import numpy_helper

from tests.servers import until

WAIT = {"Prefer": "wait"}
WIDTH = 16


def model(body, **weights):
    header = f'<ir_version: 8, opset_import: ["": 17]> m (float[N, {WIDTH}] x) => (float[N, 1] y)'
    proto = onnx.parser.parse_model(f"{header} {{ {body} }}")
    proto.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    return proto.SerializeToString()


def linear(seed=0):
    """Relies most on its last input. Each seed gives another file."""
    weights = np.arange(WIDTH) + np.random.default_rng(seed).uniform(0, 0.01, WIDTH)
    return model("y = MatMul(x, w)", w=np.float32(weights)[:, None])


@functools.cache
def slow():
    """Some microseconds a row, whatever the engine."""
    random = np.random.default_rng(0)
    first, last = random.normal(size=(WIDTH, 1024)), random.normal(size=(1024, 1))
    body = "a = MatMul(x, first) \n b = Sin(a) \n c = Sin(b) \n y = MatMul(c, last)"
    return model(body, first=np.float32(first), last=np.float32(last))


def table(seed=0, rows=100, names=None):
    x = np.random.default_rng(seed).normal(size=(rows, WIDTH)).round(3)
    header = [*(names or (f"x{at}" for at in range(WIDTH))), "y"]
    cells = np.column_stack([x, (x @ np.arange(WIDTH)).round(3)])
    return "\n".join(",".join(map(str, line)) for line in [header, *cells]).encode()


def small(seed=0):
    return {"model": linear(seed), "data": table(seed)}


def large():
    """With `SHARDED`, about a CPU second in several shards. With `LONG`, minutes."""
    return {"model": slow(), "data": table(rows=1000)}


def looping(times):
    body = """
        first = ReduceMax <axes = [1]> (x)
        y = Loop(times, yes, first) <body = turn
            (int64 i, bool go, float[N, 1] a) => (bool on, float[N, 1] b) {
            on = Identity(go)
            b = Sin(a)
        }>
    """
    return small() | {"model": model(body, times=np.array(times), yes=np.array(True))}


SHARDED = {"n_repeats": 8, "engine": "onnxruntime"}
LONG = {"n_repeats": 10_000, "engine": "onnxruntime"}


def post(client, files, headers=None, **fields):
    return client.post("/v1/jobs", files=files, data={"target": "y"} | fields, headers=headers)


def submit(client, files, **fields):
    """Queue a job, and return its address."""
    response = post(client, files, **fields)
    assert response.status_code == 202, response.text
    return response.headers["Location"]


def run(client, files, **fields):
    """A job that has succeeded."""
    response = post(client, files, WAIT, **fields)
    assert response.status_code == 200, response.text
    return response.json()


def final(client, address):
    def ended():
        response = client.get(address, headers={"Prefer": "wait=5"})
        return response.is_success and response.json()["finished_at"] and response.json()

    return until(ended, 120)


def under_way(client, address):
    """Wait until a job's shards are running."""
    until(lambda: client.get(address).json()["progress"] > 0)


def upload(client, kind, content):
    part = {"model": "model", "dataset": "data"}[kind]
    response = client.post(f"/v1/{kind}s", files={part: content})
    assert response.status_code == 201, response.text
    return response.json()["id"]


def refused(response, status, code):
    """Check that a response is this problem, and return its detail."""
    assert (response.status_code, response.json().get("code")) == (status, code), response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert "Traceback" not in problem["detail"]
    assert "/tmp/" not in problem["detail"]
    return problem["detail"]


def runners(*daemons):
    """The fork server's children, which have its command line."""
    forked = [each for daemon in daemons for each in daemon.descendants() if _is_forked(each)]
    return [each for each in forked if _is_forked(each.parent())]


def _is_forked(process):
    with contextlib.suppress(psutil.Error):
        return process and "hingeon.worker.runners.preload" in process.cmdline()
    return False


def is_gone(process):
    with contextlib.suppress(psutil.Error):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def stored(service, content):
    """Whether these bytes lie in a service's upload folder."""
    with contextlib.suppress(FileNotFoundError):
        return any(file.read_bytes() == content for file in service.data_dir.glob("uploads/*/*"))
    return stored(service, content)  # A folder went while it was read.
