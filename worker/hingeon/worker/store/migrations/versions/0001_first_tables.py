"""The first tables. Times are Unix seconds, and documents are JSON text."""

from typing import Any

import sqlalchemy as sql
from alembic import op
from sqlalchemy import BigInteger, Boolean, Double, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def _key(name: str, kind: Any, *constraints: Any) -> sql.Column[Any]:
    return sql.Column(name, kind, *constraints, primary_key=True)


def _required(name: str, kind: Any, *constraints: Any) -> sql.Column[Any]:
    return sql.Column(name, kind, *constraints, nullable=False)


def _from_zero(name: str, kind: Any) -> sql.Column[Any]:
    return sql.Column(name, kind, nullable=False, server_default="0")


def _part_of(column: str) -> sql.ForeignKey:
    return sql.ForeignKey(column, ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "uploads",
        _key("folder", Text),  # Where the bytes are. Never reused, even for the same content.
        _required("owner", Text),
        _required("id", Text),
        _required("kind", Text),
        _required("name", Text),
        _required("sha256", Text),
        _required("size", BigInteger),
        _required("parts", Text),  # The names of a model's external weights files.
        _required("kept", Boolean),  # Uploaded by itself, and not only with a job.
        _required("deleted", Boolean),  # Hidden, and waiting for its running jobs to end.
        _required("created_at", Double),
        _required("used_at", Double),
        sql.Column("description", Text),
        sql.UniqueConstraint("owner", "id", name="uploads_by_owner"),
        sql.Index("uploads_deleted", "deleted"),
        sql.Index("uploads_by_use", "used_at"),
    )
    op.create_table(  # Folders that no upload owns: deleted ones, and those still being written.
        "trash",
        _key("folder", Text),
        _required("due_at", Double),
    )
    op.create_table(
        "jobs",
        _key("id", Text),
        _required("owner", Text),
        _required("status", Text),
        _required("model_id", Text),
        sql.Column("dataset_id", Text),  # Without one, the job only inspects an uploaded model.
        sql.Column("idempotency_key", Text),
        _required("timeout", Double),
        _from_zero("spent", Double),  # Seconds during which any of its steps was running.
        _from_zero("progress", Double),
        _required("created_at", Double),
        sql.Column("started_at", Double),
        sql.Column("served_at", Double),  # When it last had a worker.
        sql.Column("finished_at", Double),
        sql.Column("build", Text),  # The code that made the plan.
        sql.Column("error", Text),
        _required("files", Text),
        _required("request", Text),
        sql.Column("plan", Text),
        sql.Column("summary", Text),
        sql.UniqueConstraint("owner", "idempotency_key", name="jobs_by_key"),
        sql.Index("jobs_by_owner", "owner", "id"),
        sql.Index("jobs_by_turn", "owner", "served_at"),
        sql.Index("jobs_by_status", "status", "owner"),
        sql.Index("jobs_by_end", "finished_at"),
        sql.Index("jobs_by_dataset", "dataset_id"),
    )
    op.create_table(  # Which jobs use which uploads.
        "pins",
        _key("job_id", Text, _part_of("jobs.id")),
        _key("folder", Text, _part_of("uploads.folder")),
        sql.Index("pins_by_folder", "folder"),
    )
    op.create_table(  # The work of unfinished jobs.
        "steps",
        _key("id", BigInteger().with_variant(Integer, "sqlite")),
        _required("job_id", Text, _part_of("jobs.id")),
        _required("kind", Text),  # prepare, shard or finish
        _required("state", Text),  # ready, running or done
        _from_zero("position", Integer),
        sql.Column("method", Integer),
        _from_zero("weight", Double),  # Its share of the job's progress.
        _from_zero("progress", Double),
        _from_zero("attempt", Integer),
        _from_zero("crashes", Integer),
        _from_zero("losses", Integer),
        sql.Column("lease_until", Double),
        sql.Column("failure", Text),
        sql.Column("output", LargeBinary),
        sql.Index("steps_by_job", "job_id", "state", "position"),
        sql.Index("steps_by_state", "state"),
        sqlite_autoincrement=True,  # Fencing needs ids that are never reused.
    )
    op.create_table(
        "results",
        _key("job_id", Text, _part_of("jobs.id")),
        _key("position", Integer),
        _required("body", Text),
    )
    op.create_table(  # The arrays of local results and curves.
        "chunks",
        _key("job_id", Text, _part_of("jobs.id")),
        _key("position", Integer),
        _key("number", Integer),
        _required("body", LargeBinary),
    )
    op.create_table(
        "workers",
        _key("name", Text),
        _required("build", Text),
        _required("slots", Integer),
        _required("alive_until", Double),
    )
    op.create_table(  # Totals for /metrics, which outlast the jobs that they count.
        "counters",
        _key("name", Text),
        _key("label", Text),
        _required("total", Double),
    )
