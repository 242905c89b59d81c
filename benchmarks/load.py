"""The service under load, on loopback: throughput, polling, killed workers and a large upload.

Run as `python -m benchmarks.load [steady] [killed] [upload]`. The deployed rows need redis-server
and PostgreSQL.
"""

import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
import pytest

from benchmarks.harness import print_row, timed
from tests.exports import Case
from tests.servers import serve
from tests.service import backing, clusters
from tests.service.clusters import Cluster

JOBS = 1_000
CLIENTS = 32
POLL_SECONDS = 0.25
KILL_SECONDS = 4
SEEDS = 10
DIABETES = Case("skl_linear_regression")


@contextmanager
def installation(form: str) -> Iterator[Cluster]:
    """With default settings. Both forms have two slots."""
    if form == "embedded":
        with clusters.embedded(env={}) as cluster:
            yield cluster
        return
    with (
        TemporaryDirectory() as folder,
        backing.postgres() as postgres,
        clusters.deployed(Path(folder), postgres, s3=False, env={}) as cluster,
    ):
        yield cluster


def flood(cluster: Cluster) -> tuple[float, list[float]]:
    """Each client uploads a job, polls it to its end, and goes on. Gives the time and each poll's.

    Fails unless every job succeeded exactly once, with the numbers of the others of its seed.
    """
    files = {"model": DIABETES.model.read_bytes(), "data": DIABETES.data.read_bytes()}
    polls: list[float] = []
    connections = [cluster.service.client() for _ in range(CLIENTS)]

    def client(first: int) -> list[dict[str, Any]]:
        ended = []
        with connections[first] as http:
            for number in range(first, JOBS, CLIENTS):
                fields = {"target": "target", "seed": number % SEEDS}
                job = http.post("/v1/jobs", files=files, data=fields).raise_for_status().json()
                while job["finished_at"] is None:
                    time.sleep(POLL_SECONDS)
                    seconds, response = timed(partial(http.get, f"/v1/jobs/{job['id']}"))
                    polls.append(seconds)
                    job = response.raise_for_status().json()
                ended.append(job)
        return ended

    with ThreadPoolExecutor(CLIENTS) as clients:
        seconds, each = timed(lambda: list(clients.map(client, range(CLIENTS))))
    jobs = [job for ended in each for job in ended]
    assert len({job["id"] for job in jobs if job["status"] == "succeeded"}) == JOBS
    assert len({(job["request"]["seed"], str(job["results"])) for job in jobs}) == SEEDS
    # The count rises in the transaction that ends a job, so a job that ended twice would show.
    assert metric(cluster, 'hingeon_jobs_finished_total{status="succeeded"}') == JOBS
    return seconds, polls


def metric(cluster: Cluster, series: str) -> float:
    lines = cluster.client.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(series))


@contextmanager
def killing_workers(cluster: Cluster) -> Iterator[list[int]]:
    """`kill -9` each worker in turn and start it again. Yields the pids killed so far."""
    stopped, killed = threading.Event(), []

    def kill() -> None:
        for worker in cycle(cluster.workers):
            if stopped.wait(KILL_SECONDS):
                return
            killed.append(worker.process.pid)
            worker.kill()
            worker.start()

    killer = threading.Thread(target=kill)
    killer.start()
    try:
        yield killed
    finally:
        stopped.set()
        killer.join()


def steady() -> None:
    print(f"\n{JOBS:,} diabetes jobs, uploads included, from {CLIENTS} clients\n")
    print_row(["Form", "Jobs a second", "Polls", "Poll p50", "Poll p99"], header=True)
    for form in ("embedded", "deployed"):
        with installation(form) as cluster:
            seconds, polls = flood(cluster)
        quantiles = (f"{1000 * each:.0f} ms" for each in np.percentile(polls, [50, 99]))
        print_row([form, f"{JOBS / seconds:.0f}", len(polls), *quantiles])


def killed() -> None:
    with installation("deployed") as cluster, killing_workers(cluster) as kills:
        seconds, _ = flood(cluster)
        redone = metric(cluster, "hingeon_steps_interrupted_total")
    print(
        f"\nDeployed, with a worker killed every {KILL_SECONDS} s: {JOBS:,} jobs in "
        f"{seconds:.0f} s, through {len(kills)} kills that cut {redone:.0f} steps short. "
        "None was lost or doubled."
    )


def upload() -> None:
    with serve() as service, service.client() as http, ThreadPoolExecutor(1) as thread:
        api = psutil.Process(service.process.pid)
        path = service.data_dir.parent / "large.bin"
        with path.open("wb") as file:
            file.truncate(2**30)
        http.post("/v1/datasets", files={"data": bytes(2**20)}).raise_for_status()
        before = peak = api.memory_info().rss
        with path.open("rb") as file:
            sending = thread.submit(timed, lambda: http.post("/v1/datasets", files={"data": file}))
            while not sending.done():
                peak = max(peak, api.memory_info().rss)
                time.sleep(0.01)
        seconds, response = sending.result()
        assert response.json()["size"] == 2**30
    print(
        f"\nA 1 GiB upload took {seconds:.1f} s. The API held {before / 2**20:.0f} MiB before it, "
        f"and at most {peak / 2**20:.0f} MiB during it."
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (steady, killed, upload)}
    for name in sys.argv[1:] or parts:
        try:
            parts[name]()
        except pytest.skip.Exception as absent:
            print(f"Skipped: {absent}")
