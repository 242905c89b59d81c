"""/v1/jobs"""

from typing import Annotated, Any

from fastapi import APIRouter, Header, Path, Query, Request, Response
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool

from hingeon.core.errors import RefusalError
from hingeon.service import exports, forms, views
from hingeon.service.report import POLICY
from hingeon.service.report.stored import require_final, stored_svg
from hingeon.service.responses import Json, problem_response, problems, streamed
from hingeon.service.routes.common import Backend, Cursor, Limit, Owner, Served, page
from hingeon.service.schemas import JOB_ID, MODEL_ID, FullResult, Job, JobBrief, Page
from hingeon.service.waiting import preferred_wait
from hingeon.worker.errors import UnavailableError
from hingeon.worker.logs import log
from hingeon.worker.store import jobs
from hingeon.worker.store.database import Row

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

JobId = Annotated[str, Path(pattern=JOB_ID)]
Prefer = Annotated[
    str | None,
    Header(
        description="`wait` or `wait=SECONDS` (at most 60) answers once the job is final.",
        examples=["wait"],
    ),
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        pattern="^[ -~]{1,255}$",
        description="Sending the same key, files and options again gives the same job.",
    ),
]
_DOWNLOADS: dict[str, Any] = {media_type: {} for media_type in exports.MEDIA_TYPES.values()}


@router.post(
    "",
    status_code=202,
    response_model=Job,
    response_description="The job was accepted. Location names it.",
    responses={200: {"model": Job, "description": "The job ended within the wait."}}
    | problems(400, 404, 413, 415, 429),
)
async def submit_job(
    request: Request,
    backend: Served,
    owner: Owner,
    prefer: Prefer = None,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Start an audit. If it fails within the wait, the answer is the job's own problem."""

    def submit(form: forms.Form) -> Row:
        options = form.request()
        job = backend.intake.job(owner, options, form.model(), form.data(), idempotency_key)
        backend.broker.wake()
        log.info("job accepted", job_id=job.id)
        return job

    async with forms.read(request, backend, [forms.JSON, forms.MULTIPART]) as form:
        accepted = await run_in_threadpool(submit, form)
    location = {"Location": f"/v1/jobs/{accepted.id}"}

    def answer() -> Response:
        try:
            job = _fetch(backend, owner, accepted.id)
        except UnavailableError:
            job = accepted  # The job is made, and a 503 would say that it is not.
        if job.status == "failed":
            return problem_response(views.job_brief(job)["error"], **location)
        return _shown(job, 202 if job.finished_at is None else 200, **location)

    if wait := preferred_wait(prefer):
        await backend.waiter.until_final(accepted.id, wait)
        return await run_in_threadpool(answer)
    return _shown(accepted, 202, **location)


@router.get("", response_model=Page[JobBrief])
def list_jobs(
    backend: Served,
    owner: Owner,
    status: jobs.Status | None = None,
    model_id: Annotated[str | None, Query(pattern=MODEL_ID)] = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Response:
    """List the caller's jobs, newest first."""
    with backend.db.read() as tx:
        rows = jobs.page(tx, owner, cursor, limit + 1, status=status, model_id=model_id)
    return page(rows, limit, views.job_brief, "id")


@router.get("/{job_id}", response_model=Job, responses=problems(404))
async def get_job(job_id: JobId, backend: Served, owner: Owner, prefer: Prefer = None) -> Response:
    """Read a job. Retry-After is set until it is final."""

    def answer() -> Response:
        return _shown(_fetch(backend, owner, job_id))

    response = await run_in_threadpool(answer)
    if "Retry-After" in response.headers and (wait := preferred_wait(prefer)):
        await backend.waiter.until_final(job_id, wait)
        return await run_in_threadpool(answer)
    return response


@router.get(
    "/{job_id}/results/{n}",
    response_model=FullResult,
    responses={200: {"content": _DOWNLOADS}} | problems(404, 409),
)
def get_result(
    job_id: JobId,
    n: Annotated[int, Path(ge=0, lt=2**31, description="The position in `results`, from 0.")],
    backend: Served,
    owner: Owner,
    format: exports.Format = "json",
    offset: Annotated[int, Query(ge=0, lt=2**31, description="How many rows to skip.")] = 0,
    limit: Annotated[int | None, Query(ge=1, lt=2**31, description="Default: all rows.")] = None,
) -> Response:
    """Read one result in full: each repeat's value, each row's values, or the curves.

    `format=svg` draws its charts, as in the report.
    """
    with backend.db.read() as tx:
        job = jobs.get(tx, owner, job_id)
        stored = jobs.result(tx, job_id, n)
    require_final(job)
    if stored is None:
        count = len(views.job(job)["results"])
        detail = f"This job ({job.status}) has {count} result(s), numbered from 0."
        raise RefusalError("result_not_found", detail)
    result = views.result(from_json(stored), job_id)
    if result["error"] and format != "json":
        return problem_response(result["error"])
    if format == "svg":
        chart = stored_svg(backend.db, job, n, result, offset, limit)
        return viewable(chart, exports.MEDIA_TYPES[format], f"{job.id}-{n}.svg")
    pieces = exports.stream(format, result, jobs.bulk(backend.db, job_id, n), offset, limit)
    name = None if format == "json" else f"{job.id}-{n}.{format}"
    return streamed(pieces, exports.MEDIA_TYPES[format], name)


@router.post("/{job_id}/cancel", response_model=Job, responses=problems(404, 409))
def cancel_job(job_id: JobId, backend: Served, owner: Owner) -> Response:
    """Stop a job and kill its runners. Canceling twice is no error."""
    with backend.db.write() as tx:
        jobs.end(tx, jobs.get(tx, owner, job_id).id, "canceled")
        job = jobs.get(tx, owner, job_id)
    if job.status != "canceled":
        raise RefusalError("job_finished", f"The job has {job.status} already, and stays so.")
    return _shown(job)


@router.delete("/{job_id}", status_code=204, responses=problems(404))
def delete_job(job_id: JobId, backend: Served, owner: Owner) -> None:
    """Delete a job, canceling it if it runs, with its results and the files that only it holds."""
    with backend.db.write() as tx:
        jobs.delete(tx, jobs.get(tx, owner, job_id).id)
    backend.intake.empty_trash()


def viewable(content: str, media_type: str, name: str) -> Response:
    """A report or a chart, for a browser to show, and to save under `name`."""
    disposition = f'inline; filename="{name}"'
    headers = {"Content-Security-Policy": POLICY, "Content-Disposition": disposition}
    return Response(content, headers=headers, media_type=media_type)


def _fetch(backend: Backend, owner: str, job_id: str) -> Row:
    with backend.db.read() as tx:
        return jobs.get(tx, owner, job_id)


def _shown(job: Row, status: int = 200, **headers: str) -> Response:
    again = {"Retry-After": "1"} if job.finished_at is None else {}
    return Json(views.job(job), status, headers | again)
