"""Exact model reliance over HTTP, against 5 repeats of scikit-learn's permutation importance.

python -m benchmarks.reliance [WORD]...    only the jobs whose names hold every word
"""

import statistics
import sys
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.inspection import permutation_importance

from benchmarks import CORES, tables
from benchmarks.harness import Hingeon, cached, hingeon, parquet, print_row, timed
from benchmarks.trees import fit
from tests.oracle import ExportedClassifier

ROWS, FEATURES, REPEATS = 10_000, 30, 5
SCORING = "neg_brier_score"
_TRAINING_ROWS = 20_000


def fitted(family: str) -> tuple[Any, bytes, pd.DataFrame, np.ndarray]:
    """A boosted classifier, its export, and held-out rows."""

    def make() -> tuple[Any, bytes, pd.DataFrame, np.ndarray]:
        x, y = tables.synthetic(_TRAINING_ROWS + ROWS, FEATURES)
        return *fit(family, x[ROWS:].to_numpy(), y[ROWS:]), x[:ROWS], y[:ROWS]

    return cached(f"reliance {family}", make)


def race(service: Hingeon, family: str) -> list[object]:
    native, onnx, x, y = fitted(family)
    rows = np.ascontiguousarray(x)
    peers = {f"native, n_jobs={n_jobs}": (native, n_jobs) for n_jobs in (1, CORES)}
    peers[f"onnxruntime, n_jobs={CORES}"] = ExportedClassifier(onnx, [0, 1]), CORES

    def peer(name: str, repeats: int, count: int = ROWS) -> Any:
        estimator, n_jobs = peers[name]
        options = {"scoring": SCORING, "n_repeats": repeats, "n_jobs": n_jobs, "random_state": 0}
        return permutation_importance(estimator, rows[:count], y[:count], **options)

    for name in peers:
        peer(name, 1, 100)  # Starts its processes.
    best = min(peers, key=lambda name: timed(partial(peer, name, 1))[0])
    peer_seconds, shuffled = timed(partial(peer, best, REPEATS))

    ids = service.store(onnx, parquet(x.assign(target=y)))
    job = partial(service.run, **ids, target="target", scoring=SCORING, methods=["model_reliance"])
    first_seconds, finished = timed(job)
    seconds = statistics.median(timed(job)[0] for _ in range(3))
    got = {each["feature"]: each["mean"] for each in finished["results"][0]["importances"]}
    gap = np.abs([got[name] for name in x.columns] - shuffled.importances_mean).max()
    assert gap < 3 * shuffled.importances_std.max(), f"{family}: the answers differ by {gap}"
    ratio = f"**{peer_seconds / seconds:.1f}×**" + ("" if seconds < peer_seconds else " MISSED")
    times = [f"{each:.2f} s" for each in (peer_seconds, seconds, first_seconds)]
    return [family, f"{ROWS:,} × {FEATURES}", best, *times, ratio, f"{gap:.0e}"]


def main(words: list[str]) -> None:
    columns = ["Model", "Rows × features", "Fastest peer", f"Peer, {REPEATS} repeats"]
    print_row([*columns, "Hingeon, all pairs", "First job", "Ratio", "Largest gap"], header=True)
    with hingeon() as service:
        for family in ("XGBoost", "LightGBM"):
            if all(word in family for word in words):
                print_row(race(service, family))


if __name__ == "__main__":
    main(sys.argv[1:])
