"""What every request passes: its id, access, the size limit, errors, the log and metrics."""

import re
import secrets
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bound_contextvars

from hingeon.core.errors import RefusalError
from hingeon.service.access import Access
from hingeon.service.metrics import Metrics
from hingeon.service.problems import problem
from hingeon.service.responses import problem_response
from hingeon.service.schemas import JOB_ID
from hingeon.worker.errors import UnavailableError
from hingeon.worker.logs import log
from hingeon.worker.settings import Settings

_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_PROBES = {"/livez", "/readyz", "/metrics"}
_CLIENT_LEFT = 499  # As nginx logs it.


class Gate:
    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app = app
        self._access = Access(settings)
        self._most_bytes = settings.max_upload_bytes
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began = time.monotonic()
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = offered if _REQUEST_ID.fullmatch(offered) else secrets.token_hex(8)
        status = _CLIENT_LEFT

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(
                    {
                        "X-Request-Id": request_id,
                        "X-Content-Type-Options": "nosniff",
                        "Cache-Control": "no-store",
                    }
                )
            await send(message)

        with bound_contextvars(request_id=request_id):
            # A download that has begun is left unfinished, which its reader is told by HTTP.
            if (refusal := await self._answer(scope, receive, stamped)) and status == _CLIENT_LEFT:
                response = problem_response(problem(refusal.code, refusal.detail))
                await response(scope, receive, stamped)
            self._record(scope, status, time.monotonic() - began)
        return None

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> RefusalError | None:
        headers = Headers(scope=scope)
        received = 0

        async def bounded() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._bound(received)
            return message

        try:
            scope["owner"] = self._access.owner(scope["method"], scope["path"], headers)
            self._bound(int(headers.get("content-length", 0)))
            await self._app(scope, bounded, send)
        except ClientDisconnect:
            pass
        except RefusalError as refusal:
            return refusal
        except UnavailableError as error:
            log.warning(str(error))
            return RefusalError("unavailable", f"The {error.part} is unavailable. Try again soon.")
        except Exception:
            log.exception("request failed")
            detail = "Hingeon met a fault of its own. Its log has it under this X-Request-Id."
            return RefusalError("internal_error", detail)
        return None

    def _bound(self, size: int) -> None:
        if size > self._most_bytes:
            raise RefusalError(
                "upload_too_large",
                f"The request is past the limit of {self._most_bytes:,} bytes. Send the table as "
                "Parquet or gzipped, or have HINGEON_MAX_UPLOAD_BYTES raised.",
            )

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern, and never the path itself, which holds whatever the caller typed.
        route = getattr(scope.get("route"), "path", "other")
        self._metrics.requests.labels(route, status).observe(seconds)
        job_id = scope.get("path_params", {}).get("job_id", "")
        (log.debug if route in _PROBES else log.info)(
            "request",
            method=scope["method"],
            route=route,
            status=status,
            seconds=round(seconds, 4),
            owner=scope.get("owner"),
            **({"job_id": job_id} if re.fullmatch(JOB_ID, job_id) else {}),
        )
