"""Every method through every interface, on a small and a large real table with text columns.

python -m benchmarks.interfaces [METHOD]...

Each time is of one run, from a CSV file to the importances. HTTP is a model's first job, with the
upload; the client then finds the files stored; the command line starts its own processes; and the
library shares joblib's processes with the peer. The peers are in peers.py, and those of the
gradient methods in gradients.py. Each is timed in a running program, and as a script of its own.
"""

import json
import pickle
import statistics
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import CORES, tables
from benchmarks.harness import Hingeon, cached, hingeon, print_row, timed
from benchmarks.peers import PEERS, start_processes
from benchmarks.scale import EXAMPLE
from hingeon.core import explain
from hingeon.core.methods import METHODS
from hingeon.core.methods.gradients.options import GradientOptions
from tests.graphs import export
from tests.servers import HINGEON

_NETWORKS = Path(__file__).parents[1] / "tests" / "networks"
_PROBLEMS = {
    "credit": (tables.credit, 3_000, GradientBoostingClassifier(n_estimators=200, max_depth=4)),
    "diamonds": (tables.diamonds, 10_000, RandomForestClassifier(max_depth=10)),
}
_TINY = {"grad_cam": "convolutional", "attention_rollout": "transformer"}
# Methods that fit many models, or ask about all pairs of rows, get a sample.
_MOST_ROWS = {"model_reliance": 3_000, "drop_column": 1_000, "null_importance": 300}


@dataclass(frozen=True)
class Job:
    name: str
    model: Path
    data: Path
    fields: dict[str, Any]
    peer: Callable[[], Any] | None = None
    script: Sequence[Any] = ()
    """The peer's arguments."""


def _fitted(problem: str, network: bool) -> tuple[Any, bytes, pd.DataFrame, np.ndarray]:
    table, split, trees = _PROBLEMS[problem]
    x, y = table()
    numbers = list(x.select_dtypes("number"))
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), list(x.columns.drop(numbers))),
        sparse_threshold=0,
    )
    last = MLPClassifier((64, 32), max_iter=30) if network else trees
    with warnings.catch_warnings(action="ignore"):
        native = make_pipeline(steps, last.set_params(random_state=0)).fit(x[:split], y[:split])
    return native, export(native, x), x[split:], y[split:]


def jobs(folder: Path) -> Iterator[Job]:
    for name, method in METHODS.items():
        if name in _TINY:
            files = (_NETWORKS / _TINY[name] / file for file in ("dynamo.onnx", "data.npz"))
            yield Job(f"{name}, a tiny network", *files, {"methods": name})
            continue
        network = issubclass(method.options, GradientOptions)
        for problem in _PROBLEMS:
            key = f"interfaces {problem} {network}"
            native, file, x, y = cached(key, partial(_fitted, problem, network))
            model, data = folder / "model.onnx", folder / f"{problem}.csv"
            model.write_bytes(file)
            if not data.exists():
                x.assign(label=y).to_csv(data, index=False)
            fields = {"methods": name, "target": "label", "scoring": "neg_log_loss"}
            fields |= {"max_rows": _MOST_ROWS[name]} if name in _MOST_ROWS else {}
            rows = slice(_MOST_ROWS.get(name))
            peer = None if network else partial(PEERS[name], native, x[rows], y[rows])
            (pickled := folder / "model.pickle").write_bytes(pickle.dumps(native))
            script = [name, pickled, data, *[str(rows.stop)] * (name in _MOST_ROWS)]
            yield Job(f"{name}, {problem}", model, data, fields, peer, script)


def _line(service: Hingeon, job: Job) -> list[str]:
    client = service.client

    def over_http() -> Any:
        files = {"model": job.model.read_bytes(), "data": job.data.read_bytes()}
        sent = {"files": files, "data": job.fields, "headers": {"Prefer": "wait"}}
        return service.finished(service.http.post("/v1/jobs", **sent))

    def from_a_shell() -> Any:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in job.fields.items()]
        command = [*HINGEON, "run", job.model, job.data, *flags, "--json"]
        return json.loads(subprocess.check_output(command))

    fields = job.fields | {"methods": [job.fields["methods"]]}
    ways = [
        over_http,
        lambda: client.run(job.model, job.data, **fields).model_dump(),
        from_a_shell,
        lambda: explain(job.model, job.data, n_jobs=CORES, **fields).model_dump(),
    ]
    times, bodies = zip(*map(timed, ways), strict=True)
    means = [[each["mean"] for each in body["results"][0]["importances"]] for body in bodies]
    np.testing.assert_allclose(means, [means[0]] * len(means), rtol=1e-6, atol=1e-12)
    for body in bodies[:2]:  # So that the next job meets a service that has not seen the model.
        client.delete(body["id"])
    peers = ["", ""]
    if job.peer:
        start_processes()
        seconds, parts = timed(job.peer)
        command = [sys.executable, "-m", "benchmarks.peers", *job.script]
        script = timed(partial(subprocess.run, command, check=True, capture_output=True))[0]
        rest = seconds * ((parts or 1) - 1)
        peers = [f"{each + rest:.2f}" + " (scaled)" * (rest > 0) for each in (seconds, script)]
    return [job.name, *(f"{each:.2f}" for each in times), *peers]


def _start_up() -> None:
    example = [EXAMPLE / "model.onnx", EXAMPLE / "test.csv", "--target", "progression"]
    for name, words, bound in [("--help", ["--help"], 0.3), ("run", ["run", *example], 3)]:
        run = partial(subprocess.check_output, [*HINGEON, *words])
        seconds = statistics.median(timed(run)[0] for _ in range(5))
        print(f"`hingeon {name}`: {seconds:.2f} s, against a bound of {bound} s\n")


def main(words: list[str]) -> None:
    _start_up()
    ours = ["HTTP, s", "Client", "Command line", "Library"]
    print_row(["Job", *ours, "Peer", "Peer's script"], header=True)
    with (
        hingeon() as service,
        TemporaryDirectory() as folder,
    ):
        for job in jobs(Path(folder)):
            if not words or any(job.name.startswith(word) for word in words):
                print_row(_line(service, job))


if __name__ == "__main__":
    main(sys.argv[1:])
