"""Reading from a store as much of a job as its charts can show."""

from hingeon.core.bulk import Bulk
from hingeon.core.errors import RefusalError
from hingeon.service import views
from hingeon.service.report.canvas import spread
from hingeon.service.report.page import html_report, svg_result
from hingeon.service.views import Body
from hingeon.worker import chunks
from hingeon.worker.store import jobs
from hingeon.worker.store.database import Database, Row

_MOST_CHUNKS = 6


def stored_report(db: Database, owner: str, job_id: str) -> str:
    """`html_report` of a final job in a store."""
    with db.read() as tx:
        row = jobs.get(tx, owner, job_id)
    require_final(row)
    job = views.job(row)
    bulks = (_excerpt(db, job_id, n, result) for n, result in enumerate(job["results"]))
    return html_report(job, bulks)


def stored_svg(db: Database, job: Row, n: int, result: Body, offset: int, limit: int | None) -> str:
    """`svg_result` of a job's result `n`, or of a page of it."""
    page = slice(offset, limit and offset + limit) if offset or limit else None
    bulk = _excerpt(db, job.id, n, result, offset, limit)
    return svg_result(result, bulk, views.job(job)["wiring"], page)


def require_final(job: Row) -> None:
    if job.finished_at is None:
        detail = f"The job is still {job.status}. Read it with `Prefer: wait` until it is final."
        raise RefusalError("job_not_finished", detail)


def _excerpt(
    db: Database, job_id: str, n: int, result: Body, offset: int = 0, limit: int | None = None
) -> Bulk | None:
    """A page of a result's bulk or, if that is large, runs of its rows from the first to the last.
    So the work is the same for a thousand rows and for millions."""
    wanted = range(result["row_count"] or 0)[offset:][:limit] or range(offset, offset + 1)
    pages, unread = [], 0
    for row in (wanted[at] for at in spread(len(wanted), _MOST_CHUNKS)):
        if row < unread:
            continue
        with db.read() as tx:
            found = jobs.chunks(tx, job_id, n, slice(row, row + 1))
        if not found:
            return None
        first, bulk = found[0].first_row, chunks.unpack(found[0].body)
        if "rows" not in bulk:
            return bulk.page(offset, limit)
        pages.append(bulk.take(slice(max(wanted.start - first, 0), wanted.stop - first)))
        unread = first + len(bulk["rows"])
    return chunks.join(pages)
