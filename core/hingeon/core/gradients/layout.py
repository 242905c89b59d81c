"""A route with its channels last, the only order in which XLA convolves at full speed.

ONNX puts channels first. Transposing around each convolution would cost a fifth of its time, so
the order is kept through the activations and sums between convolutions.
"""

from copy import deepcopy

import numpy as np
from onnx import NodeProto, helper

from hingeon.core.arrays import Array, Arrays
from hingeon.core.gradients import direct, winograd
from hingeon.core.gradients.kinds import PLACE_BY_PLACE, WINDOWS
from hingeon.core.gradients.route import Route
from hingeon.core.model.graph import attribute

_WINOGRAD_CHANNELS = 32  # With fewer, it saves nothing.
_PRUNED = 1e-4  # With this share of zero weights, sums are exactly 0 that Winograd would blur.


def channels_last(
    route: Route, constants: Arrays, pools: frozenset[str] = WINDOWS
) -> tuple[Route, Arrays]:
    """The route with its convolutions and `pools` so turned, and its constants. Kernels stay."""
    constants, nodes = dict(constants), []
    ranks: dict[str, int] = {}  # Of the tensors that have a twin with its channels last.

    def twin(name: str, order: list[int]) -> str:
        if name in constants:
            if not constants[name].ndim:
                return name
            widened = np.array(constants[name], ndmin=len(order))
            constants[_last(name, order)] = widened.transpose(order)
        elif name not in ranks:
            nodes.append(helper.make_node("Transpose", [name], [_last(name, order)], perm=order))
            ranks[name] = len(order)
        return _last(name, order)

    for node in route.nodes:
        if not (rank := _rank(node, ranks, constants, pools)):
            nodes.append(node)
            continue
        turned, order, result = deepcopy(node), [0, *range(2, rank), 1], node.output[0]
        if node.op_type == "Conv":
            turned.input[0] = twin(node.input[0], order)
        else:
            turned.input[:] = [name and twin(name, order) for name in node.input]
        turned.output[0], ranks[result] = _last(result, order), rank
        back = helper.make_node("Transpose", turned.output[:1], [result], perm=np.argsort(order))
        nodes += [turned, back]

    return route.through(nodes), constants


def with_kernels(route: Route, constants: Arrays, touchy: frozenset[str]) -> tuple[Route, Arrays]:
    """A turned route whose convolutions have the operands that `operators.windows` takes.

    Winograd's rounding varies from place to place, so it unties equal sums. It is kept from the
    `touchy` operators, such as a pool whose gradient goes to the first of equal peaks.
    """
    constants, nodes = dict(constants), [*map(deepcopy, route.nodes)]
    touched = (node.output[0] for node in nodes if node.op_type in touchy)
    plain = route.graph.rewritten(nodes).upstream(touched)
    for node in (node for node in nodes if node.op_type == "Conv"):
        x, kernel, bias = (*node.input, "")[:3]
        kernels = _kernels(constants[kernel], attribute(node, "group", 1))
        if node.output[0] not in plain and suits_winograd(node, constants[kernel]):
            kernels = [direct.blocked(each) for each in kernels]
        ahead, mirrored = f"{node.output[0]}/kernel", f"{node.output[0]}/mirrored kernel"
        constants[ahead], constants[mirrored] = kernels
        node.input[:] = x, ahead, bias, mirrored
    return route.through(nodes), constants


def suits_winograd(node: NodeProto, kernel: Array) -> bool:
    steps = [attribute(node, name, 1) for name in ("strides", "dilations", "group")]
    ones = np.hstack([attribute(node, "pads", 0), *steps]) == 1
    wide = all(n >= _WINOGRAD_CHANNELS and n % winograd.LANES == 0 for n in kernel.shape[:2])
    if not (kernel.shape[2:] == (3, 3) and kernel.dtype != np.float64 and wide and all(ones)):
        return False
    return bool(np.mean(kernel == 0) < _PRUNED)


def _rank(
    node: NodeProto, ranks: dict[str, int], constants: Arrays, pools: frozenset[str]
) -> int | None:
    """The rank of a node's operands, if it is to take them with their channels last."""
    if node.op_type == "Conv":
        return constants[node.input[1]].ndim
    if node.op_type in pools:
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
