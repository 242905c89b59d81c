import csv
import hashlib
import io
import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet
import pytest

from hingeon.service.schemas import Job
from tests.servers import until
from tests.service.support import (
    LONG,
    SHARDED,
    WAIT,
    WIDTH,
    final,
    is_gone,
    large,
    linear,
    looping,
    post,
    refused,
    run,
    runners,
    small,
    submit,
    table,
    under_way,
    upload,
)

OPTIONS = {
    "target": "y",
    "scoring": ["r2", "neg_mean_absolute_error"],
    "n_repeats": 3,
    "groups": {"pair": ["x1", "x2"]},
    "methods": ["permutation", {"method": "permutation", "compare": "difference"}],
}


def test_a_job_is_accepted_then_polled_to_its_results(service):
    files = small()
    accepted = post(service, files)
    assert accepted.status_code == 202
    assert accepted.headers["Location"] == f"/v1/jobs/{accepted.json()['id']}"
    assert accepted.headers["Retry-After"]
    assert Job.model_validate(accepted.json()).status == "queued"

    job = final(service, accepted.headers["Location"])
    assert "Retry-After" not in service.get(accepted.headers["Location"]).headers
    assert (job["status"], job["progress"], job["error"]) == ("succeeded", 1, None)
    assert job.keys() == Job.model_fields.keys()
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert job["request"]["scoring"] == ["neg_mean_squared_error"]
    assert job["provenance"]["model_sha256"] == hashlib.sha256(files["model"]).hexdigest()
    assert job["provenance"]["data_sha256"] == hashlib.sha256(files["data"]).hexdigest()
    assert job["results"][0]["importances"][-1]["feature"] == "x0"
    assert "repeats" not in job["results"][0]["importances"][0]


def test_every_request_form_gives_the_same_job(service):
    files, spec = small(), json.dumps(OPTIONS)
    ids = {
        "model_id": upload(service, "model", files["model"]),
        "dataset_id": upload(service, "dataset", files["data"]),
    }
    repeated = OPTIONS | {
        "groups": json.dumps(OPTIONS["groups"]),
        "methods": ["permutation", json.dumps(OPTIONS["methods"][1])],
    }
    as_json = {name: json.dumps(OPTIONS[name]) for name in ("scoring", "groups", "methods")}
    forms = [
        {"json": ids | OPTIONS},
        {"files": files, "data": {"spec": spec}},
        {"files": files | {"spec": ("spec.json", spec.encode("utf-8-sig"))}},
        {"files": files | {"spec": ("spec.json", spec.encode("utf-16"))}},
        {"files": files, "data": repeated},
        {"files": files, "data": OPTIONS | as_json},
        {"files": {"data": files["data"]}, "data": {"spec": spec, "model_id": ids["model_id"]}},
    ]
    first, *others = (service.post("/v1/jobs", headers=WAIT, **form).json() for form in forms)
    assert [each["scoring"] for each in first["results"]] == OPTIONS["scoring"] * 2
    again = service.post("/v1/jobs", headers=WAIT, json=first["request"]).json()
    for job in [*others, again]:
        assert (job["request"], job["results"]) == (first["request"], first["results"])


@pytest.mark.parametrize(
    ("sent", "status", "code", "words"),
    [
        ({"data": {"targt": "y"}}, 422, "invalid_request", "Did you mean `target`?"),
        ({"data": {"compare": "ratio"}}, 422, "invalid_request", "It goes in `methods`"),
        ({"data": {"methods": "magic"}}, 422, "invalid_request", "no method 'magic'"),
        ({"data": {"n_repeats": "0"}}, 422, "invalid_request", "`n_repeats`"),
        ({"data": {"seed": ["1", "2"]}}, 422, "invalid_request", "`seed` takes one value"),
        ({"data": {"scoring": ["r2", "r2"]}}, 422, "invalid_request", "listed twice"),
        ({"data": {"groups": "{oops"}}, 400, "malformed_request", "`groups` is not valid JSON"),
        ({"data": {"spec": "[]"}}, 422, "invalid_request", "JSON object"),
        ({"data": {"spec": '{"seed": 1}', "seed": "2"}}, 422, "invalid_request", "both in `spec`"),
        ({"data": {"timeout": "1e9"}}, 422, "limit_exceeded", "HINGEON_MAX_RUN_SECONDS"),
        ({"data": {"model_id": "model_" + "0" * 32}}, 422, "invalid_request", "different files"),
        ({"files": {"data": b"x"}, "data": {"model": "m.onnx"}}, 422, "invalid_request", "@"),
        ({"files": {"data": b"x"}}, 422, "invalid_request", "`model_id`"),
        ({"files": {"dataset": b"x"}}, 422, "invalid_request", "Files go in"),
        ({"files": None, "data": {"target": "y"}}, 415, "unsupported_media_type", "-F"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(service, sent, status, code, words):
    response = service.post("/v1/jobs", **{"files": small()} | sent)
    assert words in refused(response, status, code)


@pytest.mark.parametrize(
    ("files", "fields", "words"),
    [
        ({"model": b"\x80\x04 a pickle"}, {}, "not ONNX"),
        ({}, {"target": "price"}, "'price'"),
        ({"data": b"a,b,y\n1,2,3\n4,5,6\n"}, {}, str(WIDTH)),
    ],
)
def test_a_job_that_fails_answers_with_its_problem_and_the_next_runs(service, files, fields, words):
    response = post(service, small() | files, WAIT, **fields)
    assert words in refused(response, 422, response.json()["code"])
    job = service.get(response.headers["Location"]).json()
    assert (job["status"], job["id"]) == ("failed", response.json()["job_id"])
    assert job["error"] == response.json()
    assert run(service, small())["status"] == "succeeded"


def test_one_failed_method_leaves_the_others_readable(service):
    methods = ['{"method": "permutation", "compare": "ratio"}', "permutation"]
    address = submit(service, small(), methods=methods, scoring="r2")
    job = final(service, address)
    assert job["status"] == "failed"
    assert job["results"][0]["error"] == job["error"]
    assert job["error"]["status"] == 422
    assert len(service.get(f"{address}/results/1").json()["importances"]) == WIDTH
    refused(service.get(f"{address}/results/0?format=csv"), 422, job["error"]["code"])


def test_a_dry_run_gives_wiring_and_no_results(service):
    job = run(service, large(), dry_run="true", **LONG)
    assert (job["wiring"]["rows"], job["results"]) == (1000, [])
    assert job["estimate"]["shards"] > 1


def test_a_result_in_full_is_the_same_in_every_format_and_page(service):
    names = ["=1+1", "<b>é", *(f"x{at}" for at in range(2, WIDTH))]
    job = run(service, {"model": linear(), "data": table(names=names)}, n_repeats=3)
    address = f"/v1/jobs/{job['id']}/results/0"
    whole = service.get(address).json()["importances"]
    assert [each["mean"] for each in whole] == pytest.approx([sum(e["repeats"]) / 3 for e in whole])
    assert service.get(f"{address}?offset=2&limit=3").json()["importances"] == whole[2:5]

    file = io.BytesIO(service.get(f"{address}?format=parquet&offset=1").content)
    columns = pyarrow.parquet.read_table(file).to_pydict()
    assert columns["feature"] == [each["feature"] for each in whole[1:]]
    assert columns["repeats_3"] == [each["repeats"][2] for each in whole[1:]]

    rows = list(csv.DictReader(io.StringIO(service.get(f"{address}?format=csv").text)))
    assert [float(row["mean"]) for row in rows] == [each["mean"] for each in whole]
    assert [row["feature"] for row in rows[-2:]] == ["<b>é", "'=1+1"]
    assert "1 result" in refused(service.get(address[:-1] + "1"), 404, "result_not_found")


def test_jobs_are_listed_newest_first_by_page_and_filter(service):
    files = small(secrets.randbits(32))
    ids = [run(service, files, seed=seed)["id"] for seed in range(3)]
    failed = post(service, files, WAIT, target="price").json()["job_id"]
    query = {"model_id": upload(service, "model", files["model"]), "limit": 2}
    first = service.get("/v1/jobs", params=query).json()
    second = service.get("/v1/jobs", params=query | {"cursor": first["next"]}).json()
    assert [job["id"] for job in first["items"] + second["items"]] == [failed, *ids[::-1]]
    assert second["next"] is None
    only = service.get("/v1/jobs", params=query | {"status": "failed"}).json()
    assert [job["id"] for job in only["items"]] == [failed]


def test_progress_rises_in_steps_and_shards_do_not_change_the_numbers(service):
    address, seen = submit(service, large(), **SHARDED), []

    def ended():
        seen.append(service.get(address).json())
        return seen[-1]["finished_at"]

    until(ended)
    progress = [job["progress"] for job in seen]
    assert progress == sorted(progress)
    assert any(0 < share < 1 for share in progress)
    assert seen[-1]["estimate"]["shards"] > 1
    alone = run(service, large(), only="x3", **SHARDED)["results"][0]["importances"][0]
    among = {each["feature"]: each for each in seen[-1]["results"][0]["importances"]}["x3"]
    assert alone["mean"] == pytest.approx(among["mean"], rel=1e-6)


def test_a_small_job_passes_a_large_one_and_cancel_kills_the_runners(served, service):
    address = submit(service, large(), **LONG)
    under_way(service, address)
    assert run(service, small())["status"] == "succeeded"
    assert service.get(address, headers={"Prefer": "wait=0.1"}).json()["status"] == "running"
    refused(service.get(f"{address}/results/0"), 409, "job_not_finished")

    before = runners(served.daemon)
    for _ in range(2):
        assert service.post(f"{address}/cancel").json()["status"] == "canceled"
    until(lambda: any(map(is_gone, before)))
    assert service.get(address).json()["status"] == "canceled"


def test_a_small_job_runs_while_every_slot_is_held_by_a_long_step(service):
    stuck = [submit(service, looping(2**62 - slot)) for slot in range(2)]
    until(lambda: all(service.get(each).json()["status"] == "running" for each in stuck))
    assert run(service, small())["status"] == "succeeded"
    for address in stuck:
        assert service.post(f"{address}/cancel").json()["status"] == "canceled"


def test_a_final_status_never_changes(service):
    address = f"/v1/jobs/{run(service, small())['id']}"
    refused(service.post(f"{address}/cancel"), 409, "job_finished")
    assert service.get(address).json()["status"] == "succeeded"


def test_a_job_fails_at_its_timeout(service):
    response = post(service, large(), WAIT, timeout=0.5, **LONG)
    assert "0.5 seconds" in refused(response, 422, "timeout")


def test_an_idempotency_key_compares_file_contents_and_options(service):
    key = {"Idempotency-Key": secrets.token_hex()}
    files = small(secrets.randbits(32))
    with ThreadPoolExecutor(4) as threads:
        racing = list(threads.map(lambda _: post(service, files, key), range(4)))
    (job_id,) = {response.json()["id"] for response in racing}
    renamed = files | {"model": ("other.onnx", files["model"])}
    assert post(service, renamed, key | WAIT, seed=0).json()["id"] == job_id
    for changed, fields, part in [
        ({"model": linear(1)}, {}, "model"),
        ({"data": table(1)}, {}, "dataset"),
        ({}, {"seed": 1}, "options"),
    ]:
        response = post(service, files | changed, key, **fields)
        assert f"its {part}." in refused(response, 422, "idempotency_key_reused")


@pytest.mark.parametrize(
    ("method", "path", "status", "code"),
    [
        ("GET", "/v1/jobs/job_" + "0" * 32, 404, "job_not_found"),
        ("GET", "/v1/jobs/%00", 404, "job_not_found"),
        ("DELETE", "/v1/models/dataset_" + "0" * 32, 404, "model_not_found"),
        ("GET", "/v1/jobs?status=done", 422, "invalid_request"),
        ("GET", "/v2", 404, "not_found"),
        ("PUT", "/v1/jobs", 405, "method_not_allowed"),
    ],
)
def test_every_error_is_a_problem(service, method, path, status, code):
    assert refused(service.request(method, path), status, code)


def test_methods_are_listed_with_their_options(service):
    listed = {each["name"]: each for each in service.get("/v1/methods").json()["items"]}
    assert listed["permutation"]["needs"] == ["target"]
    assert listed["permutation"]["defaults"]["compare"] == "difference"
    assert "compare" in listed["permutation"]["options"]["properties"]
