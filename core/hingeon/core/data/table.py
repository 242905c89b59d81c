"""What the rest of the core asks of a dataset, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.options import Label


@dataclass(frozen=True)
class Block:
    """Columns wanted side by side, in the type of the model input that they fill.

    The dtype is a float, an integer, bool, or object for text. Missing cells are NaN in a float,
    "" in text, and refused otherwise.
    """

    columns: tuple[str, ...]
    dtype: np.dtype[Any]
    categories: Mapping[str, Sequence[Label]] = field(default_factory=dict)
    """Columns whose cells are replaced by their position among these levels."""


class Column(ABC):
    """One column whose use is settled only after the model has run, such as the target."""

    name: str

    @abstractmethod
    def numbers(self) -> Floats:
        """The cells as numbers, NaN where missing. Refuses text, naming its row."""

    @abstractmethod
    def levels(self) -> tuple[Array, list[Label]]:
        """Each row's code (-1 where missing) and the distinct values that the codes stand for.

        The values are sorted: numbers if every cell is one (ints where whole), else text.
        """

    @abstractmethod
    def positions(self, labels: Sequence[Label]) -> Array:
        """Each cell's position among `labels`, or -1. Matches by value: 1, 1.0, "1", True."""


class Table(ABC):
    """A dataset whose column names are known and whose cells are not yet typed."""

    names: tuple[str, ...]
    """The columns in file order, without a data frame's unnamed index."""

    arrays: Mapping[str, tuple[str, ...]] = {}
    """For tensor files, the columns that each named array was flattened into, in C order."""

    @abstractmethod
    def read(
        self, blocks: Sequence[Block], extras: Sequence[str]
    ) -> tuple[list[Array], dict[str, Column]]:
        """Read, in one pass, a C-ordered (rows, columns) array per block, and the `extras`."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a user finds this zero-based row, for messages: "row 7"."""
