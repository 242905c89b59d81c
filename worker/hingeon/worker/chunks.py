"""A result's bulk as stored: one run of bytes, cut into chunks, and read only where it is wanted.

The bytes are the length of a head, the head, and then each array that has rows. The head is packed
arrays: those without rows, and "outline", which is JSON that gives each cube's axes and says where
its values are. Rows of text are a JSON value and a comma each, followed by where each one ends.
Stretched maps are stored coarse.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, cast

import numpy as np
from pydantic_core import from_json, to_json

from hingeon.core.arrays import Array, Arrays, spans
from hingeon.core.bulk import ROW, Bulk, Cube
from hingeon.core.stretched import Stretched
from hingeon.worker.packing import pack_arrays, unpack_arrays

Json = dict[str, Any]
Read = Callable[[int, int], Array]
"""The bytes from one place up to another."""

_CHUNK_BYTES = 2**20
_KEPT_CHUNKS = 4
_PLACE = np.dtype("<i8")


def pack(bulk: Bulk, size: int = _CHUNK_BYTES) -> Iterator[bytes]:
    """Chunks of `size` bytes, but for the last."""
    shared: Arrays = {}
    by_row: list[Array] = []
    end = 0

    def place(values: Array) -> int:
        nonlocal end
        by_row.append(values)
        end += values.nbytes
        return end - values.nbytes

    def stored(axes: tuple[str, ...], values: Array) -> Json:
        if isinstance(values, Stretched):
            coarse = {"shape": values.coarse.shape} | stored(axes, values.coarse)
            return {"coarse": coarse, "sides": values.sides}
        if ROW not in axes and values.dtype == object:
            return {"cells": values.ravel().tolist()}
        if ROW not in axes:
            shared[key := str(len(shared))] = values
            return {"array": key}
        if values.dtype != object:
            return {"dtype": values.dtype.str, "at": place(values)}
        lines = [_json(row) + b"," for row in values.tolist()]
        text = place(np.frombuffer(b"".join(lines), np.uint8))
        return {"dtype": "O", "at": place(np.cumsum([text, *map(len, lines)], dtype=_PLACE))}

    def outline(part: Bulk) -> Json:
        cubes = {
            name: {"axes": cube.axes, "shape": cube.values.shape} | stored(*cube)
            for name, cube in part.cubes.items()
        }
        return {"cubes": cubes, "curves": [outline(curve) for curve in part.curves]}

    head = pack_arrays({"outline": np.frombuffer(_json(outline(bulk)), np.uint8), **shared})
    return _cut([np.array(len(head), _PLACE), np.frombuffer(head, np.uint8), *by_row], size)


def unpack(chunk: Callable[[int], bytes]) -> Bulk:
    """From the chunk of each number. Arrays with rows are read by `np.asarray`, after any slice."""
    chunk = lru_cache(_KEPT_CHUNKS)(chunk)
    size, start = len(chunk(0)), _PLACE.itemsize

    def read(first: int, stop: int) -> Array:
        found, at = np.empty(stop - first, np.uint8), 0
        while at < len(found):
            number, skip = divmod(first + at, size)
            count = min(size - skip, len(found) - at)
            found[at : at + count] = np.frombuffer(chunk(number), np.uint8, count, skip)
            at += count
        return found

    body = start + read(0, start).view(_PLACE).item()
    shared = unpack_arrays(read(start, body).tobytes())

    def values(cube: Json) -> Array:
        if "coarse" in cube:
            return cast(Array, Stretched(values(cube["coarse"]), tuple(cube["sides"])))
        if "cells" in cube:
            return np.array(cube["cells"], object).reshape(cube["shape"])
        if "array" in cube:
            return shared[cube["array"]]
        count, *each = cube["shape"]
        rows = _Rows(past_head, cube["at"], np.dtype(cube["dtype"]), range(count), tuple(each))
        return cast(Array, rows)

    def past_head(first: int, stop: int) -> Array:
        return read(body + first, body + stop)

    def filled(outline: Json) -> Bulk:
        cubes = {name: Cube(tuple(c["axes"]), values(c)) for name, c in outline["cubes"].items()}
        return Bulk(cubes, [filled(curve) for curve in outline["curves"]])

    return filled(from_json(shared["outline"].tobytes()))


@dataclass(frozen=True)
class _Rows:
    """Stands in for a stored array."""

    read: Read
    at: int
    dtype: np.dtype[Any]
    rows: range
    each: tuple[int, ...]
    """One row's shape."""

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.each

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: slice | Array) -> "_Rows | Array":
        if isinstance(some, slice):
            return replace(self, rows=self.rows[some])
        runs = np.split(some, np.flatnonzero(np.diff(some) != 1) + 1) if len(some) else []
        return np.concatenate([self[:0], *(self[run[0] : run[-1] + 1] for run in runs)])

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        first, stop = self.rows.start, self.rows.start + len(self)
        if self.dtype != object:
            width = math.prod(self.each) * self.dtype.itemsize
            found = self.read(self.at + first * width, self.at + stop * width)
            return found.view(self.dtype).reshape(self.shape)
        width = _PLACE.itemsize
        ends = self.read(self.at + first * width, self.at + (stop + 1) * width).view(_PLACE)
        lines = self.read(int(ends[0]), int(ends[-1]))[:-1]
        return np.array(from_json(b"[%b]" % lines.data), object).reshape(self.shape)


def _json(value: object) -> bytes:
    return to_json(value, inf_nan_mode="null", fallback=lambda scalar: scalar.item())


def _cut(arrays: Iterable[Array], size: int) -> Iterator[bytes]:
    waiting = bytearray()
    for values in arrays:
        content = np.ravel(values).view(np.uint8).data
        for some in spans(len(content), size):
            waiting += content[some]
            if len(waiting) >= size:
                yield bytes(waiting[:size])
                del waiting[:size]
    if waiting:
        yield bytes(waiting)
