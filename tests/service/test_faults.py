"""Whatever dies while a job runs, the job ends as if nothing had happened."""

import os
import signal
import threading
import time
from collections import Counter
from datetime import UTC, datetime

import pytest

from hingeon.worker.broker import Broker
from tests.servers import serve, until
from tests.service import clusters
from tests.service.clusters import signal_all
from tests.service.support import (
    LONG,
    SHARDED,
    WAIT,
    final,
    is_gone,
    large,
    post,
    refused,
    run,
    small,
    submit,
    under_way,
)


@pytest.fixture(scope="module")
def embedded():
    with clusters.embedded() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def deployed(tmp_path_factory, postgres):
    with clusters.deployed(tmp_path_factory.mktemp("deployed"), postgres) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def undisturbed(service):
    return run(service, large(), **SHARDED)["results"]


def kill_runners(cluster):
    signal_all(cluster.runners(), signal.SIGKILL)


def kill_fork_servers(cluster):
    signal_all({runner.parent() for runner in cluster.runners()}, signal.SIGKILL)


def kill_a_worker(cluster):
    runner = cluster.runners()[0]
    runner.parent().parent().kill()
    until(lambda: is_gone(runner))
    until(lambda: cluster.api in cluster.workers or any(w.process.poll() for w in cluster.workers))


def kill_the_api(cluster):
    descendants = cluster.api.descendants()
    cluster.api.kill()
    until(lambda: all(map(is_gone, descendants)))


def kill_everything(cluster):
    daemons = {cluster.api, *cluster.workers}
    descendants = [each for daemon in daemons for each in daemon.descendants()]
    for daemon in daemons:
        daemon.kill()
    signal_all(descendants, signal.SIGKILL)


def deliver_messages_again(cluster):
    Broker(cluster.settings).wake(10)


def wipe_and_restart_redis(cluster):
    redis = cluster.servers["redis"]
    with redis.client() as client:
        client.flushall()
    redis.kill()
    assert "broker" in refused(cluster.client.get("/readyz"), 503, "unavailable")
    accepted_meanwhile = submit(cluster.client, small())
    redis.__enter__()
    return accepted_meanwhile


def have_redis_refuse_writes(cluster):
    """As a Redis does that is full, or has become a replica. No worker may die of it."""
    with cluster.servers["redis"].client() as client:
        client.config_set("min-replicas-to-write", 1)
        signal_all(cluster.runners(), signal.SIGCONT)
        until(lambda: all("NOREPLICAS" in each.log.read_text() for each in cluster.workers))
        client.config_set("min-replicas-to-write", 0)
    assert final(cluster.client, submit(cluster.client, small(11)))["status"] == "succeeded"
    assert [each.process.poll() for each in cluster.workers] == [None, None]


def restart_postgres(cluster):
    postgres = cluster.servers["postgres"]
    before = cluster.client.get("/v1/jobs").json()["items"]
    postgres.stop()
    try:
        for response in (post(cluster.client, small(7)), cluster.client.get("/readyz")):
            assert "database" in refused(response, 503, "unavailable")
        assert cluster.client.get("/livez").status_code == 200
    finally:
        postgres.__enter__()
    assert cluster.client.get("/v1/jobs").json()["items"][0]["id"] == before[0]["id"]


def survives(cluster, fault, undisturbed):
    """Freeze the runners with some shards done and some not, and only then let `fault` happen."""
    address = submit(cluster.client, large(), **SHARDED)
    job_id = address.rpartition("/")[2]

    def done():
        with cluster.db.read() as tx:
            query = """SELECT position, attempt FROM steps
                WHERE job_id = :job AND state = 'done' AND method IS NOT NULL"""
            return dict(tx.all(query, job=job_id))

    finished = until(done, every=0.005)
    frozen = cluster.runners()
    signal_all(frozen, signal.SIGSTOP)
    try:
        assert cluster.client.get(address).json()["status"] == "running"
        another = fault(cluster)
    finally:
        signal_all(frozen, signal.SIGCONT)
    cluster.restart_the_dead()

    assert final(cluster.client, address)["results"] == undisturbed
    claims = cluster.events(job_id, "step claimed")
    attempts = Counter(each["position"] for each in claims if each["kind"] == "shard")
    assert {position: attempts[position] for position in finished} == finished
    assert len(until(lambda: cluster.events(job_id, "job ended"))) == 1
    assert (
        final(cluster.client, another or submit(cluster.client, small()))["status"] == "succeeded"
    )


EVERYWHERE = [deliver_messages_again, kill_runners, kill_a_worker, kill_the_api]


@pytest.mark.parametrize("fault", [*EVERYWHERE, kill_fork_servers])
def test_an_embedded_job_survives(embedded, fault, undisturbed):
    survives(embedded, fault, undisturbed)


@pytest.mark.parametrize(
    "fault",
    [
        *EVERYWHERE,
        kill_everything,
        wipe_and_restart_redis,
        have_redis_refuse_writes,
        restart_postgres,
    ],
)
def test_a_deployed_job_survives(deployed, fault, undisturbed):
    survives(deployed, fault, undisturbed)


def test_under_default_settings_work_resumes_within_30_seconds_of_killing_everything(undisturbed):
    killed = {}

    def fault(cluster):
        killed.update(cluster.client.get("/v1/jobs").json()["items"][0], at=datetime.now(UTC))
        kill_everything(cluster)

    with clusters.embedded({"HINGEON_LOG_LEVEL": "debug"}) as cluster:
        survives(cluster, fault, undisturbed)
        last_step = cluster.events(killed["id"], "step claimed")[-1]
    assert (datetime.fromisoformat(last_step["timestamp"]) - killed["at"]).total_seconds() < 30


def test_a_job_that_keeps_killing_its_runner_fails_alone_with_the_reason(embedded):
    client = embedded.client
    address = submit(client, large(), **LONG)
    under_way(client, address)

    def crashed_enough():
        signal_all(embedded.runners(), signal.SIGSEGV)
        time.sleep(0.3)
        return client.get(address).json()["error"]

    error = until(crashed_enough)
    assert error["code"] == "runner_crashed"
    assert "Segmentation fault" in error["detail"]
    assert run(client, small())["status"] == "succeeded"


def test_sigterm_drains_a_worker_and_no_lease_is_left_to_expire(deployed, undisturbed):
    def terminate_a_worker(cluster):
        cluster.workers[0].stop()
        assert cluster.workers[0].process.returncode == 0

    def expired():
        return sum(each.log.read_text().count("lease expired") for each in deployed.workers)

    before = expired()
    survives(deployed, terminate_a_worker, undisturbed)
    assert expired() == before


def test_deleting_reaches_the_bucket_and_each_workers_copy(deployed):
    bucket, folder = deployed.servers["bucket"], deployed.service.data_dir
    before = bucket.keys()
    job = run(deployed.client, small(8))
    added = {key.split("/")[1] for key in bucket.keys() - before}

    def copies():
        return added & {path.name for path in folder.glob("worker-*/copies/*/*/*")}

    assert len(copies()) == 2
    deployed.client.delete(f"/v1/jobs/{job['id']}")
    assert bucket.keys() == before
    until(lambda: not copies())


def test_ctrl_c_answers_waiting_callers_and_leaves_no_process_behind():
    with serve(env=clusters.QUICK) as service, service.client() as client:
        address = submit(client, large(), **LONG)
        under_way(client, address)
        descendants = service.daemon.descendants()
        threading.Timer(0.5, service.process.send_signal, [signal.SIGINT]).start()
        assert client.get(address, headers=WAIT).json()["status"] == "running"
        assert service.process.wait(30) == 0
        until(lambda: all(map(is_gone, descendants)))
        assert "Traceback" not in service.daemon.log.read_text()


def test_a_first_start_runs_jobs_while_it_compiles_and_leaves_no_process_behind(tmp_path, service):
    with serve(env={"NUMBA_CACHE_DIR": tmp_path}, probe="livez") as new, new.client() as client:
        own = os.nice(0)
        compiler = until(lambda: [each for each in new.daemon.descendants() if each.nice() > own])[
            0
        ]
        compiler.kill()
        until(lambda: not compiler.is_running())  # Another takes its place.
        first = run(client, small())
        assert "No worker" in refused(client.get("/readyz"), 503, "unavailable")
        descendants = new.daemon.descendants()
    until(lambda: all(map(is_gone, descendants)), 5)
    assert first["results"] == run(service, small())["results"]
