"""The whole audit as one call, in this process."""

from collections.abc import Mapping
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


def explain(
    model: ModelLike,
    data: Any,
    y: Any = None,
    *,
    limits: Limits | None = None,
    uploads: Mapping[str, Model | Table] | None = None,
    **fields: Any,
) -> Outcome:
    """Tell what a model's predictions hinge on.

    `data` is an array, a data frame, a mapping of named arrays, or the path of a table. The
    labels are `y`, or the column that `target` names. `fields` are those of a job request, and
    `uploads` stands for any further ids in them. Raises `RefusalError` if any method fails.
    """
    limits = limits or Limits()
    request = Request.model_validate(fields if y is None else {"target": label_name(data)} | fields)
    if isinstance(data, str | PathLike):
        if y is not None:
            raise RefusalError("conflicting_options", "With a file, name its column as `target`.")
        table = open_table(Path(data), limits=limits, encoding=request.encoding)
    else:
        table = as_table(data, y)
    with threadpool_limits(1):  # As in the service, so that both give the same last digits.
        audit = Audit(as_model(model), table, request, limits, uploads)
        outcome = audit.complete(audit.plan(), lambda _: None)
    if outcome.error:
        raise RefusalError(outcome.error.code, outcome.error.detail)
    return outcome


def as_model(model: ModelLike) -> Model:
    """Load a model. A path's external weights are looked for beside it."""
    if isinstance(model, Model):
        return model
    if isinstance(model, onnx.ModelProto):
        model = model.SerializeToString()
    if isinstance(model, bytes):
        return load_model(model)
    return load_model(Path(model), weights_beside(Path(model)))
