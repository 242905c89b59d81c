"""The part of a graph that is differentiated: from the sites of attribution to one output.

A site is a model input or, where features are looked up, the table rows that they choose. The
rest of the graph, such as the making of masks and shapes, is left to onnxruntime.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np
from onnx import NodeProto, helper

from hingeon.core.arrays import Array, Arrays
from hingeon.core.engines.links import LINKS
from hingeon.core.errors import RefusalError, listing
from hingeon.core.gradients.kinds import KNOWN, differentiable, reads_values
from hingeon.core.model.graph import CARRIERS, Graph, attribute, constant_node, reads

_ENCODERS = frozenset({"CategoryMapper", "Imputer", "LabelEncoder", "OneHotEncoder"})
_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


@dataclass(frozen=True, eq=False)
class Route:
    graph: Graph
    sites: tuple[str, ...]
    output: str
    nodes: list[NodeProto]
    moving: frozenset[str]
    """The sites, and all that `nodes` compute from them."""
    sides: list[str]
    """What else the nodes read that differs from row to row."""
    constants: list[str]

    def through(self, nodes: list[NodeProto]) -> "Route":
        """The same route by other nodes, without those that lead nowhere."""
        needed, kept = {self.output}, []
        for node in reversed(nodes):
            if not needed.isdisjoint(node.output):
                kept.append(node)
                needed.update(filter(None, node.input))
        kept.reverse()
        moving = set(self.sites)
        for node in kept:
            if not moving.isdisjoint(node.input):
                moving.update(filter(None, node.output))
        computed = {name for node in kept for name in node.output}
        constants = sorted(needed - computed - {*self.sites, *self.sides})
        return replace(self, nodes=kept, moving=frozenset(moving), constants=constants)

    def stated(self) -> Arrays:
        """The constants whose values are in the file."""
        found = {name: self.graph.constant(name) for name in self.constants}
        return {name: values for name, values in found.items() if values is not None}

    @property
    def unknown_operators(self) -> list[str]:
        strange = (n for n in self.nodes if n.op_type not in KNOWN or n.domain not in _DOMAINS)
        computed = (
            n for n in self.nodes if n.op_type == "Conv" and n.input[1] not in self.constants
        )
        return sorted(
            {n.op_type for n in strange} | {"Conv with a computed kernel" for _ in computed}
        )


def route_between(graph: Graph, sites: Iterable[str], output: str) -> Route:
    """`graph` should be `spelled_out`."""
    sites = tuple(sites)
    needed, moving, nodes = _sources(graph, output, sites), set(sites), []
    for node in graph.nodes:
        wanted = any(name in needed and name not in sites for name in node.output)
        if wanted and not moving.isdisjoint(_operands(node)):
            nodes.append(node)
            moving.update(name for name in node.output if name)
    given = dict.fromkeys(n for node in nodes for n in node.input if n and n not in moving)
    varying = varying_tensors(graph)
    sides, constants = [n for n in given if n in varying], [n for n in given if n not in varying]
    return Route(graph, sites, output, nodes, frozenset(moving), sides, constants)


def find_sites(graph: Graph, output: str, owners: Arrays, held: Collection[str]) -> Arrays:
    """The sites that `output` has a gradient for, each with its features in the site's order.

    `owners` gives the features of the inputs and of other column-wise tensors. A site may have
    any number of values for each of its features. Nothing is attributed to `held` inputs.
    """
    varying = varying_tensors(graph)
    free = {port.name for port in graph.inputs} - set(held)
    found: dict[str, Array | None] = {}
    pending, seen = [output], set()
    while pending:
        if (name := pending.pop()) in seen or name not in varying:
            continue
        seen.add(name)
        node = graph.producers.get(name)
        if node is None or node.op_type in _ENCODERS:
            found[name] = _features(graph, name, owners)
        elif is_embedding(node, varying):
            found[name] = _features(graph, node.input[1], owners)
        else:
            pending += differentiable(node) if node.op_type in KNOWN else reads(node)
    inputs = {name: free & _sources(graph, name) for name in found}
    sites = {name: tags for name, tags in found.items() if tags is not None and inputs[name]}
    covered = np.concatenate([np.empty(0, int), *sites.values()])
    for name in found.keys() - sites.keys():  # As when positions are counted from the token ids.
        if lost := [each for each in inputs[name] if not np.isin(owners[each], covered).all()]:
            raise RefusalError(
                "unsupported_model",
                f"The look-up that makes {name!r} cannot be traced to single features of "
                f"{listing(sorted(lost))}.",
            )
    return sites


def varying_tensors(graph: Graph) -> set[str]:
    """The tensors whose values depend on the inputs' values."""
    varying = {port.name for port in graph.inputs}
    for node in graph.nodes:
        if not varying.isdisjoint(_operands(node)):
            varying.update(node.output)
    return varying


def is_embedding(node: NodeProto, varying: Collection[str]) -> bool:
    """Whether a node looks its input up in a constant table."""
    looks_up = node.op_type == "Gather" and not attribute(node, "axis", 0)
    return looks_up and node.input[0] not in varying and node.input[1] in varying


def spelled_out(graph: Graph) -> Graph:
    """The graph with its linear models as ordinary layers, which the rules of LRP then see."""
    linear = [n for n in graph.nodes if n.op_type in ("LinearClassifier", "LinearRegressor")]
    return graph.rewritten([plain for node in linear for plain in _linear_layer(node)])


def _linear_layer(node: NodeProto) -> list[NodeProto]:
    scores = node.output[-1]
    link = LINKS.get(attribute(node, "post_transform", "NONE"))
    biases = attribute(node, "intercepts", np.zeros(attribute(node, "targets", 1), np.float32))
    if link is None or not len(biases):
        return []
    weights = attribute(node, "coefficients").reshape(len(biases), -1)
    x, w, b, z = (f"{scores}/{part}" for part in "xwbz")
    return [
        helper.make_node("Cast", node.input, [x], to=helper.np_dtype_to_tensor_dtype(biases.dtype)),
        constant_node(w, weights),
        constant_node(b, biases),
        helper.make_node("Gemm", [x, w, b], [z], transB=1),
        helper.make_node(link, [z], [scores]),
    ]


def _features(graph: Graph, tensor: str, owners: Arrays) -> Array | None:
    """A reshaping keeps one row's values in their order, whatever shape it gives them."""
    known = (owners[name] for name in graph.trail(tensor, CARRIERS) if name in owners)
    return next((tags.ravel() for tags in known), None)


def _operands(node: NodeProto) -> list[str]:
    return reads(node) if node.op_type in ("If", "Loop", "Scan") else reads_values(node)


def _sources(graph: Graph, tensor: str, stop: Collection[str] = ()) -> set[str]:
    """The tensors whose values a tensor depends on, looking no further back than `stop`."""
    needed = {tensor}
    for node in reversed(graph.nodes):
        if any(name in needed and name not in stop for name in node.output):
            needed.update(_operands(node))
    return needed
