"""Short ways to write a table and read it back."""

import io

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hingeon.core.data import Block
from hingeon.core.errors import RefusalError


def block(table, dtype="float64", columns=None, **categories):
    """The table's columns, or some of them, as one array."""
    wanted = Block(tuple(columns or table.names), np.dtype(dtype), categories)
    return table.read([wanted], [])[0][0]


def column(table, name):
    return table.read([], [name])[1][name]


def refused(action, code, *words):
    """Check that `action` is refused with this code, in a message that has these words."""
    with pytest.raises(RefusalError) as caught:
        action()
    assert caught.value.code == code, caught.value.detail
    for word in words:
        assert word in caught.value.detail


def saved(write, *arguments, **options):
    """The bytes that `write(file, ...)` writes."""
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def parquet(columns, **options):
    return saved(lambda file: pq.write_table(pa.table(columns), file, **options))


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    return saved(book.save)
