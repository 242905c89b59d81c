"""Tails that only pick the largest of some values, and share out a probability of 1 by them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.base import Demand
from hingeon.core.engines.cut import CutEngine
from hingeon.core.engines.linear import LinearPart
from hingeon.core.engines.part import FLOAT32, Part
from hingeon.core.model.graph import Graph, attribute
from hingeon.core.model.session import worked_out

_KEEPING_ORDER = frozenset({"Identity", "Softmax"})
_WITHOUT_KINKS = _KEEPING_ORDER | frozenset(
    """Add Cast Concat Constant Div Exp LogSoftmax Mul Neg Normalizer Not Reciprocal
    ReduceLogSumExp ReduceMax ReduceSum Reshape Sigmoid Slice Sub""".split()  # noqa: SIM905
)
_PROBES = 32


@dataclass(frozen=True)
class Shares:
    """The probabilities are the values' softmax, or in proportion to their sigmoids."""

    classes: Array
    """Each value's."""
    by_sigmoids: bool
    rough: bool
    """Whether by the operator Sigmoid, which is off by some 1e-7 however small its result is."""

    @property
    def least_sigmoid(self) -> float:
        """As in `Asked`."""
        return self.by_sigmoids * (0.05 if self.rough else 1e-12)


@dataclass(frozen=True)
class Ending:
    part: Part
    """Gives the values. It stands for all of the engine's parts."""
    shares: Shares | None
    labels: Array | None
    """The class that is predicted where each value is the largest, if that decides."""


def ending_of(engine: CutEngine) -> Ending | None:
    """For three or more classes."""

    def read() -> Ending | None:
        part = _as_one(engine)
        if not part or part.width <= 2 or engine.carried or not engine.runtime.reading.output:
            return None
        shares = _shares(engine, part)
        return Ending(part, shares, _labels(engine, part, shares))

    return engine.runtime.runner.model.memo.get((Ending, engine.tail), read)


def _as_one(engine: CutEngine) -> Part | None:
    """One against the rest has a linear part for each class."""
    first, *others = engine.parts
    lines = [p for p in engine.parts if isinstance(p, LinearPart) and p.input == first.input]
    if not others or len(lines) < len(engine.parts) or len({line.dtype for line in lines}) > 1:
        return None if others else first
    return replace(
        lines[0],
        weights=np.hstack([line.weights for line in lines]),
        bias=np.hstack([line.bias for line in lines]),
        cancelled=sum(line.cancelled for line in lines),
    )


def _shares(engine: CutEngine, part: Part) -> Shares | None:
    """However the graph spells them. With no kinks in it, random values are enough to tell."""
    graph, reading = engine.tail.graph, engine.runtime.reading
    ends = {each.output for each in engine.parts}
    between = graph.upstream(reading.outputs(labels=False), ends) - ends
    operators = {graph.producers[name].op_type for name in between & graph.producers.keys()}
    if not (engine.smooth and operators <= _WITHOUT_KINKS and reading.has_probabilities):
        return None
    if (part.dtype, part.width) != (FLOAT32, reading.width):
        return None

    def through_tail(values: Floats) -> Floats:
        split = np.hsplit(values, np.cumsum([each.width for each in engine.parts])[:-1])
        feeds = {p.output: v.astype(FLOAT32) for p, v in zip(engine.parts, split, strict=True)}
        return engine.tail(feeds, Demand()).values

    classes = through_tail(np.eye(part.width)).argmax(axis=1)
    spread = np.random.default_rng(0).uniform(-4, 4, (_PROBES, part.width))

    def follows(size: Callable[[Floats], Floats], *shifts: float) -> bool:
        """Far from 0, an overflow would show, or a constant that is added to the total."""
        values = np.vstack([spread + shift for shift in shifts]).astype(FLOAT32).astype(float)
        expected = size(values) / size(values).sum(axis=1, keepdims=True)
        return np.allclose(through_tail(values)[:, classes], expected, rtol=2e-5, atol=0)

    if follows(np.exp, 0, -100, 100):
        return Shares(classes, by_sigmoids=False, rough=False)
    rough = "Sigmoid" in operators
    sigmoids = follows(lambda values: 1 / (1 + np.exp(-values)), 0, 0 if rough else -30, 100)
    return Shares(classes, by_sigmoids=True, rough=rough) if sigmoids else None


def _labels(engine: CutEngine, part: Part, shares: Shares | None) -> Array | None:
    graph, reading = engine.tail.graph, engine.runtime.reading
    ends, scores = {each.output for each in engine.parts}, str(reading.output)

    def places_in(tensor: str) -> Array | None:
        """Where each value stands in a tensor that keeps their order of size."""
        trail = graph.trail(tensor, _KEEPING_ORDER)
        if shares and tensor in _proportional(graph, scores):
            return shares.classes
        if len(ends) > 1 or part.output not in trail:
            return None
        steps = (graph.producers[name] for name in trail[: trail.index(part.output)])
        by_row = all(attribute(step, "axis", -1) in (1, -1) for step in steps)
        return np.arange(part.width) if by_row else None

    if reading.label is None:
        return places_in(scores)
    needed = graph.upstream([reading.label], ends)
    choices = [n for n in graph.nodes if n.op_type == "ArgMax" and n.output[0] in needed]
    if len(choices) != 1 or ends & graph.upstream([reading.label], choices[0].output):
        return None
    [choice] = choices
    places = places_in(choice.input[0])
    if places is None or attribute(choice, "axis", 0) not in (1, -1):
        return None
    each_wins = places[:, None] if attribute(choice, "keepdims", 1) else places
    said = worked_out(graph, reading.label, {choice.output[0]: each_wins})
    if said is None or said.size != part.width:
        return None
    known = reading.label_values or range(len(reading.classes))
    return reading.positions(said.ravel()) if set(said.ravel().tolist()) <= set(known) else None


def _proportional(graph: Graph, shares: str) -> list[str]:
    """The tensors that hold these shares, also before they were divided by their sum."""
    same = frozenset({"Identity"})
    trail, last = graph.trail(shares, same), graph.origin(shares, same)
    total = graph.producers.get(last.input[1]) if last and last.op_type == "Div" else None
    if last and total and total.op_type == "ReduceSum":
        trail += graph.trail(last.input[0], same)
    return trail
