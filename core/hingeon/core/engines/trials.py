"""A fast engine must earn trust against onnxruntime, on each job's own data."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hingeon.core.arrays import thinned
from hingeon.core.engines import normalized
from hingeon.core.engines.base import Demand, Engine, Player, Swap
from hingeon.core.engines.briefs import BriefEngine
from hingeon.core.engines.cut import CutEngine
from hingeon.core.engines.runtime import RuntimeEngine
from hingeon.core.engines.twins import copies
from hingeon.core.errors import RefusalError
from hingeon.core.model.frame import Frame, have_gaps
from hingeon.core.model.prediction import Prediction

_OWN_ROWS = 128
_ROWS_WITH_GAPS = 16  # An even sample would miss them, if they are rare.
_SWAPPED_ROWS = 192
_TOLERANCE = 2e-5  # Of a large output: float32's error in a long sum stays well below it.
_TIE_ROWS = 2048
_MOST_TIED_PAIRS = 2e-4  # Breaking this share of pairs moves an AUC by 1e-4 at most.


class Trial:
    """A sample of rows, plain and swapped, with onnxruntime's answers."""

    def __init__(
        self, runtime: RuntimeEngine, frame: Frame, players: Sequence[Player], demand: Demand
    ) -> None:
        self._runtime, self._frame = runtime, frame
        self._demand = Demand(labels=demand.labels, ranks=demand.ranks)
        gaps = thinned(np.flatnonzero(have_gaps(frame.tensors())), _ROWS_WITH_GAPS)
        self._rows = np.r_[gaps, frame.sample(_OWN_ROWS)]
        sample, random = frame.take(self._rows), np.random.default_rng(0)
        chosen = [
            players[at] for at in sorted(random.permutation(len(players))[: _SWAPPED_ROWS // 2])
        ]
        count = min(len(sample), _SWAPPED_ROWS // len(chosen))
        donors = random.integers(len(sample), size=(1, count), dtype=np.int32)
        self._swap = Swap(sample, slice(0, count), chosen, sample, donors)
        self._cells = np.arange(len(chosen) * count)
        self._own = self._predicted(runtime)
        self._scale = _large_output(self._own)

    def disagreement(self, engine: CutEngine) -> str | None:
        if self._demand.ranks and _unties_rows(engine, self._frame):
            return "Many rows are equal, and its rounding would break the ties between them."
        try:
            # A part looks over all rows, and may decline.
            engine.predict(self._frame, slice(0, 1), self._demand)
            if gap := _gap(self._predicted(engine), self._own, self._scale):
                return f"On unchanged rows {gap}."
            if gap := self._swapped_gap(engine, self._swapped):
                return f"On shuffled rows {gap}."
        except (RefusalError, ValueError):
            return "It cannot run this graph on this data."
        return None

    def passes(self, brief: BriefEngine) -> bool:
        """For the brief form of an engine that agrees."""
        brief, rows = brief.for_rows(self._rows), self._cells % self._swap.rows.stop
        return not self._swapped_gap(brief, brief.shortened(self._swapped, rows, self._demand))

    def _predicted(self, engine: Engine) -> Prediction:
        return engine.predict(self._swap.frame, slice(0, len(self._rows)), self._demand)

    @cached_property
    def _swapped(self) -> Prediction:
        runtime, rerun = self._runtime, self._runtime.rerun(self._demand)
        outputs = runtime.run_cells(self._swap, self._cells, self._own, rerun)
        return Prediction(runtime.reading, outputs)

    def _swapped_gap(self, engine: Engine, cells: Prediction) -> str | None:
        shape = len(self._swap.players), *self._swap.donors.shape, -1
        theirs = Prediction(cells.reading, {n: v.reshape(shape) for n, v in cells.outputs.items()})
        _, stacks = engine.swap(self._swap, self._demand)
        return next(
            filter(None, (_gap(ours, theirs[some], self._scale) for some, ours in stacks)), None
        )


def _unties_rows(engine: CutEngine, frame: Frame) -> bool:
    """Whether a part would tell equal rows apart, often enough to move a score of ranks."""
    for part in engine.parts:
        if not part.keeps_ties:
            rows = engine.lineage.columns(frame, part.input).values[frame.sample(_TIE_ROWS)]
            if isinstance(part, normalized.NormalizedPart):  # There, multiples of a row are equal.
                with np.errstate(all="ignore"):
                    rows = rows / np.abs(rows).max(axis=1, keepdims=True)
            counts = copies(row.tobytes() for row in rows)
            if counts @ (counts - 1) > _MOST_TIED_PAIRS * len(rows) ** 2:
                return True
    return False


def _large_output(prediction: Prediction) -> float:
    """The ninth decile of the rows' largest outputs, so that no outlier loosens the check."""
    if prediction.reading.output is None:
        return 0.0
    sizes = np.nan_to_num(np.abs(prediction.raw, dtype=np.float64), posinf=0).max(axis=-1)
    sizes = np.sort(sizes[sizes > 0])
    return float(sizes[len(sizes) * 9 // 10]) if len(sizes) else 0.0


def _gap(ours: Prediction, theirs: Prediction, scale: float) -> str | None:
    for name, expected in theirs.outputs.items():
        got = ours.outputs[name]
        if got.shape != expected.shape:
            return f"output {name!r} had another shape"
        if name == theirs.reading.label:
            if not np.array_equal(got, expected):
                return "it predicted other classes"
        elif not np.allclose(got, expected, _TOLERANCE, _TOLERANCE * scale, equal_nan=True):
            return f"output {name!r} was off by {np.abs(got - expected).max():.2g}"
    return None
