"""The large part of a result: named arrays over named axes, which never enter a job's JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from hingeon.core.arrays import Array, Arrays, as_lists, spans
from hingeon.core.stretched import Stretched

ROW = "row"
"""The axis that pages are cut along. An array that has it has it first."""


class Cube(NamedTuple):
    """Numbers or text, with a name for each axis."""

    axes: tuple[str, ...]
    values: Array
    """In the service, an array with rows may be a stand-in, which `np.asarray` reads."""


@dataclass(frozen=True, eq=False)
class Bulk:
    """Arrays that agree on the length of every axis that they share. NaN means "none"."""

    cubes: Mapping[str, Cube] = field(default_factory=dict)
    curves: Sequence["Bulk"] = ()
    """Each has axes of its own, such as its grid, besides any of the arrays here."""

    @classmethod
    def of(cls, curves: Sequence["Bulk"] = (), **cubes: tuple[str, ArrayLike | None]) -> "Bulk":
        """As in `Bulk.of(rows=("row", rows), values=("row feature", values))`, leaving out None."""
        made = {}
        for name, (axes, given) in cubes.items():
            if given is None:
                continue
            values = cast(Array, given) if isinstance(given, Stretched) else np.asarray(given)
            if values.dtype.kind == "U":
                values = np.array(given, object)
            if len(values.shape) != len(axes.split()):
                raise ValueError(f"{name} has shape {values.shape}, but the axes {axes!r}")
            made[name] = Cube(tuple(axes.split()), values)
        return cls(made, curves)

    def __getitem__(self, name: str) -> Array:
        return self.cubes[name].values

    def __contains__(self, name: str) -> bool:
        return name in self.cubes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bulk) and self.lists() == other.lists()

    def page(self, offset: int, limit: int | None) -> "Bulk":
        """Some of the rows or, where there are none, some of the curves."""
        some = slice(offset, limit and offset + limit)
        if any(ROW in cube.axes for cube in self.cubes.values()):
            return self.take(some)
        return Bulk(self.cubes, self.curves[some])

    def filled(self) -> "Bulk":
        """With arrays in place of all stand-ins."""
        cubes = {name: Cube(axes, np.asarray(given)) for name, (axes, given) in self.cubes.items()}
        return Bulk(cubes, [curve.filled() for curve in self.curves])

    def runs(self, size: int) -> list[slice]:
        """The rows in runs of about `size` bytes. There is always one."""
        cubes = [cube for each in (self, *self.curves) for cube in each.cubes.values()]
        by_row = [cube.values for cube in cubes if ROW in cube.axes]
        if not (total := sum(values.nbytes for values in by_row)):
            return [slice(0, 0)]
        return list(spans(len(by_row[0]), len(by_row[0]) * size // total))

    def lists(self) -> dict[str, Any]:
        """Each array as nested lists, with None for NaN."""
        lists = {name: as_lists(np.asarray(cube.values)) for name, cube in self.cubes.items()}
        return lists | ({"curves": [curve.lists() for curve in self.curves]} if self.curves else {})

    def parts(self) -> list["Bulk"]:
        """Each curve together with the arrays that all share; or, without curves, the whole."""
        return [Bulk({**self.cubes, **curve.cubes}) for curve in self.curves] or [self]

    def table(self) -> Arrays:
        """A part's long table: a line for each cell of the array with the most axes, and a
        column, named in the singular, for each array that lies along those."""
        axes, widest = max(self.cubes.values(), key=lambda cube: len(cube.axes))
        table = {}
        for name, (own, values) in self.cubes.items():
            if set(own) <= set(axes):
                lacking = tuple(at for at, axis in enumerate(axes) if axis not in own)
                ordered = values.transpose([own.index(axis) for axis in axes if axis in own])
                spread = np.broadcast_to(np.expand_dims(ordered, lacking), widest.shape)
                table[singular(name)] = spread.ravel()
        return table

    def take(self, some: slice | Array) -> "Bulk":
        """These rows, by position."""
        cubes = {
            name: Cube(cube.axes, cube.values[some]) if ROW in cube.axes else cube
            for name, cube in self.cubes.items()
        }
        return Bulk(cubes, [curve.take(some) for curve in self.curves])


def singular(name: str) -> str:
    return name.removesuffix("es") if name.endswith("sses") else name.removesuffix("s")
