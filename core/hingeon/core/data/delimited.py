"""CSV and TSV. pyarrow reads each tidy chunk of lines, and the csv module any other."""

import csv
import io
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hingeon.core.data.batches import Batch, BatchedTable, matrix
from hingeon.core.data.header import refuse_totals
from hingeon.core.data.layout import Layout, filled, records
from hingeon.core.data.numerals import MISSING, looks_numeric
from hingeon.core.data.source import TextFile, lines
from hingeon.core.limits import Limits

CHUNK_CHARACTERS = 2**21
_CHUNK_COLUMNS = 512  # pyarrow pays for each column of each chunk, so wider tables get larger ones.


class DelimitedTable(BatchedTable):
    """A table of separated values. Rows are numbered by the line on which they start."""

    def __init__(self, file: TextFile, limits: Limits) -> None:
        self._file = file
        self._layout = Layout.learn(file, limits)
        self.names = tuple(self._layout.columns)

    def batches(self, columns: list[str], floats: set[str]) -> Iterator[Batch]:
        layout = self._layout
        floats = set(filter(self._starts_plain, floats))
        size = CHUNK_CHARACTERS * min(1 + layout.width // _CHUNK_COLUMNS, 16)
        line = layout.header_end
        ending, last_row = "", 0
        with self._file.open() as text:
            for _ in range(line):
                text.readline()
            while chunk := text.read(size) + next(lines(text), ""):
                batch = self._parse_tidy(chunk, columns, floats)
                if batch is not None:
                    numbers = np.arange(line + 1, line + 1 + len(batch))
                    line += len(batch)
                else:
                    (batch, numbers), line = self._parse_any(chunk, lines(text), columns, line)
                if len(batch):
                    ending, last_row = chunk, int(numbers[-1])
                    yield batch, numbers
        self._refuse_totals(ending, last_row)

    def _starts_plain(self, name: str) -> bool:
        """Whether a column's first cells suggest that pyarrow can parse it by itself."""
        at = self._layout.columns[name]
        cells = [row[at] for row in self._layout.sample[:4] if at < len(row)]
        return all(looks_numeric(cell) or cell in MISSING for cell in cells)

    def _parse_tidy(
        self, chunk: str, columns: list[str], floats: set[str]
    ) -> pa.RecordBatch | None:
        """Parse a chunk whose every line is one full row, or give None."""
        quoted = '"' in chunk
        if quoted and (_spaced_quote(chunk, self._layout.separator) or _ends_in_quotes(chunk)):
            return None
        batch = self._arrow(chunk, columns, floats)
        if batch is None:
            return self._parse_tidy(chunk, columns, set()) if floats else None
        if quoted and len(batch) != _line_count(chunk):
            return None
        blank = np.ones(len(batch), bool)
        if floats:
            numbers = matrix(batch.select(list(floats)))
            if np.isinf(numbers).any():  # Only the text tells infinity from an overflow.
                return self._parse_tidy(chunk, columns, set())
            blank &= np.isnan(numbers).all(axis=1)
        for name in columns:
            if name not in floats and blank.any():
                blank &= pc.utf8_length(pc.utf8_trim_whitespace(batch[name])).to_numpy() == 0
        return None if blank.any() else batch

    def _arrow(self, chunk: str, columns: list[str], floats: set[str]) -> pa.RecordBatch | None:
        layout, data = self._layout, chunk.encode()
        types = {
            str(layout.columns[name]): pa.float64() if name in floats else pa.string()
            for name in columns
        }
        nameless = {str(at): pa.null() for at in range(layout.named_width, layout.width)}
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(layout.width))),
                    block_size=len(data) + 1,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=types | nameless,
                    include_columns=[*types, *nameless],
                    null_values=MISSING,
                ),
            )
        except pa.ArrowInvalid:
            return None
        batches = table.combine_chunks().to_batches()
        return batches[0].select(list(types)).rename_columns(columns) if batches else None

    def _parse_any(
        self, chunk: str, rest: Iterator[str], columns: list[str], line: int
    ) -> tuple[Batch, int]:
        """Parse the rows that start in a chunk. Also gives the line on which the last one ends."""
        layout, stop = self._layout, line + _line_count(chunk)
        rows, numbers = [], []
        for first, last, cells in records(chain(io.StringIO(chunk), rest), layout.separator, line):
            if filled(cells):
                layout.check_width(cells, first)
                rows.append(cells[: layout.named_width])
                numbers.append(first)
            if last >= stop:
                break
        grid = list(zip(*rows, strict=True)) or [()] * layout.named_width
        arrays = {name: pa.array(grid[layout.columns[name]], pa.string()) for name in columns}
        return (pa.record_batch(arrays), np.array(numbers, np.int64)), last

    def _refuse_totals(self, ending: str, number: int) -> None:
        separator = self._layout.separator
        above, _, last = ending.rstrip(f"\n {separator}").rpartition("\n")
        cells = next(csv.reader([last], delimiter=separator), [])
        if filled(cells) and not _ends_in_quotes(last):
            rows = csv.reader(io.StringIO(above), delimiter=separator)
            refuse_totals(cells, chain(self._layout.sample[:-1], rows), number)


def _line_count(chunk: str) -> int:
    return chunk.count("\n", 0, -1) + 1


def _spaced_quote(chunk: str, separator: str) -> bool:
    """Whether a space may precede a cell's opening quote, which pyarrow would keep as text."""
    return ' "' in chunk and (
        chunk.startswith(" ") or any(f'{before} "' in chunk for before in (separator, "\n", " "))
    )


def _ends_in_quotes(chunk: str) -> bool:
    """Whether the last line opens or closes a quoted cell that spans lines."""
    return chunk.count('"', chunk.rfind("\n", 0, -1) + 1) % 2 == 1
