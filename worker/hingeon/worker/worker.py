"""A worker: claims steps, has runners perform them, and commits what they give."""

import json
import math
import threading
import time
from collections.abc import Callable
from functools import partial

from structlog.contextvars import bound_contextvars

from hingeon.core.errors import RefusalError
from hingeon.core.results import Failure
from hingeon.worker.errors import UnavailableError
from hingeon.worker.logs import log
from hingeon.worker.runners.pool import Pool
from hingeon.worker.runners.protocol import Finished, Planned, Upload, Work
from hingeon.worker.runners.runner import CrashError, Runner
from hingeon.worker.settings import Settings
from hingeon.worker.store import steps, uploads
from hingeon.worker.store.blobs import Blobs
from hingeon.worker.store.database import Database, Transaction
from hingeon.worker.store.steps import Lease

Commit = Callable[[Transaction], None]
"""Writes down how a step went."""

_TURN_SECONDS = 0.25  # A slot stays with one job at least this long, if the job has steps left.


class _UnwantedError(Exception):
    """The step was canceled, timed out or given to another worker, or this worker is stopping."""


class Worker:
    """Shared by all the slots of a process. Each slot is a thread that calls `work`."""

    def __init__(
        self,
        settings: Settings,
        db: Database,
        blobs: Blobs,
        pool: Pool,
        wake: Callable[[int], None],
    ) -> None:
        self.settings = settings
        self.db = db
        self.blobs = blobs
        self.pool = pool
        self.wake = wake
        self.leases: dict[int, Lease] = {}
        """The running steps, by thread."""
        self.all_slots = settings.workers
        """Those of every live worker."""
        self._limits = settings.limits
        self._stop_by = math.inf

    @property
    def draining(self) -> bool:
        return self._stop_by < math.inf

    def drain(self, seconds: float) -> None:
        """Claim nothing more, and give back the steps that still run after `seconds`."""
        self._stop_by = min(self._stop_by, time.monotonic() + seconds)

    def work(self) -> None:
        """Run ready steps until there are none, so that no hand-off waits for the broker."""
        try:
            with self.db.read() as tx:
                if not steps.any_ready(tx):
                    return
            self._take_turns()
        except UnavailableError as error:
            log.warning(str(error))
        finally:
            self.leases.pop(threading.get_ident(), None)

    def _take_turns(self) -> None:
        build = self.pool.build()
        lease = self._commit_and_claim(lambda tx: None, build, None)
        turn_ends = None
        while lease:
            self.leases[threading.get_ident()] = lease
            with bound_contextvars(job_id=lease.job.id):
                commit, helpers, loading = self._attempt(lease, build)
                now = time.monotonic()
                # A job that was slow to load gets as long again, lest jobs only ever load.
                turn_ends = turn_ends or now + max(_TURN_SECONDS, loading)
                staying = lease.job.id if now < turn_ends else None
                lease = self._commit_and_claim(commit, build, staying)
            if helpers:
                self.wake(helpers)
            if lease and lease.job.id != staying:
                turn_ends = None

    def _commit_and_claim(self, commit: Commit, build: str, job_id: str | None) -> Lease | None:
        """One transaction a step. Finished work is worth waiting out a database's restart."""
        give_up = time.monotonic() + 3 * self.settings.lease_seconds
        while True:
            try:
                with self.db.write() as tx:
                    commit(tx)
                    if self.draining:
                        return None
                    return steps.claim(tx, build, self.settings.lease_seconds, job_id)
            except UnavailableError:
                if time.monotonic() > min(give_up, self._stop_by):
                    raise
                time.sleep(0.25)

    def _attempt(self, lease: Lease, build: str) -> tuple[Commit, int, float]:
        """Perform a step. Also returns how many slots to wake, and the seconds spent loading."""
        files = json.loads(lease.job.files)
        folders = {file["folder"] for file in files.values()}
        model = files[lease.job.model_id]["folder"]
        try:
            with self.pool.runner(model, lease.job.id, folders) as runner:
                switching = runner.job_id != lease.job.id
                reply = self._perform(runner, lease, model, self._work_of(lease))
        except _UnwantedError:
            return partial(steps.release, lease=lease), 0, 0
        except UnavailableError:
            with self.db.write() as tx:
                steps.release(tx, lease)
            raise
        except RefusalError as refusal:
            failure = Failure(code=refusal.code, detail=refusal.detail)
            if isinstance(refusal, CrashError):
                log.warning("runner died", reason=refusal.detail)
                return partial(steps.crash, lease=lease, failure=failure), 0, 0
            return partial(steps.fail, lease=lease, failure=failure), 0, 0
        loading = time.monotonic() - lease.began if switching else 0
        log.debug("step done", kind=lease.step.kind, position=lease.step.position)
        if isinstance(reply, Planned):
            helpers = min(len(reply.shards), self.all_slots) - 1
            return (
                partial(steps.save_plan, lease=lease, planned=reply, build=build),
                helpers,
                loading,
            )
        if isinstance(reply, Finished):
            return partial(steps.save_results, lease=lease, finished=reply), 0, loading
        return partial(steps.save_output, lease=lease, output=reply), 0, loading

    def _perform(
        self, runner: Runner, lease: Lease, model: str, work: Work
    ) -> bytes | Planned | Finished:
        def watch(progress: float) -> None:
            lease.progress = progress
            if lease.lost or time.monotonic() > self._stop_by:
                raise _UnwantedError

        if runner.model is None:
            description = runner.call("describe", work, watch=watch)
            assert isinstance(description, bytes)
            with self.db.write() as tx:
                uploads.describe(tx, model, description.decode())
            runner.model = model
        if work.dataset_id is None:
            return Finished()
        if lease.step.kind == "prepare":
            return runner.call("prepare", work, watch=watch)
        if lease.step.kind == "shard":
            return runner.call("shard", work, lease.step.position, watch=watch)
        with self.db.read() as tx:
            outputs = steps.outputs(tx, work.job_id)
        return runner.call("finish", work, outputs, watch=watch)

    def _work_of(self, lease: Lease) -> Work:
        job = lease.job
        local = {}
        for id_, file in json.loads(job.files).items():
            paths = self.blobs.paths(file["folder"], 1 + len(file["parts"]))
            if paths is None:
                raise RefusalError(
                    "upload_lost",
                    f"The worker's storage does not hold {id_}. Delete it and upload it again, "
                    "and check that the API and the workers share one HINGEON_STORAGE_URL.",
                )
            local[id_] = Upload(paths[0], dict(zip(file["parts"], paths[1:], strict=True)))
        return Work(
            job.id, job.model_id, job.dataset_id, local, job.request, self._limits, job.plan
        )
