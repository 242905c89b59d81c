"""A job's row, from its acceptance to its deletion."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from hingeon.core.bulk import Bulk
from hingeon.core.errors import RefusalError
from hingeon.core.results import Failure
from hingeon.worker import chunks
from hingeon.worker.logs import log
from hingeon.worker.store import counters, uploads
from hingeon.worker.store.database import Database, Row, Transaction

Final = Literal["succeeded", "failed", "canceled"]
Status = Literal["queued", "running"] | Final

_BRIEF = """id, status, progress, error, created_at, started_at, finished_at,
    model_id, dataset_id, timeout, request, files"""


@dataclass(frozen=True)
class Order:
    """What a job is to do. With no dataset, it only describes the upload that `model_id` names."""

    model_id: str
    timeout: float
    dataset_id: str | None = None
    request: str = "{}"
    """The core's request, as JSON."""
    further_ids: Sequence[str] = ()
    idempotency_key: str | None = None


def replayed(tx: Transaction, owner: str, order: Order) -> str | None:
    """The job that this order's idempotency key has made already."""
    query = f"SELECT {_BRIEF} FROM jobs WHERE owner = :owner AND idempotency_key = :key"
    job = tx.first(query, owner=owner, key=order.idempotency_key) if order.idempotency_key else None
    if job is None:
        return None
    same = {
        "model": job.model_id == order.model_id,
        "dataset": job.dataset_id == order.dataset_id,
        "options": job.timeout == order.timeout
        and json.loads(job.request) == json.loads(order.request),
    }
    if not all(same.values()):
        differing = " and ".join(part for part in same if not same[part])
        raise RefusalError(
            "idempotency_key_reused",
            f"This Idempotency-Key made {job.id}, from which this request differs in its "
            f"{differing}. Use a new key for a new job.",
        )
    return str(job.id)


def require_room(tx: Transaction, owner: str, most: int) -> None:
    query = "SELECT count(*) FROM jobs WHERE status IN ('queued', 'running') AND owner = :owner"
    if tx.value(query, owner=owner) >= most:
        raise RefusalError(
            "queue_full",
            f"You have {most:,} unfinished jobs, which is the limit. Wait for some to end, "
            "or have HINGEON_MAX_QUEUED_JOBS raised.",
        )


def create(tx: Transaction, owner: str, order: Order) -> str:
    """Queue a job, and pin every upload that it names."""
    ids = filter(None, [order.model_id, order.dataset_id, *order.further_ids])
    used = {id_: uploads.get(tx, owner, id_) for id_ in ids}
    files = {
        id_: {
            "folder": upload.folder,
            "name": upload.name,
            "parts": json.loads(upload.parts),
            "sha256": upload.sha256,
            "size": upload.size,
        }
        for id_, upload in used.items()
    }
    job_id = f"{'job' if order.dataset_id else 'inspection'}_{tx.new_id()}"
    tx.insert(
        "jobs",
        {
            "id": job_id,
            "owner": owner,
            "status": "queued",
            "model_id": order.model_id,
            "dataset_id": order.dataset_id,
            "idempotency_key": order.idempotency_key,
            "timeout": order.timeout,
            "created_at": tx.now,
            "files": json.dumps(files),
            "request": order.request,
        },
    )
    folders = [upload.folder for upload in used.values()]
    tx.insert("pins", *({"job_id": job_id, "folder": folder} for folder in folders))
    tx.run("UPDATE uploads SET used_at = :now WHERE folder IN :all", now=tx.now, all=folders)
    start_over(tx, job_id)
    return job_id


def start_over(tx: Transaction, job_id: str) -> None:
    """Leave the job with its first step and no other."""
    for table in ("steps", "chunks"):
        tx.run(f"DELETE FROM {table} WHERE job_id = :job", job=job_id)
    tx.insert("steps", {"job_id": job_id, "kind": "prepare", "state": "ready", "weight": 1})


def get(tx: Transaction, owner: str, job_id: str) -> Row:
    query = f"SELECT {_BRIEF}, summary FROM jobs WHERE id = :id AND owner = :owner"
    if (job := tx.first(query, id=job_id, owner=owner)) is None:
        raise RefusalError("job_not_found", f"There is no job {job_id!r}. See GET /v1/jobs.")
    return job


def page(
    tx: Transaction, owner: str, before: str | None, limit: int, **equal: str | None
) -> Sequence[Row]:
    """The newest first. `equal` filters by column."""
    conditions = [f"AND {column} = :{column}" for column in equal if equal[column]]
    return tx.all(
        f"""SELECT {_BRIEF} FROM jobs WHERE owner = :owner AND dataset_id IS NOT NULL
        {"AND id < :before" if before else ""} {" ".join(conditions)}
        ORDER BY id DESC LIMIT :limit""",
        owner=owner,
        before=before,
        limit=limit,
        **equal,
    )


def result(tx: Transaction, job_id: str, position: int) -> str | None:
    query = "SELECT body FROM results WHERE job_id = :job AND position = :position"
    body: str | None = tx.value(query, job=job_id, position=position)
    return body


def bulk(db: Database, job_id: str, position: int) -> Bulk | None:
    """A final job's, which is read as it is used. That fails once the job is deleted."""
    where = "FROM chunks WHERE job_id = :job AND position = :position AND number = :number"

    def select(column: str, number: int) -> Any:
        with db.read() as tx:
            query = f"SELECT {column} {where}"
            return tx.value(query, job=job_id, position=position, number=number)

    def chunk(number: int) -> bytes:
        if body := select("body", number):
            return bytes(body)
        raise RefusalError("job_not_found", f"The job {job_id!r} was deleted while it was read.")

    return chunks.unpack(chunk) if select("1", 0) else None


def unfinished(tx: Transaction, ids: list[str]) -> list[str]:
    return tx.column("SELECT id FROM jobs WHERE id IN :ids AND finished_at IS NULL", ids=ids)


def end(tx: Transaction, job_id: str, status: Final, error: Failure | None = None) -> None:
    """Give a job its final status, unless it has one. Workers then find its steps gone."""
    job = tx.first(
        """UPDATE jobs SET status = :status, error = :error, finished_at = :now, plan = NULL
        WHERE id = :id AND finished_at IS NULL
        RETURNING dataset_id, created_at, started_at, spent""",
        id=job_id,
        status=status,
        error=error and error.model_dump_json(),
        now=tx.now,
    )
    if job is None:
        return
    tx.run("DELETE FROM steps WHERE job_id = :job", job=job_id)
    if job.dataset_id:
        counters.add(
            tx,
            ("jobs", status, 1),
            *([("failures", error.code, 1)] if error else []),
            *counters.duration("wait", (job.started_at or tx.now) - job.created_at),
            *counters.duration("run", job.spent),
        )
        log.info("job ended", job_id=job_id, status=status, code=error and error.code)


def delete(tx: Transaction, job_id: str) -> None:
    """Cancel a job if it runs, then remove it, its results and the files that only it held."""
    end(tx, job_id, "canceled")
    folders = tx.column("SELECT folder FROM pins WHERE job_id = :job", job=job_id)
    tx.run("DELETE FROM jobs WHERE id = :job", job=job_id)
    uploads.collect(tx, folders)
