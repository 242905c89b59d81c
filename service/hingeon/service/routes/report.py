"""/v1/jobs/{id}/report"""

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from hingeon.service.report import stored_report
from hingeon.service.responses import problems
from hingeon.service.routes.common import Owner, Served
from hingeon.service.routes.jobs import JobId, viewable

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


@router.get("/{job_id}/report", response_class=HTMLResponse, responses=problems(404, 409))
def get_report(job_id: JobId, backend: Served, owner: Owner) -> Response:
    """Read a final job as one HTML file, which needs nothing else to be shown or printed."""
    return viewable(stored_report(backend.db, owner, job_id), "text/html", f"{job_id}.html")
