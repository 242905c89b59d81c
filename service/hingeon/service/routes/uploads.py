"""/v1/models and /v1/datasets"""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool

from hingeon.core.errors import RefusalError
from hingeon.service import forms, views
from hingeon.service.responses import Json, problems
from hingeon.service.routes.common import Backend, Cursor, Limit, Owner, Served, page
from hingeon.service.schemas import DATASET_ID, MODEL_ID, Dataset, Model, Page, PendingModel
from hingeon.service.waiting import LONGEST_WAIT
from hingeon.worker.store import jobs, uploads
from hingeon.worker.store.database import Row
from hingeon.worker.store.uploads import Kind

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
        inspection = backend.intake.inspection(owner, model)
        backend.broker.wake()
        return inspection

    def settle(inspection_id: str) -> Response:
        with backend.db.write() as tx:
            inspection = jobs.get(tx, owner, inspection_id)
            model = None if inspection.error else uploads.keep(tx, owner, inspection.model_id)
            if inspection.finished_at:
                jobs.delete(tx, inspection_id)
        if model is None:
            backend.intake.empty_trash()
            raise RefusalError(**from_json(inspection.error))
        return _created(model, 201 if model.description else 202)

    async with forms.read(request, backend.settings, [forms.MULTIPART]) as form:
        inspection = await run_in_threadpool(submit, form)
    await backend.waiter.until_final(inspection.id, LONGEST_WAIT)
    return await run_in_threadpool(settle, inspection.id)


@models.get("", response_model=Page[Model | PendingModel])
def list_models(
    backend: Served, owner: Owner, cursor: Cursor = None, limit: Limit = 50
) -> Response:
    """List the caller's models, with those that came with a job."""
    return _list(backend, owner, "model", cursor, limit)


@models.get("/{model_id}", response_model=Model | PendingModel, responses=problems(404))
def get_model(model_id: ModelId, backend: Served, owner: Owner) -> Response:
    """Describe a model: its inputs, outputs, classes and operators."""
    return _get(backend, owner, model_id)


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

    async with forms.read(request, backend.settings, [forms.MULTIPART]) as form:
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
    return _get(backend, owner, dataset_id)


@datasets.delete("/{dataset_id}", status_code=204, responses=problems(404))
def delete_dataset(dataset_id: DatasetId, backend: Served, owner: Owner) -> None:
    """Delete a dataset. Its unfinished jobs run to their end, and all results stay."""
    _delete(backend, owner, dataset_id)


def _created(upload: Row, status: int) -> Response:
    return Json(views.upload(upload), status, {"Location": f"/v1/{upload.kind}s/{upload.id}"})


def _list(backend: Backend, owner: str, kind: Kind, cursor: str | None, limit: int) -> Response:
    with backend.db.read() as tx:
        return page(uploads.page(tx, owner, kind, cursor, limit + 1), limit, views.upload, "folder")


def _get(backend: Backend, owner: str, id_: str) -> Response:
    with backend.db.read() as tx:
        return Json(views.upload(uploads.get(tx, owner, id_)))


def _delete(backend: Backend, owner: str, id_: str) -> None:
    with backend.db.write() as tx:
        uploads.delete(tx, owner, id_)
    backend.intake.empty_trash()
