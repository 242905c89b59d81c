"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from hingeon.core.data.batches import Batch, BatchedTable
from hingeon.core.data.cells import from_objects
from hingeon.core.data.header import SAMPLE_ROWS, find_header, name_columns, refuse_totals
from hingeon.core.data.source import enforce_unpacked, refusing_damage
from hingeon.core.errors import RefusalError, listing
from hingeon.core.limits import Limits

_CELL_BYTES = 32  # What calamine spends on each cell of a sheet's rectangle, empty or not.
_FILLED = re.compile(rb"""<(?:\w+:)?c [^>]*?\br=["']([A-Za-z]{1,7})(\d{1,10})[^>]*(?<!/)>""")
_UNCOMPUTED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f>[^<]*</f>(<v ?/>|<v></v>)?</c>')


class SheetTable(BatchedTable):
    """The first visible sheet that holds a table."""

    def __init__(self, path: Path, archive: zipfile.ZipFile, limits: Limits) -> None:
        _inspect(archive, limits)
        with refusing_damage("xlsx", CalamineError), path.open("rb") as file:
            self._sheet = _choose(CalamineWorkbook.from_filelike(file))
        sample = _sample(self._sheet)
        rows = list(sample.values())
        at = find_header(rows)
        self._header_row = list(sample)[at]
        self._columns = name_columns(rows[at], rows[at + 1 :], self._header_row, limits)
        self.names = tuple(self._columns)

    def batches(self, columns: list[str], floats: set[str]) -> Iterator[Batch]:
        rows = (row for row in _rows(self._sheet) if row[0] > self._header_row)
        last: list[tuple[int, list[object]]] = []
        while some := list(islice(rows, max(2**18 // self._sheet.width, 256))):
            numbers, cells = zip(*some, strict=True)
            grid = list(zip(*cells, strict=True))
            batch = pa.record_batch({n: from_objects(grid[self._columns[n]]) for n in columns})
            yield batch, np.array(numbers)
            last = some
        if last:
            number, bottom = last.pop()
            refuse_totals(_words(bottom), (_words(row) for _, row in last), number)


def _inspect(archive: zipfile.ZipFile, limits: Limits) -> None:
    """Refuse, before calamine spends memory on it, a workbook that it would swell or misread."""
    unpacked = 0
    for member in archive.infolist():
        member.file_size = 2**62  # Count the real bytes: calamine does not stop at this size.
        height = width = 0
        rest = b""
        with archive.open(member) as file:
            while chunk := file.read(2**20):
                unpacked += len(chunk)
                xml, rest = rest + chunk, chunk[-1024:]
                if "worksheets/" in member.filename and (cells := _FILLED.findall(xml)):
                    letters, digits = map(set, zip(*cells, strict=True))
                    height = max(height, *map(int, digits))
                    width = max(width, *map(_column_number, letters))
                    _refuse_uncomputed(xml)
                enforce_unpacked(limits, max(unpacked, height * width * _CELL_BYTES))


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter % 32, letters, 0)


def _refuse_uncomputed(xml: bytes) -> None:
    """Refuse a formula that a script wrote without its value, which would read as missing."""
    if b"</f>" in xml and (found := _UNCOMPUTED.search(xml)):
        raise RefusalError(
            "uncomputed_formula",
            f"Cell {found[1].decode()} holds a formula whose value was never computed. "
            "Open the workbook in a spreadsheet program and save it again.",
        )


def _choose(workbook: CalamineWorkbook) -> CalamineSheet:
    sheets = [
        workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    samples = {sheet.name: list(_sample(sheet).values()) for sheet in sheets}
    filled = [sheet for sheet in sheets if samples[sheet.name]]
    if not filled:
        raise RefusalError("empty_table", "The workbook is empty: no visible sheet has any cells.")
    # A cover sheet or a page of notes gives way to a table.
    chosen = next((sheet for sheet in filled if sheet.height > 2 and sheet.width > 1), filled[0])
    headers = {name: rows[find_header(rows)] for name, rows in samples.items() if rows}
    alike = [name for name, header in headers.items() if header == headers[chosen.name]]
    if len(alike) > 1:
        raise RefusalError(
            "ambiguous_sheet",
            f"The sheets {listing(alike)} have the same columns. Send a workbook with only the "
            "one to use, or hide the others.",
        )
    return chosen


def _rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[object]]]:
    """Each row that is not blank, with its number on the sheet."""
    if not sheet.height:
        return
    for number, row in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1):
        if any(cell is not None and str(cell).strip() for cell in row):
            yield number, list(map(_value, row))


def _sample(sheet: CalamineSheet) -> dict[int, list[str]]:
    return {number: _words(row) for number, row in islice(_rows(sheet), SAMPLE_ROWS)}


def _value(cell: object) -> object:
    """A cell as Excel shows it: a sheet stores 3 as 3.0."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return cell.value if isinstance(cell, CellError) else cell


def _words(row: list[object]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in row]
