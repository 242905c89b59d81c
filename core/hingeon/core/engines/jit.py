"""The one way that kernels are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from hingeon.core.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])

unsigned = np.uint64
"""An index of this type spares numba its check for negative ones."""


def _edition() -> str:
    """Names the source of all kernels. The constants that they read must lie in these files too."""
    texts = map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py")))
    compiled = (text for text in texts if b"from numba" in text or b"engines.jit" in text)
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:12]


_EDITION = _edition()


def kernel(function: Function) -> Function:
    """Compile with numba, cached on disk. Never `parallel`: that aborts after a fork.

    numba would reuse a kernel after an upgrade that changed only what it takes from another file.
    So the edition goes into the name that it is cached under.
    """
    function.__qualname__ += f"_{_EDITION}"
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A kernel's helper that is too short to be worth a call. It neither makes nor returns an
    array, so it need not count references, which takes longer than most helpers do."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", _nrt=False)(function))


@kernel
def aligned(rows: int, columns: int, like: Array) -> Array:
    """`arrays.aligned_zeros` for kernels, with another array's type."""
    spare = np.zeros(rows * columns + 64, like.dtype)
    start = -np.int64(spare.ctypes.data) % 64 // spare.itemsize
    return spare[start : start + rows * columns].reshape(rows, columns)


@kernel
def start() -> None:
    """Has numba set itself up, which otherwise holds up a process's first kernel."""
