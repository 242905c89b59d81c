"""Folding the scalers in front of a linear node into its weights."""

from dataclasses import replace

import numpy as np
from onnx import NodeProto, TensorProto

from hingeon.core.arrays import Floats
from hingeon.core.engines import linear
from hingeon.core.engines.layers import per_unit
from hingeon.core.engines.linear import LinearPart
from hingeon.core.model.graph import Graph, attribute

SCALING = frozenset({"Cast", "Div", "Identity", "Scaler", "Sub"})
_MOST_UNITS = 16  # A wider node, such as a hidden layer, is quicker as one matrix product.


def scaled_from(graph: Graph, node: NodeProto) -> list[str]:
    """The tensor that a node reads, and each before it that was only scaled on the way."""
    return graph.trail(node.input[0], SCALING)


def before_scalers(graph: Graph, node: NodeProto) -> NodeProto | None:
    """The node whose output this one reads, once scaled."""
    return graph.producers.get(scaled_from(graph, node)[-1])


def with_scalers(graph: Graph, node: NodeProto) -> LinearPart | None:
    """A narrow linear node as a function of the output of `before_scalers`."""
    if not (line := linear.recognise(graph, node)) or line.width > _MOST_UNITS:
        return None
    if not (scaling := net_scaling(graph, scaled_from(graph, node), len(line.weights))):
        return None
    weights = line.weights * scaling[1][:, None]
    return replace(line, weights=weights, bias=line.bias - scaling[0] @ weights)


def net_scaling(graph: Graph, trail: list[str], width: int) -> tuple[Floats, Floats] | None:
    """As `_scaling`, for all the steps from a trail's last tensor to its first."""
    offsets, factors = np.zeros(width), np.ones(width)
    for name in reversed(trail[:-1]):
        if not (step := _scaling(graph, graph.producers[name], width)) or not step[1].all():
            return None
        offsets, factors = offsets + step[0] / factors, factors * step[1]
    return offsets, factors


def _scaling(graph: Graph, node: NodeProto, width: int) -> tuple[Floats, Floats] | None:
    """What a node takes from each column, and what it then multiplies it by."""
    nothing, ones = np.zeros(width), np.ones(width)
    match node.op_type, per_unit(graph, node.input[-1], width):
        case "Scaler", _:
            stated = attribute(node, "offset", nothing), attribute(node, "scale", ones)
            if all(len(each) in (1, width) for each in stated):
                return nothing + stated[0], ones * stated[1]
        case "Sub", np.ndarray() as offset:
            return offset, ones
        case "Div", np.ndarray() as divisor if divisor.all():
            return nothing, 1 / divisor
        case "Identity", _:
            return nothing, ones
        case "Cast", _ if attribute(node, "to") in (TensorProto.FLOAT, TensorProto.DOUBLE):
            return nothing, ones
    return None
