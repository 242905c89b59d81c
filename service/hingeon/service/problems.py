"""Errors as RFC 9457 problems. The code decides the status."""

from http import HTTPStatus

from pydantic import BaseModel, ConfigDict

MEDIA_TYPE = "application/problem+json"

# Any other code is a refusal of the model, the data or the options: 422.
_STATUS = {
    "malformed_request": 400,
    "unauthorized": 401,
    "foreign_host": 403,
    "cross_site_request": 403,
    "not_found": 404,
    "job_not_found": 404,
    "model_not_found": 404,
    "dataset_not_found": 404,
    "result_not_found": 404,
    "method_not_allowed": 405,
    "job_not_finished": 409,
    "job_finished": 409,
    "upload_too_large": 413,
    "unsupported_media_type": 415,
    "queue_full": 429,
    "internal_error": 500,
    "upload_lost": 500,
    "worker_lost": 500,
    "unavailable": 503,
}


class Problem(BaseModel):
    """What went wrong (RFC 9457)."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    type: str = "about:blank"
    title: str
    status: int
    code: str
    """Stable, for programs."""
    detail: str
    """The cause and the fix, for people."""
    job_id: str | None = None
    """The job that failed, if one did."""


_TITLES = {413: "Content Too Large", 422: "Unprocessable Content"}  # Python's change in 3.13.


def problem(code: str, detail: str, job_id: str | None = None) -> dict[str, object]:
    status = HTTPStatus(_STATUS.get(code, 422))
    title = _TITLES.get(status, status.phrase)
    body = Problem(title=title, status=status, code=code, detail=detail, job_id=job_id)
    return body.model_dump(exclude_none=True)
