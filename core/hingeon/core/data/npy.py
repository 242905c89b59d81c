"""NumPy's .npy and .npz files. Nothing is ever unpickled."""

import math
import struct
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, Final

import numpy as np
from numpy.lib import format as npy

from hingeon.core.data.source import enforce_unpacked, refusing_damage
from hingeon.core.data.tensors import ArrayTable
from hingeon.core.errors import RefusalError
from hingeon.core.limits import Limits

_BAD_HEADER = (SyntaxError, TokenError, TypeError, OverflowError)
_MEMBER_HEADER = struct.Struct("<26xHH")
_WORTH_MAPPING = 2**20
_PRIVATE: Final = "c"  # numba would compile each kernel again for a read-only array.


def open_npy(path: Path, limits: Limits, *, lasting: bool) -> ArrayTable:
    """The file's one array, as `x`, mapped and not read."""
    size = path.stat().st_size
    enforce_unpacked(limits, size)
    with refusing_damage(".npy", *_BAD_HEADER), path.open("rb") as file:
        _check_header(file, "x", size)
        array = np.asarray(np.load(path, mmap_mode=_PRIVATE, allow_pickle=False))
    return ArrayTable({"x": array}, limits=limits, own=lasting)


def open_npz(path: Path, archive: zipfile.ZipFile, limits: Limits, *, lasting: bool) -> ArrayTable:
    """The archive's arrays, under their names. A `lasting` file's are mapped where they can be."""
    arrays, content = {}, np.memmap(path, mode=_PRIVATE).data if lasting else None
    for member in archive.infolist():
        name = member.filename.removesuffix(".npy")
        with refusing_damage(".npz", *_BAD_HEADER), archive.open(member) as file:
            shape, fortran, dtype = _check_header(file, name, member.file_size)
            plain = member.compress_type == zipfile.ZIP_STORED and dtype.kind in "biuf"
            if content is not None and plain and member.file_size >= _WORTH_MAPPING:
                values = _stored(content, member)[file.tell() :]
                arrays[name] = np.ndarray(shape, dtype, values, order="F" if fortran else "C")
            else:
                file.seek(0)
                arrays[name] = npy.read_array(file, allow_pickle=False)
    return ArrayTable(arrays, limits=limits, own=True)


def _stored(content: memoryview, member: zipfile.ZipInfo) -> memoryview:
    """An uncompressed member's bytes, which follow its header, name and extra field."""
    lengths = _MEMBER_HEADER.unpack_from(content, member.header_offset)
    found = content[member.header_offset + _MEMBER_HEADER.size + sum(lengths) :][: member.file_size]
    if zlib.crc32(found) != member.CRC:
        raise zipfile.BadZipFile
    return found


def _check_header(file: IO[bytes], name: str, size: int) -> tuple[tuple[int, ...], bool, Any]:
    """Refuse pickled objects, and a shape that the `size` bytes stored cannot fill."""
    major, _ = npy.read_magic(file)
    read = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    shape, fortran, dtype = read(file)
    if dtype.hasobject:
        raise RefusalError(
            "unsupported_table",
            f"The array {name!r} holds pickled Python objects, which are never loaded. "
            "Save it with a numeric or string dtype, for example after `.astype(str)`.",
        )
    if min(shape, default=0) < 0 or math.prod(shape) * max(dtype.itemsize, 1) > size:
        raise EOFError
    return shape, fortran, dtype
