"""What onnxruntime spends on a row, judged from the graph alone, and so alike on every run."""

import numpy as np
from onnx import AttributeProto, NodeProto

from hingeon.core.model.graph import Graph, attribute, every_node

# Seconds.
_NODE = 1.5e-9
_PRODUCT = 2.5e-11  # Inside a matrix product.
_UNIT = 3e-10  # For a layer's output, and its activation.
_DIFFERENCE = 7e-10  # RBF kernels and neighbours' distances use no matrix product.
_POWER = 1e-8
_POINT = 4e-9
_KERNEL = 2e-9
_VOTING = 1e-7
_KNOTS = 6e-8  # To find the nearest among the few dozen of an isotonic calibration.
_TREE_LEVEL = 3e-9
_OPAQUE = 1e-6  # A guess for operators whose work follows sizes that the graph does not state.
_FREE = ("Constant", "Identity")
_OPAQUE_OPERATORS = frozenset(
    {"Attention", "Conv", "ConvTranspose", "Einsum", "GRU", "Loop", "LSTM", "RNN"}
)


def row_cost(graph: Graph, tensors: set[str]) -> float:
    """Expected CPU seconds to compute these tensors for one row."""
    nodes = (node for node in graph.nodes if not tensors.isdisjoint(node.output))
    return sum(_node_cost(graph, node) for node in nodes if node.op_type not in _FREE)


def _node_cost(graph: Graph, node: NodeProto) -> float:
    match node.op_type:
        case "MatMul" | "Gemm" | "Scan" | "CDist":
            weights = graph.constant(node.input[1]) if len(node.input) > 1 else None
            if weights is None or weights.ndim == 0:
                return _OPAQUE
            if node.op_type in ("MatMul", "Gemm"):
                return _PRODUCT * weights.nbytes / 4 + _UNIT * sum(weights.shape) + _NODE
            powers = any(inner.op_type == "Pow" for inner in every_node([node]))
            each = _PRODUCT if node.op_type == "CDist" else _POWER if powers else _DIFFERENCE
            return each * weights.size + _POINT * len(weights)
        case "LinearClassifier" | "LinearRegressor":
            return _NODE + _UNIT * _count(node, "coefficients")
        case "SVMClassifier" | "SVMRegressor":
            each = _DIFFERENCE if attribute(node, "kernel_type") == "RBF" else _PRODUCT
            summing = _KERNEL * _count(node, "coefficients") + _VOTING * (
                1 + _count(node, "prob_a")
            )
            return each * _count(node, "support_vectors") + summing
        case "ArgMin":
            return _KNOTS
        case kind if kind.startswith("TreeEnsemble"):
            nodes = _count(node, "nodes_featureids")
            ids = next((a.ints for a in node.attribute if a.name == "nodes_treeids"), None)
            trees = max(ids[-1] + 1 if ids else _count(node, "tree_roots"), 1)
            return _TREE_LEVEL * trees * float(np.log2(nodes / trees + 2))
    return _OPAQUE if node.op_type in _OPAQUE_OPERATORS else _NODE


def _count(node: NodeProto, name: str) -> int:
    """The length of a list attribute, without reading it."""
    stated = next((each for each in node.attribute if each.name == name), AttributeProto())
    return len(stated.floats) + len(stated.ints)
