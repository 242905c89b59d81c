"""Stored rows as the bodies that `schemas` describes.

What the core wrote passes through as plain JSON, so new fields need no change here, and a result
always reads as it did when it was made.
"""

from datetime import UTC, datetime
from typing import Any

from pydantic_core import from_json

from hingeon.service.problems import problem
from hingeon.worker.store.database import Row

Body = dict[str, Any]


def job_brief(row: Row) -> Body:
    ours = {"model_id": row.model_id, "dataset_id": row.dataset_id, "timeout": row.timeout}
    files = from_json(row.files)
    return {
        "id": row.id,
        "status": row.status,
        "progress": round(row.progress, 4),
        "error": row.error and problem(**from_json(row.error), job_id=row.id),
        "created_at": _time(row.created_at),
        "started_at": _time(row.started_at),
        "finished_at": _time(row.finished_at),
        "model_name": files[row.model_id]["name"],
        "dataset_name": files[row.dataset_id]["name"],
        "request": ours | from_json(row.request),
    }


def job(row: Row) -> Body:
    body = job_brief(row)
    summary = from_json(row.summary or "{}")
    files = from_json(row.files)
    scoring = summary.pop("scoring", None)
    body["request"]["scoring"] = body["request"]["scoring"] or scoring or None
    provenance = {
        "model_sha256": files[row.model_id]["sha256"],
        "data_sha256": files[row.dataset_id]["sha256"],
        "versions": summary.pop("versions", {}),
    }
    results = [result(each, row.id) for each in summary.pop("results", [])]
    unknown: Body = {"wiring": None, "estimate": None, "findings": []}
    unknown |= {"baseline": {}, "constant_baseline": {}}
    return body | {"provenance": provenance} | unknown | summary | {"results": results}


def result(stored: Body, job_id: str) -> Body:
    return stored | {"error": stored["error"] and problem(**stored["error"], job_id=job_id)}


def upload(row: Row) -> Body:
    body = {
        "id": row.id,
        "name": row.name,
        "sha256": row.sha256,
        "size": row.size,
        "created_at": _time(row.created_at),
    }
    if row.kind == "model":
        body |= {"model_data": from_json(row.parts), **from_json(row.description or "{}")}
    return body


def _time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
