"""A file's bytes and text, unpacked within the limit."""

import gzip
import io
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

import charset_normalizer
import pyarrow as pa

from hingeon.core.errors import RefusalError
from hingeon.core.limits import Limits

LONGEST_LINE = 2**26

_CHUNK = 2**18
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DAMAGE = (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile, pa.ArrowException)


@contextmanager
def refusing_damage(kind: str, *also: type[BaseException]) -> Iterator[None]:
    """Turn a parser's failure into a refusal. Its own message may hold a path, so it is dropped."""
    try:
        yield
    except (RefusalError, MemoryError):
        raise
    except (*_DAMAGE, *also) as error:
        raise RefusalError(
            "damaged_table", f"The {kind} file is damaged or cut short. Save and send it again."
        ) from error


def open_bytes(path: Path) -> IO[bytes]:
    """Open a file, through gzip if it is gzipped."""
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if gzipped else path.open("rb")


def enforce_unpacked(limits: Limits, size: int) -> None:
    """Refuse a table that takes, or is about to take, too many bytes unpacked."""
    limits.enforce("max_unpacked_bytes", size, "Bytes in the unpacked table")


@dataclass(frozen=True)
class TextFile:
    """A text file, gzipped or not, whose size is within the limit and whose encoding is known."""

    path: Path
    encoding: str

    @classmethod
    def survey(cls, path: Path, limits: Limits, encoding: str | None) -> "TextFile":
        """Measure the file, and tell its encoding from the first chunk that is not ASCII."""
        telling = b""
        with open_bytes(path) as file:
            while chunk := file.read(_CHUNK):
                if not telling and not chunk.isascii():
                    # End on a whole character, in UTF-8 and UTF-16 alike.
                    telling = chunk
                    for _ in range(_CHUNK // 64):
                        if telling[-2:].isascii():
                            break
                        telling += file.read(2)
                enforce_unpacked(limits, file.tell())
        if telling and not encoding:
            # Cells are not prose: scored as such, UTF-8's `−2` loses to cp1252's mojibake.
            # So the scores play no part, and the first encoding that fits is taken.
            fits = charset_normalizer.from_bytes(
                telling, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
            )
            if not fits:
                raise _undecodable("UTF-8, UTF-16 or cp1252")
            encoding = min((fit.encoding for fit in fits), key=_ENCODINGS.index)
        return cls(path, encoding or "utf_8")

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        """The text without a byte-order mark, and with every kind of line end as a line feed."""
        with open_bytes(self.path) as file:
            try:
                text = io.TextIOWrapper(file, self.encoding)
            except (LookupError, ValueError):
                raise RefusalError(
                    "wrong_encoding",
                    f"`encoding` is {self.encoding!r}, which is not a text encoding. "
                    "Use a name such as utf-8, cp1250 or shift_jis.",
                ) from None
            try:
                if text.read(1) != "\ufeff":
                    text.seek(0)
                yield text
            except UnicodeError:
                raise _undecodable(self.encoding) from None


def lines(text: IO[str]) -> Iterator[str]:
    """The remaining lines, refusing one so long that it cannot be a row."""
    while line := text.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            raise RefusalError(
                "limit_exceeded",
                f"The table has a line of more than {LONGEST_LINE:,} characters, the limit. "
                "Put each row on a line of its own.",
            )
        yield line


def _undecodable(tried: str) -> RefusalError:
    return RefusalError(
        "wrong_encoding",
        f"The table is not text in {tried}. Save it as UTF-8, or name its `encoding`.",
    )
