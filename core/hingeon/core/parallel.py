"""An audit's shards, shared between this process and helpers that make the audit again.

Each process claims its next shard by creating a file. So this one works while its helpers start,
and never waits for one that came too late.
"""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, as_completed
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from joblib import effective_n_jobs
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from hingeon.core.arrays import Arrays
from hingeon.core.audit import Audit, Plan
from hingeon.core.results import Failure

Outputs = dict[int, Arrays | Failure]

_IDLE_SECONDS = 300


def run_shards(
    audit: Audit, make: Callable[[], Audit], plan: Plan, n_jobs: int
) -> list[Arrays | Failure]:
    """The outputs in order."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        with (folder / "audit").open("wb") as file:
            pickle.dump((make, plan), file, pickle.HIGHEST_PROTOCOL)
        helpers = as_completed(_call_helpers(effective_n_jobs(n_jobs) - 1, folder))
        outputs = dict(_claim_and_run(audit, plan, folder))
        while len(outputs) < len(plan.shards):
            outputs |= next(helpers).result()
    return [outputs[index] for index in range(len(plan.shards))]


@lru_cache(maxsize=1)
def _pool(count: int) -> ProcessPoolExecutor:
    """Not joblib's shared one, which the caller's other work would resize and restart."""
    return ProcessPoolExecutor(count, timeout=_IDLE_SECONDS)


def _call_helpers(count: int, folder: Path) -> list[Future[Outputs]]:
    try:
        return [_pool(count).submit(_help, folder) for _ in range(count)]
    except BrokenExecutor:  # One has died since the last call.
        _pool.cache_clear()
        return [_pool(count).submit(_help, folder) for _ in range(count)]


def _help(folder: Path) -> Outputs:
    with (folder / "audit").open("rb") as file, threadpool_limits(1):
        make, plan = pickle.load(file)
        return dict(_claim_and_run(make(), plan, folder))


def _claim_and_run(
    audit: Audit, plan: Plan, folder: Path
) -> Iterator[tuple[int, Arrays | Failure]]:
    for index in range(len(plan.shards)):
        try:
            (folder / str(index)).touch(exist_ok=False)
        except FileExistsError:
            continue
        yield index, audit.attempt(plan, index, lambda _: None)
