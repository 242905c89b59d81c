"""The FastAPI application."""

from importlib import metadata

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from hingeon.core.errors import RefusalError
from hingeon.service import document, fields
from hingeon.service.gate import Gate
from hingeon.service.problems import problem
from hingeon.service.responses import Json, problem_response, problems
from hingeon.service.routes import about, jobs, pages, report, uploads
from hingeon.service.routes.common import Backend


def create_app(backend: Backend) -> FastAPI:
    app = routed_app()
    app.state.backend = backend
    app.add_middleware(Gate, settings=backend.settings, metrics=backend.metrics)
    return app


def routed_app() -> FastAPI:
    """The routes alone, which is enough to describe them."""
    app = document.DocumentedApp(
        title="Hingeon",
        summary="Tells what an ONNX model's predictions hinge on.",
        version=metadata.version("hingeon"),
        docs_url=None,
        redoc_url=None,
        default_response_class=Json,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _no_route, RequestValidationError: _bad_parameter},
        # FastAPI would otherwise export to wherever the environment's OTEL_* variables point.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    for router in (jobs.router, report.router, uploads.models, uploads.datasets, about.methods):
        app.include_router(router, responses=problems(401, 403, 422, 500, 503))
    app.include_router(about.operations)
    app.include_router(pages.router)
    return app


async def _no_route(request: Request, error: HTTPException) -> Response:
    if error.status_code == 405:
        body = problem("method_not_allowed", "This route does not take that method. See /docs.")
    else:
        body = problem("not_found", "There is no such route. /docs lists them.")
    return problem_response(body, **error.headers or {})


async def _bad_parameter(request: Request, error: RequestValidationError) -> Response:
    for where, name, *_ in (each["loc"] for each in error.errors()):
        if where == "path" and name.endswith("_id"):
            kind = name.removesuffix("_id")
            raise RefusalError(f"{kind}_not_found", f"That is not the id of a {kind}.")
    raise fields.invalid(each | {"loc": each["loc"][1:]} for each in error.errors())
