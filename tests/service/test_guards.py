"""Keys, owners and limits, on a service that sets them all."""

import json
import resource
import socket
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.servers import HINGEON, environment, serve, until
from tests.service.support import (
    LONG,
    WAIT,
    WIDTH,
    is_gone,
    large,
    looping,
    model,
    post,
    refused,
    run,
    runners,
    small,
    stored,
    submit,
    table,
    upload,
)

ADA, ADA_NEW, BOB = "ada-0123456789abcdef", "ada-fedcba9876543210", "bob-0123456789abcdef"
SETTINGS = {
    "HINGEON_API_KEYS": f"ada:{ADA},bob:{BOB},ada:{ADA_NEW}",
    "HINGEON_MAX_UPLOAD_BYTES": 3_000_000,
    "HINGEON_MAX_OPTIONS_BYTES": 10_000,
    "HINGEON_MAX_MEMORY_BYTES": 600_000_000,
    "HINGEON_MAX_LOOP_SECONDS": 0.5,
    "HINGEON_MAX_QUEUED_JOBS": 2,
    "HINGEON_MAX_REPEATS": 10_001,
    "HINGEON_IDLE_RUNNER_SECONDS": 2,
    "HINGEON_LOG_LEVEL": "debug",
}
linux_only = pytest.mark.skipif(not psutil.LINUX, reason="needs prlimit")


@pytest.fixture(scope="module")
def guarded():
    with serve(workers=1, env=SETTINGS) as running:
        yield running


@pytest.fixture
def ada(guarded):
    with guarded.client(ADA) as client:
        yield client


@pytest.fixture
def bob(guarded):
    with guarded.client(BOB) as client:
        yield client


def operations(client):
    paths = client.get("/openapi.json").json()["paths"]
    return [(method.upper(), path) for path in paths for method in paths[path]]


def first_line(service, head):
    """The status line that answers a request whose body is never sent."""
    host, port = service.url.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port)), timeout=30) as connection:
        connection.sendall(f"POST /v1/jobs HTTP/1.1\r\nHost: {host}\r\n{head}\r\n\r\n".encode())
        return connection.makefile().readline()


@pytest.mark.parametrize("key", [None, "wrong", ADA[:-1], f"ada:{ADA}"])
def test_every_route_but_the_probes_needs_a_key(guarded, key):
    with guarded.client(key) as stranger:
        for method, path in operations(stranger):
            response = stranger.request(method, path)
            if path in ("/livez", "/readyz"):
                assert response.status_code == 200
            else:
                refused(response, 401, "unauthorized")
                assert response.headers["WWW-Authenticate"] == "Bearer"


def test_the_key_and_the_size_are_checked_before_the_body_is_read(guarded):
    head = "Content-Type: multipart/form-data; boundary=b\r\nContent-Length: "
    assert " 401 " in first_line(guarded, f"{head}1000")
    assert " 413 " in first_line(guarded, f"{head}3000001\r\nAuthorization: Bearer {ADA}")


def test_no_route_shows_or_touches_another_owners_things(ada, bob):
    files = small(101)
    job = run(ada, files)
    ids = {"job_id": job["id"], "n": 0} | job["request"]
    tried = [(method, path) for method, path in operations(bob) if "{" in path]
    assert len(tried) >= 8
    for method, path in tried:
        code = f"{path.split('/')[2].removesuffix('s')}_not_found"
        refused(bob.request(method, path.format(**ids)), 404, code)
    for name, own in [("model", "data"), ("dataset", "model")]:
        borrowed = {f"{name}_id": ids[f"{name}_id"]}
        refused(post(bob, {own: small(102)[own]}, **borrowed), 404, f"{name}_not_found")
    for kind in ("job", "model", "dataset"):
        assert ids[f"{kind}_id"] in ada.get(f"/v1/{kind}s").text
        assert ids[f"{kind}_id"] not in bob.get(f"/v1/{kind}s").text
    assert ada.get(f"/v1/jobs/{job['id']}").json() == job


def test_an_upload_that_a_method_names_must_be_the_callers_too(ada, bob):
    background = upload(ada, "dataset", table(107, rows=7))
    method = json.dumps({"method": "shap", "rows": 2, "background": background})
    refused(post(bob, small(), methods=method), 404, "dataset_not_found")
    assert run(ada, small(), methods=method)["results"][0]["background_size"] == 7


def test_equal_contents_and_idempotency_keys_stay_apart(ada, bob):
    files, key = small(103), {"Idempotency-Key": "shared"} | WAIT
    hers, his = post(ada, files, key).json(), post(bob, files, key).json()
    assert hers["id"] != his["id"]
    assert bob.delete(f"/v1/models/{his['request']['model_id']}").status_code == 204
    assert ada.post("/v1/jobs", json=hers["request"], headers=WAIT).status_code == 200


def test_an_owners_keys_all_open_the_same_things(guarded, ada):
    dataset_id = upload(ada, "dataset", table(104))
    with guarded.client(ADA_NEW) as rotated:
        assert rotated.get(f"/v1/datasets/{dataset_id}").status_code == 200


def test_a_full_queue_refuses_its_owner_and_starves_no_other(guarded, ada, bob):
    backlog = [submit(ada, large(), **LONG) for _ in range(2)]
    files = small(105)
    response = post(ada, files)
    assert "HINGEON_MAX_QUEUED_JOBS" in refused(response, 429, "queue_full")
    assert response.headers["Retry-After"]
    assert not stored(guarded, files["data"])
    assert run(bob, files)["status"] == "succeeded"
    for address in backlog:
        assert ada.get(address).json()["finished_at"] is None
        ada.delete(address)
    assert run(ada, files)["status"] == "succeeded"


def test_a_body_past_a_limit_is_refused_by_that_limits_name(ada):
    def unannounced():
        yield b'--b\r\nContent-Disposition: form-data; name="data"; filename="d"\r\n\r\n'
        yield from [bytes(100_000)] * 40

    multipart = {"Content-Type": "multipart/form-data; boundary=b"}
    for limit, sent in [
        ("UPLOAD", {"files": {"data": bytes(3_000_001)}}),
        ("UPLOAD", {"content": unannounced(), "headers": multipart}),
        ("OPTIONS", {"json": {"target": "y" * 10_000}}),
        ("OPTIONS", {"files": small(), "data": {"only": ["x" * 100] * 101}}),
        ("OPTIONS", {"files": {"spec": bytes(10_001)}}),
    ]:
        detail = refused(ada.post("/v1/jobs", **sent), 413, "upload_too_large")
        assert f"HINGEON_MAX_{limit}_BYTES" in detail


def test_the_cores_limits_reach_the_runner(ada):
    response = post(ada, small(), WAIT, n_repeats=10_002)
    assert "10,001" in refused(response, 422, "limit_exceeded")


def test_a_job_past_the_memory_limit_fails_alone(ada):
    body = "wide = Tile(x, times) \n bent = Sin(wide) \n y = ReduceMax <axes = [1]> (bent)"
    greedy = model(body, times=np.array([1, 2**23 // WIDTH]))  # 32 MB a row
    response = post(ada, small() | {"model": greedy}, WAIT)
    assert "HINGEON_MAX_MEMORY_BYTES" in refused(response, 422, "memory_exceeded")
    assert run(ada, small())["status"] == "succeeded"


def test_an_endless_loop_fails_and_one_that_ends_does_not(ada):
    response = post(ada, looping(2**62), WAIT)
    assert "HINGEON_MAX_LOOP_SECONDS" in refused(response, 422, "endless_loop")
    assert run(ada, looping(3))["status"] == "succeeded"


@linux_only
def test_a_full_disk_gives_503_and_no_half_made_job(guarded, ada):
    def limit_files_to(size):
        resource.prlimit(guarded.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    before = ada.get("/v1/jobs").json()
    files = [small(106), small() | {"data": bytes(2_000_000)}]
    limit_files_to(1)
    try:
        responses = [*(post(ada, each) for each in files), ada.get("/readyz")]
    finally:
        limit_files_to(resource.RLIM_INFINITY)
    for response in responses:
        refused(response, 503, "unavailable")
        assert response.headers["Retry-After"]
    assert ada.get("/v1/jobs").json() == before
    assert not stored(guarded, files[0]["model"])
    assert run(ada, files[0])["status"] == "succeeded"


def test_runners_hold_no_secret_and_end_when_idle(guarded, ada):
    run(ada, small())
    warm = runners(guarded.daemon)
    for variables in [each.environ() for each in warm]:
        assert not [name for name in variables if name.startswith("HINGEON_")]
        assert variables["OMP_NUM_THREADS"] == "1"
    until(lambda: any(map(is_gone, warm)))


def test_logs_are_json_with_ids_and_without_keys_or_data(guarded, ada):
    data = table().replace(b"\n", b"\nprivate-cell", 1).replace(b"x0", b"private-name")
    headers = {"X-Request-Id": "trace-me"} | WAIT
    response = post(ada, small() | {"data": ("private.csv", data)}, headers)
    assert "private-cell" in response.text
    assert response.headers["X-Request-Id"] == "trace-me"
    ada.get("/v1/jobs/private-path?cursor=private-query")
    ada.get("/livez")
    text = guarded.daemon.log.read_text()
    events = [json.loads(line) for line in text.splitlines()]
    ours = {e["event"]: e for e in events if e.get("job_id") == response.json()["job_id"]}
    assert ours["job accepted"]["request_id"] == "trace-me"
    assert ours["job ended"]["code"] == response.json()["code"]
    assert not [secret for secret in ("private", ADA, BOB) if secret in text]


def test_metrics_count_jobs_even_after_they_are_deleted(ada):
    def scrape():
        families = text_string_to_metric_families(ada.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}

    before = scrape()
    job = run(ada, small())
    ada.delete(f"/v1/jobs/{job['id']}")
    code = post(ada, small(), WAIT, target="price").json()["code"]
    after = scrape()
    for series, rise in {
        ("hingeon_jobs_finished_total", "succeeded"): 1,
        ("hingeon_job_failures_total", code): 1,
        ("hingeon_engine_jobs_total", job["results"][0]["engine"]): 1,
        ("hingeon_job_run_seconds_count",): 2,
    }.items():
        assert after[series] - before.get(series, 0) == rise
    assert (after["hingeon_queue_depth",], after["hingeon_worker_slots",]) == (0, 1)


@pytest.mark.parametrize(
    ("method", "headers", "code"),
    [
        ("GET", {"Host": "rebound.example"}, "foreign_host"),
        ("GET", {"Host": "localhost.example:8000"}, "foreign_host"),
        ("POST", {"Origin": "https://site.example"}, "cross_site_request"),
        ("POST", {"Origin": "http://127.0.0.1:1"}, "cross_site_request"),
        ("POST", {"Origin": "null"}, "cross_site_request"),
        ("POST", {"Sec-Fetch-Site": "cross-site"}, "cross_site_request"),
    ],
)
def test_without_keys_other_sites_are_turned_away(service, method, headers, code):
    refused(service.request(method, "/v1/datasets", headers=headers), 403, code)


@pytest.mark.parametrize("host", ["localhost:8000", "[::1]:8000", "127.0.0.1"])
def test_without_keys_our_own_pages_may_write(service, host):
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert service.post("/v1/datasets", files={"data": table()}, headers=headers).status_code == 201


@pytest.mark.parametrize(
    ("command", "settings", "words"),
    [
        ("serve --host 0.0.0.0", {}, "HINGEON_API_KEYS"),
        ("api --host 0.0.0.0", {"HINGEON_API_KEYS": ""}, "HINGEON_API_KEYS"),
        ("api", {"HINGEON_API_KEYS": "secret-without-an-owner"}, "owner:key"),
        ("api", {"HINGEON_API_KEYS": "ada:secret"}, "16 characters"),
        ("api", {"HINGEON_DATABASE_URL": "mysql://me:secret@127.0.0.1/x"}, "postgresql://"),
    ],
)
def test_unsafe_or_wrong_settings_stop_the_start(tmp_path, command, settings, words):
    ended = subprocess.run(
        [*HINGEON, *command.split(), "--port", "0"],
        env=environment(settings),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert ended.returncode == 1
    assert words in ended.stderr
    assert "secret" not in ended.stderr
    assert not list(Path(tmp_path).iterdir())
