"""Which row of a grid of cells is its header, and which of its columns are data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

import pyarrow as pa

from hingeon.core.data.numerals import looks_numeric
from hingeon.core.errors import RefusalError, listing
from hingeon.core.limits import Limits

Row = Sequence[str]

SAMPLE_ROWS = 50
"""How many rows that are not blank are looked at to find the layout."""

_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totaal|totale|合计|合計):?", re.I)


def find_header(rows: Sequence[Row]) -> int:
    """The header's position among trimmed rows, none blank: the first below any title."""
    lower = rows[len(rows) // 2 :]
    uses = Counter(at for row in lower for at, cell in enumerate(row) if cell)
    # A header names each column that is often filled, though the first may be a nameless index.
    needed = sorted(at for at, count in uses.items() if 4 * count >= len(lower))[1:]
    widest = 0
    for at, row in enumerate(rows[:-1]):
        cells = list(filter(None, row))
        if all(column < len(row) and row[column] for column in needed):
            # Data must never pass for the header: in doubt, keep the first row and let it fail.
            if numbers := sum(map(looks_numeric, cells)):
                return at if widest == 1 and numbers < len(cells) else 0
            titled = widest <= max(1, len(cells) // 2) or any(map(looks_numeric, rows[at + 1]))
            return at if titled else 0
        widest = max(widest, len(cells))
    return 0


def name_columns(header: Row, below: Sequence[Row], number: int, limits: Limits) -> dict[str, int]:
    """Each data column's name and position, from the header in row `number` and some rows."""
    start = next(at for at, name in enumerate(header) if name)
    named = [
        (name or f"Unnamed: {at}", at)
        for at, name in enumerate(header[start:], start)
        if not is_index(name) or (not name and any(at < len(row) and row[at] for row in below))
    ]
    names = [name for name, _ in named]
    # A word that recurs in its own column is a value too, as in `5.1,3.5,setosa`.
    values = (looks_numeric(n) or any(n in row[at : at + 1] for row in below) for n, at in named)
    if any(map(looks_numeric, names)) and all(values) and not _counts_up(names):
        raise RefusalError(
            "missing_header",
            f"The table starts with data in row {number}: {listing(names, 4)}. "
            "Add a row of column names above it.",
        )
    check_names(names, limits, f"The header in row {number}")
    return dict(named)


def is_index(name: str) -> bool:
    """Whether this is what pandas calls an index that has no name."""
    return _INDEX.fullmatch(name) is not None


def data_columns(schema: pa.Schema) -> list[int]:
    """The positions of an Arrow table's columns, without any index that pandas put among them."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return [at for at, name in enumerate(schema.names) if name not in index and not is_index(name)]


def check_names(names: Sequence[str], limits: Limits | None, where: str = "The table") -> None:
    """Refuse too many columns, none, or two of one name."""
    if limits:
        limits.enforce("max_columns", len(names), "Columns in the table")
    if not names:
        raise RefusalError("empty_table", f"{where} has no named columns.")
    if len(set(names)) < len(names):
        repeated = next(name for name, count in Counter(names).items() if count > 1)
        places = [at for at, name in enumerate(names, 1) if name == repeated]
        raise RefusalError(
            "duplicate_column",
            f"{where} has a duplicate name: columns {listing(places)} are each called "
            f"{repeated!r}. Give every column a name of its own.",
        )


def refuse_totals(last: Row, above: Iterable[Row], number: int) -> None:
    """Refuse a last row that sums up the others, which would pass for one more observation."""
    at, label = next((at, cell.strip()) for at, cell in enumerate(last) if cell.strip())
    if _TOTAL.fullmatch(label) and not any(label in row[at : at + 1] for row in above):
        raise RefusalError(
            "totals_row",
            f"The last row, row {number}, starts with {label!r}, so it seems to hold totals and "
            "not an observation. Delete it, or move it up if it is data.",
        )


def _counts_up(names: Sequence[str]) -> bool:
    """Whether these are the names 0, 1, 2... that a data frame gives to unnamed columns."""
    return all(name.isdecimal() and len(name) < 10 for name in names) and all(
        int(right) == int(left) + 1 for left, right in pairwise(names)
    )
