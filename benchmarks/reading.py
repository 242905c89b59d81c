"""How soon, and in how much memory, a table goes from its path to the model's float32 input.

    python -m benchmarks.reading [--rows N] [--columns N] [--memory]

The peer is pyarrow reading the same CSV into its own table, on the one thread that a runner has.
Its time leaves out the cast to one float32 array, which is done only to compare the answers.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from hingeon.core.arrays import Array
from hingeon.core.data import Block, open_table
from hingeon.core.limits import Limits


def write(path: Path, rows: int, columns: int) -> None:
    """Write normal features of seven decimals and a 0/1 target, as CSV or Parquet by suffix."""
    rng = np.random.default_rng(0)
    features = {f"x{at}": rng.normal(size=rows).round(7) for at in range(columns)}
    table = pa.table({**features, "y": rng.integers(2, size=rows)})
    (pyarrow.csv.write_csv if path.suffix == ".csv" else pyarrow.parquet.write_table)(table, path)


def read(path: Path) -> tuple[Array, Array]:
    """The features and the target, as an audit reads them."""
    table = open_table(path, limits=Limits())
    [features], extras = table.read([Block(table.names[:-1], np.dtype(np.float32))], ["y"])
    return features, extras["y"].numbers()


def race(path: Path, rounds: int) -> dict[str, float]:
    """Each reader's best time in seconds, taking turns, once their answers agree."""
    serial = pyarrow.csv.ReadOptions(use_threads=False)
    readers: dict[str, Callable[[], Any]] = {
        "hingeon": lambda: read(path),
        "pyarrow": lambda: pyarrow.csv.read_csv(path),
        "pyarrow, no pool": lambda: pyarrow.csv.read_csv(path, serial),
    }
    best = dict.fromkeys(readers, float("inf"))
    for _ in range(rounds):
        answers = {}
        for name, reader in readers.items():
            start = time.perf_counter()
            answers[name] = reader()
            best[name] = min(best[name], time.perf_counter() - start)
    features, target = answers["hingeon"]
    for ours, theirs in zip([*features.T, target], answers["pyarrow"].columns, strict=True):
        np.testing.assert_array_equal(ours, theirs.to_numpy().astype(ours.dtype))
    return best


def peak(path: Path) -> tuple[int, int, float]:
    """This process's peak resident bytes after a read, the result's bytes, and the seconds."""
    pa.set_cpu_count(1)
    start = time.perf_counter()
    features, _ = read(path)
    seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit, features.nbytes, seconds


def _apart(function: Callable[..., Any], *arguments: object) -> Any:
    """Call in a fresh process, whose peak memory is its own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, help="default: 50, or 100 with --memory")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--memory", action="store_true", help="measure peak memory, not speed")
    options = parser.parse_args()
    columns = options.columns or (100 if options.memory else 50)
    pa.set_cpu_count(1)
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("csv", "parquet") if options.memory else ("csv",):
            path = Path(folder, f"table.{suffix}")
            _apart(write, path, options.rows, columns)
            title = f"{options.rows:,} × {columns:,} {suffix}, {path.stat().st_size / 1e6:,.1f} MB"
            if options.memory:
                resident, result, seconds = _apart(peak, path)
                print(
                    f"{title}: peak {resident / 1e6:,.0f} MB resident "
                    f"for a result of {result / 1e6:,.0f} MB, in {seconds:.2f} s"
                )
            else:
                best = race(path, options.rounds)
                ours, theirs = best.pop("hingeon"), min(best.values())
                print(
                    f"{title}: {ours:.4g} s against pyarrow's {theirs:.4g} s, "
                    f"{ours / theirs:.2f}× its time, with the same answers"
                )


if __name__ == "__main__":
    main()
