"""What the benchmarks share: a real service to time jobs on, fitted models, and the printout."""

import argparse
import io
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import httpx
import pandas as pd

from benchmarks import CORES
from hingeon.client import Client
from tests.servers import serve

T = TypeVar("T")
Job = dict[str, Any]
CACHE = Path(__file__).parent / ".cache"


def timed(work: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def cached(name: str, make: Callable[[], T]) -> T:
    """Fit and export a model once: that takes longer than timing it."""
    path = CACHE / f"{name}.pickle"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


def with_peers(description: str, peer: str) -> argparse.Namespace:
    """The command line's `words` and `peers`. Ends the run if that interpreter lacks the peer."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--peers", default=sys.executable, metavar="PYTHON")
    parser.add_argument("words", nargs="*")
    given = parser.parse_args()
    if subprocess.run([given.peers, "-c", f"import {peer}"], capture_output=True).returncode:
        parser.exit(0, f"Skipped: with --peers, name an interpreter that has {peer}.\n")
    return given


def parquet(table: pd.DataFrame) -> bytes:
    file = io.BytesIO()
    table.to_parquet(file, index=False)
    return file.getvalue()


@dataclass
class Hingeon:
    """Calls a running service as any client would."""

    http: httpx.Client

    def __post_init__(self) -> None:
        self.client = Client(str(self.http.base_url))

    def store(self, model: bytes, data: bytes) -> dict[str, str]:
        """Upload both files, and give the job fields that name them."""

        def stored(route: str, part: str, content: bytes) -> str:
            # httpx sends plain bytes as one piece, which takes it seconds for a large file.
            response = self.http.post(route, files={part: io.BytesIO(content)})
            return response.raise_for_status().json()["id"]

        return {
            "model_id": stored("/v1/models", "model", model),
            "dataset_id": stored("/v1/datasets", "data", data),
        }

    def run(self, **fields: Any) -> Job:
        """Post a job on stored files, and give it once it has succeeded."""
        return self.finished(self.http.post("/v1/jobs", json=fields, headers={"Prefer": "wait"}))

    def arrays(self, job: Job) -> Any:
        """Download every number of a job's first result."""
        return self.client.arrays(job["id"])

    def finished(self, response: httpx.Response) -> Job:
        while response.is_success and response.json()["status"] in ("queued", "running"):
            path = f"/v1/jobs/{response.json()['id']}"
            response = self.http.get(path, headers={"Prefer": "wait"})
        assert response.is_success, response.text
        assert response.json()["status"] == "succeeded", response.text
        return response.json()


@contextmanager
def hingeon(workers: int = CORES) -> Iterator[Hingeon]:
    with serve(workers) as service, service.client() as http:
        yield Hingeon(http)


def print_row(cells: Sequence[object], *, header: bool = False) -> None:
    """One line of a Markdown table, as soon as it is known."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    if header:
        print("|" + "---|" * len(cells))
