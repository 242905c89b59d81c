"""Models and datasets: who has them, which jobs use them, and when their bytes go."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import BinaryIO, Self

from hingeon.core.content import Kind, content_hash, upload_id
from hingeon.core.errors import RefusalError
from hingeon.worker.store.blobs import Blobs
from hingeon.worker.store.database import Database, Row, Transaction

_WRITING_SECONDS = 6 * 3600  # A folder that is not an upload by then was left by a dead process.


@dataclass(frozen=True)
class Incoming:
    """Files that have arrived and are not yet stored."""

    kind: Kind
    name: str
    parts: list[str]
    files: list[BinaryIO]
    """The main file, then the parts."""
    sha256: str
    size: int

    @classmethod
    def of(cls, kind: Kind, name: str, file: BinaryIO, parts: Mapping[str, BinaryIO] = {}) -> Self:
        names = sorted(parts)
        files = [file, *(parts[name] for name in names)]
        size = sum(each.seek(0, os.SEEK_END) for each in files)
        return cls(kind, name, names, files, content_hash(file, parts), size)

    @property
    def id(self) -> str:
        return upload_id(self.kind, self.sha256)


class MissingUploadError(RefusalError):
    """The owner has nothing of this id. Whether another owner does is never told."""

    def __init__(self, id_: str) -> None:
        kind = "model" if id_.startswith("model") else "dataset"
        super().__init__(
            f"{kind}_not_found", f"There is no {kind} {id_[:80]!r}. Upload it to /v1/{kind}s first."
        )
        self.id = id_


def write(db: Database, blobs: Blobs, incoming: Incoming) -> str:
    """Store the bytes in a new folder, which stays in the trash until `add` takes it out."""
    with db.write() as tx:
        folder = tx.new_id()
        tx.insert("trash", {"folder": folder, "due_at": tx.now + _WRITING_SECONDS})
    for file in incoming.files:
        file.seek(0)
    try:
        blobs.put(folder, incoming.files)
    except BaseException:
        blobs.delete(folder)
        raise
    return folder


def add(tx: Transaction, owner: str, incoming: Incoming, folder: str | None) -> None:
    """Make sure that the owner has this upload, in `folder` if it is new to them."""
    revive = "UPDATE uploads SET deleted = FALSE, used_at = :now WHERE owner = :owner AND id = :id"
    if tx.run(revive, owner=owner, id=incoming.id, now=tx.now).rowcount:
        return
    if not folder or not tx.run("DELETE FROM trash WHERE folder = :it", it=folder).rowcount:
        raise MissingUploadError(incoming.id)
    tx.insert(
        "uploads",
        {
            "folder": folder,
            "owner": owner,
            "id": incoming.id,
            "kind": incoming.kind,
            "name": incoming.name,
            "sha256": incoming.sha256,
            "size": incoming.size,
            "parts": json.dumps(incoming.parts),
            "kept": False,
            "deleted": False,
            "created_at": tx.now,
            "used_at": tx.now,
        },
    )


def abandon(tx: Transaction, folders: list[str]) -> None:
    """Give up those of these written folders that `add` has not taken."""
    tx.run("UPDATE trash SET due_at = 0 WHERE folder IN :folders", folders=folders)


def get(tx: Transaction, owner: str, id_: str) -> Row:
    query = "SELECT * FROM uploads WHERE owner = :owner AND id = :id AND NOT deleted"
    # A method's option may hold any text, and PostgreSQL refuses to look for a NUL.
    upload = tx.first(query, owner=owner, id=id_) if id_.isprintable() else None
    if upload is None:
        raise MissingUploadError(id_)
    return upload


def page(tx: Transaction, owner: str, kind: Kind, before: str | None, limit: int) -> Sequence[Row]:
    """The newest first. `before` is a folder."""
    return tx.all(
        f"""SELECT * FROM uploads WHERE owner = :owner AND kind = :kind AND NOT deleted
        {"AND folder < :before" if before else ""} ORDER BY folder DESC LIMIT :limit""",
        owner=owner,
        kind=kind,
        before=before,
        limit=limit,
    )


def keep(tx: Transaction, owner: str, id_: str) -> Row:
    """Let an upload outlive the jobs that use it."""
    upload = get(tx, owner, id_)
    tx.run("UPDATE uploads SET kept = TRUE WHERE folder = :folder", folder=upload.folder)
    return upload


def describe(tx: Transaction, folder: str, description: str) -> None:
    query = "UPDATE uploads SET description = :description WHERE folder = :folder"
    tx.run(query, folder=folder, description=description)


def delete(tx: Transaction, owner: str, id_: str) -> None:
    """Hide an upload now. Its bytes go as soon as no unfinished job needs them."""
    folder = get(tx, owner, id_).folder
    tx.run("UPDATE uploads SET deleted = TRUE, kept = FALSE WHERE folder = :folder", folder=folder)
    collect(tx, [folder])


def collect(tx: Transaction, folders: list[str]) -> None:
    """Move to the trash those of these uploads that nothing holds any longer."""
    unheld = tx.column(
        """DELETE FROM uploads WHERE folder IN :folders AND NOT kept AND NOT EXISTS (
            SELECT 1 FROM pins JOIN jobs ON jobs.id = pins.job_id
            WHERE pins.folder = uploads.folder AND (jobs.finished_at IS NULL OR NOT uploads.deleted)
        ) RETURNING folder""",
        folders=folders,
    )
    tx.insert("trash", *({"folder": folder, "due_at": 0} for folder in unheld))


def empty_trash(db: Database, blobs: Blobs) -> None:
    """Remove the bytes first and the row second, so that a crash between leaves no orphan."""
    with db.read() as tx:
        due = tx.column("SELECT folder FROM trash WHERE due_at <= :now LIMIT 100", now=tx.now)
    for folder in due:
        blobs.delete(folder)
    if due:
        with db.write() as tx:
            tx.run("DELETE FROM trash WHERE folder IN :due", due=due)
