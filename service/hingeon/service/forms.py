"""Request bodies: a JSON document, or a multipart form of files and fields."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from hingeon.core.content import Kind
from hingeon.core.errors import RefusalError, listing
from hingeon.service import fields
from hingeon.service.routes.common import Backend
from hingeon.service.schemas import JobRequest
from hingeon.worker.errors import UnavailableError
from hingeon.worker.settings import Settings
from hingeon.worker.store.blobs import Blobs
from hingeon.worker.store.uploads import Incoming

JSON = "application/json"
MULTIPART = "multipart/form-data"

_FILE_PARTS = ("model", "model_data", "data")
_MOST_FILES = 1_000
_FIRST_FILES, _LARGE_BYTES = 4, 2**23
_MOST_FIELDS = 250_000


@dataclass
class Form:
    """What a body held. The methods hash and parse, so they belong in a thread."""

    spec: bytes | None = None
    texts: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    files: dict[str, list[UploadFile]] = field(default_factory=lambda: defaultdict(list))

    def only(self, *allowed: str) -> None:
        """Refuse a body that lacks the first of these parts, or has others."""
        given = [*self.texts, *self.files, *(["spec"] if self.spec is not None else [])]
        if allowed[0] not in given or not set(given) <= set(allowed):
            raise RefusalError(
                "invalid_request",
                f"Send the file as -F {allowed[0]}=@FILE. This route takes only "
                f"{listing(allowed)}, and got {listing(given) or 'nothing'}.",
            )

    def model(self) -> Incoming | None:
        parts = {_name(part): part.file for part in self.files.get("model_data", [])}
        if len(parts) < len(self.files.get("model_data", [])):
            raise RefusalError("invalid_request", "Two `model_data` files have the same name.")
        if parts and "model" not in self.files:
            raise RefusalError("invalid_request", "`model_data` must come with its `model` file.")
        return self._incoming("model", "model", parts)

    def data(self) -> Incoming | None:
        return self._incoming("data", "dataset", {})

    def request(self) -> JobRequest:
        spec = {} if self.spec is None else fields.parse_json(self.spec, "The request")
        if self.texts and isinstance(spec, dict):
            if twice := spec.keys() & self.texts.keys():
                message = f"{listing(sorted(twice))} is both in `spec` and a form field. Give one."
                raise RefusalError("invalid_request", message)
            spec |= fields.from_texts(self.texts)
        return fields.validated(spec)

    def _incoming(self, part: str, kind: Kind, parts: dict[str, Any]) -> Incoming | None:
        match self.files.get(part, []):
            case []:
                return None
            case [file]:
                return Incoming.of(kind, _name(file), file.file, parts)
        raise RefusalError("invalid_request", f"Send one `{part}` file, not several.")


class _Parser(MultiPartParser):
    """Starlette bounds each text field. This bounds them all together, as they stay in memory."""

    spool_max_size = 2**18
    settings: Settings
    blobs: Blobs
    _text_bytes = 0

    def on_headers_finished(self) -> None:
        """A large body's first files arrive where storage can take them without a copy."""
        super().on_headers_finished()
        large = int(self.headers.get("content-length", 0)) > _LARGE_BYTES
        if large and (part := self._current_part.file) and self._current_files <= _FIRST_FILES:
            part.file.close()
            part.file = self.blobs.landing()
            self._files_to_close_on_error.append(part.file)  # type: ignore[arg-type]

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._current_part.file is None:
            self._text_bytes += end - start
            _bound_options(self._text_bytes, self.settings)
        super().on_part_data(data, start, end)


@asynccontextmanager
async def read(request: Request, backend: Backend, types: Collection[str]) -> AsyncIterator[Form]:
    """Receive the whole body. Files go to nameless temporary files, which end with the block."""
    settings = backend.settings
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type not in types:
        raise RefusalError(
            "unsupported_media_type",
            f"Send the body as {' or '.join(types)}. With curl, use -F for files and fields"
            f"{', or --json' if JSON in types else ''}.",
        )
    if media_type == JSON:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            _bound_options(len(body), settings)
        yield Form(bytes(body))
        return
    parser = _Parser(
        request.headers,
        request.stream(),
        max_files=_MOST_FILES,
        max_fields=_MOST_FIELDS,
        max_part_size=settings.max_options_bytes,
    )
    parser.settings, parser.blobs = settings, backend.blobs
    try:
        parts = await parser.parse()
    except MultiPartException as error:
        raise RefusalError("malformed_request", error.message) from None
    except OSError as error:
        raise UnavailableError("storage", error) from error
    try:
        yield await _sorted(parts.multi_items(), settings)
    finally:
        await parts.close()


async def _sorted(parts: list[tuple[str, str | UploadFile]], settings: Settings) -> Form:
    form = Form()
    for name, part in parts:
        if name == "spec" and form.spec is not None:
            raise RefusalError("invalid_request", "Send one `spec`, not several.")
        if isinstance(part, str):
            if name in _FILE_PARTS:
                message = f"`{name}` must be a file. With curl, write -F {name}=@FILE, with the @."
                raise RefusalError("invalid_request", message)
            if name == "spec":
                form.spec = part.encode()
            else:
                form.texts[name].append(part)
        elif name == "spec":
            _bound_options(part.size or 0, settings)
            form.spec = await part.read()
        elif name in _FILE_PARTS:
            form.files[name].append(part)
        else:
            message = f"A file came as {name[:80]!r}. Files go in {listing(_FILE_PARTS)} or 'spec'."
            raise RefusalError("invalid_request", message)
    return form


def _bound_options(size: int, settings: Settings) -> None:
    if size > settings.max_options_bytes:
        raise RefusalError(
            "upload_too_large",
            f"The request's fields pass the limit of {settings.max_options_bytes:,} bytes. "
            "Send tables as files, or have HINGEON_MAX_OPTIONS_BYTES raised.",
        )


def _name(file: UploadFile) -> str:
    return (file.filename or "").replace("\0", "")[:1024]
