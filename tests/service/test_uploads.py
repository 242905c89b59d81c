import hashlib
import secrets

from tests.exports import FOLDER, Case
from tests.servers import until
from tests.service.support import (
    SHARDED,
    WAIT,
    WIDTH,
    final,
    is_gone,
    large,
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


def fresh():
    return small(secrets.randbits(32))


def test_a_model_is_described_and_its_id_follows_its_content(service):
    content = fresh()["model"]
    created = service.post("/v1/models", files={"model": ("mine.onnx", content)})
    model = service.get(created.headers["Location"]).json()
    assert (created.status_code, created.json()) == (201, model)
    assert model["inputs"] == [{"name": "x", "type": "float", "shape": ["N", WIDTH]}]
    assert model["operators"] == {"MatMul": 1}
    assert (model["name"], model["size"]) == ("mine.onnx", len(content))
    assert model["sha256"] == hashlib.sha256(content).hexdigest()
    assert upload(service, "model", content) == model["id"]
    assert service.get("/v1/models").json()["items"][0] == model


def test_a_model_sent_with_a_failed_job_is_described_too(service):
    job = service.get(post(service, fresh(), WAIT, target="price").headers["Location"]).json()
    assert service.get(f"/v1/models/{job['request']['model_id']}").json()["outputs"]


def test_a_broken_model_is_refused_and_not_kept(served, service):
    content = secrets.token_bytes(100)
    response = service.post("/v1/models", files={"model": content})
    assert "not ONNX" in refused(response, 422, "invalid_model")
    assert not stored(served, content)
    assert "'file'" in refused(
        service.post("/v1/models", files={"file": b""}), 422, "invalid_request"
    )


def test_external_weights_are_part_of_a_models_identity(service):
    case = Case("torch_external_data")
    weights = (FOLDER / case.name / "model.onnx.data").read_bytes()

    def send(weights):
        parts = {"model_data": ("model.onnx.data", weights)} if weights else {}
        return service.post("/v1/models", files={"model": case.model.read_bytes()} | parts)

    assert "model.onnx.data" in refused(send(None), 422, "missing_model_data")
    model, other = send(weights).json(), send(bytes(len(weights))).json()
    assert model["model_data"] == ["model.onnx.data"]
    assert (model["id"], model["sha256"]) != (other["id"], other["sha256"])
    job = run(service, {"data": case.data.read_bytes()}, model_id=model["id"], **case.request)
    case.check(job["baseline"], job["results"][0]["importances"])


def test_files_sent_with_jobs_go_with_the_last_of_them(served, service):
    files = fresh()
    first, second = run(service, files), run(service, files)
    upload(service, "dataset", files["data"])
    assert service.delete(f"/v1/jobs/{first['id']}").status_code == 204
    assert stored(served, files["model"])
    service.delete(f"/v1/jobs/{second['id']}")
    assert not stored(served, files["model"])
    assert stored(served, files["data"])
    refused(service.get(f"/v1/jobs/{first['id']}"), 404, "job_not_found")
    refused(service.get(f"/v1/models/{first['request']['model_id']}"), 404, "model_not_found")


def test_deleting_removes_the_bytes_and_the_warm_runner_but_no_result(served, service):
    files = fresh()
    job = run(service, files)
    warm = runners(served.daemon)
    dataset_id = job["request"]["dataset_id"]
    assert service.delete(f"/v1/datasets/{dataset_id}").status_code == 204
    assert not stored(served, files["data"])
    until(lambda: any(map(is_gone, warm)))
    assert service.get(f"/v1/jobs/{job['id']}").json() == job
    refused(service.post("/v1/jobs", json=job["request"]), 404, "dataset_not_found")
    assert run(service, files)["results"] == job["results"]


def test_a_deleted_job_leaves_no_trace_in_the_data_folder(served, service):
    secret = secrets.token_hex()
    names = [secret, *(f"x{at}" for at in range(1, WIDTH))]
    job = run(service, fresh() | {"data": table(names=names)})
    service.delete(f"/v1/jobs/{job['id']}")
    files = [path for path in served.data_dir.rglob("*") if path.is_file()]
    assert not [path for path in files if secret.encode() in path.read_bytes()]


def test_deleting_never_breaks_a_running_job(served, service):
    files = large() | {"data": table(secrets.randbits(32), rows=1000)}
    address = submit(service, files, **SHARDED)
    dataset = f"/v1/datasets/{service.get(address).json()['request']['dataset_id']}"
    assert service.delete(dataset).status_code == 204
    refused(service.get(dataset), 404, "dataset_not_found")
    assert final(service, address)["status"] == "succeeded"
    until(lambda: not stored(served, files["data"]))


def test_a_large_upload_is_stored_whole_once_and_readable_as_a_small_one(served, service):
    contents = [secrets.token_bytes(size) for size in (100, 9 * 2**20 + 1)]
    ids = [upload(service, "dataset", content) for content in (*contents, contents[1])]
    assert ids[1] == ids[2] == f"dataset_{hashlib.sha256(contents[1]).hexdigest()[:32]}"
    files = [file for file in served.data_dir.glob("uploads/*/*") if file.read_bytes() in contents]
    assert len(files) == 2
    assert files[0].stat().st_mode == files[1].stat().st_mode
    service.delete(f"/v1/datasets/{ids[1]}")
    assert not stored(served, contents[1])
