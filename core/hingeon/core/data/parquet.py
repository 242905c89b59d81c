"""Parquet, read a few rows at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from hingeon.core.data.batches import Batch, BatchedTable
from hingeon.core.data.header import check_names, is_index
from hingeon.core.data.source import refusing_damage
from hingeon.core.limits import Limits

_BATCH_CELLS = 2**20


class ParquetTable(BatchedTable):
    """A Parquet file without the index that pandas may have stored in it."""

    def __init__(self, path: Path, limits: Limits) -> None:
        self._path = path
        self._limits = limits
        with refusing_damage("Parquet", AttributeError, TypeError), pq.ParquetFile(path) as file:
            schema, self._metadata = file.schema_arrow, file.metadata
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            self._stored = [name for name in schema.names if name not in index]
            groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
            declared = sum(group.total_byte_size for group in groups)
        self._stored = [name for name in self._stored if not is_index(name)]
        self.names = tuple(self._stored)
        check_names(self.names, limits)
        # A run of equal cells takes no room in the file, but a byte or more each once read.
        self._enforce(max(declared, self._metadata.num_rows * len(self.names)))

    def batches(self, columns: list[str], floats: set[str]) -> Iterator[Batch]:
        size = min(max(_BATCH_CELLS // len(columns), 1024), 2**16)
        rows = unpacked = 0
        with (
            refusing_damage("Parquet"),
            pq.ParquetFile(
                self._path, metadata=self._metadata, pre_buffer=False, buffer_size=2**16
            ) as file,
        ):
            for batch in file.iter_batches(size, columns=columns, use_threads=False):
                batch.validate(full=True)
                unpacked += batch.get_total_buffer_size()
                self._enforce(unpacked)
                yield batch, np.arange(rows + 1, rows + 1 + len(batch))
                rows += len(batch)

    def _enforce(self, size: int) -> None:
        self._limits.enforce("max_unpacked_bytes", size, "Bytes in the unpacked table")
