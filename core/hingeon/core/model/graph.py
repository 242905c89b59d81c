"""Looking things up in an ONNX graph, and cutting parts out of it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, NodeProto, TensorProto, helper, numpy_helper

from hingeon.core.arrays import Array, Arrays
from hingeon.core.errors import RefusalError

# These move values about or change their type, and compute nothing.
CARRIERS = frozenset({"Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
_DEFAULT_OPSET = 13


@dataclass(frozen=True)
class Port:
    """A tensor that is fed to a graph. Axes of unknown size are None."""

    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    """One attribute of a node: lists and tensors as arrays, and text decoded."""
    for found in node.attribute:
        if found.name != name:
            continue
        match found.type:
            case AttributeProto.FLOATS:
                return np.array(found.floats, np.float32)
            case AttributeProto.INTS:
                return np.array(found.ints, np.int64)
            case AttributeProto.STRING:
                return found.s.decode(errors="replace")
            case AttributeProto.STRINGS:
                decoded = {text: text.decode(errors="replace") for text in set(found.strings)}
                return np.array([decoded[text] for text in found.strings], object)
            case AttributeProto.TENSOR:
                return numpy_helper.to_array(found.t)
        return helper.get_attribute_value(found)
    return default


def every_node(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """The nodes, and those in the bodies of their loops and branches."""
    for node in nodes:
        yield node
        for found in node.attribute:
            if found.type == AttributeProto.GRAPH:
                yield from every_node(found.g.node)


def reads(node: NodeProto) -> list[str]:
    """The tensors that a node uses, also from inside its bodies."""
    return [name for inner in every_node([node]) for name in inner.input if name]


def constant_node(name: str, value: Array) -> NodeProto:
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value))


class Graph:
    """A model's nodes in running order. A later node that writes a tensor replaces an earlier.

    `weights` has the values of the large initializers, in place of `proto`. Every graph and session
    that is made from this one shares them, and the nodes.
    """

    def __init__(
        self, proto: onnx.ModelProto, weights: Arrays, nodes: Sequence[NodeProto] | None = None
    ) -> None:
        self.proto = proto
        self.weights = weights
        self._initializers = {tensor.name: tensor for tensor in proto.graph.initializer}
        self._decoded = dict(weights)
        self.inputs = [port for port in proto.graph.input if port.name not in self._initializers]
        self.nodes = _in_running_order(proto.graph.node if nodes is None else nodes)
        self.producers = {name: node for node in self.nodes for name in node.output if name}
        self.uses = Counter(name for node in self.nodes for name in reads(node))

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.proto, self.weights, self.nodes)

    def rewritten(self, nodes: Sequence[NodeProto]) -> "Graph":
        """This graph with `nodes` in place of all that wrote any of their outputs."""
        written = {name for node in nodes for name in node.output}
        kept = [node for node in self.nodes if written.isdisjoint(node.output)]
        graph = Graph(self.proto, self.weights, [*kept, *nodes])
        graph._decoded = self._decoded
        return graph

    def constant(self, name: str) -> Array | None:
        """A tensor's value, if the file states it."""
        if name in self._initializers:
            if name not in self._decoded:
                self._decoded[name] = numpy_helper.to_array(self._initializers[name])
                self._decoded[name].flags.writeable = False
            return self._decoded[name]
        node = self.producers.get(name)
        if node is not None and node.op_type == "Constant" and node.attribute:
            return np.asarray(attribute(node, node.attribute[0].name))
        return None

    def constant_shape(self, name: str) -> tuple[int, ...] | None:
        """The shape of `constant`, without decoding what may be most of the file."""
        if name in self._initializers:
            return tuple(self._initializers[name].dims)
        return None if (value := self.constant(name)) is None else value.shape

    def trail(self, name: str, through: frozenset[str] = CARRIERS) -> list[str]:
        """A tensor, then each that it was carried over from. The last was really computed."""
        names = [name]
        while (node := self.producers.get(names[-1])) and node.op_type in through and node.input:
            names.append(node.input[0])
        return names

    def origin(self, name: str, through: frozenset[str] = CARRIERS) -> NodeProto | None:
        """The node that computed a tensor's values."""
        return self.producers.get(self.trail(name, through)[-1])

    def upstream(self, outputs: Iterable[str], stop: Iterable[str] = ()) -> set[str]:
        """The tensors that `outputs` depend on, looking no further back than `stop`."""
        needed, pending, given = set(), list(outputs), set(stop)
        while pending:
            name = pending.pop()
            if name not in needed:
                needed.add(name)
                if name in self.producers and name not in given:
                    pending += reads(self.producers[name])
        return needed

    def cut(self, inputs: Mapping[str, Port], outputs: Sequence[str]) -> "Graph":
        """A model of its own that computes `outputs` from `inputs`. Its `proto` lacks the nodes.

        It declares no output shapes, because exporters' declarations are often false.
        """
        needed = self.upstream(outputs, inputs)
        computed = needed - inputs.keys()
        opsets = {opset.domain: opset.version for opset in self.proto.opset_import}
        model = onnx.ModelProto(
            ir_version=max(self.proto.ir_version, 4),  # Before 4, weights had to be inputs too.
            functions=self.proto.functions,
            opset_import=[
                helper.make_opsetid(domain, version)
                for domain, version in ({"": _DEFAULT_OPSET} | opsets).items()
            ],
        )
        graph = model.graph
        graph.name = "cut"
        nodes = [node for node in self.nodes if not computed.isdisjoint(node.output)]
        weights = {name: values for name, values in self.weights.items() if name in computed}
        graph.initializer.extend(
            _stub(tensor) if name in weights else tensor
            for name, tensor in self._initializers.items()
            if name in computed
        )
        graph.sparse_initializer.extend(self.proto.graph.sparse_initializer)
        graph.input.extend(
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(port.dtype), port.shape
            )
            for name, port in inputs.items()
        )
        graph.output.extend(helper.make_empty_tensor_value_info(name) for name in outputs)
        return Graph(model, weights, nodes)


def _stub(tensor: TensorProto) -> TensorProto:
    """onnxruntime takes values from outside only for a tensor that is marked as external."""
    stub = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
    stub.data_location = TensorProto.EXTERNAL
    stub.external_data.add(key="location", value="lent")
    return stub


def _in_running_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    writer = {name: at for at, node in enumerate(nodes) for name in node.output}
    after = {
        at: [writer[name] for name in reads(node) if name in writer]
        for at, node in enumerate(nodes)
    }
    if all(earlier < at for at, waits in after.items() for earlier in waits):
        return list(nodes)
    try:
        return [nodes[at] for at in TopologicalSorter(after).static_order()]
    except CycleError:
        raise RefusalError("invalid_model", "The model's nodes form a cycle.") from None
