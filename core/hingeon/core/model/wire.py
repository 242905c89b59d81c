"""Parse an ONNX file around its large weights, which protobuf would copy and hold for good."""

from collections.abc import Iterator

from google.protobuf.message import DecodeError, Message
from onnx import GraphProto, ModelProto, TensorProto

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
