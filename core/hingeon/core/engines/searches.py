"""Reading out of a graph the distances to fixed points, and a search for the nearest."""

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto, TensorProto, helper

from hingeon.core.arrays import Array
from hingeon.core.engines.layers import fixed_value
from hingeon.core.engines.links import Steps, sums_of
from hingeon.core.model.graph import Graph, attribute

_MOST_POINTS = 2**22  # Their numbers travel as float32.
_MOST_WEIGHTED_POINTS = 2**17  # Beside distances, they must also survive a nudge.


@dataclass(frozen=True)
class Distances:
    """`output` is (rows, points): the sum of `|input − point| ** power`, to the power `root`."""

    input: str
    output: str
    source: str
    points: Array
    """(points, columns): the value of `source`."""
    power: float
    root: float
    expanded: bool
    """Whether onnxruntime computes `x² − 2xp + p²`, whose rounding follows the points' size."""


@dataclass(frozen=True)
class Search:
    """For the `k` nearest points."""

    distances: Distances
    ranked: str
    """The tensor that the graph picks the least of."""
    output: str
    k: int
    weighted: bool
    """Whether the graph goes on to use the distances."""
    head: list[NodeProto]

    @property
    def width(self) -> int:
        return self.k * (1 + self.weighted)


def read_distances(graph: Graph, node: NodeProto) -> Distances | None:
    """Those that a CDist gives, or a Scan's Transpose, as skl2onnx writes them."""
    if node.op_type == "CDist":
        power, root = 2.0, {"euclidean": 0.5, "sqeuclidean": 1.0}.get(attribute(node, "metric"), 0)
        first = node
    elif node.op_type == "Transpose" and list(attribute(node, "perm", [1, 0])) == [1, 0]:
        scan = graph.producers.get(node.input[0])
        if scan is None or scan.op_type != "Scan" or scan.output[-1] != node.input[0]:
            return None
        first, power, root = scan, _scanned_power(graph, scan), 1.0
    else:
        return None
    points = fixed_value(graph, first.input[1]) if len(first.input) == 2 else None
    if points is None or points.ndim != 2 or points.dtype not in (np.float32, np.float64):
        return None
    if min(power, root, points.size) <= 0 or not np.isfinite(points).all():
        return None
    return Distances(
        first.input[0], node.output[0], first.input[1], points, power, root, first is node
    )


def read_search(graph: Graph, node: NodeProto) -> Search | None:
    """The search that ends at a TopK."""
    if node.op_type != "TopK" or not (before := graph.producers.get(node.input[0])):
        return None
    root = 1.0
    if before.op_type in ("Sqrt", "Pow"):
        root = 0.5 if before.op_type == "Sqrt" else _scalar(graph.constant(before.input[1]))
        before = graph.producers.get(before.input[0], before)
    if root <= 0 or not (stated := read_distances(graph, before)):
        return None
    points, root = stated.points, root * stated.root
    if attribute(node, "largest", 1) or attribute(node, "axis", -1) not in (-1, 1):
        return None
    k, weighted = int(_scalar(graph.constant(node.input[-1]))), graph.uses[node.output[0]] > 0
    most = _MOST_WEIGHTED_POINTS if weighted else _MOST_POINTS
    if not 0 < k <= len(points) <= most:
        return None

    output = sums_of(node)
    step = Steps(output)
    numbers = step("Gather", output, np.arange(k), axis=1) if weighted else output
    head = [helper.make_node("Cast", [numbers], [node.output[1]], to=TensorProto.INT64)]
    if weighted:
        sums = step("Gather", output, np.arange(k, 2 * k), axis=1)
        exponent = np.array(root, points.dtype)
        distances = step("Sqrt", sums) if root == 0.5 else step("Pow", sums, exponent)
        head.append(helper.make_node("Identity", [distances], [node.output[0]]))
    return Search(stated, node.input[0], output, k, weighted, step.nodes + head)


def largest_value(columns: int, power: float) -> float:
    """Past it, a distance may overflow float32."""
    return float((1e37 / columns) ** (1 / max(power, 1)))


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
