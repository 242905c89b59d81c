"""What intervals add to a permutation job's time over HTTP. The quicker the model, the more.

python -m benchmarks.intervals [WORD]...    only the jobs whose names hold every word
"""

import statistics
import sys
from collections.abc import Iterator
from functools import partial

import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression

from benchmarks import reliance, tables
from benchmarks.harness import Hingeon, hingeon, parquet, print_row, timed
from tests.graphs import export

_RUNS = 61
_MOST_ADDED = 0.2


def jobs() -> Iterator[tuple[str, bytes, pd.DataFrame, list[str]]]:
    x, y = tables.synthetic(40_000, 50)
    rows, table = x.to_numpy(), x.assign(target=y)
    yield "Linear", export(LinearRegression().fit(rows, y), rows), table, ["r2"]
    scorers = ["neg_brier_score", "balanced_accuracy", "f1", "roc_auc", "average_precision"]
    yield "Logistic", export(LogisticRegression().fit(rows, y), rows), table, scorers
    _, boosted, x, y = reliance.fitted("XGBoost")
    yield "XGBoost", boosted, x.assign(target=y), ["neg_brier_score", "roc_auc"]


def seconds(service: Hingeon, ids: dict[str, str], scoring: str) -> tuple[float, float, float]:
    """Median times without and with intervals, taken in turns, and the median of each turn's
    ratio. The host's speed drifts, which sways a ratio of the two medians by a tenth."""
    job = partial(service.run, **ids, target="target", scoring=scoring)
    job()
    runs = [
        [
            timed(partial(job, methods=[{"method": "permutation", "intervals": wanted}]))[0]
            for wanted in (False, True)
        ]
        for _ in range(_RUNS)
    ]
    without, with_them = map(statistics.median, zip(*runs, strict=True))
    return without, with_them, statistics.median(later / first for first, later in runs)


def main(words: list[str]) -> None:
    print_row(["Job, 10 repeats", "Rows × features", "Without", "With", "Added"], header=True)
    with hingeon() as service:
        for family, model, table, scorers in jobs():
            ids = service.store(model, parquet(table))
            for scoring in scorers:
                if all(word in f"{family}, {scoring}" for word in words):
                    *times, ratio = seconds(service, ids, scoring)
                    added = ratio - 1
                    size = f"{len(table):,} × {table.shape[1] - 1}"
                    verdict = f"{added:.0%}" + " MISSED" * (added > _MOST_ADDED)
                    print_row(
                        [f"{family}, {scoring}", size, *(f"{t:.3f} s" for t in times), verdict]
                    )


if __name__ == "__main__":
    main(sys.argv[1:])
