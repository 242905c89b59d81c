"""CSV and TSV. pyarrow reads each tidy chunk of lines, and the csv module any other."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hingeon.core.data.batches import Batch, BatchedTable, matrix
from hingeon.core.data.header import SAMPLE_ROWS, find_header, name_columns, refuse_totals
from hingeon.core.data.numerals import MISSING, looks_numeric
from hingeon.core.data.source import TextFile, lines
from hingeon.core.errors import RefusalError
from hingeon.core.limits import Limits

Record = tuple[int, int, list[str]]
"""A row's first line, its last line and its cells."""

_SEPARATORS = "\t;,|"  # The rarer in a cell, the sooner: a tie goes to the earlier.
_CHUNK = 2**21
_CHUNK_PER_COLUMN = 2**12  # pyarrow pays for each column of each chunk.

csv.field_size_limit(max(csv.field_size_limit(), 2**26))


class DelimitedTable(BatchedTable):
    """A table of separated values, whose layout is learnt from its first rows."""

    def __init__(self, file: TextFile, limits: Limits) -> None:
        self._file = file
        with file.open() as text:
            head = list(_head(lines(text)))
        self._separator = _separator(head)
        with file.open() as text:
            records = _records(lines(text), self._separator, 0)
            sample = list(
                islice((r for r in records if _filled(r[2])), min(len(head), SAMPLE_ROWS))
            )
        if not sample:
            raise RefusalError("empty_table", "The table is empty: it has no header and no rows.")
        rows = [[cell.strip() for cell in cells] for _, _, cells in sample]
        at = find_header(rows)
        number, self._header_end, _ = sample[at]
        header, self._sample = rows[at], rows[at + 1 :]
        self._columns = name_columns(header, self._sample, number, limits)
        self.names = tuple(self._columns)
        # Some programs end every row with a separator, or only the header.
        self._named_width = max(self._columns.values()) + 1
        usual = _usual_width(self._sample) if self._sample else 0
        self._width = usual if usual >= self._named_width else len(header)
        self._header_width = len(header)
        if usual > len(header) and any(any(row[len(header) :]) for row in self._sample):
            self._width = len(header)

    def batches(self, columns: list[str], floats: set[str]) -> Iterator[Batch]:
        plain = self._plain(floats)
        size = min(max(_CHUNK, _CHUNK_PER_COLUMN * self._width), 16 * _CHUNK)
        line = self._header_end
        ending, last_row = "", 0
        with self._file.open() as text:
            for _ in range(line):
                text.readline()
            while chunk := text.read(size) + next(lines(text), ""):
                batch = self._parse_tidy(chunk, columns, plain)
                if batch is not None:
                    numbers = np.arange(line + 1, line + 1 + len(batch))
                    line += len(batch)
                else:
                    (batch, numbers), line = self._parse_any(chunk, lines(text), columns, line)
                if len(batch):
                    ending, last_row = chunk, int(numbers[-1])
                    yield batch, numbers
        if ending:
            self._refuse_totals(ending, last_row)

    def _plain(self, floats: set[str]) -> set[str]:
        """The columns whose first cells suggest that pyarrow can parse them by itself."""
        plain = set()
        for name in floats:
            at = self._columns[name]
            cells = [row[at] for row in self._sample[:8] if at < len(row)]
            if all(cell in MISSING or looks_numeric(cell) for cell in cells):
                plain.add(name)
            if any("," in cell for cell in cells):
                return set()  # Beside decimal commas, a point may mark thousands.
        return plain

    def _parse_tidy(self, chunk: str, columns: list[str], plain: set[str]) -> pa.RecordBatch | None:
        """Parse a chunk whose every line is one full row, or give None."""
        quoted = '"' in chunk
        if quoted and (f'{self._separator} "' in chunk or _last_line(chunk).count('"') % 2):
            return None
        data = chunk.encode()
        batch = self._arrow(data, columns, plain)
        if batch is None and plain:
            batch = self._arrow(data, columns, plain := set())
        if batch is None or (quoted and len(batch) != chunk.count("\n", 0, -1) + 1):
            return None
        blank = np.ones(len(batch), bool)
        if plain:
            numbers = matrix(batch.select(list(plain)))
            if np.isinf(numbers).any():  # Only the text tells infinity from an overflow.
                return self._parse_tidy(chunk, columns, set())
            blank = np.isnan(numbers).all(axis=1)
        for name in columns:
            if name not in plain and blank.any():
                blank &= pc.utf8_length(pc.utf8_trim_whitespace(batch[name])).to_numpy() == 0
        return None if blank.any() else batch

    def _arrow(self, data: bytes, columns: list[str], plain: set[str]) -> pa.RecordBatch | None:
        keys = [str(self._columns[name]) for name in columns]
        number, word = pa.float64(), pa.string()
        types = {k: number if n in plain else word for k, n in zip(keys, columns, strict=True)}
        types |= {str(at): pa.null() for at in range(self._named_width, self._width)}
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(self._width))),
                    block_size=len(data) + 1,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=types, include_columns=list(types), null_values=MISSING
                ),
            )
        except pa.ArrowInvalid:
            return None
        return table.combine_chunks().to_batches()[0].select(keys).rename_columns(columns)

    def _parse_any(
        self, chunk: str, rest: Iterator[str], columns: list[str], line: int
    ) -> tuple[Batch, int]:
        """Parse the rows that start in a chunk. Also gives the line on which the last one ends."""
        stop = line + chunk.count("\n", 0, -1) + 1
        rows, numbers = [], []
        for first, last, cells in _records(chain(io.StringIO(chunk), rest), self._separator, line):
            if _filled(cells):
                self._check_width(cells, first)
                rows.append(cells[: self._named_width])
                numbers.append(first)
            if last >= stop:
                break
        grid = list(zip(*rows, strict=True)) or [()] * self._named_width
        batch = pa.record_batch({n: pa.array(grid[self._columns[n]], pa.string()) for n in columns})
        return (batch, np.array(numbers, np.int64)), last

    def _check_width(self, cells: list[str], number: int) -> None:
        if len(cells) in (self._width, self._header_width) and not _filled(
            cells[self._named_width :]
        ):
            return
        if len(cells) < self._named_width:
            lacking = next(name for name, at in self._columns.items() if at >= len(cells))
            fix = f"It ends before column {lacking!r}: give every column a cell, even an empty one"
        else:
            fix = (
                f"It runs past column {self.names[-1]!r}: "
                f"put quotes around cells that hold {self._separator!r}"
            )
        raise RefusalError(
            "ragged_row",
            f"The header has {self._named_width} cells, but row {number} has {len(cells)}. {fix}.",
        )

    def _refuse_totals(self, ending: str, number: int) -> None:
        above, _, last = ending.rstrip(f'\n "{self._separator}').rpartition("\n")
        cells = next(csv.reader([last], delimiter=self._separator), [])
        if _filled(cells):
            rows = csv.reader(_lazily(above), delimiter=self._separator)
            refuse_totals(cells, rows, number)


def _lazily(text: str) -> Iterator[str]:
    yield from io.StringIO(text)


def _records(source: Iterable[str], separator: str, line: int) -> Iterator[Record]:
    """Parse lines that follow line number `line`."""
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    first = line + 1
    try:
        for cells in reader:
            yield first, line + reader.line_num, cells
            first = line + reader.line_num + 1
    except csv.Error:
        raise RefusalError(
            "unclosed_quote",
            f"In row {first}, a quote opens a cell but none closes it at the cell's end. "
            'Put the whole cell in quotes, and write each quote inside it as "".',
        ) from None


def _head(source: Iterator[str]) -> Iterator[str]:
    """The first lines that hold anything: fewer if they are very long."""
    size = 0
    for count, line in enumerate(islice(filter(str.strip, source), SAMPLE_ROWS)):
        yield line
        size += len(line)
        if size > _CHUNK and count > 8:
            return


def _separator(head: list[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""

    def fit(separator: str) -> int:
        with suppress(csv.Error):
            rows = list(csv.reader(head, delimiter=separator, skipinitialspace=True))
            if (width := _usual_width(rows)) > 1:
                return sum(len(row) == width for row in rows)
        return 0

    present = [mark for mark in _SEPARATORS if any(mark in line for line in head)]
    if len(present) == 1:
        return present[0]
    return max(present, key=fit, default=",")


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def _filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _last_line(chunk: str) -> str:
    return chunk[chunk.rfind("\n", 0, -1) + 1 :]
