"""Reading affine layers out of a graph, however the exporter spelled them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto, helper

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.links import Steps, sums_of
from hingeon.core.model.graph import Graph, attribute
from hingeon.core.model.session import worked_out

_ARITHMETIC = frozenset({"Div", "Exp", "Log", "ReduceSum", "Sub", "Transpose"})


@dataclass(frozen=True)
class Layer:
    """`output = input @ weights + bias`."""

    weights: Floats
    """(columns, width)."""
    bias: Floats
    dtype: np.dtype[Any]
    """The type that the graph computes it in."""
    output: str
    head: list[NodeProto]
    """Leads from `output` to the graph's own tensor, where that has no second axis."""


def read_layer(graph: Graph, node: NodeProto) -> Layer | None:
    """A MatMul or Gemm by constants, with the shifts and batch normalisation that follow it."""
    if node.op_type not in ("MatMul", "Gemm") or attribute(node, "transA"):
        return None
    stated = fixed_value(graph, node.input[1])
    if stated is None or stated.ndim not in (1, 2) or stated.dtype not in (np.float32, np.float64):
        return None
    weights = stated.T if attribute(node, "transB") else stated.reshape(len(stated), -1)
    weights = weights.astype(np.float64, order="C")
    weights *= attribute(node, "alpha", 1.0)
    width = weights.shape[1]
    bias = per_unit(graph, node.input[2], width) if any(node.input[2:]) else np.zeros(width)
    if bias is None or not weights.size:
        return None
    bias, output = bias * attribute(node, "beta", 1.0), node.output[0]
    while (after := sole_reader(graph, output)) and (affine := _rescaling(graph, after, width)):
        factor, shift = affine
        weights, bias, output = weights * factor, bias * factor + shift, after.output[0]
    if stated.ndim == 2:
        return Layer(weights, bias, stated.dtype, output, [])
    step = Steps(sums := sums_of(node))
    flat = helper.make_node("Identity", [step("Reshape", sums, np.array([-1]))], [output])
    return Layer(weights, bias, stated.dtype, sums, [*step.nodes, flat])


def fixed_value(graph: Graph, tensor: str) -> Array | None:
    """A constant, also one that the file leaves to a little arithmetic on others."""
    if (node := graph.producers.get(tensor)) is None or node.op_type not in _ARITHMETIC:
        return graph.constant(tensor)
    needed = graph.upstream([tensor])
    kinds = {graph.producers[name].op_type for name in needed & graph.producers.keys()}
    if kinds <= _ARITHMETIC | {"Constant"} and needed.isdisjoint(p.name for p in graph.inputs):
        return worked_out(graph, tensor, {})
    return None


def sole_reader(graph: Graph, tensor: str) -> NodeProto | None:
    """The node that takes a tensor, if nothing else does."""
    if graph.uses[tensor] != 1:
        return None
    return next((node for node in graph.nodes if tensor in node.input), None)


def _rescaling(graph: Graph, node: NodeProto, width: int) -> tuple[Floats, Floats] | None:
    """The factor and shift that a node gives each unit, if that is all it does."""
    constants = [c for name in node.input if (c := per_unit(graph, name, width)) is not None]
    match node.op_type, constants:
        case "Identity", []:
            return np.ones(width), np.zeros(width)
        case "Add", [shift]:
            return np.ones(width), shift
        case "BatchNormalization", [scale, shift, mean, variance] if len(node.output) == 1:
            factor = scale / np.sqrt(variance + attribute(node, "epsilon", 1e-5))
            return factor, shift - mean * factor
    return None


def per_unit(graph: Graph, tensor: str, width: int) -> Floats | None:
    """A constant as (width,), if it is the same for every row."""
    value = fixed_value(graph, tensor)
    if value is None or value.shape not in ((), (1,), (width,), (1, 1), (1, width)):
        return None
    return np.full(width, value.ravel(), np.float64)
