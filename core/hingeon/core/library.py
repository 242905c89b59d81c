"""The whole audit as one call, in this process."""

from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import onnx
from threadpoolctl import threadpool_limits

from hingeon.core.audit import Audit
from hingeon.core.data import Table, as_table, open_table
from hingeon.core.data.memory import label_name
from hingeon.core.errors import RefusalError
from hingeon.core.limits import Limits
from hingeon.core.model.files import weights_beside
from hingeon.core.model.model import Model, load_model
from hingeon.core.request import Request
from hingeon.core.results import Outcome

ModelLike = Model | onnx.ModelProto | bytes | str | PathLike[str]

_WORTH_SHARING = 1.0  # CPU seconds.


def explain(
    model: ModelLike,
    data: Any,
    y: Any = None,
    *,
    n_jobs: int = 1,
    limits: Limits | None = None,
    uploads: Mapping[str, Model | Table] | None = None,
    **fields: Any,
) -> Outcome:
    """Tell what a model's predictions hinge on.

    `data` is an array, a data frame, a mapping of named arrays, or the path of a table. The
    labels are `y`, or the column that `target` names. `fields` are those of a job request, and
    `uploads` stands for any further ids in them. `n_jobs` processes share a long job, and -1 means
    one for each core. Raises `RefusalError` if any method fails.
    """
    limits = limits or Limits()
    request = Request.model_validate(fields if y is None else {"target": label_name(data)} | fields)
    is_file = isinstance(data, str | PathLike)
    if is_file and y is not None:
        raise RefusalError("conflicting_options", "With a file, name its column as `target`.")
    source = Path(data).absolute() if is_file else as_table(data, y)
    with threadpool_limits(1):  # As in the service, so that both give the same last digits.
        make = partial(_audit, as_model(model), source, request, limits, dict(uploads or {}))
        audit = make()
        plan = audit.plan()
        if n_jobs == 1 or plan.seconds < _WORTH_SHARING:
            outcome = audit.complete(plan, lambda _: None)
        else:
            from hingeon.core.parallel import run_shards  # joblib is slow to import.

            outcome = audit.finish(plan, run_shards(make, plan, n_jobs))
    if outcome.error:
        raise RefusalError(outcome.error.code, outcome.error.detail)
    return outcome


def _audit(
    model: Model,
    data: Path | Table,
    request: Request,
    limits: Limits,
    uploads: Mapping[str, Model | Table],
) -> Audit:
    if isinstance(data, Path):
        data = open_table(data, limits=limits, encoding=request.encoding)
    return Audit(model, data, request, limits, uploads)


def as_model(model: ModelLike) -> Model:
    """Load a model. A path's external weights are looked for beside it."""
    if isinstance(model, Model):
        return model
    if isinstance(model, onnx.ModelProto):
        model = model.SerializeToString()
    if isinstance(model, bytes):
        return load_model(model)
    return load_model(Path(model), weights_beside(Path(model)))
