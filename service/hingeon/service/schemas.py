"""The bodies of the API, as the OpenAPI document shows them."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import ConfigDict, Field

from hingeon.core.request import Request
from hingeon.core.results import Estimate, ModelDescription, Outcome, Record, Result, Wiring
from hingeon.service.problems import Problem
from hingeon.worker.store.jobs import Status

Item = TypeVar("Item")

JOB_ID = "^job_[0-9a-f]{32}$"
MODEL_ID = "^model_[0-9a-f]{32}$"
DATASET_ID = "^dataset_[0-9a-f]{32}$"


class JobRequest(Request):
    """What to audit, and how."""

    model_id: str | None = Field(None, pattern=MODEL_ID)
    """An earlier upload, in place of a model file."""

    dataset_id: str | None = Field(None, pattern=DATASET_ID)
    """An earlier upload, in place of a data file."""

    timeout: float | None = Field(None, gt=0, allow_inf_nan=False)
    """Seconds of run time before the job fails. Time in the queue does not count. Default: the
    server's limit."""


class FilledRequest(JobRequest):
    """The request with every default filled in. Posting it repeats the job."""


class JobResult(Result):
    """One method's answer under one scorer."""

    error: Problem | None = None  # type: ignore[assignment]


class FullResult(JobResult):
    """A result with its bulk. A method may add arrays of its own; NaN is written as null."""

    model_config = ConfigDict(extra="allow")

    rows: list[int] | None = None
    """The table's rows that were explained, counted from 0. `offset` and `limit` page them."""
    features: list[str] | None = None
    outputs: list[Any] | None = None
    values: list[Any] | None = None
    """For a local method: row × feature × output."""
    base_values: list[Any] | None = None
    """Row × output."""
    mean_sizes: list[float] | None = None
    """Each feature's mean absolute value, over all the rows."""
    curves: list[dict[str, Any]] | None = None
    """Each with its `feature`, `grid` and `mean` (grid × output)."""


class Provenance(Record):
    """What gave the numbers."""

    model_sha256: str
    """Covers the model's external weights too."""
    data_sha256: str
    versions: dict[str, str]


class JobBrief(Record):
    """A job without its results."""

    id: str
    status: Status
    """`succeeded`, `failed` and `canceled` are final, and never change."""
    progress: float = Field(ge=0, le=1)
    error: Problem | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    model_name: str
    """The file's name when it was first uploaded."""
    dataset_name: str
    request: FilledRequest


class Job(JobBrief, Outcome):  # type: ignore[misc]
    """A job. Its wiring is known once it is planned, and the rest once it is final."""

    wiring: Wiring | None  # type: ignore[assignment]
    estimate: Estimate | None  # type: ignore[assignment]
    provenance: Provenance
    results: list[JobResult]  # type: ignore[assignment]


class Dataset(Record):
    """A stored table, exactly as it was sent."""

    id: str
    """Follows the content."""
    name: str
    """The file's name when it was first uploaded."""
    sha256: str
    size: int
    """In bytes."""
    created_at: datetime


class PendingModel(Dataset):
    """A stored model that no worker has opened yet."""

    model_data: list[str]
    """The names of its external weights files."""


class Model(ModelDescription, PendingModel):
    """A stored model, and what it says of itself."""


class Page(Record, Generic[Item]):
    """Part of a list, newest first."""

    items: list[Item]
    next: str | None
    """The `cursor` that gives the next page, if there is one."""


class MethodDescription(Record):
    """A method that jobs may ask for."""

    name: str
    kind: Literal["global", "local", "curve"]
    description: str
    needs: list[str]
    """The request fields that must be given."""
    scored: bool
    """Whether there is one result per scorer."""
    defaults: dict[str, Any]
    options: dict[str, Any]
    """The JSON Schema of its object in `methods`."""


class Health(Record):
    status: Literal["ok"] = "ok"
