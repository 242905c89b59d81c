"""The clearing up that every worker does once a second. Any number may do it at once."""

from hingeon.worker.logs import log
from hingeon.worker.store import jobs, steps, uploads
from hingeon.worker.store.database import Transaction

_BATCH = 100  # Rows a sweep, so that a backlog never holds the writers' lock for long.
_INSPECTION_SECONDS = 120  # By then, the request that waited for a model's inspection has ended.


def sweep(tx: Transaction, retention_days: float | None) -> None:
    for job_id in steps.requeue_expired(tx):
        log.warning("lease expired", job_id=job_id)
    _delete_jobs(tx, "dataset_id IS NULL AND finished_at < :then", tx.now - _INSPECTION_SECONDS)
    if retention_days:
        then = tx.now - retention_days * 86_400
        _delete_jobs(tx, "finished_at < :then", then)
        query = "UPDATE uploads SET kept = FALSE WHERE kept AND used_at < :then RETURNING folder"
        for folder in tx.column(query, then=then):
            uploads.collect(tx, [folder])
    if deleted := tx.column("SELECT folder FROM uploads WHERE deleted = TRUE"):
        uploads.collect(tx, deleted)


def _delete_jobs(tx: Transaction, condition: str, then: float) -> None:
    for job_id in tx.column(f"SELECT id FROM jobs WHERE {condition} LIMIT {_BATCH}", then=then):
        jobs.delete(tx, job_id)
