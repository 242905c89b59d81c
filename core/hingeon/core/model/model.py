"""A loaded model."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType

import onnx
from onnx import ValueInfoProto, helper

from hingeon.core.errors import RefusalError
from hingeon.core.memo import Memo
from hingeon.core.model.files import File, read_graph
from hingeon.core.model.graph import Graph, Port, every_node
from hingeon.core.model.session import Session
from hingeon.core.model.simplify import simplify
from hingeon.core.results import ModelDescription, TensorDescription


class Model:
    """A graph whose outputs are plain tensors, with all that has been worked out about it."""

    def __init__(self, graph: Graph) -> None:
        nodes = [*graph.nodes, *(node for body in graph.proto.functions for node in body.node)]
        self.operators = Counter(node.op_type for node in every_node(nodes))
        simplified = simplify(graph)
        self.graph = simplified.graph
        self.outputs = simplified.outputs
        self.class_indices = simplified.class_indices
        self.classes = simplified.classes
        self.inputs = {port.name: _port(port) for port in self.graph.inputs}
        if not self.inputs:
            raise RefusalError("invalid_model", "The model has no inputs.")
        self.memo = Memo()
        """What depends on the model alone, such as its parsed trees."""
        self.last_read = Memo(most=1)
        """The last table, as this model's inputs."""

    def __getstate__(self) -> dict[str, object]:
        """Another process works out the rest again."""
        state = {name: value for name, value in vars(self).items() if name != "session"}
        return state | {"memo": Memo(), "last_read": Memo(most=1)}

    @cached_property
    def session(self) -> Session:
        return Session(self.graph, self.inputs, self.outputs)

    def describe(self) -> ModelDescription:
        """What the file declares. Refuses a model that onnxruntime cannot load."""
        _ = self.session
        proto = self.graph.proto
        return ModelDescription(
            inputs=[_described(port) for port in self.graph.inputs],
            outputs=[_described(port) for port in proto.graph.output],
            classes=self.classes,
            producer=f"{proto.producer_name} {proto.producer_version}".strip(),
            opsets={opset.domain or "ai.onnx": opset.version for opset in proto.opset_import},
            operators=dict(self.operators),
        )


def load_model(source: File, parts: Mapping[str, File] = MappingProxyType({})) -> Model:
    """Load an ONNX file. `parts` holds its external weights, by file name."""
    return Model(read_graph(source, parts))


def _port(declared: ValueInfoProto) -> Port:
    tensor = declared.type.tensor_type
    known = tensor.elem_type in helper.get_all_tensor_dtypes()
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type) if known else None
    if dtype is None or dtype.kind not in "biufO" or dtype.type.__module__ != "numpy":
        raise RefusalError(
            "unsupported_model",
            f"Input {declared.name!r} is a {_described(declared).type}, which a table cannot "
            "fill. Export the model with tensors of numbers or strings as its inputs.",
        )
    if not tensor.HasField("shape"):
        return Port(dtype, None)
    return Port(
        dtype, tuple(axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim)
    )


def _described(declared: ValueInfoProto) -> TensorDescription:
    kind = declared.type.WhichOneof("value") or "unknown"
    if kind != "tensor_type":
        return TensorDescription(name=declared.name, type=kind.removesuffix("_type"), shape=None)
    tensor = declared.type.tensor_type
    names = {number: name.lower() for name, number in onnx.TensorProto.DataType.items()}
    return TensorDescription(
        name=declared.name,
        type=names.get(tensor.elem_type, "unknown"),
        shape=[axis.dim_value or axis.dim_param or None for axis in tensor.shape.dim]
        if tensor.HasField("shape")
        else None,
    )
