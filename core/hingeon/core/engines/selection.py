"""Find the fastest engine for a model, and make it earn trust against onnxruntime."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import partial

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, thinned
from hingeon.core.engines import (
    boxed,
    composed,
    dense,
    distances,
    gaussians,
    linear,
    normalized,
    polynomial,
    svm,
    trees,
)
from hingeon.core.engines.base import Demand, Engine, Player, Swap
from hingeon.core.engines.behind import behind
from hingeon.core.engines.briefs import BriefEngine
from hingeon.core.engines.compact import compacted
from hingeon.core.engines.costs import row_cost
from hingeon.core.engines.cut import CutEngine
from hingeon.core.engines.part import Part, Recogniser
from hingeon.core.engines.runtime import OVERHEAD, RuntimeEngine
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.engines.trees.projected import ProjectedPart
from hingeon.core.errors import RefusalError
from hingeon.core.model.frame import Frame, have_gaps
from hingeon.core.model.graph import reads
from hingeon.core.model.lineage import Lineage
from hingeon.core.model.model import Model
from hingeon.core.model.prediction import Prediction

RECOGNISERS: list[Recogniser] = [
    trees.recognise,
    trees.ballot,
    trees.weighted_median,
    dense.recognise,
    linear.recognise,
    gaussians.recognise,
    svm.recognise,
    boxed.recognise,
    distances.recognise,
]
OF_LATER_LAYERS: list[Recogniser] = [composed.recognise, polynomial.recognise, normalized.recognise]
"""For a linear node whose input mixes columns. onnxruntime is as quick at any other such node."""
_LAYERS = ("Gemm", "LinearClassifier", "LinearRegressor", "MatMul")

_OWN_ROWS = 128
_ROWS_WITH_GAPS = 16
_SWAPPED_ROWS = 192
_TOLERANCE = 2e-5  # Of a large output: float32's error in a long sum stays well below it.
_CLEAR_LEAD = 2.0  # The cost estimates are no finer than this.
_NEGLIGIBLE = 0.05  # CPU seconds. No choice saves anything on so short a job.
_TIE_ROWS = 2048
_MOST_TIED_PAIRS = 2e-4  # Breaking this share of pairs moves an AUC by 1e-4 at most.


def fast_engine(runtime: RuntimeEngine, lineage: Lineage) -> CutEngine | None:
    """An engine that uses the graph's structure, if there is any to use."""
    if runtime.runner.rows_interact:
        return None
    model = runtime.runner.model
    needed, parts = set(runtime.reading.outputs(labels=True)), []
    columnwise = {name for name, row in lineage.owners.items() if row.ndim == 1}
    for node in reversed(model.graph.nodes):
        if needed.isdisjoint(node.output) or not lineage.owners.keys().isdisjoint(node.output):
            continue
        if part := _projected(model, lineage, node) or _reachable_part(model, node, columnwise):
            parts.append(compacted(lineage, part))
        else:
            needed.update(reads(node))
    return CutEngine(runtime, lineage, parts[::-1]) if parts else None


def _projected(model: Model, lineage: Lineage, node: NodeProto) -> ProjectedPart | None:
    """Trees that read nothing but a layer of wide features."""
    if node.op_type not in trees.OPERATORS or node.input[0] in lineage.owners:
        return None
    layer = model.graph.origin(node.input[0], frozenset({"Identity"}))
    if layer is None or layer.op_type != "MatMul" or layer.input[0] not in lineage.owners:
        return None
    line, forest = part_for(model, layer), part_for(model, node)
    if not isinstance(line, linear.LinearPart) or not isinstance(forest, TreePart):
        return None
    narrow = compacted(lineage, line)
    fits = line.output == forest.input and 4 * len(narrow.weights) < len(line.weights)
    return ProjectedPart(narrow, forest) if fits else None


def _reachable_part(model: Model, node: NodeProto, columnwise: set[str]) -> Part | None:
    """One whose input is column-wise."""
    later_layer = node.op_type in _LAYERS and columnwise.isdisjoint(node.input[:1])
    part = part_for(model, node, later_layer=later_layer)
    if part is None or part.input in columnwise:
        return part
    key = (behind, frozenset(columnwise), *node.output)
    return model.memo.get(key, partial(behind, model.graph, node, part, columnwise))


def part_for(model: Model, node: NodeProto, *, later_layer: bool = False) -> Part | None:
    """The part that can stand in for a node, parsed once for the model's life."""
    found = (each(model.graph, node) for each in (OF_LATER_LAYERS if later_layer else RECOGNISERS))
    key = ("later layer" if later_layer else "part", *node.output)
    return model.memo.get(key, lambda: next(filter(None, found), None))


def pays(
    engine: CutEngine, runtime: RuntimeEngine, frame: Frame, players: Sequence[Player], draws: int
) -> bool:
    """Whether an engine is worth using. No clock is read, so the answer is the same every time.

    It runs its tail for every draw, while onnxruntime skips the values that recur in a row. That
    wins where the tail is most of the work and the features have few values.
    """
    model, draws = runtime.runner.model, min(draws, engine.most_draws)
    if engine.swap_cost(players, draws) * len(frame) < _NEGLIGIBLE:
        return True
    outputs = runtime.reading.outputs(labels=False)
    whole = model.memo.get(
        (row_cost, outputs), lambda: row_cost(model.graph, model.graph.upstream(outputs))
    )
    ours = engine.swap_cost(players, draws) / _CLEAR_LEAD - OVERHEAD * len(players) * draws
    if ours <= whole:
        return True
    sample = frame.take(frame.sample(_OWN_ROWS))
    fresh = sum(_fresh_rows(sample, player, draws) for player in players)
    return ours <= whole * (1 + fresh)


def _fresh_rows(sample: Frame, player: Player, draws: int) -> float:
    """How many distinct values, other than its own, a row can expect in so many draws."""
    shares = _copies(zip(*(sample.feature(f).tolist() for f in player), strict=True)) / len(sample)
    return float((1 - shares) @ (1 - (1 - shares) ** draws))


def _copies(rows: Iterable[Hashable]) -> Array:
    """How often each distinct row occurs."""
    return np.fromiter(Counter(rows).values(), int)


def disagreement(
    engine: CutEngine,
    brief: BriefEngine | None,
    frame: Frame,
    players: Sequence[Player],
    demand: Demand,
) -> str | None:
    """How an engine or its `brief` form differs from onnxruntime on a sample of rows, plain and
    swapped."""
    if demand.ranks and _unties_rows(engine, frame):
        return "Many rows are equal, and its rounding would break the ties between them."
    # An even sample would miss the rows with gaps, if they are rare.
    gaps = thinned(np.flatnonzero(have_gaps(frame.tensors())), _ROWS_WITH_GAPS)
    runtime, rows = engine.runtime, np.r_[gaps, frame.sample(_OWN_ROWS)]
    sample, demand = frame.take(rows), Demand(labels=demand.labels)
    random = np.random.default_rng(0)
    chosen = [players[at] for at in sorted(random.permutation(len(players))[: _SWAPPED_ROWS // 2])]
    count = min(len(sample), _SWAPPED_ROWS // len(chosen))
    donors = random.integers(len(sample), size=(1, count), dtype=np.int32)
    swap = Swap(sample, slice(0, count), chosen, sample, donors)
    everything = slice(0, len(sample))
    expected = runtime.predict(sample, everything, demand)
    scale = _large_output(expected)
    try:
        engine.predict(frame, slice(0, 1), demand)  # A part looks over all rows, and may decline.
        if gap := _gap(engine.predict(sample, everything, demand), expected, scale):
            return f"On unchanged rows {gap}."
        cells = np.arange(len(chosen) * count)
        swapped = runtime.run_cells(swap, cells, expected, runtime.rerun(demand))
        checks = [(engine, whole := Prediction(runtime.reading, swapped))]
        if brief := brief and brief.for_rows(rows):
            checks.append((brief, brief.shortened(whole, cells % count, demand)))
        for checked, theirs in checks:
            if gap := _swapped_gap(checked, swap, demand, theirs, scale):
                return f"On shuffled rows {gap}."
    except (RefusalError, ValueError):
        return "It cannot run this graph on this data."
    return None


def _swapped_gap(
    engine: Engine, swap: Swap, demand: Demand, cells: Prediction, scale: float
) -> str | None:
    shape = len(swap.players), *swap.donors.shape, -1
    stacks = Prediction(cells.reading, {n: v.reshape(shape) for n, v in cells.outputs.items()})
    gaps = (_gap(ours, stacks[some], scale) for some, ours in engine.swap(swap, demand)[1])
    return next(filter(None, gaps), None)


def _unties_rows(engine: CutEngine, frame: Frame) -> bool:
    """Whether a part would tell equal rows apart, often enough to move a score of ranks."""
    for part in engine.parts:
        if not part.keeps_ties:
            rows = engine.lineage.columns(frame, part.input).values[frame.sample(_TIE_ROWS)]
            if isinstance(part, normalized.NormalizedPart):  # There, multiples of a row are equal.
                with np.errstate(all="ignore"):
                    rows = rows / np.abs(rows).max(axis=1, keepdims=True)
            copies = _copies(row.tobytes() for row in rows)
            if copies @ (copies - 1) > _MOST_TIED_PAIRS * len(rows) ** 2:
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
