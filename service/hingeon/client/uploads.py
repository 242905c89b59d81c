"""Whatever a caller has, as the files that the service takes. Libraries load only when needed."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

from hingeon.client.records import ProblemError
from hingeon.core.content import Kind, content_hash, upload_id
from hingeon.core.errors import RefusalError

if TYPE_CHECKING:
    from onnx import ModelProto

PathName: TypeAlias = str | PathLike[str]
ModelLike: TypeAlias = "ModelProto | bytes | PathName"
Part = tuple[str, tuple[str, BinaryIO]]


@dataclass(frozen=True)
class Upload:
    """A model with its external weights, or a table."""

    kind: Kind
    name: str
    file: BinaryIO
    weights: Mapping[str, BinaryIO] = field(default_factory=dict)
    target: str | list[str] | None = None
    """The columns that hold labels which were given apart."""

    @cached_property
    def id(self) -> str:
        """What the service will call it."""
        return upload_id(self.kind, content_hash(self.file, self.weights))

    def parts(self) -> list[Part]:
        main = ("model" if self.kind == "model" else "data", (self.name, self.file))
        return [main, *(("model_data", named) for named in self.weights.items())]


@contextmanager
def model_upload(model: ModelLike, model_data: Sequence[PathName]) -> Iterator[Upload]:
    weights = {Path(path).name: Path(path) for path in model_data}
    with ExitStack() as stack:
        file: BinaryIO
        if isinstance(model, str | PathLike):
            from hingeon.core.model.files import weights_beside

            name, file = Path(model).name, stack.enter_context(Path(model).open("rb"))
            with _as_problem():
                weights = weights or weights_beside(Path(model))
        else:
            content = model if isinstance(model, bytes) else model.SerializeToString()
            name, file = "model.onnx", io.BytesIO(content)
        opened = {each: stack.enter_context(path.open("rb")) for each, path in weights.items()}
        yield Upload("model", name, file, opened)


@contextmanager
def data_upload(data: Any, y: Any) -> Iterator[Upload]:
    if isinstance(data, str | PathLike):
        if y is not None:
            raise ProblemError("conflicting_options", "With a file, name its column as `target`.")
        with Path(data).open("rb") as file:
            yield Upload("dataset", Path(data).name, file)
        return

    from hingeon.client.tables import write_table

    with TemporaryFile() as written:
        with _as_problem():
            name, target = write_table(written, data, y)
        yield Upload("dataset", name, written, target=target)


@contextmanager
def _as_problem() -> Iterator[None]:
    """What the service would refuse is refused alike here, so callers catch one exception."""
    try:
        yield
    except RefusalError as refusal:
        raise ProblemError(refusal.code, refusal.detail) from None
