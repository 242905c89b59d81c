"""`Prefer: wait`. One query watches every job that a request is waiting for."""

import asyncio
import re
import threading
import time
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

from hingeon.worker.errors import UnavailableError
from hingeon.worker.store import jobs
from hingeon.worker.store.database import Database, Transaction

LONGEST_WAIT = 60

_PREFERENCE = re.compile(r'(?:^|,)\s*wait\s*(?:=\s*"?([0-9]+(?:\.[0-9]+)?)"?\s*)?(?:$|[,;])', re.I)
_SOONEST, _LATEST = 0.004, 0.25
_LATENESS = 0.02  # A job's end is noticed within this share of the time waited so far.


def preferred_wait(prefer: str | None) -> float:
    """The seconds that a Prefer header (RFC 7240) asks to wait."""
    if asked := _PREFERENCE.search(prefer or ""):
        return min(float(asked[1] or LONGEST_WAIT), LONGEST_WAIT)
    return 0


class Waiter:
    """Polls from a thread that keeps its connection, to spare the cores that the jobs need."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._waiting: dict[Future[None], tuple[str, float]] = {}
        self._joined = threading.Event()
        self.closing = False
        """Once set, every wait ends, so that the server can stop."""
        threading.Thread(target=self._watch, daemon=True).start()

    async def until_final(self, job_id: str, seconds: float) -> None:
        """Return when the job is final or gone, or the time is up."""
        ended: Future[None] = Future()
        self._waiting[ended] = job_id, time.monotonic()
        self._joined.set()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.wrap_future(ended), seconds)
        finally:
            del self._waiting[ended]

    def _watch(self) -> None:
        while self._joined.wait():
            try:
                with self._db.read() as tx:
                    while self._poll(tx):
                        pass
            except UnavailableError:
                time.sleep(_LATEST)
                self._joined.set()

    def _poll(self, tx: Transaction) -> bool:
        """End the waits that are over, then pause. False if nobody waits."""
        self._joined.clear()
        if not (waiting := self._waiting.copy()):
            return False
        ids = [job_id for job_id, _ in waiting.values()]
        unfinished = set(() if self.closing else jobs.unfinished(tx, ids))
        for ended, (job_id, _) in waiting.items():
            if job_id not in unfinished:
                with suppress(InvalidStateError):  # Its time ran out meanwhile.
                    ended.set_result(None)
        youngest = time.monotonic() - max(since for _, since in waiting.values())
        time.sleep(_SOONEST)
        self._joined.wait(min(youngest * _LATENESS, _LATEST) - _SOONEST)
        return True
