"""What the classical ML operators do after their sums, spelled out as ordinary nodes."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper

from hingeon.core.arrays import Array
from hingeon.core.model.graph import attribute, constant_node

LINKS = {"NONE": "Identity", "LOGISTIC": "Sigmoid", "SOFTMAX": "Softmax"}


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
    nodes: list[NodeProto] = []

    def step(operator: str, *inputs: str | Array, **attributes: Any) -> str:
        names = []
        for given in inputs:
            if not isinstance(given, str):
                nodes.append(constant_node(f"{sums}/{len(nodes)}", given))
            names.append(given if isinstance(given, str) else nodes[-1].output[0])
        output = f"{sums}/{len(nodes)}"
        nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    if threshold is None:
        chosen, columns = step("ArgMax", sums, axis=1, keepdims=0), sums
    else:
        above = step("Greater", sums, np.array(threshold, np.float32))
        chosen = step("Reshape", step("Cast", above, to=TensorProto.INT64), np.array([-1]))
        columns = step("MatMul", sums, np.array([[-1, 1]], np.float32))
        if link == "COMPLEMENT":
            link, columns = "NONE", step("Add", columns, np.array([1, 0], np.float32))
    stated = (attribute(node, f"classlabels_{kind}", ()) for kind in ("strings", "int64s", "ints"))
    classes = next(labels for labels in stated if len(labels))
    if not np.array_equal(classes, np.arange(len(classes))):
        chosen = step("Gather", classes, chosen)
    return [
        *nodes,
        helper.make_node("Identity", [chosen], [label]),
        *link_nodes(link, columns, scores),
    ]
