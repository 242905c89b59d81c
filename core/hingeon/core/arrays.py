"""Names for the arrays that pass between modules."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Arrays = dict[str, Array]


def spans(stop: int, size: int, start: int = 0) -> Iterator[slice]:
    """Cut `range(start, stop)` into consecutive slices of at most `size`."""
    size = max(size, 1)
    return (slice(at, min(at + size, stop)) for at in range(start, stop, size))


def even_spans(count: int, most: int) -> Iterator[slice]:
    """Cut `range(count)` into the fewest slices of at most `most`, all of about one size."""
    return spans(count, math.ceil(count / max(math.ceil(count / max(most, 1)), 1)))


def grouped(groups: Array, count: int) -> tuple[Array, Array]:
    """`order` and `starts`, where group g of `count` lies at `order[starts[g] : starts[g + 1]]`."""
    order = np.argsort(groups, kind="stable")
    return order, np.searchsorted(groups[order], np.arange(count + 1))


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    """Zeros that start at a cache line, so that a kernel's vectors never straddle two."""
    size = math.prod(shape)
    spare = np.zeros(size + 64, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + size].reshape(shape)


def aligned_copy(values: Array) -> Array:
    """In C order."""
    copy = aligned_zeros(values.shape, values.dtype)
    copy[...] = values
    return copy


def as_lists(values: Array) -> Any:
    """Nested lists, with None for what JSON cannot hold: NaN and infinity."""
    if values.dtype.kind == "f" and (gaps := ~np.isfinite(values)).any():
        return np.where(gaps, None, values).tolist()  # type: ignore[call-overload]
    return values.tolist()


def thinned(values: Array, most: int) -> Array:
    """Every so many rows, `most` at most, without a copy."""
    return values[:: len(values) // most + 1]


def maxima(values: Array) -> Array:
    """Along the last axis, which is so short that NumPy's own reduction takes ten times longer."""
    return np.asarray(reduce(np.maximum, np.moveaxis(values, -1, 0)))
