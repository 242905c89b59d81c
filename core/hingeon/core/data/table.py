"""What the rest of the core asks of a dataset, whatever its format."""

import difflib
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.errors import RefusalError, listing
from hingeon.core.options import Label
from hingeon.core.results import TableDescription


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

    shapes: Mapping[str, tuple[int, ...]] = {}
    """The shape of one row of each of those arrays."""

    @abstractmethod
    def read(
        self, blocks: Sequence[Block], extras: Sequence[str]
    ) -> tuple[list[Array], dict[str, Column]]:
        """Read, in one pass, a C-ordered (rows, columns) array per block, and the `extras`."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a user finds this zero-based row, for messages: "row 7"."""

    def describe(self) -> TableDescription:
        flattened = {name for names in self.arrays.values() for name in names}
        single = [name for name in self.names if name not in flattened]
        return TableDescription(columns=[*single, *self.arrays])

    def resolve(self, name: str, field: str) -> str:
        """The table's own name for the column that the request's `field` calls `name`."""
        if name in self.column_index:
            return name
        alike = self._spellings.get(folded(name), [])
        if len(alike) == 1:
            return alike[0]
        near = difflib.get_close_matches(folded(name)[:200], list(self._spellings)[:5000])
        closest = alike or [own for key in near for own in self._spellings[key]]
        hint = f" The closest: {listing(closest)}." if closest else ""
        raise RefusalError(
            "unknown_column",
            f"`{field}` names the column {name!r}, which the table lacks.{hint} "
            f"The table has {listing(self.names, 30)}.",
        )

    @cached_property
    def column_index(self) -> dict[str, int]:
        """Each column's position in `names`."""
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.names:
            spellings.setdefault(folded(name), []).append(name)
        return spellings


def folded(name: str) -> str:
    """A name without what readers overlook: letter case, outer spaces and Unicode form."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def require_rows(count: int) -> None:
    """Refuse a table too short to shuffle."""
    if count < 2:
        raise RefusalError(
            "too_few_rows",
            f"The table has {'one row' if count else 'no rows'} of data. At least two are needed."
            + " To explain one row, add it to a table of typical rows, and name it in `rows`."
            * count,
        )
