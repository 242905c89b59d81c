"""A result's bulk as stored: runs of rows, so that a page reads little and no write is long.

A chunk is packed arrays. That named "outline" is JSON, which gives each cube's axes, and either its
cells, if they are text, or the name of its array.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from hingeon.core.arrays import Array, Arrays
from hingeon.core.bulk import ROW, Bulk, Cube
from hingeon.worker.packing import pack_arrays, unpack_arrays

_CHUNK_BYTES = 4 * 2**20


def split(bulk: Bulk, size: int = _CHUNK_BYTES) -> Iterator[tuple[int, Bulk]]:
    """Pages of about `size` bytes, each with its first row. There is always one."""
    cubes = [cube for each in (bulk, *bulk.curves) for cube in each.cubes.values()]
    by_row = [cube.values for cube in cubes if ROW in cube.axes]
    if not by_row or not len(by_row[0]):
        yield 0, bulk
        return
    rows = len(by_row[0])
    step = max(rows * size // sum(values.nbytes for values in by_row), 1)
    for first in range(0, rows, step):
        yield first, bulk.page(first, step)


def join(pages: Sequence[Bulk]) -> Bulk:
    """The reverse of `split`."""
    cubes = {
        name: Cube(cube.axes, np.concatenate([page[name] for page in pages]))
        if ROW in cube.axes
        else cube
        for name, cube in pages[0].cubes.items()
    }
    return Bulk(cubes, [join(curve) for curve in by_curve(pages)])


def by_curve(pages: Sequence[Bulk]) -> Iterator[Sequence[Bulk]]:
    """Each curve's own pages."""
    return zip(*(page.curves for page in pages), strict=True)


def pack(bulk: Bulk) -> bytes:
    numbers: Arrays = {}

    def outline(part: Bulk) -> dict[str, Any]:
        cubes: dict[str, dict[str, Any]] = {}
        for name, (axes, values) in part.cubes.items():
            cubes[name] = {"axes": axes}
            if values.dtype == object:
                cubes[name] |= {"shape": values.shape, "cells": values.ravel().tolist()}
            else:
                cubes[name]["array"] = key = str(len(numbers))
                numbers[key] = values
        return {"cubes": cubes, "curves": [outline(curve) for curve in part.curves]}

    head = to_json(outline(bulk), inf_nan_mode="null", fallback=lambda scalar: scalar.item())
    return pack_arrays({"outline": np.frombuffer(head, np.uint8), **numbers})


def read(stored: Iterable[bytes]) -> list[Bulk]:
    """Consecutive chunks as pages, which hold once what every chunk repeats."""
    pages: list[Bulk] = []
    for page in map(unpack, stored):
        first = (pages or [page])[0].cubes
        cubes = {
            name: cube if ROW in cube.axes else first[name] for name, cube in page.cubes.items()
        }
        pages.append(Bulk(cubes, page.curves))
    return pages


def unpack(chunk: bytes) -> Bulk:
    arrays = unpack_arrays(chunk)

    def values(cube: dict[str, Any]) -> Array:
        if "cells" in cube:
            return np.array(cube["cells"], object).reshape(cube["shape"])
        return arrays[cube["array"]]

    def filled(outline: dict[str, Any]) -> Bulk:
        cubes = {name: Cube(tuple(c["axes"]), values(c)) for name, c in outline["cubes"].items()}
        return Bulk(cubes, [filled(curve) for curve in outline["curves"]])

    return filled(from_json(arrays["outline"].tobytes()))
