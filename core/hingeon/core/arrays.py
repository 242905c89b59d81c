"""Names for the arrays that pass between modules."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Arrays = dict[str, Array]


def spans(stop: int, size: int, start: int = 0) -> Iterator[slice]:
    """Cut `range(start, stop)` into consecutive slices of at most `size`."""
    size = max(size, 1)
    return (slice(at, min(at + size, stop)) for at in range(start, stop, size))
