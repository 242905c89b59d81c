"""A route that does not compute the tokens that it goes on to drop.

A transformer's classifier reads one token of the last layer. The nodes before it that treat each
token by itself, about an eighth of a small model's work, then need only that token.
"""

from collections.abc import Mapping

import numpy as np
from onnx import NodeProto, helper

from hingeon.core.arrays import Arrays
from hingeon.core.gradients.kinds import PLACE_BY_PLACE
from hingeon.core.gradients.route import Route
from hingeon.core.model.graph import attribute

Shapes = Mapping[str, tuple[int, ...]]


def narrowed(route: Route, constants: Arrays, shapes: Shapes) -> tuple[Route, Arrays]:
    """The route, and the constants that it now needs besides."""
    picks = (n for n in reversed(route.nodes) if n.op_type == "Gather" and n.input[1] in constants)
    pick = next(picks, None)
    if pick is None or constants[pick.input[1]].ndim:
        return route, {}
    shape = shapes[pick.input[0]]
    axis = attribute(pick, "axis", 0) % len(shape) - len(shape)  # From the end, as in broadcasting.

    if shape[axis] == 1:
        return route, {}

    def is_long(name: str) -> bool:
        return bool(name) and len(shapes[name]) >= -axis and shapes[name][axis] == shape[axis]

    in_full, inner = {route.output}, {}
    for node in reversed(route.nodes):
        result = node.output[0]
        operands = pick.input[:1] if node is pick else _token_operands(node, axis, shapes)
        if node is pick or (operands and is_long(result) and in_full.isdisjoint(node.output)):
            inner[result] = [name for name in operands if is_long(name)]
            in_full.update(set(node.input) - set(inner[result]))
        else:
            in_full.update(node.input)

    token, first, nodes = f"{pick.output[0]}/token", f"{pick.output[0]}/first", []
    sliced = set(inner)
    for node in route.nodes:
        short = NodeProto()
        short.CopyFrom(node)
        for name in inner.get(node.output[0], ()):
            if name not in sliced:
                sliced.add(name)
                nodes.append(helper.make_node("Gather", [name, token], [f"{name}/one"], axis=axis))
            short.input[:] = [f"{name}/one" if each == name else each for each in short.input]
        if node is pick:
            short.input[1] = first
        elif node.output[0] in inner:
            short.output[0] += "/one"
        nodes.append(short)
    return route.through(nodes), {token: constants[pick.input[1]][None], first: np.array(0)}


def _token_operands(node: NodeProto, axis: int, shapes: Shapes) -> list[str]:
    """The operands whose tokens a node keeps apart, if it does."""
    if node.op_type in PLACE_BY_PLACE:
        return list(node.input)
    match node.op_type:
        case "MatMul":
            apart = len(shapes[node.input[1]]) == 2
        case "LayerNormalization":
            apart = attribute(node, "axis", -1) == -1
        case "ReduceMean":
            apart = list(attribute(node, "axes", ())) == [-1] and attribute(node, "keepdims", 1)
        case _:
            apart = False
    return [node.input[0]] if apart and axis < -1 else []
