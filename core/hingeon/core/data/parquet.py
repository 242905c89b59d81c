"""Parquet, read a few rows at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hingeon.core.data.batches import Batch, BatchedTable
from hingeon.core.data.header import check_names, data_columns
from hingeon.core.data.source import enforce_unpacked, refusing_damage
from hingeon.core.limits import Limits

_BATCH_CELLS = 2**20


class ParquetTable(BatchedTable):
    """A Parquet file without the index that pandas may have stored in it."""

    def __init__(self, path: Path, limits: Limits) -> None:
        self._path = path
        self._limits = limits
        with refusing_damage("Parquet", AttributeError, TypeError), pq.ParquetFile(path) as file:
            schema, self._metadata = file.schema_arrow, file.metadata
            self.names = tuple(schema.field(at).name for at in data_columns(schema))
            self._text = [c.path for c in file.schema if c.physical_type == "BYTE_ARRAY"]
            groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
            declared = sum(group.total_byte_size for group in groups)
        check_names(self.names, limits)
        # A run of equal cells takes no room in the file, but a byte or more each once read.
        enforce_unpacked(limits, max(declared, self._metadata.num_rows * len(self.names)))

    def batches(self, columns: list[str], floats: set[str]) -> Iterator[Batch]:
        size = min(max(_BATCH_CELLS // len(columns), 1024), 2**16)
        rows = unpacked = 0
        with (
            refusing_damage("Parquet"),
            pq.ParquetFile(
                self._path,
                metadata=self._metadata,
                read_dictionary=self._text,
                pre_buffer=False,
                buffer_size=2**16,
            ) as file,
        ):
            for batch in file.iter_batches(size, columns=columns, use_threads=False):
                batch.validate(full=True)
                unpacked += sum(map(_unpacked_size, batch.columns))
                enforce_unpacked(self._limits, unpacked)
                yield batch, np.arange(rows + 1, rows + 1 + len(batch))
                rows += len(batch)
            if rows != self._metadata.num_rows:
                raise EOFError


def _unpacked_size(column: pa.Array) -> int:
    """A column's bytes once its text, which is read as a dictionary, is spelled out."""
    size = column.get_total_buffer_size()
    if pa.types.is_dictionary(column.type):
        size += pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
    return int(size)
