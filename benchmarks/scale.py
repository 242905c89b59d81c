"""The main job over HTTP, from the smallest to the largest.

python -m benchmarks.scale [small] [million] [growth] [workers]
"""

import statistics
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.harness import Hingeon, cached, hingeon, parquet, print_row, timed
from benchmarks.trees import fit

EXAMPLE = Path(__file__).parents[1] / "examples" / "diabetes"


def _table(rows: int, features: int, seed: int = 1) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, features), np.float32)
    signal = x @ np.linspace(1, 0, features, dtype=np.float32) ** 4 + x[:, 0] * x[:, 1]
    return pd.DataFrame(x).add_prefix("f").assign(target=signal > random.normal(size=rows))


def boosted(features: int) -> bytes:
    def make() -> bytes:
        table = _table(min(10_000, 2_500_000 // features), features, seed=0)
        target = table.pop("target").to_numpy(int)
        return fit("XGBoost", table.to_numpy(), target)[1]

    return cached(f"scale {features}", make)


def stored(service: Hingeon, rows: int, features: int) -> dict[str, str]:
    return service.store(boosted(features), parquet(_table(rows, features))) | {"target": "target"}


def _seconds(service: Hingeon, job: dict[str, str], **fields: int) -> float:
    """The median of three runs, after one that loads the files."""
    runs = [timed(partial(service.run, **job, **fields, seed=seed))[0] for seed in range(4)]
    return statistics.median(runs[1:])


def _diabetes(service: Hingeon, seed: int) -> float:
    files = {"model": EXAMPLE / "model.onnx", "data": EXAMPLE / "test.csv"}
    post = partial(
        service.http.post,
        "/v1/jobs",
        files={name: path.read_bytes() for name, path in files.items()},
        data={"target": "progression", "scoring": "r2", "n_repeats": 30, "seed": seed},
        headers={"Prefer": "wait"},
    )
    return timed(lambda: service.finished(post()))[0]


@contextmanager
def _peak_memory() -> Iterator[list[int]]:
    """Samples the resident memory of the largest process below this one."""
    peak, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch).start()
    try:
        yield peak
    finally:
        done.set()


def small() -> None:
    with hingeon() as service:
        first, *later = (_diabetes(service, seed) for seed in range(21))
    figures = f"{first:.3f} s at first, then {statistics.median(later):.3f} s"
    print_row(["The diabetes example, upload included", figures, "0.3 s"])


def million() -> None:
    with hingeon() as service:
        job = stored(service, 1_000_000, 100)
        for scoring in ("neg_brier_score", "roc_auc"):
            with _peak_memory() as peak:
                seconds, _ = timed(partial(service.run, **job, scoring=scoring))
            figures = f"{seconds:.1f} s, {peak[0] / 2**30:.2f} GiB a runner"
            print_row([f"1,000,000 rows × 100 features × 10 repeats, {scoring}", figures, "2 GiB"])


def growth() -> None:
    with hingeon() as service:
        base = stored(service, 20_000, 50)
        seconds = _seconds(service, base)
        wider = _seconds(service, stored(service, 20_000, 500))
        few_rows = [_seconds(service, stored(service, 4_000, count)) for count in (500, 5_000)]
        for name, before, after in [
            ("20,000 to 200,000 rows", seconds, _seconds(service, stored(service, 200_000, 50))),
            ("50 to 500 features", seconds, wider),
            ("500 to 5,000 features (4,000 rows)", *few_rows),
            ("10 to 100 repeats", seconds, _seconds(service, base, n_repeats=100)),
        ]:
            print_row([name, f"{before:.2f} s to {after:.2f} s: {after / before:.1f}×", "12×"])


def workers() -> None:
    seconds: dict[int, list[float]] = {10: [], 60: []}
    for count in (1, 2):
        with hingeon(count) as service:
            job = stored(service, 200_000, 50)
            for repeats, times in seconds.items():
                times.append(_seconds(service, job, n_repeats=repeats))
            if count == 2:
                large = service.http.post("/v1/jobs", json=job | {"n_repeats": 100})
                time.sleep(1)
                waited = _diabetes(service, 0)
                remaining, _ = timed(partial(service.finished, large))
    for repeats, (one, two) in seconds.items():
        figures = f"{one:.2f} s to {two:.2f} s: {one / two:.2f}×"
        print_row([f"One worker to two, 200,000 × 50 × {repeats} repeats", figures, "1.7×"])
    figures = f"{waited:.2f} s; the large one ran {remaining:.1f} s more"
    print_row(["A small job posted behind a large one", figures, "does not wait for it"])


if __name__ == "__main__":
    print_row(["What", "Measured", "Bound"], header=True)
    for part in (small, million, growth, workers):
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
