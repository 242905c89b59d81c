"""Folding the scalers in front of a linear node into its weights."""

from dataclasses import replace

import numpy as np
from onnx import NodeProto, TensorProto

from hingeon.core.arrays import Floats
from hingeon.core.engines import linear
from hingeon.core.engines.layers import per_unit
from hingeon.core.engines.linear import LinearPart
from hingeon.core.model.graph import Graph, attribute

_SCALING = frozenset({"Cast", "Div", "Identity", "Scaler", "Sub"})
_MOST_UNITS = 16  # A wider node, such as a hidden layer, is quicker as one matrix product.


def before_scalers(graph: Graph, node: NodeProto) -> NodeProto | None:
    """The node whose output this one reads, once scaled."""
    return graph.origin(node.input[0], _SCALING)


def with_scalers(graph: Graph, node: NodeProto) -> LinearPart | None:
    """A narrow linear node as a function of the output of `before_scalers`."""
    if not (line := linear.recognise(graph, node)) or line.width > _MOST_UNITS:
        return None
    for name in graph.trail(node.input[0], _SCALING)[:-1]:
        if not (scaling := _scaling(graph, graph.producers[name], len(line.weights))):
            return None
        weights = line.weights * scaling[1][:, None]
        line = replace(line, weights=weights, bias=line.bias - scaling[0] @ weights)
    return line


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
