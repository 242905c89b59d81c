"""A route with its channels last, the only order in which XLA convolves at full speed.

ONNX puts channels first. Transposing around each convolution would cost a fifth of its time, so
the order is kept through the activations and sums between convolutions.
"""

import numpy as np
from onnx import NodeProto, helper

from hingeon.core.arrays import Array, Arrays
from hingeon.core.gradients import winograd
from hingeon.core.gradients.kinds import PEAKS, PLACE_BY_PLACE, WINDOWS
from hingeon.core.gradients.route import Route
from hingeon.core.model.graph import attribute

_WINOGRAD_CHANNELS = 32  # With fewer, mixing the rows costs more than it saves.


def channels_last(route: Route, constants: Arrays, *, own_kernels: bool) -> tuple[Route, Arrays]:
    """The route for `operators.windows`, with its constants.

    `own_kernels` keeps each weight as it is, for a rule that looks at its sign.
    """
    constants, nodes = dict(constants), []
    # Winograd's rounding varies by row, so in a flat region it would choose the peak.
    pooled = route.graph.upstream(node.input[0] for node in route.nodes if node.op_type in PEAKS)
    ranks: dict[str, int] = {}  # Of the tensors that have a twin with its channels last.

    def twin(name: str, order: list[int]) -> str:
        if name in constants:
            constants[_last(name, order)] = np.array(constants[name], ndmin=len(order)).transpose(
                order
            )
        elif name not in ranks:
            nodes.append(helper.make_node("Transpose", [name], [_last(name, order)], perm=order))
            ranks[name] = len(order)
        return _last(name, order)

    for node in route.nodes:
        if not (rank := _rank(node, ranks, constants)):
            nodes.append(node)
            continue
        turned = NodeProto()
        turned.CopyFrom(node)
        order, result = [0, *range(2, rank), 1], node.output[0]
        if node.op_type == "Conv":
            x, kernel, bias = (*node.input, "")[:3]
            kernels = _kernels(constants[kernel], attribute(node, "group", 1))
            if not own_kernels and result not in pooled and _suits_winograd(node, kernels[0]):
                kernels = [part for each in kernels for part in winograd.transformed(each)]
            names = [f"{result}/kernel {at}" for at in range(len(kernels))]
            constants |= zip(names, kernels, strict=True)
            turned.input[:] = twin(x, order), names[0], bias, *names[1:]
        else:
            turned.input[:] = [name and twin(name, order) for name in node.input]
        turned.output[0], ranks[result] = _last(result, order), rank
        back = helper.make_node("Transpose", turned.output[:1], [result], perm=np.argsort(order))
        nodes += [turned, back]

    return route.through(nodes), constants


def _suits_winograd(node: NodeProto, kernel: Array) -> bool:
    steps = [attribute(node, name, 1) for name in ("strides", "dilations", "group")]
    ones = np.hstack([attribute(node, "pads", 0), *steps]) == 1
    return kernel.shape[:-2] == (3, 3) and min(kernel.shape[2:]) >= _WINOGRAD_CHANNELS and all(ones)


def _rank(node: NodeProto, ranks: dict[str, int], constants: Arrays) -> int | None:
    """The rank of a node's operands, if it is to take them with their channels last."""
    if node.op_type == "Conv":
        return constants[node.input[1]].ndim
    if node.op_type in WINDOWS:
        return len(attribute(node, "kernel_shape")) + 2
    found = {ranks.get(name) for name in node.input if name and name not in constants}
    if node.op_type not in PLACE_BY_PLACE or len(found) > 1 or not (rank := found.pop()):
        return None
    return rank if all(constants[n].ndim <= rank for n in node.input if n in constants) else None


def _kernels(kernel: Array, groups: int) -> list[Array]:
    """An (out, in, *space) kernel as (*space, in, out): for the forward pass, and the backward."""
    turned = kernel.transpose(*range(2, kernel.ndim), 1, 0)
    *space, taken, _ = turned.shape
    mirrored = np.flip(turned, tuple(range(len(space)))).reshape(*space, taken, groups, -1)
    return [turned, mirrored.swapaxes(-1, -3).reshape(*space, -1, groups * taken)]


def _last(name: str, order: list[int]) -> str:
    return f"{name}/{order}"
