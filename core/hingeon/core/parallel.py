"""An audit's shards in joblib's processes, each of which makes the audit again from one file."""

import pickle
import warnings
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from hingeon.core.arrays import Arrays
from hingeon.core.audit import Audit, Plan
from hingeon.core.results import Failure


def run_shards(make: Callable[[], Audit], plan: Plan, n_jobs: int) -> list[Arrays | Failure]:
    """The outputs in order."""
    with TemporaryDirectory() as folder, warnings.catch_warnings():
        # joblib replaces a process whose memory has grown, as with a large model. No work is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        path = Path(folder, "audit")
        with path.open("wb") as file:
            pickle.dump((make, plan), file, pickle.HIGHEST_PROTOCOL)
        shards = (delayed(_run)(path, index) for index in range(len(plan.shards)))
        return list(Parallel(n_jobs, backend="loky", batch_size=1)(shards))


def _run(path: Path, index: int) -> Arrays | Failure:
    with threadpool_limits(1):
        audit, plan = _made(path)
        return audit.attempt(plan, index, lambda _: None)


@lru_cache(maxsize=1)
def _made(path: Path) -> tuple[Audit, Plan]:
    with path.open("rb") as file:
        make, plan = pickle.load(file)
    return make(), plan
