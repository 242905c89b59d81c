"""The two scales that a prediction is explained on: the output, and the margin before its link."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Arrays, Floats
from hingeon.core.errors import RefusalError
from hingeon.core.model.graph import CARRIERS, Graph, attribute
from hingeon.core.model.model import Model
from hingeon.core.model.prediction import Prediction, Reading
from hingeon.core.model.runner import Runner

Scale = Literal["output", "margin"]
Link = Literal["sigmoid", "softmax", "exp"]

_LINK_NODES: dict[str, Link] = {"Sigmoid": "sigmoid", "Softmax": "softmax", "Exp": "exp"}
_INNER_LINKS: dict[str | int, Link] = {  # The opset-5 tree operator numbers them.
    "LOGISTIC": "sigmoid",
    "SOFTMAX": "softmax",
    2: "sigmoid",
    1: "softmax",
}


@dataclass(frozen=True)
class Tap:
    """Where in a graph a scale's values are, and how to read them.

    A regressor has a value for each output, and a classifier one for each class; but of two
    classes only the second is given, since the first mirrors it.
    """

    reading: Reading
    graph: Graph
    tensor: str
    link: Link | None = None
    """What leads from these values to the output. None on the output scale."""

    @property
    def width(self) -> int:
        classes = len(self.reading.classes)
        return 1 if classes == 2 else classes or self.reading.width

    @property
    def is_linear(self) -> bool:
        """Whether `read` is linear, so that tensors may be averaged before it."""
        return self.link is not None or self.reading.kind in ("value", "margin")

    def read(self, tensor: Array) -> Floats:
        """The tensor's (..., columns) values as (..., width)."""
        reading = self.reading
        binary = len(reading.classes) == 2
        if self.link is not None:
            margins = tensor.astype(np.float64)
            if not binary:
                return margins
            second = margins[..., -1:] - (margins[..., :1] if self.link == "softmax" else 0)
            return -second if reading.flipped else second
        prediction = Prediction(reading, {self.tensor: tensor})
        if reading.kind == "label":
            chosen = prediction.labels[..., None] == np.arange(len(reading.classes))
            return chosen[..., -self.width :].astype(np.float64)
        return prediction.column(1)[..., None] if binary else prediction.values

    def run(self, runner: Runner, tensors: Arrays) -> Array:
        """The tensor for (rows, columns) inputs, from onnxruntime alone."""
        if self.tensor not in runner.outputs or self.graph is not runner.model.graph:
            model = runner.model
            short = model.memo.get(
                ("margin", self.tensor), lambda: Model(self.graph.cut(model.inputs, [self.tensor]))
            )
            runner = replace(runner, model=short, outputs=(self.tensor,))
        return runner.run(tensors)[self.tensor]


def default_scale(model: Model, reading: Reading) -> Scale:
    """`margin` wherever a link follows, else `output`."""
    return "margin" if margin_tap(model.graph, reading) else "output"


def tap(graph: Graph, reading: Reading, scale: Scale) -> Tap:
    """Refuses the margin scale where the model has none."""
    if scale == "output" or reading.kind == "margin":
        return Tap(reading, graph, reading.outputs(labels=False)[0])
    if found := margin_tap(graph, reading):
        return found
    raise RefusalError(
        "no_margin",
        "The model does not end in a link such as a sigmoid, so it has no margin. "
        "Set `scale` to output.",
    )


def margin_tap(graph: Graph, reading: Reading) -> Tap | None:
    """The values that go into the model's link, if the output comes straight out of one."""
    if reading.output is None or reading.kind == "margin":
        return None
    if reading.link != "identity":
        return Tap(reading, graph, reading.output, reading.link)
    node = _last_real_step(graph, reading.output)
    if node is None:
        return None
    if link := _LINK_NODES.get(node.op_type):
        if link == "exp" and reading.classes:  # After a LogSoftmax: not a margin.
            return None
        return Tap(reading, graph, node.input[0], link)
    if link := _INNER_LINKS.get(attribute(node, "post_transform")):
        bare = NodeProto()
        bare.CopyFrom(node)
        bare.attribute.remove(next(a for a in bare.attribute if a.name == "post_transform"))
        return Tap(reading, graph.rewritten([bare]), node.output[-1], link)
    return None


def _last_real_step(graph: Graph, tensor: str) -> NodeProto | None:
    """The node behind a tensor, looking past what exporters put after a link."""
    while node := graph.origin(tensor, CARRIERS | {"Normalizer"}):
        if node.op_type == "Mul" and _is_one(graph, node.input[1]):
            tensor = node.input[0]
        elif node.op_type == "Concat" and _is_complement(graph, *node.input):
            tensor = node.input[1]
        else:
            break
    return node


def _is_complement(graph: Graph, *tensors: str) -> bool:
    """Whether these are 1 − p and p."""
    first = graph.origin(tensors[0])
    return (
        len(tensors) == 2
        and first is not None
        and first.op_type == "Sub"
        and _is_one(graph, first.input[0])
        and graph.trail(first.input[1])[-1] == graph.trail(tensors[1])[-1]
    )


def _is_one(graph: Graph, tensor: str) -> bool:
    value = graph.constant(tensor)
    return value is not None and bool((value == 1).all())
