"""From uploaded bytes to one self-contained graph."""

import math
import mmap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import numpy as np
from google.protobuf.message import DecodeError, Message
from onnx import ModelProto, TensorProto, helper, numpy_helper

from hingeon.core.arrays import Array, Arrays, aligned_copy
from hingeon.core.errors import RefusalError, listing
from hingeon.core.model.graph import Graph
from hingeon.core.model.wire import LARGE_BYTES, parse_around_weights

File = Path | bytes

_LOOKALIKES = {
    b"\x80": "a Python pickle",
    b"PK": "a zip archive, such as a PyTorch or Keras checkpoint",
    b"\x89HDF": "an HDF5 file",
    b"\x1f\x8b": "a gzip archive",
    b"{": "JSON",
    b"version https://git-lfs": "a Git LFS pointer",
}
_HELD_APART = {
    kind: helper.tensor_dtype_to_np_dtype(kind)
    for kind in map(TensorProto.DataType.Value, ("FLOAT", "DOUBLE", "FLOAT16", "INT8", "UINT8"))
}


def read_graph(source: File, parts: Mapping[str, File]) -> Graph:
    """External tensors are filled from `parts` alone, so that no model can name a file of ours."""
    proto, left_out = _parse(source)
    files = {_file_name(name): _content(file) for name, file in parts.items()}
    weights: Arrays = {}
    for at, tensor in enumerate(proto.graph.initializer):
        raw = _take_external(tensor, files) if _is_external(tensor) else left_out.get(at)
        weights.pop(tensor.name, None)  # Of two with one name, the later counts.
        if (values := _large_values(tensor, raw)) is not None:
            weights[tensor.name] = values
        elif raw is not None:
            tensor.raw_data = bytes(raw)
    for tensor in _external_tensors(proto):
        tensor.raw_data = bytes(_take_external(tensor, files))
    return Graph(proto, weights)


def weights_beside(model: Path) -> dict[str, Path]:
    """The weights files that a model names. It chooses the names, so none may leave its folder."""
    folders = model.parent.resolve(), model.resolve().parent  # These differ for a linked model.
    tensors = _external_tensors(_parse(model)[0])
    return {
        file.name: file
        for file in sorted({model.parent / _place(tensor)["location"] for tensor in tensors})
        if file.is_file() and any(map(file.resolve().is_relative_to, folders))
    }


def _parse(file: File) -> tuple[ModelProto, dict[int, memoryview]]:
    content = _content(file)
    with suppress(DecodeError):
        proto, left_out = parse_around_weights(content)
        if proto.graph.output:
            return proto, left_out
    kinds = [kind for magic, kind in _LOOKALIKES.items() if content[: len(magic)] == magic]
    seen = f"it looks like {kinds[0]}" if kinds else "it may be cut short, or another format"
    raise RefusalError(
        "invalid_model",
        f"The model file is not ONNX: {seen if content else 'it is empty'}. "
        "Export the model to ONNX and send that file.",
    )


def _large_values(tensor: TensorProto, raw: memoryview | None) -> Array | None:
    """Aligned, so that neither onnxruntime nor JAX needs a copy of its own."""
    dtype = _HELD_APART.get(tensor.data_type)
    if dtype is None or math.prod(tensor.dims) * dtype.itemsize < LARGE_BYTES:
        return None
    try:
        stated = numpy_helper.to_array(tensor) if raw is None else np.frombuffer(raw, dtype)
        stated = stated.reshape(tensor.dims)
    except ValueError:
        return None  # onnxruntime says what is wrong with it.
    values = aligned_copy(stated)
    values.flags.writeable = False
    return values


def _is_external(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL


def _external_tensors(message: Message) -> Iterator[TensorProto]:
    """Each tensor whose values lie in another file, wherever it is."""
    if isinstance(message, TensorProto):
        if _is_external(message):
            yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for child in [value] if isinstance(value, Message) else value:
                yield from _external_tensors(child)


def _place(tensor: TensorProto) -> dict[str, str]:
    return {"location": ""} | {entry.key: entry.value for entry in tensor.external_data}


def _take_external(tensor: TensorProto, files: Mapping[str, memoryview]) -> memoryview:
    """The tensor's bytes. It then names no file."""
    place = _place(tensor)
    name = _file_name(place["location"])
    if name not in files:
        raise RefusalError(
            "missing_model_data",
            f"The model keeps its weights in {name!r}. Send that file, under that name, as "
            f"`model_data`." + (f" Sent: {listing(files)}." if files else ""),
        )
    content = files[name]
    offset, length = place.get("offset", "0"), place.get("length", "0")
    if not (offset + length).isdecimal() or int(offset or 0) + int(length or 0) > len(content):
        raise RefusalError(
            "invalid_model",
            f"{name!r} does not hold the weights {tensor.name!r} where the model says: "
            "it is cut short, or belongs to another export.",
        )
    tensor.data_location = TensorProto.DEFAULT
    del tensor.external_data[:]
    return content[int(offset or 0) :][: int(length or 0) or None]


def _content(file: File) -> memoryview:
    if isinstance(file, bytes):
        return memoryview(file)
    if file.stat().st_size < LARGE_BYTES:
        return memoryview(file.read_bytes())
    with file.open("rb") as opened:
        return memoryview(mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ))


def _file_name(location: str) -> str:
    return PureWindowsPath(location).name  # Windows paths split at both kinds of slash.
