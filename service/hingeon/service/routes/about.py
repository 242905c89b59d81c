"""Routes about the service itself: its methods, health and metrics."""

import inspect

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from hingeon.core.errors import RefusalError
from hingeon.core.methods import METHODS
from hingeon.service.responses import problems
from hingeon.service.routes.common import Served
from hingeon.service.schemas import Health, MethodDescription, Page
from hingeon.worker.store import roster

methods = APIRouter(prefix="/v1/methods", tags=["methods"])
operations = APIRouter(tags=["operations"], responses=problems(403))


@methods.get("")
def list_methods() -> Page[MethodDescription]:
    """List the methods, with each one's options, needs and defaults."""
    items = [
        MethodDescription(
            name=name,
            kind=method.kind,
            description=inspect.getdoc(method.options) or "",
            needs=list(method.needs),
            scored=method.scored,
            defaults=method.options.model_construct().model_dump(exclude={"method"}),
            options=method.options.model_json_schema(),
        )
        for name, method in METHODS.items()
    ]
    return Page(items=items, next=None)


@operations.get("/livez", openapi_extra={"security": []})
async def live() -> Health:
    """Whether this process answers at all."""
    return Health()


@operations.get("/readyz", responses=problems(503), openapi_extra={"security": []})
def ready(backend: Served) -> Health:
    """Whether the database, storage and broker answer, and a worker has its kernels compiled."""
    with backend.db.read() as tx:
        slots = roster.slots(tx)
    backend.blobs.check()
    backend.broker.backlog()
    if not slots:
        raise RefusalError("unavailable", "No worker is ready yet. Jobs are accepted meanwhile.")
    return Health()


@operations.get("/metrics", response_class=PlainTextResponse, responses=problems(401, 503))
def metrics(backend: Served) -> Response:
    """Prometheus metrics."""
    return Response(generate_latest(backend.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
