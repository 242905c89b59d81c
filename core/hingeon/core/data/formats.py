"""Tell a file's format from its content."""

import re
import zipfile
from pathlib import Path

from hingeon.core.data.delimited import DelimitedTable
from hingeon.core.data.npy import open_npy, open_npz
from hingeon.core.data.parquet import ParquetTable
from hingeon.core.data.records import OPENING, RecordTable
from hingeon.core.data.sheets import SheetTable
from hingeon.core.data.source import TextFile, enforce_unpacked, open_bytes, refusing_damage
from hingeon.core.data.table import Table
from hingeon.core.errors import RefusalError, listing
from hingeon.core.limits import Limits

_MISTAKES = {
    # The first three can be met here only inside a gzip file.
    rb"PAR1|\x93NUMPY|PK\x03\x04": "gzipped, which only CSV, TSV and JSON may be",
    rb"\x1f\x8b": "gzipped twice",
    rb"\xd0\xcf\x11\xe0": "an old Excel workbook (.xls), or one with a password",
    rb"\x80[\x02-\x05]": "a Python pickle, which is never loaded",
    rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]": "an ONNX model, not its data",
    rb"ARROW1|FEA1": "an Arrow (Feather) file",
    rb"\x89HDF": "an HDF5 file",
    rb"SQLite format": "an SQLite database",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed, but not with gzip",
    rb".{257}ustar[\x00 ]": "a tar archive",
    rb"version https://git-lfs": "a Git LFS pointer, not the data that it stands for",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|table>)": "a web page or XML",
}
_ZIPPED_MISTAKES = {
    "xl/workbook.bin": "a binary Excel workbook (.xlsb)",
    "content.xml": "an OpenDocument file",
    "word/document.xml": "a Word document",
    "data.pkl": "a PyTorch pickle, which is never loaded",
}


def open_table(
    path: Path, *, limits: Limits, encoding: str | None = None, lasting: bool = False
) -> Table:
    """Open a dataset and learn its column names. `encoding` applies to text formats.

    A `lasting` file never changes, so a model may read its arrays where they lie.
    """
    with path.open("rb") as file:
        magic = file.read(6)
    if magic.startswith(b"PAR1"):
        return ParquetTable(path, limits)
    if magic == b"\x93NUMPY":
        return open_npy(path, limits, lasting=lasting)
    if magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        # zipfile raises RuntimeError for a password or an unknown compression method.
        with refusing_damage("zip, xlsx or .npz", RuntimeError), zipfile.ZipFile(path) as archive:
            return _open_zip(path, archive, limits, lasting)
    return _open_text(path, limits, encoding)


def _open_zip(path: Path, archive: zipfile.ZipFile, limits: Limits, lasting: bool) -> Table:
    # zipfile stops at a member's declared size, so one that declares too little fails its checksum.
    enforce_unpacked(limits, sum(member.file_size for member in archive.infolist()))
    names = archive.namelist()
    if "xl/workbook.xml" in names:
        return SheetTable(path, archive, limits)
    if {"indptr.npy", "format.npy"} <= set(names):
        raise _unsupported("a SciPy sparse matrix")
    if names and all(name.endswith(".npy") for name in names):
        return open_npz(path, archive, limits, lasting=lasting)
    for ending, what in _ZIPPED_MISTAKES.items():
        if any(name.endswith(ending) for name in names):
            raise _unsupported(what)
    raise _unsupported(f"a zip archive of {listing(names, 3) or 'nothing'}")


def _open_text(path: Path, limits: Limits, encoding: str | None) -> Table:
    with refusing_damage("gzip"):
        with open_bytes(path) as stream:
            head = stream.read(512)
        for pattern, what in _MISTAKES.items():
            if re.match(pattern, head, re.DOTALL):
                raise _unsupported(what)
        file = TextFile.survey(path, limits, encoding)
    with file.open() as text:
        opening = text.read(512)
    if "\0" in opening.partition("\n")[0]:
        raise _unsupported("not text, unless it is UTF-16 or UTF-32 and needs `encoding` to say so")
    return RecordTable(file, limits) if OPENING.match(opening) else DelimitedTable(file, limits)


def _unsupported(what: str) -> RefusalError:
    return RefusalError(
        "unsupported_table",
        f"The data file is {what}. Send the table as CSV, TSV, Parquet, xlsx, JSON records, "
        "JSON Lines, .npy or .npz.",
    )
