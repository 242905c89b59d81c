"""`Prefer: wait`. One query watches every job that a request is waiting for."""

import asyncio
import re
import time
from contextlib import suppress

from hingeon.worker.errors import UnavailableError
from hingeon.worker.store import jobs
from hingeon.worker.store.database import Database

LONGEST_WAIT = 60

_PREFERENCE = re.compile(r'(?:^|,)\s*wait\s*(?:=\s*"?([0-9]+(?:\.[0-9]+)?)"?\s*)?(?:$|[,;])', re.I)
_SOONEST, _LATEST = 0.003, 0.25
_LATENESS = 0.02  # A job's end is noticed within this share of the time waited so far.


def preferred_wait(prefer: str | None) -> float:
    """The seconds that a Prefer header (RFC 7240) asks to wait."""
    if asked := _PREFERENCE.search(prefer or ""):
        return min(float(asked[1] or LONGEST_WAIT), LONGEST_WAIT)
    return 0


class Waiter:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._waiting: dict[asyncio.Event, tuple[str, float]] = {}
        self._watcher: asyncio.Task[None] | None = None
        self._joined = asyncio.Event()
        self.closing = False
        """Once set, every wait ends, so that the server can stop."""

    async def until_final(self, job_id: str, seconds: float) -> None:
        """Return when the job is final or gone, or the time is up."""
        ended = asyncio.Event()
        self._waiting[ended] = job_id, time.monotonic()
        self._joined.set()
        if not self._watcher or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            await _at_most(seconds, ended)
        finally:
            del self._waiting[ended]

    async def _watch(self) -> None:
        while waiting := dict(self._waiting):
            self._joined.clear()
            ids = list({job_id for job_id, _ in waiting.values()})
            unfinished = set(() if self.closing else await asyncio.to_thread(self._unfinished, ids))
            for ended, (job_id, _) in waiting.items():
                if job_id not in unfinished:
                    ended.set()
            youngest = time.monotonic() - max(since for _, since in waiting.values())
            await asyncio.sleep(_SOONEST)
            if (rest := min(youngest * _LATENESS, _LATEST) - _SOONEST) > 0:
                await _at_most(rest, self._joined)

    def _unfinished(self, ids: list[str]) -> list[str]:
        with suppress(UnavailableError), self._db.read() as tx:
            return jobs.unfinished(tx, ids)
        time.sleep(_LATEST)
        return ids


async def _at_most(seconds: float, event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
