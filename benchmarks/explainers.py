"""SAGE, LIME and partial dependence with ICE, against sage-importance, lime and scikit-learn.

python -m benchmarks.explainers [WORD]...    only the jobs whose names hold every word
python -m benchmarks.explainers prepare      only fit the models and work out the references

Each of our times is that of the first job on a model that the service has just stored, with the
result fetched. A peer runs on the native model, in one process or in two, whichever is faster.
Errors are root mean squares against a far longer run, as shares of the largest value.
"""

import contextlib
import io
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnx
import pandas as pd
import sage
import skl2onnx
from joblib import Parallel, delayed
from lime.lime_tabular import LimeTabularExplainer
from sklearn.inspection import partial_dependence
from sklearn.neural_network import MLPClassifier

from benchmarks import CORES, tables, trees
from benchmarks.harness import Hingeon, cached, hingeon, parquet, print_row, timed
from hingeon.core import explain

_TRAINING_ROWS, _ROWS, _FEATURES = 20_000, 5_000, 20
_BACKGROUND = 100
_SAGE_SAMPLES, _SAGE_SEEDS = 4096, 2
_LIME_ROWS, _LIME_SAMPLES = 200, 5000
_NETWORKS = {"MLP 100": (100,), "MLP 128-64": (128, 64)}


@dataclass(frozen=True)
class Problem:
    name: str
    native: Any
    onnx: bytes
    x: np.ndarray
    y: np.ndarray

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.x).add_prefix("f").assign(target=self.y)

    def reference(self, method: dict[str, Any], **fields: Any) -> Any:
        """A long run with a seed of its own. The peer's error shows that both estimate it."""
        request = {"target": "target", "methods": [method], "seed": 999} | fields
        return explain(self.onnx, self.table, **request).results[0]


@dataclass(frozen=True)
class Figures:
    size: str
    peer: str
    peer_seconds: float
    seconds: float
    answers: str


def _fitted(name: str) -> tuple[Any, bytes, np.ndarray, np.ndarray]:
    table, y = tables.synthetic(_TRAINING_ROWS + _ROWS, _FEATURES)
    x = np.ascontiguousarray(table)
    if name in _NETWORKS:
        with warnings.catch_warnings(action="ignore"):
            native = MLPClassifier(_NETWORKS[name], max_iter=30, random_state=0)
            native.fit(x[_ROWS:], y[_ROWS:])
        file = skl2onnx.to_onnx(native, x[:1], options={"zipmap": False}).SerializeToString()
    else:
        native, file = trees.fit(name, x[_ROWS:], y[_ROWS:])
    return native, file, x[:_ROWS], y[:_ROWS]


def _first_job(service: Hingeon, problem: Problem, **fields: Any) -> tuple[float, Any]:
    """Its seconds, and the job. The file is made unique, so that the service has never seen it."""
    model = onnx.load_from_string(problem.onnx)
    model.doc_string = repr(fields)
    ids = service.store(model.SerializeToString(), parquet(problem.table))
    return timed(lambda: service.run(**ids, target="target", **fields))


def _fastest(peer: Callable[[int, float], Any]) -> tuple[str, Callable[[], Any]]:
    """`peer(processes, share)` does a share of the job. One process gets both cores as threads."""
    peer(CORES, 0)  # Starts the processes.
    trials = {processes: timed(partial(peer, processes, 0.1))[0] for processes in (1, CORES)}
    best = min(trials, key=trials.__getitem__)
    return f"n_jobs={best}", partial(peer, best, 1)


def _error(values: np.ndarray, reference: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values - reference))) / abs(reference).max())


def _sage_reference(problem: Problem) -> np.ndarray:
    def work() -> np.ndarray:
        method = {"method": "sage", "background": list(range(_BACKGROUND)), "tolerance": 0.004}
        result = problem.reference(method, scoring="neg_log_loss")
        return _in_order([each.model_dump() for each in result.importances])

    return cached(f"sage reference {problem.name}", work)


def _in_order(importances: list[dict[str, Any]]) -> np.ndarray:
    means = {each["feature"]: each["mean"] for each in importances}
    return np.array([means[f"f{at}"] for at in range(_FEATURES)])


def race_sage(service: Hingeon, problem: Problem) -> Figures:
    """We stop at the standard error that the peer reached. Figures are over a few seeds."""
    imputer = sage.MarginalImputer(problem.native, problem.x[:_BACKGROUND])
    seeds = iter(range(100))

    def peer(processes: int, share: float) -> Any:
        with contextlib.redirect_stdout(io.StringIO()):
            estimator = sage.PermutationEstimator(imputer, "cross entropy", processes, next(seeds))
        count = max(int(_SAGE_SAMPLES * share), 128)
        given = {"batch_size": 64, "detect_convergence": False, "bar": False}
        return estimator(problem.x, problem.y, n_permutations=count, **given)

    how, run_peer = _fastest(peer)
    seconds, values = np.zeros((2, _SAGE_SEEDS)), np.zeros((2, _SAGE_SEEDS, _FEATURES))
    for seed in range(_SAGE_SEEDS):
        seconds[0, seed], theirs = timed(run_peer)
        method = {"method": "sage", "background": list(range(_BACKGROUND))}
        method["tolerance"] = float(theirs.std.max() / abs(theirs.values).max())
        fields = {"methods": [method], "scoring": "neg_log_loss", "seed": seed}
        seconds[1, seed], job = _first_job(service, problem, **fields)
        values[:, seed] = theirs.values, _in_order(job["results"][0]["importances"])
    errors = [_error(each, _sage_reference(problem)) for each in values]
    size = f"{_ROWS:,} rows, {_BACKGROUND} background"
    answers = f"error {errors[1]:.1%}; peer's {errors[0]:.1%}"
    return Figures(size, f"sage-importance, {how}", *seconds.mean(axis=1), answers)


def _lime_method(samples: int) -> dict[str, Any]:
    rows = list(range(_LIME_ROWS))
    return {"method": "lime", "rows": rows, "n_samples": samples, "max_features": _FEATURES}


def _lime_reference(problem: Problem) -> np.ndarray:
    def work() -> np.ndarray:
        return problem.reference(_lime_method(100 * _LIME_SAMPLES)).bulk["values"][..., 0]

    return cached(f"lime reference {problem.name}", work)


def _lime_rows(native: Any, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    explainer = LimeTabularExplainer(x, feature_selection="none", random_state=int(rows[0]))
    values = np.zeros((len(rows), _FEATURES))
    for at, row in enumerate(rows):
        fit = explainer.explain_instance(x[row], native.predict_proba, num_samples=_LIME_SAMPLES)
        for feature, value in fit.local_exp[1]:
            values[at, feature] = value
    return values


def race_lime(service: Hingeon, problem: Problem) -> Figures:
    """Every term is kept. Our rows share their samples, and their luck: we take twice as many."""

    def peer(processes: int, share: float) -> np.ndarray:
        parts = np.array_split(np.arange(max(int(_LIME_ROWS * share), CORES)), processes)
        work = (delayed(_lime_rows)(problem.native, problem.x, rows) for rows in parts)
        return np.concatenate(Parallel(processes)(work))

    how, run_peer = _fastest(peer)
    peer_seconds, theirs = timed(run_peer)
    seconds, job = _first_job(service, problem, methods=[_lime_method(2 * _LIME_SAMPLES)])
    fetching, ours = timed(lambda: service.arrays(job)["values"][..., 0])
    errors = [_error(each, _lime_reference(problem)) for each in (theirs, ours)]
    answers = f"error {errors[1]:.1%}; peer's {errors[0]:.1%}"
    return Figures(f"{_LIME_ROWS} rows", f"lime, {how}", peer_seconds, seconds + fetching, answers)


def race_curves(service: Hingeon, problem: Problem) -> Figures:
    curve = partial(partial_dependence, problem.native, problem.x, method="brute", kind="both")

    def peer(processes: int, share: float) -> np.ndarray:
        features = range(max(int(_FEATURES * share), CORES))
        curves = Parallel(processes)(delayed(curve)([feature]) for feature in features)
        return np.array([each.individual[0] for each in curves])

    how, run_peer = _fastest(peer)
    peer_seconds, theirs = timed(run_peer)
    method = {"method": "partial_dependence", "ice": True}
    seconds, job = _first_job(service, problem, methods=[method])

    def fetch() -> list[np.ndarray]:
        arrays = service.arrays(job)
        return [arrays[f"curves/{at}/ice"][..., 0] for at in range(_FEATURES)]

    fetching, ours = timed(fetch)
    gap = abs(ours - theirs).max()
    assert gap < 1e-4, f"The curves differ by {gap}"
    size, peer_name = f"{_ROWS:,} rows, 100 points", f"scikit-learn, {how}"
    return Figures(size, peer_name, peer_seconds, seconds + fetching, f"largest gap {gap:.0e}")


def _problem(name: str) -> Problem:
    return Problem(name, *cached(f"explainers {name}", partial(_fitted, name)))


def _jobs() -> Iterator[tuple[str, Callable[[Hingeon, Problem], Figures], str, float]]:
    for model in ("XGBoost", *_NETWORKS):
        yield "SAGE", race_sage, model, 3
    for model in ("XGBoost", *_NETWORKS):
        yield "LIME", race_lime, model, 3
    yield "PDP with ICE", race_curves, "XGBoost", 20


def main(words: list[str]) -> None:
    if words == ["prepare"]:
        for problem in map(_problem, ("XGBoost", *_NETWORKS)):
            _sage_reference(problem), _lime_reference(problem)
        return
    columns = ["Job", f"Size ({_FEATURES} features)", "Fastest peer", "Peer", "Hingeon", "Ratio"]
    print_row([*columns, "Floor", "Answers"], header=True)
    with hingeon() as service:
        for method, race, model, floor in _jobs():
            if all(word in f"{method}, {model}" for word in words):
                ran = race(service, _problem(model))
                ratio = ran.peer_seconds / ran.seconds
                times = [f"{ran.peer_seconds:.1f} s", f"{ran.seconds:.2f} s", f"**{ratio:.1f}×**"]
                verdict = f"{floor}×" + ("" if ratio >= floor else " MISSED")
                print_row([f"{method}, {model}", ran.size, ran.peer, *times, verdict, ran.answers])


if __name__ == "__main__":
    main(sys.argv[1:])
