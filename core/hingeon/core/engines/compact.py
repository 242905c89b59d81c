"""Parts that take a few columns for a feature that the graph spreads over thousands.

One-hot codes and word counts are mostly zeros, too many to hold for every row. A layer needs only
what each feature adds to its units. Trees need only the columns that they split on, and of a
one-hot code only the number of the level. Either is the wide tensor times a sparse matrix.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from hingeon.core.arrays import Array, Floats, spans
from hingeon.core.engines.dense import DensePart
from hingeon.core.engines.linear import LinearPart
from hingeon.core.engines.part import Part
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.engines.twins import bits
from hingeon.core.model.frame import Frame
from hingeon.core.model.lineage import Lineage

_WIDE = 8  # Columns of one feature.
_BLOCK_VALUES = 2**20

_Part = TypeVar("_Part", bound=Part)
_Entries = tuple[Array, tuple[Array, Array]]
"""The matrix: factors, and for each the cell that it takes and the new column that it adds to."""


def compacted(lineage: Lineage, part: _Part) -> _Part:
    """A part with the same output, and a narrower input if it can have one."""
    key = (compacted, part.input, part.output)
    return cast(_Part, lineage.memo.get(key, partial(_compacted, lineage, part)))


def _compacted(lineage: Lineage, part: Part) -> Part:
    owners = lineage.owners[part.input]
    if owners.ndim != 1 or np.bincount(owners + 1).max() < _WIDE:
        return part
    match part:
        case TreePart(forest=forest) if len(forest.edges) and forest.column_count <= len(owners):
            # Tree SHAP knows shared nodes only in the order that exporters write them.
            return part if forest.shares_nodes else _by_levels(lineage, part)
        case LinearPart() if folded := _folded(lineage, part, part.weights):
            return replace(part, input=folded[0], weights=folded[1])
        case DensePart() if folded := _folded(lineage, part, part.layers[0].weights):
            first, *later = part.layers
            return DensePart(folded[0], [replace(first, weights=folded[1]), *later])
    return part


def _folded(lineage: Lineage, part: Part, weights: Floats) -> tuple[str, Floats] | None:
    """A tensor in which each wide feature has one column a unit, and the weights for it."""
    owners, units = lineage.owners[part.input], weights.shape[1]
    is_wide = np.bincount(owners + 1)[owners + 1] >= max(_WIDE, 2 * units)
    if len(weights) != len(owners) or not is_wide.any():
        return None
    cells, kept = lineage.sources(part.input).cells, np.flatnonzero(~is_wide)
    features, blocks = np.unique(owners[is_wide], return_inverse=True)
    sums = len(kept) + blocks[:, None] * units + np.arange(units)
    places = np.r_[cells[kept], cells[is_wide].repeat(units)], np.r_[: len(kept), sums.ravel()]
    entries = np.r_[np.ones(len(kept)), weights[is_wide].ravel()], places
    name = _define(lineage, part, np.r_[owners[kept], features.repeat(units)], entries)
    return name, np.vstack([weights[kept], np.tile(np.eye(units), (len(features), 1))])


def _by_levels(lineage: Lineage, part: TreePart) -> TreePart:
    """Each one-hot code becomes one column, which numbers the levels that are split on from 1."""
    sources, owners = lineage.sources(part.input), lineage.owners[part.input]
    used = np.flatnonzero(np.diff(part.forest.edge_starts))
    cells = sources.cells[used]
    coded = sources.codes[cells] >= 0
    groups = np.where(coded, sources.codes[cells], -1 - used)
    _, leaders, columns = np.unique(groups, return_index=True, return_inverse=True)
    pairs, once = np.unique([columns, cells], axis=1, return_inverse=True)
    numbers = 1 + np.arange(pairs.shape[1]) - np.searchsorted(pairs[0], pairs[0])
    name = _define(lineage, part, owners[used[leaders]], (numbers, (pairs[1], pairs[0])))
    places = np.zeros((2, part.forest.column_count), int)
    places[:, used] = columns, numbers[once.ravel()] * coded
    return part.regrouped(name, *places)


def _define(lineage: Lineage, part: Part, owners: Array, entries: _Entries) -> str:
    from scipy import sparse

    sources, name = lineage.sources(part.input), f"{part.output}/compact input"
    matrix = sparse.csr_array(entries, (len(sources.codes), len(owners)), np.float64)

    def values(frame: Frame) -> Array:
        dtype = lineage.columns(frame.take(slice(1)), part.input).values.dtype
        result = np.empty((len(frame), len(owners)), dtype if dtype.kind == "f" else np.float32)
        tensors = [_rows_of(lineage, frame, tensor) for tensor in sources.tensors]
        for rows in spans(len(frame), _BLOCK_VALUES // len(owners)):
            cells = sparse.hstack([tensor(rows) for tensor in tensors], "csr")
            with np.errstate(over="ignore"):
                result[rows] = (cells @ matrix).toarray()
        return result

    lineage.define(name, owners, values)
    return name


def _rows_of(lineage: Lineage, frame: Frame, tensor: str) -> Callable[[slice], Any]:
    """A tensor's rows, sparse. One feature's are worked out once for each distinct value."""
    owners = lineage.owners[tensor].ravel()
    if len(owners) < _WIDE or not 0 <= owners.min() == owners.max():
        return lambda rows: _sparse(lineage, frame.take(rows), tensor)
    numbers: dict[object, int] = {}
    held = bits(frame.feature(owners[0])).tolist()
    copies = np.array([numbers.setdefault(value, len(numbers)) for value in held])
    distinct = _sparse(lineage, frame.take(np.unique(copies, return_index=True)[1]), tensor)
    return lambda rows: distinct[copies[rows]]


def _sparse(lineage: Lineage, frame: Frame, tensor: str) -> Any:
    """Some times sooner than scipy's own conversion."""
    from scipy import sparse

    width, places, values = lineage.owners[tensor].size, [], []
    for rows, block in lineage.blocks(frame, tensor):
        places.append(rows.start * width + (filled := np.flatnonzero(block != 0)))
        values.append(block.ravel()[filled])
    entries = np.concatenate(values), np.divmod(np.concatenate(places), width)
    return sparse.csr_array(entries, (len(frame), width), np.float64)
