"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

unsigned = np.uint64
"""An index of this type spares numba its check for negative ones."""


def kernel(function: Function) -> Function:
    """Compile with numba, cached on disk. Never `parallel`: that aborts after a fork."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A kernel's helper that is too short to be worth a call. Keep it in the kernel's file."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))
