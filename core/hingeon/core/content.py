"""Uploads are named by their content, so a client can tell what a service holds already."""

import hashlib
import json
from collections.abc import Mapping
from typing import BinaryIO, Literal

Kind = Literal["model", "dataset"]


def content_hash(file: BinaryIO, parts: Mapping[str, BinaryIO]) -> str:
    """The file's SHA-256 or, with parts, that of a JSON list of every file's name and hash."""
    if not parts:
        return _sha256(file)
    manifest = [("", _sha256(file)), *((name, _sha256(parts[name])) for name in sorted(parts))]
    return hashlib.sha256(json.dumps(manifest).encode()).hexdigest()


def upload_id(kind: Kind, sha256: str) -> str:
    return f"{kind}_{sha256[:32]}"


def _sha256(file: BinaryIO) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload, no-any-return]
