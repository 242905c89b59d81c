"""From uploaded bytes to one self-contained model."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath

import onnx
from google.protobuf.message import DecodeError, Message

from hingeon.core.errors import RefusalError, listing

File = Path | bytes

_LOOKALIKES = {
    b"\x80": "a Python pickle",
    b"PK": "a zip archive, such as a PyTorch or Keras checkpoint",
    b"\x89HDF": "an HDF5 file",
    b"\x1f\x8b": "a gzip archive",
    b"{": "JSON",
    b"version https://git-lfs": "a Git LFS pointer",
}


def parse(file: File) -> onnx.ModelProto:
    """Read a model, leaving any external weights unresolved."""
    content = _content(file)
    try:
        proto = onnx.ModelProto.FromString(content)
    except DecodeError:
        proto = onnx.ModelProto()
    if not proto.graph.output:
        kinds = [kind for magic, kind in _LOOKALIKES.items() if content.startswith(magic)]
        seen = f"it looks like {kinds[0]}" if kinds else "it may be cut short, or another format"
        raise RefusalError(
            "invalid_model",
            f"The model file is not ONNX: {seen if content else 'it is empty'}. "
            "Export the model to ONNX and send that file.",
        )
    return proto


def external_tensors(message: Message) -> Iterator[tuple[onnx.TensorProto, dict[str, str]]]:
    """Each tensor whose values lie in another file, wherever it is, with its stated place."""
    if isinstance(message, onnx.TensorProto):
        if message.data_location == onnx.TensorProto.EXTERNAL:
            yield message, {"location": ""} | {e.key: e.value for e in message.external_data}
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for child in [value] if isinstance(value, Message) else value:
                yield from external_tensors(child)


def weights_beside(model: Path) -> dict[str, Path]:
    """The weights files that a model names. It chooses the names, so none may leave its folder."""
    folders = model.parent.resolve(), model.resolve().parent  # These differ for a linked model.
    named = {model.parent / place["location"] for _, place in external_tensors(parse(model))}
    return {
        file.name: file
        for file in sorted(named)
        if file.is_file() and any(map(file.resolve().is_relative_to, folders))
    }


def embed_weights(proto: onnx.ModelProto, parts: Mapping[str, File]) -> None:
    """Fill external tensors from `parts` alone, so that no model can name a file of ours."""
    contents = {_file_name(name): _content(file) for name, file in parts.items()}
    for tensor, place in external_tensors(proto):
        name = _file_name(place["location"])
        if name not in contents:
            raise RefusalError(
                "missing_model_data",
                f"The model keeps its weights in {name!r}. Send that file, under that name, as "
                f"`model_data`." + (f" Sent: {listing(contents)}." if contents else ""),
            )
        content = contents[name]
        offset, length = place.get("offset", "0"), place.get("length", "0")
        if not (offset + length).isdecimal() or int(offset or 0) + int(length or 0) > len(content):
            raise RefusalError(
                "invalid_model",
                f"{name!r} does not hold the weights {tensor.name!r} where the model says: "
                "it is cut short, or belongs to another export.",
            )
        start = int(offset or 0)
        tensor.raw_data = content[start : start + (int(length or 0) or len(content))]
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]


def _content(file: File) -> bytes:
    return file if isinstance(file, bytes) else file.read_bytes()


def _file_name(location: str) -> str:
    return PureWindowsPath(location).name  # Windows paths split at both kinds of slash.
