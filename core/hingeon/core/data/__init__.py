"""Files and in-memory data, read into the arrays that a model takes."""

from hingeon.core.data.formats import open_table
from hingeon.core.data.memory import as_table
from hingeon.core.data.table import Block, Column, Table

__all__ = ["Block", "Column", "Table", "as_table", "open_table"]
