"""One attempt at one step: have a runner perform it, and say what to write down."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from hingeon.core.errors import RefusalError
from hingeon.core.results import Failure
from hingeon.worker.logs import log
from hingeon.worker.runners.pool import Pool
from hingeon.worker.runners.protocol import Chunk, Finished, Planned, Upload, Work
from hingeon.worker.runners.runner import CrashError, Listener, OutOfMemoryError, Runner
from hingeon.worker.settings import Settings
from hingeon.worker.store import steps, uploads
from hingeon.worker.store.blobs import Blobs
from hingeon.worker.store.database import Database, Transaction
from hingeon.worker.store.steps import Lease

_BYTES_A_SECOND = 10**6  # Slower than any upload is read.


@dataclass(frozen=True)
class Report:
    commit: Callable[[Transaction], None]
    new_shards: int = 0
    loading: float = 0.0
    """At most this many seconds went on getting the job into the runner's memory."""


class _UnwantedError(Exception):
    """The step was canceled, timed out or given to another worker, or this worker is stopping."""


@dataclass(frozen=True)
class _Listener(Listener):
    db: Database
    lease: Lease
    unwanted: Callable[[], bool]

    def watch(self, progress: float) -> None:
        self.lease.progress = progress
        if self.unwanted():
            raise _UnwantedError

    def keep(self, chunk: Chunk) -> None:
        with self.db.write() as tx:
            steps.save_chunk(tx, self.lease, chunk)


@dataclass(frozen=True)
class Performer:
    settings: Settings
    db: Database
    blobs: Blobs
    pool: Pool
    must_stop: Callable[[], bool]

    def attempt(self, lease: Lease) -> Report:
        files = json.loads(lease.job.files)
        folders = {file["folder"] for file in files.values()}
        model = files[lease.job.model_id]["folder"]
        try:
            with self.pool.runner(model, lease.job.id, folders) as runner:
                used, switching = runner.model is not None, runner.job_id != lease.job.id
                reply = self._perform(runner, lease, model)
                if isinstance(reply, Planned) and reply.worth_cloning:
                    pieces = sum(method is not None for method, _ in reply.shards)
                    self.pool.clone(runner, lease.job.id, pieces - 1)
        except _UnwantedError:
            return Report(partial(steps.release, lease=lease))
        except RefusalError as refusal:
            failure = Failure(code=refusal.code, detail=refusal.detail)
            # What earlier jobs left in a runner is not this job's fault.
            if isinstance(refusal, CrashError) or (isinstance(refusal, OutOfMemoryError) and used):
                log.warning("runner died", code=refusal.code)
                return Report(partial(steps.crash, lease=lease, failure=failure))
            return Report(partial(steps.fail, lease=lease, failure=failure))
        loading = time.monotonic() - lease.began if switching else 0
        match reply:
            case Planned():
                commit = partial(steps.save_plan, lease=lease, planned=reply)
                return Report(commit, len(reply.shards), loading)
            case Finished():
                return Report(partial(steps.save_results, lease=lease, finished=reply), 0, loading)
        return Report(partial(steps.save_output, lease=lease, output=reply), 0, loading)

    def _perform(self, runner: Runner, lease: Lease, model: str) -> bytes | Planned | Finished:
        step = lease.step
        # Loading a large model can take longer than all its job's shards. A runner that joins a
        # job therefore lets go of the shard first, and holds up nobody who could finish alone.
        joining = runner.model is None and step.kind == "shard" and step.attempt == 1
        listener = _Listener(
            self.db, lease, lambda: self.must_stop() or (lease.lost and not joining)
        )
        call = partial(runner.call, listener)
        if joining:
            with self.db.write() as tx:
                steps.release(tx, lease)
        work = self._work(lease)
        if runner.model is None:
            description = call("describe", work)
            assert isinstance(description, bytes)
            with self.db.write() as tx:
                uploads.describe(tx, model, description.decode())
            runner.model = model
        if joining:
            return call("load", work)  # With no lease, nothing is saved.
        if work.dataset_id is None:
            return Finished()
        if step.kind == "prepare":
            return call("prepare", work)
        if step.kind == "shard":
            return call("shard", work, step.position)
        with self.db.read() as tx:
            outputs = steps.outputs(tx, work.job_id)
        return call("finish", work, outputs)

    def _work(self, lease: Lease) -> Work:
        job = lease.job
        local, size = {}, 0
        for id_, file in json.loads(job.files).items():
            paths = self.blobs.paths(file["folder"], 1 + len(file["parts"]))
            if paths is None:
                raise RefusalError(
                    "upload_lost",
                    f"The worker's storage does not hold {id_}. Delete it and upload it again, "
                    "and check that the API and the workers share one HINGEON_STORAGE_URL.",
                )
            local[id_] = Upload(paths[0], dict(zip(file["parts"], paths[1:], strict=True)))
            size += file["size"]
        return Work(
            job_id=job.id,
            model_id=job.model_id,
            dataset_id=job.dataset_id,
            uploads=local,
            request=job.request,
            limits=self.settings.limits,
            plan=job.plan,
            loop_seconds=self.settings.max_loop_seconds + size / _BYTES_A_SECOND,
        )
