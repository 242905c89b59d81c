"""Transactions that behave alike on SQLite and PostgreSQL.

Writers take turns: SQLite allows one at a time, and an advisory lock makes PostgreSQL do the same.
So whatever a write transaction reads stays true until it commits, and nothing can deadlock. The
statements are plain SQL that both databases accept; the migrations hold the schema.
"""

import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import exc

from hingeon.worker.errors import UnavailableError
from hingeon.worker.settings import Settings

Row = sql.Row[Any]

_PATIENCE = 10  # Seconds to wait for a lock or a connection.
_WRITERS_LOCK = int.from_bytes(b"hingeon")


@cache
def _statement(text: str, lists: tuple[str, ...]) -> sql.TextClause:
    expanded = (sql.bindparam(name, type_=sql.Text, expanding=True) for name in lists)
    return sql.text(text).bindparams(*expanded)


class Transaction:
    """Runs statements with `:name` parameters. A list of strings fills `IN :name`."""

    def __init__(self, connection: sql.Connection) -> None:
        self.connection = connection

    @cached_property
    def now(self) -> float:
        """Unix time by the database's clock, which all machines share."""
        if self.connection.dialect.name == "sqlite":
            return time.time()
        return float(self.value("SELECT extract(epoch FROM clock_timestamp())"))

    def new_id(self) -> str:
        """A unique name that sorts by time."""
        return f"{int(self.now * 1e6):014x}{secrets.token_hex(9)}"

    def run(self, text: str, /, **values: object) -> sql.CursorResult[Any]:
        lists = tuple(name for name, value in values.items() if isinstance(value, list))
        return self.connection.execute(_statement(text, lists), values)

    def all(self, text: str, /, **values: object) -> Sequence[Row]:
        return self.run(text, **values).all()

    def first(self, text: str, /, **values: object) -> Row | None:
        return self.run(text, **values).first()

    def value(self, text: str, /, **values: object) -> Any:
        return self.run(text, **values).scalar()

    def column(self, text: str, /, **values: object) -> list[Any]:
        return list(self.run(text, **values).scalars())

    def insert(self, table: str, *rows: Mapping[str, object], conflict: str = "") -> None:
        """Add rows that all have the same columns. `conflict` ends an ON CONFLICT clause."""
        if rows:
            text = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES (:{', :'.join(rows[0])})"
            text += f" ON CONFLICT {conflict}" if conflict else ""
            self.connection.execute(_statement(text, ()), rows)


class Database:
    """Hands out transactions, and turns a lost or full database into `UnavailableError`."""

    def __init__(self, settings: Settings, *, flush: bool = True) -> None:
        """Without `flush`, a power cut may undo SQLite's last commits, each as a whole.

        That suits a worker, which can do a step again, and not the API, which has said 202.
        """
        self._engine = _engine(settings, flush)
        # SQLite's own wait for a lock sleeps and retries; this process's threads queue here.
        self._turn = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Each statement sees what is committed when it starts, and waits for no writer."""
        try:
            with self._engine.connect() as connection:
                yield Transaction(connection)
        except (exc.OperationalError, exc.InterfaceError, exc.InternalError) as error:
            raise UnavailableError("database", error.orig) from error
        except exc.TimeoutError as error:
            raise UnavailableError("database", "every connection is in use") from error

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Commits at the end of the block, or changes nothing."""
        if not self._turn.acquire(timeout=_PATIENCE):
            raise UnavailableError("database", "an earlier write has not ended")
        try:
            with self.read() as tx:
                if self._engine.name == "sqlite":
                    tx.run("BEGIN IMMEDIATE")
                else:
                    tx.run(f"BEGIN; SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
                yield tx
                tx.run("COMMIT")
        finally:
            self._turn.release()

    def migrate(self, patience: float = 30) -> None:
        """Bring the schema up to date. A database that is starting gets `patience` seconds."""
        from alembic import command, config

        alembic = config.Config()
        alembic.set_main_option("script_location", f"{__package__}:migrations")
        deadline = time.monotonic() + patience
        while True:
            try:
                with self.write() as tx:
                    alembic.attributes["connection"] = tx.connection
                    return command.upgrade(alembic, "head")
            except command.util.CommandError as error:  # type: ignore[attr-defined]
                raise UnavailableError("database", "a newer Hingeon has upgraded it") from error
            except UnavailableError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def tidy(self) -> None:
        """Move SQLite's log into its file, so that no job's commit has to wait for that."""
        if self._engine.name == "sqlite":
            with self.read() as tx:
                tx.value("PRAGMA wal_checkpoint(PASSIVE)")

    def scrub(self) -> None:
        """Empty SQLite's log, where the contents of deleted rows linger."""
        if self._engine.name == "sqlite":
            deadline = time.monotonic() + _PATIENCE
            with self.read() as tx:  # It answers "busy" at once if a `tidy` is under way.
                while tx.value("PRAGMA wal_checkpoint(TRUNCATE)") and time.monotonic() < deadline:
                    time.sleep(0.01)

    def close(self) -> None:
        self._engine.dispose()


def _engine(settings: Settings, flush: bool) -> sql.Engine:
    url = (
        sql.make_url(settings.database_url.get_secret_value())
        if settings.database_url
        else sql.URL.create("sqlite", database=str(settings.local("hingeon.db")))
    )
    common: dict[str, Any] = {
        "isolation_level": "AUTOCOMMIT",  # `write` says BEGIN itself.
        "hide_parameters": True,
        "pool_timeout": _PATIENCE,
    }
    if url.drivername == "sqlite":
        Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
        engine = sql.create_engine(url, connect_args={"timeout": _PATIENCE}, **common)
        sql.event.listen(engine, "connect", partial(_tune_sqlite, "FULL" if flush else "NORMAL"))
        return engine
    # The timeouts free the writers' lock from a process that froze or fell off the network.
    waits = f"-c lock_timeout={_PATIENCE}s -c idle_in_transaction_session_timeout={_PATIENCE}s"
    waits += f" {url.query.get('options', '')}"
    return sql.create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": 3, "tcp_user_timeout": 1000 * _PATIENCE, "options": waits},
        pool_pre_ping=True,
        **common,
    )


def _tune_sqlite(sync: str, connection: sqlite3.Connection, _record: object) -> None:
    for pragma in (
        "page_size=16384",  # For results' chunks. It counts only while the file is empty.
        "journal_mode=WAL",
        f"synchronous={sync}",
        "foreign_keys=ON",
        "secure_delete=ON",
        "wal_autocheckpoint=16384",  # 256 MiB. A worker's `tidy` gets there first.
    ):
        connection.execute(f"PRAGMA {pragma}")
