"""Rows in the form that a model takes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hingeon.core.arrays import Array, Arrays
from hingeon.core.memo import Memo

Rows = slice | Array


@dataclass(frozen=True, eq=False)
class Columns:
    """A tensor as (rows, columns), where each column depends on one feature at most."""

    given: Array
    """Perhaps inside a mapped zip file, and so unaligned, which only NumPy may be given."""
    owners: Array
    """Each column's feature, or -1 for a constant."""
    memo: Memo = field(default_factory=Memo)
    """Engines' own forms of these values."""

    @classmethod
    def unowned(cls, values: Array) -> "Columns":
        """Rows that are only to be predicted for, so that their features do not matter."""
        return cls(values, np.full(values.shape[1], -1))

    @cached_property
    def values(self) -> Array:
        """All of them, copied once if they are unaligned."""
        return self.at(slice(None))

    def at(self, rows: Rows) -> Array:
        values = self.given[rows]
        return values if values.flags.aligned else values.copy()

    def of(self, features: tuple[int, ...]) -> Array:
        """The positions of the columns that depend on these features."""
        if len(features) == 1:
            return np.flatnonzero(self.owners == features[0])
        return np.flatnonzero(np.isin(self.owners, features))


@dataclass(frozen=True, eq=False)
class Frame:
    """One `Columns` per model input. Features are numbered through the inputs in order."""

    inputs: Mapping[str, Columns]
    memo: Memo = field(default_factory=Memo)
    """Tensors derived from these inputs."""

    @classmethod
    def of(cls, tensors: Mapping[str, Array]) -> "Frame":
        inputs, first = {}, 0
        for name, values in tensors.items():
            inputs[name] = Columns(values, np.arange(first, first + values.shape[1]))
            first += values.shape[1]
        return cls(inputs)

    def __len__(self) -> int:
        return len(next(iter(self.inputs.values())).given)

    @property
    def width(self) -> int:
        return sum(len(columns.owners) for columns in self.inputs.values())

    def tensors(self, rows: Rows = slice(None)) -> Arrays:
        return {name: columns.at(rows) for name, columns in self.inputs.items()}

    def take(self, rows: Rows) -> "Frame":
        return Frame.of(self.tensors(rows))

    def feature(self, index: int) -> Array:
        """One feature's values, as the model gets them."""
        columns = next(each for each in self.inputs.values() if index <= each.owners[-1])
        return columns.values[:, index - columns.owners[0]]

    def sample(self, most: int) -> Array:
        """Evenly spread row numbers: `most` at most, and fewer where rows are large."""
        count = min(len(self), most, max(4, 2**19 // self.width))
        return np.linspace(0, len(self) - 1, count).astype(np.int64)


@np.errstate(all="ignore")
def have_gaps(tensors: Mapping[str, Array]) -> Array:
    """Which rows have a number that is missing or infinite, or so large that their sum is."""
    sums = (np.einsum("rc->r", each) for each in tensors.values() if each.dtype.kind == "f")
    return np.asarray(~np.isfinite(sum(sums, np.zeros(len(next(iter(tensors.values())))))))
