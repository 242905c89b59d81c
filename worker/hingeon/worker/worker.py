"""A worker: claims steps in turn, attempts them, and commits what they give."""

import math
import threading
import time
from collections.abc import Callable
from functools import partial

from structlog.contextvars import bound_contextvars

from hingeon.worker.attempt import Performer
from hingeon.worker.errors import UnavailableError
from hingeon.worker.logs import log
from hingeon.worker.runners.pool import Pool
from hingeon.worker.settings import Settings
from hingeon.worker.store import steps
from hingeon.worker.store.blobs import Blobs
from hingeon.worker.store.database import Database, Transaction
from hingeon.worker.store.steps import Lease

_TURN_SECONDS = 0.25  # A slot stays with one job at least this long, if the job has steps left.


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
        self._stop_by = math.inf
        self._performer = Performer(settings, db, blobs, pool, self._must_stop)

    @property
    def draining(self) -> bool:
        return self._stop_by < math.inf

    def drain(self, seconds: float) -> None:
        """Claim nothing more, and give back the steps that still run after `seconds`."""
        self._stop_by = min(self._stop_by, time.monotonic() + seconds)

    def work(self, *, only_new: bool = False) -> None:
        """Run ready steps until there are none, so that no hand-off waits for the broker."""
        try:
            with self.db.read() as tx:
                if not steps.any_ready(tx, only_new=only_new):
                    return
            self._take_turns(only_new)
        except UnavailableError as error:
            log.warning(str(error))
        finally:
            self.leases.pop(threading.get_ident(), None)

    def overtake(self) -> None:
        """While every slot is held by a long step, start new jobs beside them.

        A small job is a single step, so it never waits for a large job's shard to end.
        """
        if self._jammed():
            self.work(only_new=True)

    def _jammed(self) -> bool:
        long_ago = time.monotonic() - _TURN_SECONDS
        long_steps = sum(lease.began < long_ago for lease in list(self.leases.values()))
        return long_steps >= self.settings.workers

    def _must_stop(self) -> bool:
        return time.monotonic() > self._stop_by

    def _take_turns(self, only_new: bool) -> None:
        build = self.pool.build()

        def claim(tx: Transaction, job_id: str | None) -> Lease | None:
            self.leases.pop(threading.get_ident(), None)
            if self.draining or (only_new and not self._jammed()):
                return None
            return steps.claim(tx, build, self.settings.lease_seconds, job_id, only_new=only_new)

        with self.db.write() as tx:
            lease = claim(tx, None)
        turn_ends = None
        while lease:
            self.leases[threading.get_ident()] = lease
            with bound_contextvars(job_id=lease.job.id):
                log.debug("step claimed", kind=lease.step.kind, position=lease.step.position)
                try:
                    report = self._performer.attempt(lease)
                except UnavailableError:
                    with self.db.write() as tx:
                        steps.release(tx, lease)
                    raise
                # A job that was slow to load gets as long again, lest jobs only ever load.
                turn_ends = turn_ends or lease.began + max(_TURN_SECONDS, 2 * report.loading)
                staying = lease.job.id if time.monotonic() < turn_ends else None
                build = self.pool.build()
                lease = self._commit(report.commit, partial(claim, job_id=staying))
            if report.new_shards:
                self.wake(min(report.new_shards, self.all_slots) - 1)
            if lease and lease.job.id != staying:
                turn_ends = None

    def _commit(
        self, commit: Callable[[Transaction], None], claim: Callable[[Transaction], Lease | None]
    ) -> Lease | None:
        """One transaction a step. Finished work is worth waiting out a database's restart."""
        give_up = time.monotonic() + 3 * self.settings.lease_seconds
        while True:
            try:
                with self.db.write() as tx:
                    commit(tx)
                    return claim(tx)
            except UnavailableError:
                if time.monotonic() > give_up or self._must_stop():
                    raise
                time.sleep(0.25)
