"""The whole audit as one call, in this process."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral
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
    uploads: Mapping[str, Any] | None = None,
    **fields: Any,
) -> Outcome:
    """Tell what a model's predictions hinge on.

    `data` is an array, a data frame, a mapping of named arrays, or the path of a table. The
    labels are `y`, or the column that `target` names. `fields` are those of a job request, and
    `uploads` stands for any further ids in them: a table if the id starts with "dataset_", else a
    model. `n_jobs` processes share a long job, and -1 means one for each core. Raises
    `RefusalError` if any method fails.
    """
    limits = limits or Limits()
    request = Request.model_validate(fields if y is None else {"target": label_name(data)} | fields)
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        detail = f"`n_jobs` is {n_jobs!r}. Give a count of processes, or -1 for every core."
        raise RefusalError("invalid_request", detail)
    source = _source(data, y)
    further = {
        id_: _source(given) if id_.startswith("dataset_") else as_model(given)
        for id_, given in (uploads or {}).items()
    }
    before = _stamps(source, *further.values())
    with threadpool_limits(1):  # As in the service, so that both give the same last digits.
        make = partial(_audit, as_model(model), source, request, limits, further)
        audit = make()
        plan = audit.plan()
        if n_jobs == 1 or plan.seconds < _WORTH_SHARING:
            outcome = audit.complete(plan, lambda _: None)
        else:
            from hingeon.core.parallel import run_shards  # joblib is slow to import.

            outputs = run_shards(audit, make, plan, n_jobs)
            if _stamps(source, *further.values()) != before:
                detail = "A table's file changed while processes were reading it. Run again."
                raise RefusalError("table_changed", detail)
            outcome = audit.finish(plan, outputs)
    if outcome.error:
        raise RefusalError(outcome.error.code, outcome.error.detail)
    results = [
        each.model_copy(update={"bulk": each.bulk and each.bulk.filled()})
        for each in outcome.results
    ]
    return outcome.model_copy(update={"results": results})


def _source(data: Any, y: Any = None) -> Path | Table:
    """What another process can make the table from."""
    if not isinstance(data, str | PathLike):
        return as_table(data, y)
    if y is not None:
        raise RefusalError("conflicting_options", "With a file, name its column as `target`.")
    return Path(data).absolute()


def _stamps(*sources: object) -> list[tuple[int, int, int]]:
    states = (source.stat() for source in sources if isinstance(source, Path))
    return [(state.st_ino, state.st_size, state.st_mtime_ns) for state in states]


def _audit(
    model: Model,
    data: Path | Table,
    request: Request,
    limits: Limits,
    uploads: Mapping[str, Model | Path | Table],
) -> Audit:
    def opened(source: Model | Path | Table) -> Any:
        if isinstance(source, Path):
            return open_table(source, limits=limits, encoding=request.encoding)
        return source

    further = {id_: opened(source) for id_, source in uploads.items()}
    return Audit(model, opened(data), request, limits, further)


def as_model(model: ModelLike) -> Model:
    """Load a model. A path's external weights are looked for beside it."""
    if isinstance(model, Model):
        return model
    if isinstance(model, onnx.ModelProto):
        model = model.SerializeToString()
    if isinstance(model, bytes):
        return load_model(model)
    return load_model(Path(model), weights_beside(Path(model)))
