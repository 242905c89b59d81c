"""Find the fastest engine for a model."""

from collections.abc import Sequence
from functools import partial

from onnx import NodeProto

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
from hingeon.core.engines.base import Player
from hingeon.core.engines.behind import behind
from hingeon.core.engines.compact import compacted
from hingeon.core.engines.costs import row_cost
from hingeon.core.engines.cut import CutEngine
from hingeon.core.engines.part import Part, Recogniser
from hingeon.core.engines.runtime import OVERHEAD, RuntimeEngine
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.engines.trees.projected import ProjectedPart
from hingeon.core.engines.twins import copies
from hingeon.core.model.frame import Frame
from hingeon.core.model.graph import reads
from hingeon.core.model.lineage import Lineage
from hingeon.core.model.model import Model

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

_SAMPLE_ROWS = 128
_CLEAR_LEAD = 2.0  # The cost estimates are no finer than this.
_NEGLIGIBLE = 0.05  # CPU seconds. No choice saves anything on so short a job.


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
    sample = frame.take(frame.sample(_SAMPLE_ROWS))
    fresh = sum(_fresh_rows(sample, player, draws) for player in players)
    return ours <= whole * (1 + fresh)


def _fresh_rows(sample: Frame, player: Player, draws: int) -> float:
    """How many distinct values, other than its own, a row can expect in so many draws."""
    shares = copies(zip(*(sample.feature(f).tolist() for f in player), strict=True)) / len(sample)
    return float((1 - shares) @ (1 - (1 - shares) ** draws))
