"""Reading from a store as much of a job as its charts can show."""

import numpy as np

from hingeon.core.bulk import Bulk
from hingeon.core.errors import RefusalError
from hingeon.service import views
from hingeon.service.report.canvas import spread
from hingeon.service.report.page import html_report, svg_result
from hingeon.service.views import Body
from hingeon.worker.store import jobs
from hingeon.worker.store.database import Database, Row

_MOST_RUNS, _RUN_BYTES = 6, 4 * 2**20


def stored_report(db: Database, owner: str, job_id: str) -> str:
    """`html_report` of a final job in a store."""
    with db.read() as tx:
        row = jobs.get(tx, owner, job_id)
    require_final(row)
    job = views.job(row)
    bulks = (_excerpt(db, job_id, n) for n in range(len(job["results"])))
    return html_report(job, bulks)


def stored_svg(db: Database, job: Row, n: int, result: Body, offset: int, limit: int | None) -> str:
    """`svg_result` of a job's result `n`, or of a page of it."""
    page = slice(offset, limit and offset + limit) if offset or limit else None
    bulk = _excerpt(db, job.id, n, offset, limit)
    return svg_result(result, bulk, views.job(job)["wiring"], page)


def require_final(job: Row) -> None:
    if job.finished_at is None:
        detail = f"The job is still {job.status}. Read it with `Prefer: wait` until it is final."
        raise RefusalError("job_not_finished", detail)


def _excerpt(
    db: Database, job_id: str, n: int, offset: int = 0, limit: int | None = None
) -> Bulk | None:
    """A page of a result's bulk or, if that is large, runs of its rows from the first to the last.
    So the work is the same for a thousand rows and for millions."""
    if (bulk := jobs.bulk(db, job_id, n)) is None:
        return None
    page = bulk.page(offset, limit)
    runs = page.runs(_RUN_BYTES)
    return page.take(np.r_[*(runs[at] for at in spread(len(runs), _MOST_RUNS))]).filled()
