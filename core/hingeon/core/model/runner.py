"""Running a whole model on any number of rows, whatever batches it needs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from hingeon.core.arrays import Array, Arrays, spans
from hingeon.core.errors import RefusalError
from hingeon.core.model.frame import have_gaps
from hingeon.core.model.imputers import without_imputers
from hingeon.core.model.inputs import Feed
from hingeon.core.model.model import Model
from hingeon.core.model.session import Session

_BATCH_VALUES = 2**17  # Input values a run: a batch and its hidden layers stay in the cache.
_BATCH_ROWS = 2048
_SORTED_BATCHES = 8  # So that the few rows with gaps are worth a run.
# These scale each row by the extremes of its whole batch.
_DYNAMIC_QUANTIZERS = {"DynamicQuantizeLinear", "DynamicQuantizeLSTM", "DynamicQuantizeMatMul"}


@dataclass(frozen=True)
class Runner:
    """Turns (rows, columns) inputs into (rows, width) outputs."""

    model: Model
    feeds: Mapping[str, Feed]
    batch: int | None
    """The one batch size that the model may be given, if there is one."""
    outputs: tuple[str, ...]
    rows_interact: bool = False
    gapless: Session | None = None
    """A quicker one for rows with no missing value."""

    @property
    def best_batch(self) -> int:
        return self._batch_rows * (_SORTED_BATCHES if self.gapless else 1)

    @property
    def _batch_rows(self) -> int:
        width = sum(len(feed.columns) for feed in self.feeds.values())
        return self.batch or min(max(_BATCH_VALUES // width, 1), _BATCH_ROWS)

    def run(self, tensors: Mapping[str, Array]) -> Arrays:
        if self.gapless is None:
            return self._run_all(self.model.session, tensors)
        gaps, outputs = have_gaps(tensors), {}
        for session, rows in ((self.gapless, ~gaps), (self.model.session, gaps)):
            some = {name: values[rows] for name, values in tensors.items()}
            for name, values in (self._run_all(session, some) if rows.any() else {}).items():
                if name not in outputs:
                    outputs[name] = np.empty((len(gaps), values.shape[1]), values.dtype)
                outputs[name][rows] = values
        return outputs

    def _run_all(self, session: Session, tensors: Mapping[str, Array]) -> Arrays:
        count = len(next(iter(tensors.values())))
        batches = [self._run_batch(session, tensors, r) for r in spans(count, self._batch_rows)]
        if len(batches) == 1:
            return batches[0]
        try:
            return {name: np.concatenate([b[name] for b in batches]) for name in batches[0]}
        except ValueError:
            raise no_rows_error() from None

    def shaped(self, tensors: Mapping[str, Array]) -> Arrays:
        """(rows, columns) inputs in the shapes that the model declares."""
        return {name: values.reshape(self.feeds[name].shape) for name, values in tensors.items()}

    def _run_batch(self, session: Session, tensors: Mapping[str, Array], rows: slice) -> Arrays:
        count = rows.stop - rows.start
        size = self.batch or count
        padded = rows if size == count else np.resize(np.arange(rows.start, rows.stop), size)
        raw = session.run(self.shaped({n: v[padded] for n, v in tensors.items()}))
        if any(raw[name].size % size or not raw[name].size for name in self.outputs):
            raise no_rows_error()
        return {name: raw[name].reshape(size, -1)[:count] for name in self.outputs}


def probe(model: Model, feeds: Mapping[str, Feed], sample: Arrays) -> tuple[Runner, Arrays]:
    """Find by running it how a model must be batched. Also gives its outputs for the sample."""
    runner = Runner(model, feeds, _declared_batch(model, feeds), ())
    few = [{name: values[[row]] for name, values in sample.items()} for row in _spread(sample)]
    first = {n: np.repeat(values, runner.batch or 1, axis=0) for n, values in few[0].items()}
    varying = model.graph.upstream  # Outputs such as a list of the classes ignore the rows.
    outputs = model.session.run(runner.shaped(first))
    runner = replace(
        runner, outputs=tuple(name for name in outputs if not varying([name]).isdisjoint(feeds))
    )
    alone = [runner.run(row) for row in few]
    if _DYNAMIC_QUANTIZERS.isdisjoint(model.operators):
        try:
            together = runner.run(sample)
        except RefusalError:
            pass  # A batch size of 1 is often baked in. A fault in the data recurs below.
        else:
            # A lone row takes another path through products, which shows where their terms cancel.
            twice = (runner.run({n: v.repeat(2, axis=0) for n, v in row.items()}) for row in few)
            picked = {name: values[_spread(sample)] for name, values in together.items()}
            if any(_agree(picked, _first_rows(runs)) for runs in (alone, twice)):
                return _sorting_gaps(runner, sample, together), together
    if not all(_agree(one, runner.run(row)) for one, row in zip(alone, few, strict=True)):
        raise RefusalError(
            "random_model",
            "The model gives different outputs for the same row, so its importances would be "
            "noise. If dropout was left on, export it again in evaluation mode.",
        )
    if (runner.batch or 1) > 1:
        raise RefusalError(
            "batch_dependent_model",
            f"A row's output depends on the other rows in its batch, and the batch size is fixed "
            f"at {runner.batch}. Export the model in evaluation mode, or with a free batch size.",
        )
    runner = replace(runner, batch=1, rows_interact=True)
    return runner, runner.run(sample)


def _sorting_gaps(runner: Runner, sample: Arrays, expected: Arrays) -> Runner:
    """One that passes an imputer by where it can, if that changes nothing on the sample."""
    model = runner.model

    def quicker() -> Session | None:
        graph = without_imputers(model.graph)
        return Session(graph, model.inputs, model.outputs) if graph else None

    sorting = replace(runner, gapless=model.memo.get(without_imputers, quicker))
    return sorting if sorting.gapless and _agree(sorting.run(sample), expected) else runner


def _declared_batch(model: Model, feeds: Mapping[str, Feed]) -> int | None:
    if any(-1 not in feed.shape for feed in feeds.values()):
        return 1
    return next(
        (port.shape[0] for port in model.inputs.values() if port.shape and port.shape[0]), None
    )


def _first_rows(runs: Iterable[Arrays]) -> Arrays:
    runs = list(runs)
    return {name: np.concatenate([run[name][:1] for run in runs]) for name in runs[0]}


def _spread(sample: Arrays) -> Array:
    return np.unique(np.linspace(0, len(next(iter(sample.values()))) - 1, 4).astype(int))


def _agree(one: Arrays, other: Arrays) -> bool:
    """Equal but for rounding. Labels count only without scores, since rounding can tip them."""
    scores = [name for name in one if one[name].dtype.kind == "f"]
    for name in scores or one:
        ours, theirs = one[name], other[name]
        if ours.shape != theirs.shape:
            return False
        if not scores:
            if not np.array_equal(ours, theirs):
                return False
            continue
        scale = float(np.abs(ours[np.isfinite(ours)]).max(initial=0))
        tolerance = scale * (1e-2 if ours.dtype == np.float16 else 1e-4)
        if not np.allclose(ours, theirs, rtol=0, atol=tolerance, equal_nan=True):
            return False
    return True


def no_rows_error() -> RefusalError:
    return RefusalError(
        "unsupported_model",
        "The model does not give the same number of values for every row, so its output cannot "
        "be scored against the table.",
    )
