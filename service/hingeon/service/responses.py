"""The kinds of response, and how the OpenAPI document lists problems."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import to_json
from starlette.responses import JSONResponse, Response, StreamingResponse

from hingeon.service.problems import MEDIA_TYPE

_CHUNK_BYTES = 2**20
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "2"},
}
_MEANINGS = {
    400: "The body cannot be parsed.",
    401: "The API key is missing or wrong.",
    403: "A service without keys was called by a foreign name, or from another site.",
    404: "The caller has nothing of this id.",
    409: "The job's status does not allow this.",
    413: "The body is past a size limit.",
    415: "The body's type is not one that this route takes.",
    422: "The request, the model or the data was refused.",
    429: "The caller's queue is full. See Retry-After.",
    500: "The service is at fault.",
    503: "The database or the storage is unavailable. See Retry-After.",
}


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return to_json(content) + b"\n"


def streamed(pieces: Iterable[bytes], media_type: str, name: str | None) -> Response:
    """A `name` makes it a download. Small pieces go together, as each costs a change of thread."""

    def contents() -> Iterator[bytes]:
        waiting, size = [], 0
        for piece in pieces:
            waiting.append(piece)
            if (size := size + len(piece)) >= _CHUNK_BYTES:
                yield b"".join(waiting)
                waiting, size = [], 0
        yield b"".join(waiting)

    headers = {"Content-Disposition": f'attachment; filename="{name}"'} if name else {}
    return StreamingResponse(contents(), headers=headers, media_type=media_type)


def problem_response(body: dict[str, Any], **headers: str) -> Json:
    return Json(body, body["status"], _HEADERS.get(body["status"], {}) | headers, MEDIA_TYPE)


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's `responses` for these statuses."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}
