"""Permutation importance over HTTP against scikit-learn at its best, on the same cores."""

import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import is_classifier
from sklearn.inspection import permutation_importance
from sklearn.metrics import get_scorer

from benchmarks import CORES
from benchmarks.harness import Hingeon, hingeon, parquet, print_row, timed
from tests.oracle import ExportedClassifier, ExportedRegressor

PEER_SECONDS = 5.0
_RUNS = 5


@dataclass
class Race:
    """A fitted model and held-out rows. The race uses as few rows as keep the peer busy 5 s."""

    name: str
    native: Any
    """The scikit-learn estimator, or None for a model that exists only as ONNX."""
    onnx: bytes
    x: pd.DataFrame
    y: np.ndarray
    scoring: str
    repeats: int
    floor: float
    groups: dict[str, list[str]] = field(default_factory=dict)
    logits: bool = False
    native_only: bool = False


def run_races(races: Iterable[Race]) -> None:
    columns = ["Job", "Rows × features", "Repeats", "Fastest peer", "Peer", "Hingeon", "Ratio"]
    print_row([*columns, "Floor", "With upload", "Largest gap"], header=True)
    with hingeon() as service:
        for race in races:
            print_row(_race(service, race))


def _race(service: Hingeon, race: Race) -> list[object]:
    peer, rows, peer_seconds, expected = _peer_at_its_best(race)
    table = parquet(race.x[:rows].assign(target=race.y[:rows]))
    fields = {"target": "target", "scoring": race.scoring, "n_repeats": race.repeats}
    fields |= {"groups": race.groups or None}
    upload_seconds, ids = timed(lambda: service.store(race.onnx, table))
    first_seconds, job = timed(lambda: service.run(**ids, **fields, seed=0))
    seconds = statistics.median(
        timed(lambda seed=seed: service.run(**ids, **fields, seed=seed))[0]
        for seed in range(1, _RUNS + 1)
    )
    service.http.delete(f"/v1/models/{ids['model_id']}")  # The next race's upload is a first one.
    result = job["results"][0]
    got = {each["feature"]: each["mean"] for each in result["importances"]}
    gap = np.abs([got[name] for name in race.groups or race.x.columns] - expected).max()
    gap /= max(1, abs(job["baseline"][race.scoring]))
    assert gap < 2e-3, f"{race.name}: the answers differ by {gap}"
    ratio = peer_seconds / seconds
    return [
        f"{race.name} (`{result['engine']}`)",
        f"{rows:,} × {race.x.shape[1]}",
        race.repeats,
        peer,
        f"{peer_seconds:.1f} s",
        f"{seconds:.3f} s",
        f"**{ratio:.1f}×**",
        f"{race.floor:g}×" + ("" if ratio >= race.floor else " MISSED"),
        f"{upload_seconds + first_seconds:.2f} s",
        f"{gap:.0e}",
    ]


def _peer_at_its_best(race: Race) -> tuple[str, int, float, np.ndarray]:
    """Try each way briefly, then run the fastest in full: its name, rows, seconds and means."""
    peers = _peers(race)
    trial_repeats = math.ceil(race.repeats / 10)
    rows = min(500, len(race.x))
    first = next(iter(peers.values()))
    while rows < len(race.x) and timed(lambda n=rows: first(n, 1))[0] * race.repeats < 3:
        rows = min(rows * 2, len(race.x))
    trials = {}
    for name, peer in peers.items():
        if "n_jobs=1" not in name:
            peer(min(rows, 100), 1)  # Starts its processes, and opens the model in them.
        trials[name] = timed(lambda peer=peer: peer(rows, trial_repeats))[0]
    best = min(trials, key=trials.__getitem__)
    seconds = trials[best] * race.repeats / trial_repeats

    def in_full(name: str, rows: int, seconds: float) -> tuple[str, int, float, np.ndarray]:
        while True:
            rows = min(max(math.ceil(rows * 1.3 * PEER_SECONDS / seconds), 200), len(race.x))
            seconds, means = timed(lambda n=rows: peers[name](n, race.repeats))
            if seconds >= PEER_SECONDS or rows == len(race.x):
                return name, rows, seconds, means

    _, rows, seconds, _ = run = in_full(best, rows, seconds)
    # A brief trial is mostly the fixed cost of several processes, which a full job may repay.
    shared = best.replace("n_jobs=1", f"n_jobs={CORES}")
    if shared != best and (less := timed(lambda: peers[shared](rows, race.repeats))[0]) < seconds:
        return in_full(shared, rows, less)
    return run


def _peers(race: Race) -> dict[str, Callable[[int, int], np.ndarray]]:
    numeric = all(kind.kind in "fi" for kind in race.x.dtypes)
    x = np.ascontiguousarray(race.x) if numeric else race.x  # An array is quicker than a frame.

    def exported(threads: int) -> Any:
        if race.logits or is_classifier(race.native):
            return ExportedClassifier(race.onnx, np.unique(race.y), threads, logits=race.logits)
        return ExportedRegressor(race.onnx, threads)

    def peer(estimator: Any, n_jobs: int) -> Callable[[int, int], np.ndarray]:
        def run(rows: int, repeats: int) -> np.ndarray:
            given = estimator, x[:rows], race.y[:rows]
            if race.groups:
                return _grouped(race, *given, repeats, n_jobs)
            options = {"scoring": race.scoring, "n_repeats": repeats, "n_jobs": n_jobs}
            return permutation_importance(*given, random_state=0, **options).importances_mean

        return run

    peers = {
        "onnxruntime, n_jobs=1": peer(exported(CORES), 1),
        f"onnxruntime, n_jobs={CORES}": peer(exported(1), CORES),
    }
    if race.native is None:
        return peers
    native = {f"native, n_jobs={n_jobs}": peer(race.native, n_jobs) for n_jobs in (1, CORES)}
    return native if race.native_only else native | peers


def _grouped(
    race: Race, estimator: Any, x: np.ndarray, y: np.ndarray, repeats: int, n_jobs: int
) -> np.ndarray:
    """scikit-learn has no groups, so this is the loop that its users write."""
    scorer = get_scorer(race.scoring)
    seed = np.random.RandomState(0).randint(2**31)

    def shuffled_score(columns: np.ndarray) -> float:
        random, order, shuffled, scores = (
            np.random.RandomState(seed),
            np.arange(len(x)),
            x.copy(),
            [],
        )
        for _ in range(repeats):
            random.shuffle(order)
            shuffled[:, columns] = shuffled[order[:, None], columns]
            scores.append(scorer(estimator, shuffled, y))
        return float(np.mean(scores))

    groups = [race.x.columns.get_indexer(names) for names in race.groups.values()]
    return scorer(estimator, x, y) - np.array(
        Parallel(n_jobs)(map(delayed(shuffled_score), groups))
    )
