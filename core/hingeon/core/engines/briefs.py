"""An engine for scorers of many classes, which skips the tail.

Where that only picks the largest of a part's values and takes their softmax, it and the scoring
behind it would cost many times what a linear part does. A prediction is then given in brief.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hingeon.core.arrays import Array, Arrays, even_spans, spans
from hingeon.core.engines.base import Demand, Player, Stacks, Swap
from hingeon.core.engines.cut import PART_VALUES, CutEngine
from hingeon.core.engines.judging import DOUBTFUL, Asked, Briefs, judged
from hingeon.core.engines.linear import LinearPart
from hingeon.core.engines.part import FLOAT32, ColumnSwap
from hingeon.core.engines.settling import Draft, settled
from hingeon.core.model.graph import attribute
from hingeon.core.model.prediction import Prediction, Reading
from hingeon.core.model.session import worked_out

_KEEPING_ORDER = frozenset({"Identity", "Softmax"})
_ANALYTIC = _KEEPING_ORDER | {
    "Exp",
    "LogSoftmax",
    "Normalizer",
    "ReduceLogSumExp",
    "Reshape",
    "Sub",
}
_PROBES = 32
_SCORED_CELLS = 2**16  # Handed on at a time, so that their losses stay in the cache.

# Seconds.
_CELL = 3e-9
_LABEL, _SHARE = 1e-10, 2e-10  # For each class.


class BriefEngine(CutEngine):
    """`labels` has the class for each of the part's values. With the frame's `truth`, briefs
    have probabilities."""

    def __init__(self, engine: CutEngine, labels: Array, truth: Array | None) -> None:
        super().__init__(engine.runtime, engine.lineage, engine.parts)
        [self._part], self._labels, self._truth = engine.parts, labels, truth

    def swap_cost(self, players: Sequence[Player], draws: int) -> float:
        part, places = self._part, self._places(self._part.input, players)
        a_class = _LABEL + _SHARE * (self._truth is not None)
        if isinstance(part, LinearPart):
            heavy = part.summing_cost(places, draws) / 2
        else:
            heavy, a_class = part.cost(places, draws), a_class + 4 * _LABEL
        return heavy + (_CELL + a_class * part.width) * (1 + len(players) * draws)

    def for_rows(self, rows: Array) -> "BriefEngine":
        """For a frame that holds these rows of this one's."""
        return BriefEngine(self, self._labels, self._truth_of(rows))

    def shortened(self, whole: Prediction, rows: Array, demand: Demand) -> Prediction:
        return whole.in_brief(self._truth_of(rows), labels=demand.labels)

    def _truth_of(self, rows: Array | slice) -> Array | None:
        return None if self._truth is None else self._truth[rows]

    def swap(self, swap: Swap, demand: Demand) -> tuple[Prediction, Stacks]:
        def rerun(tensors: Arrays, rows: Array) -> Arrays:
            whole = Prediction(self._reading, self.runtime.run(tensors, demand))
            return dict(self.shortened(whole, rows, demand).outputs)

        briefs = self._briefs(self._in_columns(swap, self._part.input), demand)
        stack = [each[1:].reshape(len(swap.players), *swap.donors.shape) for each in briefs]
        runs = spans(len(swap.players), _SCORED_CELLS // max(swap.donors.size, 1))
        drafts = ((some, self._drafted(*(each[some] for each in stack))) for some in runs)
        own = self._drafted(*(each[0] for each in briefs))
        return settled(self.runtime, swap, own, drafts, rerun)

    def _briefs(self, swap: ColumnSwap, demand: Demand) -> Briefs:
        part = self._part
        tie = max(2 * part.slack(swap.columns), 1e-30) * demand.labels  # Both rivals may be off.

        def asked(rows: slice) -> Asked:
            return Asked.of(self._labels, tie, self._truth_of(rows))

        if isinstance(part, LinearPart):
            return part.briefs(swap, asked(swap.rows))
        step = PART_VALUES // (max(len(swap.places) * len(swap.donors), 1) * part.width)
        strips = map(swap.strip, even_spans(swap.donors.shape[1], step))
        pieces = [judged(*part.swap(strip), asked(strip.rows)) for strip in strips]
        return Briefs(*map(np.hstack, zip(*pieces, strict=True)))

    def _drafted(self, *briefs: Array) -> Draft:
        return Prediction.of_briefs(self._reading, *briefs), briefs[0] == DOUBTFUL


def brief_engine(engine: CutEngine, demand: Demand, truth: Array | None) -> BriefEngine | None:
    """One if the tail allows it. `truth` is each row's class, if probabilities are wanted."""
    (part, *others), reading = engine.parts, engine.runtime.reading
    if others or engine.carried or part.width <= 2 or not reading.output:
        return None
    memo = engine.runtime.runner.model.memo
    if truth is not None and not memo.get((_is_softmax, engine.tail), lambda: _is_softmax(engine)):
        return None
    if not demand.labels:
        return BriefEngine(engine, np.zeros(part.width), truth)
    labels = memo.get((_labels_by_winner, engine.tail), lambda: _labels_by_winner(engine, reading))
    return None if labels is None else BriefEngine(engine, labels, truth)


def _is_softmax(engine: CutEngine) -> bool:
    """Whether the probabilities are the softmax of the part's values, however that is spelled.
    Functions without kinks that agree on random values agree on all."""
    [part], graph, reading = engine.parts, engine.tail.graph, engine.runtime.reading
    between = graph.upstream(reading.outputs(labels=False), [part.output]) - {part.output}
    operators = {graph.producers[name].op_type for name in between if name in graph.producers}
    if not operators - {"Constant"} <= _ANALYTIC or (part.dtype, part.width) != (
        FLOAT32,
        reading.width,
    ):
        return False
    values = np.random.default_rng(0).normal(0, 3, (_PROBES, part.width)).astype(part.dtype)
    expected = Prediction(replace(reading, kind="logit"), {str(reading.output): values})
    return np.allclose(
        engine.tail({part.output: values}, Demand()).values, expected.values, 1e-5, 0
    )


def _labels_by_winner(engine: CutEngine, reading: Reading) -> Array | None:
    """The class that each of the part's values stands for, if the largest of them decides."""
    [part], graph = engine.parts, engine.tail.graph

    def in_order(tensor: str) -> bool:
        trail = graph.trail(tensor, _KEEPING_ORDER)
        return part.output in trail and all(
            attribute(graph.producers[name], "axis", -1) in (1, -1)
            for name in trail[: trail.index(part.output)]
        )

    if reading.label is None:
        return np.arange(part.width) if in_order(str(reading.output)) else None
    needed = graph.upstream([reading.label], [part.output])
    choices = [n for n in graph.nodes if n.op_type == "ArgMax" and n.output[0] in needed]
    if len(choices) != 1 or part.output in graph.upstream([reading.label], choices[0].output):
        return None
    [choice] = choices
    if not in_order(choice.input[0]) or attribute(choice, "axis", 0) not in (1, -1):
        return None
    shape = (-1, 1) if attribute(choice, "keepdims", 1) else (-1,)
    each_wins = {choice.output[0]: np.arange(part.width).reshape(shape)}
    said = worked_out(graph, reading.label, each_wins)
    if said is None or said.size != part.width:
        return None
    known = reading.label_values or range(len(reading.classes))
    return reading.positions(said.ravel()) if set(said.ravel().tolist()) <= set(known) else None
