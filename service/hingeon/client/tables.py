"""Data in memory, written as a file that the service reads as the library reads the original."""

import zipfile
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from hingeon.core.arrays import Array
from hingeon.core.data.cells import from_objects
from hingeon.core.data.memory import arrays_and_columns, label_name
from hingeon.core.data.tensors import ArrayTable


def write_table(file: BinaryIO, data: Any, y: Any) -> tuple[str, str | list[str] | None]:
    """Arrays as .npz, a data frame as Parquet. Returns a file name, and where `y` went."""
    arrays, columns = arrays_and_columns(data, y)
    target = None if y is None else label_name(data)
    table = ArrayTable(arrays, columns)  # Refuses unequal lengths and repeated names.
    if not columns:
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, _without_objects(array), allow_pickle=False)
        return "data.npz", target
    labels = list(table.arrays[target] if target else ())
    if target:
        cells = arrays[target].reshape(-1, len(labels)).T.tolist()
        columns += zip(labels, map(from_objects, cells), strict=True)
    pyarrow.parquet.write_table(pa.table(dict(columns)), file)
    return "data.parquet", labels[0] if len(labels) == 1 else labels or None


def _without_objects(array: Array) -> Array:
    """Objects would need a pickle. A missing one becomes NaN, or empty text."""
    if not array.dtype.hasobject:
        return array
    cells = from_objects(array.ravel().tolist())
    if pa.types.is_string(cells.type):
        return np.array(cells.fill_null("").to_pylist(), str).reshape(array.shape)
    return np.array(cells.to_pylist(), float if cells.null_count else None).reshape(array.shape)
