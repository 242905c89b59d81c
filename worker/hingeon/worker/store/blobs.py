"""Uploaded bytes. Each upload is a folder of numbered files, so no user's text is ever a path."""

import io
import os
import shutil
import socket
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO
from urllib.parse import unquote, urlsplit

import psutil
from obstore.exceptions import BaseError
from obstore.store import S3Store

from hingeon.core.arrays import spans
from hingeon.worker.errors import UnavailableError
from hingeon.worker.settings import Settings

_PART_BYTES = 8 * 2**20  # The client gives each request 30 seconds, its body included.


class Blobs(ABC):
    """Every method raises `UnavailableError` when the disk or the server fails."""

    def landing(self) -> BinaryIO:
        """A nameless file for a large upload to arrive in. It ends when it is closed."""
        return TemporaryFile()

    @abstractmethod
    def put(self, folder: str, files: Sequence[BinaryIO]) -> None:
        """Store files durably. Each is given at its start."""

    @abstractmethod
    def paths(self, folder: str, count: int) -> list[Path] | None:
        """Local paths of a folder's files, or None if they are gone."""

    @abstractmethod
    def delete(self, folder: str) -> None: ...

    @abstractmethod
    def check(self) -> None:
        """Prove that a file can be stored."""

    @abstractmethod
    def drop_copies(self, in_use: Callable[[str], bool]) -> None:
        """Remove the local copies that `paths` made, apart from those of folders in use."""


def open_blobs(settings: Settings) -> Blobs:
    if not settings.storage_url:
        return Folder(settings.local("uploads"))
    url = settings.storage_url.get_secret_value()
    if url.startswith("s3://"):
        return Bucket(url, settings.local("copies"))
    return Folder(Path(unquote(urlsplit(url).path)))


@contextmanager
def _reaching_storage() -> Iterator[None]:
    try:
        yield
    except (OSError, BaseError) as error:
        raise UnavailableError("storage", str(error).partition("\n")[0]) from error


class _Landing(io.BufferedRandom):
    """A nameless file that can be given a name, which spares a copy. Only Linux has such."""

    def __init__(self, folder: Path) -> None:
        super().__init__(io.FileIO(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "r+"))

    def name_as(self, path: Path) -> None:
        self.flush()
        # Python follows a link, as this is, only if it is given some `dir_fd`, here unused.
        os.link(f"/proc/self/fd/{self.fileno()}", path, src_dir_fd=self.fileno())


class Folder(Blobs):
    """A local folder or a shared volume. Runners read the files where they lie."""

    def __init__(self, root: Path) -> None:
        self._root = root
        with _reaching_storage():
            root.mkdir(parents=True, exist_ok=True)

    def landing(self) -> BinaryIO:
        with suppress(AttributeError, OSError):  # Network volumes have none either.
            return _Landing(self._root)
        return super().landing()

    @_reaching_storage()
    def put(self, folder: str, files: Sequence[BinaryIO]) -> None:
        home = self._root / folder
        home.mkdir()
        for number, file in enumerate(files):
            if isinstance(file, _Landing):
                with suppress(OSError):  # Some volumes allow no links.
                    file.name_as(home / str(number))
                    continue
            with (home / str(number)).open("wb") as stored:
                shutil.copyfileobj(file, stored, 2**20)
        for path in (*home.iterdir(), home, self._root):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    @_reaching_storage()
    def paths(self, folder: str, count: int) -> list[Path] | None:
        self._root.stat()  # A volume that is away is an outage, not a lost file.
        paths = [self._root / folder / str(number) for number in range(count)]
        return paths if all(path.exists() for path in paths) else None

    @_reaching_storage()
    def delete(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / folder)

    @_reaching_storage()
    def check(self) -> None:
        with TemporaryFile(dir=self._root) as probe:
            probe.write(b"ready")

    def drop_copies(self, in_use: Callable[[str], bool]) -> None:
        """There are none."""


class Bucket(Blobs):
    """S3 or a server like it, reached by the usual `AWS_*` variables."""

    def __init__(self, url: str, copies: Path) -> None:
        with _reaching_storage():
            self._store = S3Store.from_url(
                url, retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=5)}
            )
        self._copies = copies / socket.gethostname() / str(os.getpid())
        self._copying: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    @_reaching_storage()
    def put(self, folder: str, files: Sequence[BinaryIO]) -> None:
        for number, file in enumerate(files):
            self._store.put(f"{folder}/{number}", file, chunk_size=_PART_BYTES, max_concurrency=2)

    @_reaching_storage()
    def paths(self, folder: str, count: int) -> list[Path] | None:
        paths = [self._copies / folder / str(number) for number in range(count)]
        with self._copying[folder]:
            for path in paths:
                if not path.exists() and not self._download(f"{folder}/{path.name}", path):
                    return None
        return paths

    def _download(self, key: str, path: Path) -> bool:
        try:
            size = self._store.head(key)["size"]
        except FileNotFoundError:
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".part")
        with partial.open("wb") as copy:
            for part in spans(size, _PART_BYTES):
                copy.write(self._store.get_range(key, start=part.start, end=part.stop))
        partial.rename(path)
        return True

    @_reaching_storage()
    def delete(self, folder: str) -> None:
        self._store.delete([entry["path"] for page in self._store.list(folder) for entry in page])

    @_reaching_storage()
    def check(self) -> None:
        self._store.put("ready", b"ready")

    def drop_copies(self, in_use: Callable[[str], bool]) -> None:
        for process in self._copies.parent.glob("*"):
            if not psutil.pid_exists(int(process.name)):
                shutil.rmtree(process, ignore_errors=True)
        for copy in self._copies.glob("*"):
            if in_use(copy.name):
                continue
            with self._copying[copy.name]:
                if not in_use(copy.name):  # A runner may have taken it up meanwhile.
                    shutil.rmtree(copy, ignore_errors=True)
