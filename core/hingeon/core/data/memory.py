"""The data of a library call as a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from hingeon.core.arrays import Array
from hingeon.core.data.cells import from_objects
from hingeon.core.data.header import data_columns, is_index
from hingeon.core.data.table import Table
from hingeon.core.data.tensors import ArrayTable
from hingeon.core.errors import RefusalError


def as_table(data: Any, y: Any = None) -> Table:
    """Wrap an array (called `x`), a pandas, polars or Arrow data frame, or named arrays.

    `y`, if given, joins them under `label_name(data)`. Rows are matched by position.
    """
    return ArrayTable(*arrays_and_columns(data, y))


def label_name(data: Any) -> str:
    """`y`, with as many underscores after it as make a name that the data lacks."""
    own = data if isinstance(data, Mapping) else getattr(data, "columns", ())
    taken, name = {*map(str, getattr(data, "column_names", own))}, "y"
    while name in taken:
        name += "_"
    return name


def arrays_and_columns(data: Any, y: Any) -> tuple[dict[str, Array], list[tuple[str, pa.Array]]]:
    """The named arrays, `y` among them, and a data frame's columns."""
    arrays: dict[str, Array] = {}
    columns: list[tuple[str, pa.Array]] = []
    if isinstance(data, Mapping):
        arrays = {str(name): _array(values, str(name)) for name, values in data.items()}
    elif not hasattr(data, "columns"):
        arrays = {"x": _array(data, "x")}
    elif hasattr(data, "iloc"):
        columns = [
            (str(name), _series(series)) for name, series in data.items() if not is_index(str(name))
        ]
    else:
        frame = pa.table(data)
        columns = [(frame.field(at).name, _whole(frame[at])) for at in data_columns(frame.schema)]
    if y is not None:
        arrays[label_name(data)] = _array(y, "y")
    return arrays, columns


def _array(values: Any, name: str) -> Array:
    if hasattr(values, "toarray"):  # SciPy's sparse matrices.
        values = values.toarray()
    if np.ma.is_masked(values):
        return np.where(values.mask, np.array(None), values.data)
    try:
        array = np.asarray(values)
    except ValueError:
        raise RefusalError("ragged_row", f"The rows of {name!r} differ in length.") from None
    # NumPy would spell the numbers and NaNs of a list that also holds text.
    return np.array(values, object) if array.dtype.kind == "U" and values is not array else array


def _series(series: Any) -> pa.Array:
    try:
        return _whole(pa.array(series, from_pandas=True))
    except (pa.ArrowException, OverflowError, TypeError):
        return from_objects(series.tolist())


def _whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if pa.types.is_dictionary(column.type) and column.type.value_type == pa.string_view():
        # polars' categories, which Arrow can neither decode nor write as they are.
        column = column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
