"""Maps that are held coarse, and stretched a few rows at a time as they are read."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hingeon.core.arrays import Array, spans

_CACHED_VALUES = 2**17


@dataclass(frozen=True, eq=False)
class Stretched:
    """Stands in for a (rows, places, outputs) array. `np.asarray` gives it, after any choice of
    rows. A row's values do not depend on that choice."""

    coarse: Array
    """(rows, *cells, outputs)."""
    sides: tuple[int, ...]
    """How many places each axis of cells becomes."""

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), math.prod(self.sides), self.coarse.shape[-1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.coarse.dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __len__(self) -> int:
        return len(self.coarse)

    def __getitem__(self, some: slice | Array) -> "Stretched":
        return replace(self, coarse=self.coarse[some])

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        coarse, fine = np.asarray(self.coarse), np.empty(self.shape, self.dtype)
        for rows in spans(len(self), _CACHED_VALUES // math.prod(self.shape[1:])):
            maps = coarse[rows]
            for axis, length in reversed(list(enumerate(self.sides, 1))):
                maps = _along(maps, axis, length)
            fine[rows] = maps.reshape(fine[rows].shape)
        return fine


def _along(maps: Array, axis: int, length: int) -> Array:
    """Linear interpolation between the cells' centres, as in PyTorch and OpenCV."""
    cells = maps.shape[axis]
    centres = ((np.arange(length) + 0.5) * cells / length - 0.5).clip(0, cells - 1)
    before = centres.astype(int)
    share = (centres - before).astype(maps.dtype).reshape(-1, *[1] * (maps.ndim - axis - 1))
    rises = np.diff(maps, axis=axis, append=maps.take([-1], axis))
    return np.asarray(maps.take(before, axis) + rises.take(before, axis) * share)
