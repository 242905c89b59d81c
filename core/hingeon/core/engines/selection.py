"""Find the fastest engine for a model, and make it earn trust against onnxruntime."""

from collections.abc import Sequence

import numpy as np
from onnx import NodeProto

from hingeon.core.engines import linear, trees
from hingeon.core.engines.base import Demand, Engine, Player, Swap
from hingeon.core.engines.cut import CutEngine
from hingeon.core.engines.part import Part, Recogniser
from hingeon.core.engines.runtime import RuntimeEngine
from hingeon.core.errors import RefusalError
from hingeon.core.model.frame import Frame
from hingeon.core.model.lineage import Lineage
from hingeon.core.model.model import Model
from hingeon.core.model.prediction import Prediction

RECOGNISERS: list[Recogniser] = [
    trees.recognise,
    linear.recognise,
]

_OWN_ROWS = 128
_SWAPPED_ROWS = 192
_TOLERANCE = 2e-5  # Of the largest output: float32's error in a long sum stays well below it.


def fast_engine(runtime: RuntimeEngine, lineage: Lineage) -> CutEngine | None:
    """An engine that uses the graph's structure, if there is any to use."""
    if runtime.runner.rows_interact:
        return None
    model = runtime.runner.model
    needed = model.graph.upstream(runtime.reading.outputs(labels=True), lineage.owners)
    parts = [
        part
        for node in model.graph.nodes
        if node.input and node.input[0] in lineage.owners and not needed.isdisjoint(node.output)
        if lineage.owners[node.input[0]].ndim == 1 and (part := part_for(model, node))
    ]
    return CutEngine(runtime, lineage, parts) if parts else None


def part_for(model: Model, node: NodeProto) -> Part | None:
    """The part that can stand in for a node, parsed once for the model's life."""
    found = (recognise(model.graph, node) for recognise in RECOGNISERS)
    return model.memo.get(("part", *node.output), lambda: next(filter(None, found), None))


def disagreement(
    engine: Engine, runtime: RuntimeEngine, frame: Frame, players: Sequence[Player], demand: Demand
) -> str | None:
    """How an engine differs from onnxruntime on a sample of rows, plain and swapped."""
    sample = frame.take(frame.sample(_OWN_ROWS))
    demand = Demand(labels=demand.labels)
    random = np.random.default_rng(0)
    chosen = [players[at] for at in sorted(random.permutation(len(players))[: _SWAPPED_ROWS // 2])]
    count = min(len(sample), _SWAPPED_ROWS // len(chosen))
    donors = random.integers(len(sample), size=(1, count), dtype=np.int32)
    swap = Swap(sample, slice(0, count), chosen, sample, donors)
    everything = slice(0, len(sample))
    expected = runtime.predict(sample, everything, demand)
    scale = _largest(expected)
    try:
        engine.predict(frame, slice(0, 1), demand)  # A part looks over all rows, and may decline.
        if gap := _gap(engine.predict(sample, everything, demand), expected, scale):
            return f"On unchanged rows {gap}."
        for some, stack in engine.swap(swap, demand)[1]:
            for at, player in enumerate(chosen[some]):
                outputs = runtime.run_cells(swap, player, np.arange(count), demand)
                if gap := _gap(stack[at, 0], Prediction(runtime.reading, outputs), scale):
                    return f"On shuffled rows {gap}."
    except (RefusalError, ValueError):
        return "It cannot run this graph on this data."
    return None


def _largest(prediction: Prediction) -> float:
    if prediction.reading.output is None:
        return 0.0
    return float(np.abs(prediction.raw[np.isfinite(prediction.raw)]).max(initial=0))


def _gap(ours: Prediction, theirs: Prediction, scale: float) -> str | None:
    for name, expected in theirs.outputs.items():
        got = ours.outputs[name]
        if got.shape != expected.shape:
            return f"output {name!r} had another shape"
        if name != theirs.reading.output:
            if not np.array_equal(got, expected):
                return "it predicted other classes"
        elif not np.allclose(got, expected, _TOLERANCE, _TOLERANCE * scale, equal_nan=True):
            return f"output {name!r} was off by {np.abs(got - expected).max():.2g}"
    return None
