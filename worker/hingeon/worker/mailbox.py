"""The embedded broker: a kombu transport over one SQLite table.

kombu's own SQLite transport takes the write lock and runs two ORM queries for every look at an
empty queue, which rules out polling often enough for jobs that last a tenth of a second.
"""

import sqlite3
import threading
import time
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils.json import dumps, loads

_SOONEST, _LATEST = 0.004, 0.025  # Seconds between looks at the queue.


class Channel(virtual.Channel):  # type: ignore[misc]
    """Holds a single queue, whatever its name."""

    def __init__(self, connection: Any, **options: Any) -> None:
        super().__init__(connection, **options)
        path = connection.client.transport_options["path"]
        self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._lock = threading.Lock()
        self._run("PRAGMA journal_mode=WAL")
        self._run("PRAGMA synchronous=NORMAL")  # A lost message is sent again.
        self._run("CREATE TABLE IF NOT EXISTS messages (body TEXT NOT NULL)")

    def _run(self, statement: str, *values: str) -> list[Any]:
        with self._lock:
            return self._db.execute(statement, values).fetchall()

    def _put(self, queue: str, message: object, **options: Any) -> None:
        self._run("INSERT INTO messages VALUES (?)", dumps(message))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        oldest = "SELECT rowid FROM messages LIMIT 1"
        take = f"DELETE FROM messages WHERE rowid = ({oldest}) RETURNING body"
        if self._run(oldest) and (taken := self._run(take)):
            return loads(taken[0][0])
        raise Empty

    def _size(self, queue: str) -> int:
        return int(self._run("SELECT count(*) FROM messages")[0][0])

    def _purge(self, queue: str) -> int:
        return len(self._run("DELETE FROM messages RETURNING 1"))


class Transport(virtual.Transport):  # type: ignore[misc]
    Channel = Channel
    driver_type = driver_name = "sqlite"
    connection_errors = (*virtual.Transport.connection_errors, sqlite3.OperationalError)
    _heard = 0.0

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        # Looking at the quickest rate takes a twentieth of a core, so it slows as a lull goes on.
        lull = time.monotonic() - self._heard
        self.polling_interval = min(max(lull / 100, _SOONEST), _LATEST)
        # Celery looks for a request to stop only between these calls.
        super().drain_events(connection, min(timeout or 0.1, 0.1))
        self._heard = time.monotonic()
