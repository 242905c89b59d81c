"""A runner that was slow to load is cloned, and its clones are runners like any other."""

import functools
import signal

import pytest

from hingeon.core import explain
from tests.servers import until
from tests.service import clusters
from tests.service.clusters import signal_all
from tests.service.support import LONG, final, is_gone, slow, submit, table, under_way

SAMPLED = {"max_rows": 1000, "n_repeats": 24, "engine": "onnxruntime"}


@functools.cache
def long_to_read():
    """JSON is the slowest format."""
    names, *rows = (line.split(",") for line in table(rows=1000).decode().splitlines())
    cells = (",".join(f'"{n}":{cell}' for n, cell in zip(names, row, strict=True)) for row in rows)
    return "".join(f"{{{each}}}\n" for each in cells).encode() * 200


@pytest.fixture
def cluster():
    with clusters.embedded() as cluster:
        yield cluster


def cloned(cluster, **fields):
    address = submit(cluster.client, {"model": slow(), "data": long_to_read()}, **fields)
    until(lambda: cluster.events(address.rpartition("/")[2], "runner cloned"))
    return address


def test_clones_give_the_librarys_numbers_and_go_with_their_upload(cluster, tmp_path):
    job = final(cluster.client, cloned(cluster, **SAMPLED))
    (data := tmp_path / "data").write_bytes(long_to_read())
    expected = explain(slow(), data, target="y", **SAMPLED).results[0].importances
    assert [each["mean"] for each in job["results"][0]["importances"]] == [e.mean for e in expected]

    before = cluster.runners()
    cluster.client.delete(f"/v1/datasets/{job['request']['dataset_id']}").raise_for_status()
    until(lambda: sum(not each.is_running() for each in before) == 2)  # Not even as zombies.


def test_clones_die_with_the_fork_server(cluster):
    under_way(cluster.client, cloned(cluster, **SAMPLED | LONG))
    runners = cluster.runners()
    [server] = {each.parent() for each in runners}
    signal_all([server], signal.SIGKILL)
    until(lambda: all(map(is_gone, runners)))
