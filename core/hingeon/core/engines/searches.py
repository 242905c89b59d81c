"""Reading a nearest-neighbour search out of a graph: distances to fixed points, then TopK."""

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto, TensorProto, helper

from hingeon.core.arrays import Array
from hingeon.core.engines.layers import sole_reader
from hingeon.core.engines.links import Steps, sums_of
from hingeon.core.model.graph import Graph, attribute

_MOST_POINTS = 2**22  # Their numbers travel as float32.
_MOST_WEIGHTED_POINTS = 2**17  # Beside distances, they must also survive a nudge.


@dataclass(frozen=True)
class Search:
    """For the `k` points with the least sum of `|input − point| ** power`."""

    input: str
    output: str
    points: Array
    """(points, columns)."""
    k: int
    power: float
    weighted: bool
    """Whether the graph goes on to use the distances."""
    expanded: bool
    """Whether onnxruntime computes `x² − 2xp + p²`, whose rounding follows the points' size."""
    head: list[NodeProto]


def read_search(graph: Graph, node: NodeProto) -> Search | None:
    """The search that starts at a Scan or a CDist, as skl2onnx writes them."""
    if node.op_type not in ("Scan", "CDist") or len(node.input) != 2:
        return None
    points, after = graph.constant(node.input[1]), sole_reader(graph, node.output[-1])
    if node.op_type == "CDist":
        power, root = 2.0, {"euclidean": 0.5, "sqeuclidean": 1.0}.get(attribute(node, "metric"), 0)
    elif (
        after and after.op_type == "Transpose" and list(attribute(after, "perm", [1, 0])) == [1, 0]
    ):
        power, root, after = _scanned_power(graph, node), 1.0, sole_reader(graph, after.output[0])
    else:
        return None
    if after and after.op_type in ("Sqrt", "Pow"):
        root *= 0.5 if after.op_type == "Sqrt" else _scalar(graph.constant(after.input[1]))
        after = sole_reader(graph, after.output[0])
    if points is None or after is None or after.op_type != "TopK" or min(power, root) <= 0:
        return None
    if attribute(after, "largest", 1) or attribute(after, "axis", -1) not in (-1, 1):
        return None
    k, weighted = int(_scalar(graph.constant(after.input[-1]))), graph.uses[after.output[0]] > 0
    most = _MOST_WEIGHTED_POINTS if weighted else _MOST_POINTS
    fits = points.ndim == 2 and points.dtype in (np.float32, np.float64) and 0 < k <= len(points)
    if not fits or len(points) > most or not np.isfinite(points).all():
        return None

    output = sums_of(after)
    step = Steps(output)
    numbers = step("Gather", output, np.arange(k), axis=1) if weighted else output
    head = [helper.make_node("Cast", [numbers], [after.output[1]], to=TensorProto.INT64)]
    if weighted:
        sums = step("Gather", output, np.arange(k, 2 * k), axis=1)
        distances = step("Pow", sums, np.array(root, points.dtype))
        head.append(helper.make_node("Identity", [distances], [after.output[0]]))
    expanded = node.op_type == "CDist"
    return Search(node.input[0], output, points, k, power, weighted, expanded, step.nodes + head)


def _scanned_power(graph: Graph, scan: NodeProto) -> float:
    """The power of the Minkowski sum that a Scan's body computes, or 0 if it does anything else."""
    body = attribute(scan, "body")
    if len(scan.attribute) != 2 or (len(body.input), len(body.output)) != (2, 2):
        return 0
    inner = Graph(helper.make_model(body), {})
    rows, point = (port.name for port in body.input)
    same = frozenset({"Identity"})
    steps, tensor = [], inner.trail(body.output[1].name, same)[-1]
    while (node := inner.producers.get(tensor)) and node.input:
        steps.append(node)
        tensor = node.input[0]
    if inner.trail(body.output[0].name, same)[-1] != rows or not steps:
        return 0

    def second(node: NodeProto) -> float:
        own = inner.constant(node.input[-1])
        return _scalar(
            attribute(node, "axes", graph.constant(node.input[-1]) if own is None else own)
        )

    if set(steps[-1].input) != {rows, point} or second(steps[0]) not in (1, -1):
        return 0
    match [node.op_type for node in reversed(steps)]:
        case ["Sub", "ReduceSumSquare"]:
            return 2.0
        case ["Sub", "Abs", "ReduceSum"]:
            return 1.0
        case ["Sub", "Abs", "Pow", "ReduceSum"]:
            return second(steps[1])
    return 0


def _scalar(constant: Array | None) -> float:
    return float(constant.item()) if constant is not None and constant.size == 1 else 0
