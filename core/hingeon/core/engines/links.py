"""What the classical ML operators do after their sums, spelled out as ordinary nodes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper

from hingeon.core.model.graph import attribute, constant_node

LINKS = {"NONE": "Identity", "LOGISTIC": "Sigmoid", "SOFTMAX": "Softmax"}


class Steps:
    """Writes nodes one call at a time. Each call gives the name of its result."""

    def __init__(self, prefix: str) -> None:
        self.nodes: list[NodeProto] = []
        self._prefix = prefix

    def __call__(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [self._name()], **attributes))
        return self.nodes[-1].output[0]

    def _constant(self, value: ArrayLike) -> str:
        self.nodes.append(constant_node(self._name(), np.asarray(value)))
        return self.nodes[-1].output[0]

    def _name(self) -> str:
        return f"{self._prefix}/{len(self.nodes)}"


def sums_of(node: NodeProto) -> str:
    """A name for what an operator holds before its link."""
    return f"{node.output[0]}/sums"


def link_nodes(link: str, sums: str, output: str) -> list[NodeProto]:
    """Apply a `post_transform`. Raises KeyError for those that no exporter uses."""
    return [helper.make_node(LINKS[link], [sums], [output])]


def classifier_head(
    node: NodeProto, sums: str, link: str, threshold: float | None = None
) -> list[NodeProto]:
    """Lead from float32 (rows, classes) sums to a classifier node's label and scores.

    With a `threshold`, `sums` has one column, for the second of two classes, and the first
    class gets its negative; or, under the link COMPLEMENT, one minus it.
    """
    label, scores = node.output
    step = Steps(sums)
    if threshold is None:
        chosen, columns = step("ArgMax", sums, axis=1, keepdims=0), sums
    else:
        above = step("Greater", sums, np.float32(threshold))
        chosen = step("Reshape", step("Cast", above, to=TensorProto.INT64), np.array([-1]))
        # A softmax of two, or a product with [-1, 1], would cost more than a linear part does.
        second = step("Add", sums, sums) if link == "SOFTMAX" else sums
        first = step("Sub", np.float32(1), second) if link == "COMPLEMENT" else step("Neg", second)
        columns = step("Concat", first, second, axis=1)
        link = {"SOFTMAX": "LOGISTIC", "COMPLEMENT": "NONE"}.get(link, link)
    stated = (attribute(node, f"classlabels_{kind}", ()) for kind in ("strings", "int64s", "ints"))
    classes = next(labels for labels in stated if len(labels))
    if not np.array_equal(classes, np.arange(len(classes))):
        chosen = step("Gather", classes, chosen)
    return [
        *step.nodes,
        helper.make_node("Identity", [chosen], [label]),
        *link_nodes(link, columns, scores),
    ]
