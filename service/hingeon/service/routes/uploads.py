"""/v1/models and /v1/datasets"""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool

from hingeon.core.content import Kind
from hingeon.core.errors import RefusalError
from hingeon.core.results import TableDescription
from hingeon.service import forms, views
from hingeon.service.responses import Json, problems
from hingeon.service.routes.common import Backend, Cursor, Limit, Owner, Served, page
from hingeon.service.schemas import DATASET_ID, MODEL_ID, Dataset, Model, Page, PendingModel
from hingeon.service.waiting import LONGEST_WAIT
from hingeon.worker.store import jobs, uploads
from hingeon.worker.store.database import Row, Transaction

models = APIRouter(prefix="/v1/models", tags=["models"])
datasets = APIRouter(prefix="/v1/datasets", tags=["datasets"])

ModelId = Annotated[str, Path(pattern=MODEL_ID)]
DatasetId = Annotated[str, Path(pattern=DATASET_ID)]


@models.post(
    "",
    status_code=201,
    response_model=Model,
    responses={202: {"model": PendingModel, "description": "Stored, but no worker was free."}}
    | problems(400, 404, 413, 415, 429),
)
async def upload_model(request: Request, backend: Served, owner: Owner) -> Response:
    """Store a model. A worker opens it first, so a broken file is refused and not kept."""

    def submit(form: forms.Form) -> Row:
        form.only("model", "model_data")
        model = form.model()
        assert model
        return backend.intake.inspection(owner, model.id, model)

    async with forms.read(request, backend, [forms.MULTIPART]) as form:
        inspection = await run_in_threadpool(submit, form)
    model = await _inspected(backend, owner, inspection.id, uploads.keep)
    return _created(model, 201 if model.description else 202)


@models.get("", response_model=Page[Model | PendingModel])
def list_models(
    backend: Served, owner: Owner, cursor: Cursor = None, limit: Limit = 50
) -> Response:
    """List the caller's models, with those that came with a job."""
    return _list(backend, owner, "model", cursor, limit)


@models.get("/{model_id}", response_model=Model | PendingModel, responses=problems(404))
def get_model(model_id: ModelId, backend: Served, owner: Owner) -> Response:
    """Describe a model: its inputs, outputs, classes and operators."""
    return Json(views.upload(_fetch(backend, owner, model_id)))


@models.delete("/{model_id}", status_code=204, responses=problems(404))
def delete_model(model_id: ModelId, backend: Served, owner: Owner) -> None:
    """Delete a model. Its unfinished jobs run to their end, and all results stay."""
    _delete(backend, owner, model_id)


@datasets.post("", status_code=201, response_model=Dataset, responses=problems(400, 413, 415))
async def upload_dataset(request: Request, backend: Served, owner: Owner) -> Response:
    """Store a table as it is. Each job reads it by its own model's input types."""

    def store(form: forms.Form) -> Response:
        form.only("data")
        data = form.data()
        assert data
        return _created(backend.intake.dataset(owner, data), 201)

    async with forms.read(request, backend, [forms.MULTIPART]) as form:
        return await run_in_threadpool(store, form)


@datasets.get("", response_model=Page[Dataset])
def list_datasets(
    backend: Served, owner: Owner, cursor: Cursor = None, limit: Limit = 50
) -> Response:
    """List the caller's datasets, with those that came with a job."""
    return _list(backend, owner, "dataset", cursor, limit)


@datasets.get("/{dataset_id}", response_model=Dataset, responses=problems(404))
def get_dataset(dataset_id: DatasetId, backend: Served, owner: Owner) -> Response:
    """Read a dataset's name, size and hash."""
    return Json(views.upload(_fetch(backend, owner, dataset_id)))


@datasets.get(
    "/{dataset_id}/columns", response_model=TableDescription, responses=problems(404, 429)
)
async def get_columns(dataset_id: DatasetId, backend: Served, owner: Owner) -> Response:
    """List a dataset's columns. The first time, a worker opens it, and may refuse it."""
    dataset = await run_in_threadpool(_fetch, backend, owner, dataset_id)
    if not dataset.description:
        inspection = await run_in_threadpool(backend.intake.inspection, owner, dataset_id)
        dataset = await _inspected(backend, owner, inspection.id, uploads.get)
    if not dataset.description:
        raise RefusalError("unavailable", "No worker was free to open the table. Try again soon.")
    return Json(from_json(dataset.description))


@datasets.delete("/{dataset_id}", status_code=204, responses=problems(404))
def delete_dataset(dataset_id: DatasetId, backend: Served, owner: Owner) -> None:
    """Delete a dataset. Its unfinished jobs run to their end, and all results stay."""
    _delete(backend, owner, dataset_id)


async def _inspected(
    backend: Backend, owner: str, inspection_id: str, take: Callable[[Transaction, str, str], Row]
) -> Row:
    """Wait for a worker to describe an upload, and `take` it before the inspection lets it go."""

    def settle() -> Row:
        with backend.db.write() as tx:
            inspection = jobs.get(tx, owner, inspection_id)
            upload = None if inspection.error else take(tx, owner, inspection.model_id)
            if inspection.finished_at:
                jobs.delete(tx, inspection_id)
        if upload is None:
            backend.intake.empty_trash()
            raise RefusalError(**from_json(inspection.error))
        return upload

    await run_in_threadpool(backend.broker.wake)
    await backend.waiter.until_final(inspection_id, LONGEST_WAIT)
    return await run_in_threadpool(settle)


def _created(upload: Row, status: int) -> Response:
    return Json(views.upload(upload), status, {"Location": f"/v1/{upload.kind}s/{upload.id}"})


def _list(backend: Backend, owner: str, kind: Kind, cursor: str | None, limit: int) -> Response:
    with backend.db.read() as tx:
        return page(uploads.page(tx, owner, kind, cursor, limit + 1), limit, views.upload, "folder")


def _fetch(backend: Backend, owner: str, id_: str) -> Row:
    with backend.db.read() as tx:
        return uploads.get(tx, owner, id_)


def _delete(backend: Backend, owner: str, id_: str) -> None:
    with backend.db.write() as tx:
        uploads.delete(tx, owner, id_)
    backend.intake.empty_trash()
