"""NumPy's .npy and .npz files. Nothing is ever unpickled."""

import math
import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from hingeon.core.data.source import enforce_unpacked, refusing_damage
from hingeon.core.data.tensors import ArrayTable
from hingeon.core.errors import RefusalError
from hingeon.core.limits import Limits

_BAD_HEADER = (SyntaxError, TokenError, TypeError, OverflowError)


def open_npy(path: Path, limits: Limits) -> ArrayTable:
    """The file's one array, as `x`, mapped and not read."""
    size = path.stat().st_size
    enforce_unpacked(limits, size)
    with refusing_damage(".npy", *_BAD_HEADER), path.open("rb") as file:
        _check_header(file, "x", size)
        array = np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
    return ArrayTable({"x": array}, limits=limits)


def open_npz(archive: zipfile.ZipFile, limits: Limits) -> ArrayTable:
    """The archive's arrays, under their names."""
    arrays = {}
    for member in archive.infolist():
        name = member.filename.removesuffix(".npy")
        with refusing_damage(".npz", *_BAD_HEADER), archive.open(member) as file:
            _check_header(file, name, member.file_size)
            file.seek(0)
            arrays[name] = npy.read_array(file, allow_pickle=False)
    return ArrayTable(arrays, limits=limits, own=True)


def _check_header(file: IO[bytes], name: str, size: int) -> None:
    """Refuse pickled objects, and a shape that the `size` bytes stored cannot fill."""
    major, _ = npy.read_magic(file)
    shape, _, dtype = (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise RefusalError(
            "unsupported_table",
            f"The array {name!r} holds pickled Python objects, which are never loaded. "
            "Save it with a numeric or string dtype, for example after `.astype(str)`.",
        )
    if math.prod(shape) * max(dtype.itemsize, 1) > size:
        raise EOFError
