"""A tail's last sigmoids, where rows will be ranked by what they give.

Near 0 and 1, rounding decides which rows tie, and onnxruntime has more than one way to round.
"""

from collections.abc import Iterable

import numpy as np
from onnx import NodeProto, helper

from hingeon.core.arrays import Array
from hingeon.core.engines.links import Steps
from hingeon.core.engines.trees.operators import OPERATORS
from hingeon.core.model.graph import Graph, attribute

# Between these sizes of its input, the operator Sigmoid is not even monotone. Its result is within
# 1e-6 of 0 or 1, and its error is 1e-7. From 18 on, it is constant.
_BLURRED = 13.8, 18.1


class Sigmoids:
    """`tail` has a Sigmoid node for each link in the `stated` graph."""

    def __init__(self, stated: Graph, tail: Graph, computed: Iterable[str]) -> None:
        self.nodes: list[NodeProto] = []
        """Take the place of those that onnxruntime would compute in another way."""
        self.sizes: list[str] = []
        """Further outputs: the size of each other's input."""
        for name in sorted(computed):
            if (node := tail.producers.get(name)) and node.op_type == "Sigmoid":
                step, [margin] = Steps(f"{name}/ranked"), node.input
                if result := _as_stated(step, margin, stated.producers.get(name, node)):
                    step.nodes.append(helper.make_node("Identity", [result], [name]))
                else:
                    self.sizes.append(step("Abs", margin))
                self.nodes += step.nodes


def blurred(sizes: Array) -> Array:
    """The flat places of the (..., columns) rows whose rank hangs on an input's last digit."""
    low, high = _BLURRED
    cells = np.flatnonzero(sizes > low)
    return cells[sizes.take(cells) < high] // sizes.shape[-1] if len(cells) else cells


def _as_stated(step: Steps, margin: str, origin: NodeProto) -> str | None:
    link, half, one = attribute(origin, "post_transform"), np.float32(0.5), np.float32(1)
    if link == "SOFTMAX":  # Of two classes.
        return step("Softmax", step("Mul", margin, half), axis=1)
    if origin.op_type not in OPERATORS:
        return None
    # Trees take the sigmoid of a sum's size, and one minus that for a negative sum.
    flat = step("Reshape", margin, np.array([-1]))
    upper = step("Div", one, step("Add", step("Exp", step("Neg", step("Abs", flat))), one))
    shares = step("Add", step("Mul", step("Sub", upper, half), step("Sign", flat)), half)
    return step("Reshape", shares, step("Shape", margin))
