"""Read and write ONNX around its large parts, which protobuf would copy and hold for good."""

from collections.abc import Iterable, Iterator

from google.protobuf.message import DecodeError, Message
from onnx import GraphProto, ModelProto, NodeProto, TensorProto

LARGE_BYTES = 2**18
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # By wire type. ONNX uses no others.


def parse_around_weights(content: memoryview) -> tuple[ModelProto, dict[int, memoryview]]:
    """The model, and the `raw_data` that was left out of it, by the initializer's position."""
    model, left_out = ModelProto(), {}
    for graph in _merge_around(model, content, ModelProto.GRAPH_FIELD_NUMBER):
        for stored in _merge_around(model.graph, graph, GraphProto.INITIALIZER_FIELD_NUMBER):
            tensor = model.graph.initializer.add()
            for raw in _merge_around(tensor, stored, TensorProto.RAW_DATA_FIELD_NUMBER):
                left_out[len(model.graph.initializer) - 1] = raw
    return model, left_out


def serialized_with(model: ModelProto, nodes: Iterable[NodeProto]) -> bytes:
    """The model with these nodes added. A reader merges a field that comes twice, as the graph."""
    pieces = []
    for content in (node.SerializeToString() for node in nodes):
        pieces += [_heading(GraphProto.NODE_FIELD_NUMBER, len(content)), content]
    heading = _heading(ModelProto.GRAPH_FIELD_NUMBER, sum(map(len, pieces)))
    return b"".join([model.SerializeToString(), heading, *pieces])


def _heading(number: int, size: int) -> bytes:
    """What goes before so many bytes of a field whose number is below 16."""
    *low, high = (size >> shift & 127 for shift in range(0, size.bit_length() or 1, 7))
    return bytes([number << 3 | _SIZED, *(part | 128 for part in low), high])


def _merge_around(message: Message, content: memoryview, number: int) -> Iterator[memoryview]:
    """Merge `content` into `message` in order, but yield each large value of the field `number`."""
    merged = at = 0
    while len(content) - at > LARGE_BYTES:
        start = at
        tag, at = _varint(content, at)
        if tag & 7 in _FIXED_BYTES:
            at += _FIXED_BYTES[tag & 7]
        elif tag & 7 == _VARINT:
            _, at = _varint(content, at)
        elif tag & 7 == _SIZED:
            size, at = _varint(content, at)
            at += size
            if tag >> 3 == number and size >= LARGE_BYTES and at <= len(content):
                message.MergeFromString(content[merged:start])  # type: ignore[arg-type]
                yield content[at - size : at]
                merged = at
        else:
            break
    message.MergeFromString(content[merged:])  # type: ignore[arg-type]


def _varint(content: memoryview, at: int) -> tuple[int, int]:
    """A number of seven bits a byte, and where it ends."""
    value = 0
    for count, byte in enumerate(content[at : at + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, at + count + 1
    raise DecodeError
