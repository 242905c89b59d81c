"""JAX on one thread of the processor, keeping each tensor's own precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import jax

Tensor = Any
"""A JAX array, a tracer of one, or a NumPy constant."""


@contextmanager
def settings() -> Iterator[None]:
    """Scoped, so that a caller's own use of JAX stays as it was."""
    with jax.enable_x64(True), jax.default_device(_processor()):
        yield


@cache
def _processor() -> Any:
    """XLA sizes its thread pool once, when the first device is asked for."""
    ours = "PJRT_NPROC" not in os.environ
    os.environ.setdefault("PJRT_NPROC", "1")
    try:
        return jax.devices("cpu")[0]
    finally:
        if ours:
            del os.environ["PJRT_NPROC"]
