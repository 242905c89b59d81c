"""How a file of separated values is laid out, as its first rows show."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from hingeon.core.data.header import SAMPLE_ROWS, find_header, name_columns
from hingeon.core.data.source import LONGEST_LINE, TextFile, lines
from hingeon.core.errors import RefusalError
from hingeon.core.limits import Limits

_SEPARATORS = "\t;,|"  # A tie goes to the earlier: `1,5;2,5` is two numbers.
_SAMPLE_CHARACTERS = 2**21

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


@dataclass(frozen=True)
class Layout:
    """What must be known to cut a file's lines into columns."""

    separator: str
    header_end: int
    """The number of the header's last line."""
    columns: dict[str, int]
    """Each data column's position among a row's cells."""
    named_width: int
    """The cells in a row up to the last named column. Any others must be empty."""
    width: int
    """The cells in a usual row, since some programs end each with a separator."""
    sample: list[list[str]]
    """The first rows of data, trimmed."""

    @classmethod
    def learn(cls, file: TextFile, limits: Limits) -> "Layout":
        with file.open() as text:
            head = list(_head(lines(text)))
        separator = _separator(head)
        with file.open() as text:
            found = (record for record in records(lines(text), separator, 0) if filled(record[2]))
            sample = list(islice(found, len(head)))
        if not sample:
            raise RefusalError("empty_table", "The table is empty: it has no header and no rows.")
        rows = [list(map(str.strip, cells)) for _, _, cells in sample]
        at = find_header(rows)
        header, below, (first, last, _) = rows[at], rows[at + 1 :], sample[at]
        columns = name_columns(header, below, first, limits)
        named = max(columns.values()) + 1
        return cls(separator, last, columns, named, max(named, _usual_width(below)), below)

    def check_width(self, cells: list[str], number: int) -> None:
        """Refuse row `number` if its cells may not lie under the right names."""
        if len(cells) in (self.width, self.named_width) and not filled(cells[self.named_width :]):
            return
        if len(cells) < self.named_width:
            lacking = next(name for name, at in self.columns.items() if at >= len(cells))
            fix = f"It ends before column {lacking!r}: give every column a cell, even an empty one"
        else:
            fix = (
                f"It runs past column {list(self.columns)[-1]!r}: remove the stray "
                f"{self.separator!r}, or put quotes around the cell that holds it"
            )
        raise RefusalError(
            "ragged_row",
            f"The header has {self.named_width} cells, but row {number} has {len(cells)}. {fix}.",
        )


def records(
    source: Iterable[str], separator: str, line: int
) -> Iterator[tuple[int, int, list[str]]]:
    """Each row's first line, last line and cells, from the lines that follow number `line`."""
    spanned: list[str] = []

    def taking() -> Iterator[str]:
        for text in source:
            spanned.append(text)
            yield text

    try:
        for cells in _reader(taking(), separator):
            if len(spanned) > 1:  # Either a cell holds a line break, or a stray quote eats rows.
                next(_reader((text.replace(" ", "") for text in spanned), separator, strict=True))
            yield line + 1, line + len(spanned), cells
            line += len(spanned)
            spanned.clear()
    except csv.Error:
        raise RefusalError(
            "unclosed_quote",
            f"In row {line + 1}, a quote opens a cell but none closes it at the cell's end. "
            'Put the whole cell in quotes, and write each quote inside it as "".',
        ) from None


def filled(cells: list[str]) -> bool:
    """Whether a row holds more than separators and spaces."""
    return any(map(str.strip, cells))


def _reader(source: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(source, delimiter=separator, skipinitialspace=True, strict=strict)


def _head(source: Iterator[str]) -> Iterator[str]:
    """The first lines that hold anything: fewer if they are very long."""
    size = 0
    for count, line in enumerate(islice(filter(str.strip, source), SAMPLE_ROWS)):
        yield line
        size += len(line)
        if size > _SAMPLE_CHARACTERS and count > 8:
            return


def _separator(head: list[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""
    best, most = ",", int(len(head) > 1)  # A mark in just one of several lines is text.
    text = "".join(head)
    for separator in filter(text.__contains__, _SEPARATORS):
        try:
            rows = list(_reader(head, separator))
        except csv.Error:
            continue
        width = _usual_width([row for row in rows if len(row) > 1])
        agreeing = sum(len(row) == width for row in rows)
        if agreeing > most:
            best, most = separator, agreeing
    return best


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
