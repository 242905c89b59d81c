"""What a worker does in the background: renew leases, sweep, and look after its runners."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from hingeon.worker.errors import UnavailableError
from hingeon.worker.logs import log
from hingeon.worker.store import roster, steps, uploads
from hingeon.worker.store.sweep import sweep
from hingeon.worker.worker import Worker

_RENEW_SECONDS = 0.25  # Also how soon a cancel or a timeout kills a runner.
_OVERTAKE_SECONDS = 0.1
_SWEEP_SECONDS = 1.0


@contextmanager
def upkeep(worker: Worker, *chores: Callable[[], None]) -> Iterator[None]:
    """Count as a live worker until the block ends. `chores` are also done at every sweep."""
    name = secrets.token_hex(8)
    stopped = threading.Event()

    def repeat(seconds: float, *duties: Callable[[], None]) -> None:
        while not stopped.is_set():
            for duty in duties:
                try:
                    duty()
                except UnavailableError as error:
                    log.warning(str(error))
                except Exception:
                    log.exception("upkeep failed")
            stopped.wait(seconds)

    # Each in its own thread: a slow bucket must not cost a lease, or hold up another's recovery.
    rounds = [
        (_RENEW_SECONDS, partial(_renew, worker)),
        (_OVERTAKE_SECONDS, worker.overtake),
        (_SWEEP_SECONDS, partial(_sweep, worker, name)),
        (_SWEEP_SECONDS, worker.pool.tend, partial(_forget_deleted, worker), *chores),
        (_SWEEP_SECONDS, worker.db.tidy),
    ]
    threads = [threading.Thread(target=repeat, args=each, daemon=True) for each in rounds]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        worker.drain(0)
        stopped.set()
        for thread in threads:
            thread.join(_SWEEP_SECONDS)
        worker.pool.close()
        worker.blobs.drop_copies(lambda _: False)
        with suppress(UnavailableError), worker.db.write() as tx:
            roster.leave(tx, name)


def _renew(worker: Worker) -> None:
    due = time.monotonic() - _RENEW_SECONDS
    if leases := [lease for lease in list(worker.leases.values()) if lease.began < due]:
        with worker.db.write() as tx:
            for lease in leases:
                lease.lost = not steps.renew(tx, lease, worker.settings.lease_seconds)


def _sweep(worker: Worker, name: str) -> None:
    settings = worker.settings
    build = worker.pool.build()
    slots = 0 if worker.draining else settings.workers
    with worker.db.write() as tx:
        # While kernels are compiled, the worker takes jobs but does not count as ready.
        roster.attend(tx, name, build, slots * worker.pool.warm, settings.lease_seconds)
        sweep(tx, settings.retention_days)
        worker.all_slots = max(roster.slots(tx), slots)
        waiting = steps.any_ready(tx)
    settings.local("worker-alive").touch()
    # Work waits while slots are idle, so a message was lost or a lease has just expired.
    if waiting and (idle := slots - len(worker.leases)) > 0:
        worker.wake(idle)


def _forget_deleted(worker: Worker) -> None:
    if seen := worker.pool.seen():
        with worker.db.read() as tx:
            query = "SELECT folder FROM uploads WHERE folder IN :seen"
            gone = seen.difference(tx.column(query, seen=list(seen)))
        worker.pool.evict(lambda runner: not gone.isdisjoint(runner.seen))
    worker.blobs.drop_copies(worker.pool.in_use)
    uploads.empty_trash(worker.db, worker.blobs)
