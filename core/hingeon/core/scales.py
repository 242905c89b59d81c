"""The scale that predictions are explained on: the model's output, or the margin before its link.

A margin is read from the graph and never worked back from a probability, which float32 rounds
to 1 from log-odds of 17 on.
"""

from collections.abc import Iterator
from copy import copy, deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
from onnx import NodeProto
from onnx.helper import make_node

from hingeon.core.arrays import Floats
from hingeon.core.engines.base import Demand
from hingeon.core.engines.selection import part_for
from hingeon.core.engines.trees import OPERATORS
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.errors import RefusalError
from hingeon.core.model.graph import attribute
from hingeon.core.model.model import Model
from hingeon.core.model.prediction import Prediction
from hingeon.core.sample import positive_position
from hingeon.core.study import Study

ScaleName = Literal["margin", "output"]
_LINKS = frozenset({"Exp", "Sigmoid", "Softmax"})
_PROBE_ROWS = 64
_SLACK = 1e-4


@dataclass(frozen=True, eq=False)
class Scale:
    """What is explained, and how to get it. A binary classifier has one output: the positive
    class, by default the second."""

    name: ScaleName
    study: Study
    """The study whose model and engine to ask. For a margin inside the graph, it is wired to the
    model cut off there."""
    outputs: list[str]
    wording: str
    """For `Result.measured`: "the log-odds of class 1"."""
    mix: Floats | None
    """(the scored output's width, outputs), if the values are `prediction.raw @ mix`."""
    classes: tuple[int, ...] = ()
    """Otherwise, the classes whose `prediction.column` they are."""

    def read(self, prediction: Prediction) -> Floats:
        """(..., outputs) from a prediction by `study`'s engine."""
        if self.mix is not None:
            raw = prediction.raw[..., self._picked or slice(None)].astype(np.float64)
            return raw if self._picked else raw @ self.mix
        if prediction.reading.output is None:
            return np.asarray(prediction.labels[..., None] == self.classes, np.float64)
        if len(self.classes) == 1:
            return prediction.column(self.classes[0])[..., None]
        return prediction.values

    @cached_property
    def _picked(self) -> slice | None:
        """The columns that `mix` takes, if it does nothing else."""
        assert self.mix is not None
        first = int(self.mix[:, 0].argmax())
        columns = slice(first, first + self.mix.shape[1])
        return columns if np.array_equal(self.mix, np.eye(len(self.mix))[:, columns]) else None


def scale_of(study: Study, wanted: ScaleName | None = None) -> Scale:
    """By default the margin wherever a link follows it, and otherwise the output."""

    def make() -> Scale:
        if wanted != "output" and (margin := _margin(study)):
            return margin
        if wanted == "margin":
            raise RefusalError(
                "unsuited_scale",
                "This model's output does not come from one sigmoid, softmax or exponential, so "
                "there is no margin before it. Set `scale` to output.",
            )
        return _output(study)

    return study.memo.get((scale_of, wanted, study.engine_choice.name), make)


def _shown_classes(study: Study) -> tuple[int, ...]:
    classes = study.reading.classes
    if len(classes) != 2:
        return tuple(range(len(classes)))
    return (0,) if positive_position(classes, study.options.positive_class) == 0 else (1,)


def _named(study: Study, name: ScaleName, quantity: str) -> tuple[list[str], str]:
    """The outputs' names, and their wording."""
    reading = study.reading
    if reading.task == "classification":
        names = [str(reading.classes[at]) for at in _shown_classes(study)]
        whose = f"class {names[0]!r}" if len(names) == 1 else "each class"
        return names, f"the {quantity} of {whose}"
    names = [column.name for column in study.sample.named["target"]]
    numbered = [f"{reading.output}[{at}]" for at in range(reading.width)]
    names = names or (numbered if reading.width > 1 else [str(reading.output)])
    return names, "the prediction" if name == "output" else f"the {quantity} of the prediction"


def _output(study: Study) -> Scale:
    reading, classes = study.reading, _shown_classes(study)
    quantity = {"label": "choice (1 or 0)", "margin": "score"}.get(reading.kind, "probability")
    mix = None
    if reading.task == "regression" or (reading.kind != "logit" and reading.width > 2):
        mix = np.eye(reading.width)
    elif reading.kind == "margin":
        mix = np.eye(reading.width)[:, -1:] * (-1 if reading.flipped == (classes == (1,)) else 1)
    elif reading.kind == "probability" and (reading.width == 2 or classes == (1,)):
        mix = np.eye(reading.width)[:, [classes[0] % reading.width]]
    return Scale("output", study, *_named(study, "output", quantity), mix, classes)


def _margin(study: Study) -> Scale | None:
    """The tensor before the last link, if a link alone really leads from it to the output."""
    reading = study.reading
    if reading.output is None:
        return None
    inner = study
    if reading.link == "identity":
        key = ("before the link", reading.output)
        model = study.model.memo.get(key, lambda: _before_link(study.model, str(reading.output)))
        if model is None:
            return None
        try:
            inner = study.with_model(model)
        except RefusalError:  # The link's input is not one row of values for each row.
            return None
    tensors = study.frame.tensors(study.frame.sample(_PROBE_ROWS))
    margins = Prediction(inner.reading, inner.runtime.run(tensors, Demand())).raw.astype(np.float64)
    output = _output(study)
    expected = output.read(Prediction(reading, study.runtime.run(tensors, Demand())))
    with np.errstate(all="ignore"):
        for quantity, mix, linked in _readings(margins, len(reading.classes)):
            if linked.shape == expected.shape and np.allclose(
                linked, expected, _SLACK, _SLACK * (quantity != "logarithm"), equal_nan=True
            ):
                return Scale("margin", inner, *_named(study, "margin", quantity), mix)
    return None


def _readings(margins: Floats, classes: int) -> Iterator[tuple[str, Floats, Floats]]:
    """Each way that (rows, width) values may be margins: a name, a mix, and the output then."""
    each = np.eye(margins.shape[1])
    if classes == 2:
        for mix in (each[:, -1:], each[:, -1:] - each[:, :1]):
            yield "log-odds", mix, _sigmoid(margins @ mix)
            yield "log-odds", -mix, _sigmoid(-margins @ mix)
        return
    yield "logarithm", each, np.exp(margins)
    yield "log-odds", each, _sigmoid(margins)
    for shares in (np.exp(margins - margins.max(axis=1, keepdims=True)), _sigmoid(margins)):
        yield "logit", each, shares / shares.sum(axis=1, keepdims=True)


def _sigmoid(margins: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-margins)))


def _before_link(model: Model, output: str) -> Model | None:
    graph = model.graph
    needed = graph.upstream([output])
    links = (n for n in reversed(graph.nodes) if is_link(n) and not needed.isdisjoint(n.output))
    if (link := next(links, None)) is None:
        return None
    margin = link.input[0] if link.op_type in _LINKS else link.output[-1]
    if margin in model.inputs:
        return None
    if link.op_type not in _LINKS:
        node = deepcopy(link)
        node.attribute.remove(next(a for a in node.attribute if a.name == "post_transform"))
        graph = graph.rewritten([node])
    inner = Model(graph.cut(model.inputs, [margin]))
    _hand_over_trees(model, inner, None if link.op_type in _LINKS else margin)
    return inner


def _hand_over_trees(model: Model, inner: Model, unlinked: str | None) -> None:
    """Trees that were parsed for the whole model serve its margin too, but for their link."""
    for node in model.graph.nodes:
        if node.op_type in OPERATORS and isinstance(part := part_for(model, node), TreePart):
            bare = copy(part)
            bare.head = [
                make_node("Identity", step.input, step.output) if unlinked in step.output else step
                for step in part.head
            ]
            inner.memo.get(("part", *node.output), partial(copy, bare))


def is_link(node: NodeProto) -> bool:
    return node.op_type in _LINKS or attribute(node, "post_transform", "NONE") not in ("NONE", 0)
