"""Reports of stored jobs."""

from hingeon.core.bulk import Bulk
from hingeon.service import views
from hingeon.service.report.page import html_report
from hingeon.worker import chunks
from hingeon.worker.store import jobs
from hingeon.worker.store.database import Database


def stored_report(db: Database, owner: str, job_id: str) -> str:
    """`html_report` of a job in a store."""
    with db.read() as tx:
        job = views.job(jobs.get(tx, owner, job_id))
    return html_report(job, (_bulk(db, job_id, n) for n in range(len(job["results"]))))


def _bulk(db: Database, job_id: str, n: int) -> Bulk | None:
    with db.read() as tx:
        parts = jobs.chunks(tx, job_id, n, slice(0, 2**62))
    return chunks.join([chunks.unpack(part.body) for part in parts]) if parts else None
