"""Parts that take a few columns for a feature that the graph spreads over thousands.

One-hot codes and word counts are mostly zeros, too many to hold for every row. A layer needs only
what each feature adds to its units. Trees need only the columns that they split on, and of a
one-hot code only the number of the level. Either is the wide tensor times a sparse matrix.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from hingeon.core.arrays import Array, Floats, spans
from hingeon.core.engines.dense import DensePart
from hingeon.core.engines.linear import LinearPart
from hingeon.core.engines.part import Part
from hingeon.core.engines.scalers import SCALING, net_scaling
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.engines.twins import bits
from hingeon.core.model.frame import Frame
from hingeon.core.model.lineage import Lineage, Sources

_WIDE = 8  # Columns of one feature.
_SCALERS = SCALING - {"Cast"}  # Its rounding counts where an offset then comes off.
_BLOCK_VALUES = 2**18
_SPARSE = 0.05  # With a larger share of nonzero cells, a block is multiplied as it is.

_Part = TypeVar("_Part", bound=Part)


class _Entries(NamedTuple):
    """Those of the matrix. Each adds a source's cell to a new column: less an offset, and
    times a factor."""

    factors: Array
    cells: Array
    columns: Array
    offsets: Array


def compacted(lineage: Lineage, part: _Part) -> _Part:
    """A part with the same output, and a narrower input if it can have one."""
    key = (compacted, part.input, part.output)
    return cast(_Part, lineage.memo.get(key, partial(_compacted, lineage, part)))


def _compacted(lineage: Lineage, part: Part) -> Part:
    owners = lineage.owners[part.input]
    # For each column, how many its feature has. An embedding's are dense, so they do not count.
    spread = np.bincount(owners.ravel() + 1)[owners + 1] * np.isin(owners, lineage.encoded)
    if owners.ndim != 1 or spread.max() < _WIDE:
        return part
    match part:
        case TreePart(forest=forest) if len(forest.edges) and forest.column_count <= len(owners):
            # Tree SHAP knows shared nodes only in the order that exporters write them.
            return part if forest.shares_nodes else _by_levels(lineage, part)
        case LinearPart() if new := _folded(lineage, part, part.weights, spread):
            # The new weights are taken to have cancelled as much, for their size, as the old.
            share = np.sum(part.cancelled) / (abs(part.weights).max(axis=1).sum() or 1)
            cancelled = share * abs(new[1]).max(axis=1)
            return replace(part, input=new[0], weights=new[1], cancelled=cancelled)
        case DensePart() if new := _folded(lineage, part, part.layers[0].weights, spread):
            first, *later = part.layers
            return DensePart(new[0], [replace(first, weights=new[1]), *later])
    return part


def _folded(
    lineage: Lineage, part: Part, weights: Floats, spread: Array
) -> tuple[str, Floats] | None:
    """A tensor with the narrow features' columns, and then each wide feature's sum for each unit.
    Also the layer's weights for it."""
    owners, units = lineage.owners[part.input], weights.shape[1]
    is_wide = spread >= max(_WIDE, 2 * units)
    if len(weights) != len(owners) or not is_wide.any():
        return None
    source, offsets, factors = _unscaled(lineage, part.input)
    sources, kept = lineage.sources(source), np.flatnonzero(~is_wide)
    features, feature_of = np.unique(owners[is_wide], return_inverse=True)
    sum_columns = len(kept) + feature_of[:, None] * units + np.arange(units)
    taken = np.r_[kept, np.flatnonzero(is_wide).repeat(units)]
    entries = _Entries(
        factors=factors[taken] * np.r_[np.ones(len(kept)), weights[is_wide].ravel()],
        cells=sources.cells[taken],
        columns=np.r_[np.arange(len(kept)), sum_columns.ravel()],
        offsets=offsets[taken],
    )
    name = _define(lineage, part, sources, np.r_[owners[kept], features.repeat(units)], entries)
    return name, np.vstack([weights[kept], np.tile(np.eye(units), (len(features), 1))])


def _unscaled(lineage: Lineage, tensor: str) -> tuple[str, Floats, Floats]:
    """The tensor before any scaler, which would fill a code's zeros, and what that does to it."""
    trail, owners = lineage.graph.trail(tensor, _SCALERS), lineage.owners[tensor]
    scaling = net_scaling(lineage.graph, trail, len(owners))
    if scaling and np.array_equal(lineage.owners.get(trail[-1], ()), owners):
        return trail[-1], *scaling
    return tensor, np.zeros(len(owners)), np.ones(len(owners))


def _by_levels(lineage: Lineage, part: TreePart) -> TreePart:
    """Each one-hot code becomes one column, which numbers the levels that are split on from 1.
    Any other column that is split on is copied."""
    sources, owners = lineage.sources(part.input), lineage.owners[part.input]
    used = part.forest.used_columns
    cells = sources.cells[used]
    is_flag = sources.codes[cells] >= 0
    groups = np.where(is_flag, sources.codes[cells], -1 - used)
    _, leaders, new_columns = np.unique(groups, return_index=True, return_inverse=True)
    # A graph may lay one cell down twice, and it must still have one number.
    (into, taken), entry_of = np.unique([new_columns, cells], axis=1, return_inverse=True)
    numbers = 1 + np.arange(len(into)) - np.searchsorted(into, into)
    entries = _Entries(numbers, taken, into, np.zeros(len(into)))
    name = _define(lineage, part, sources, owners[used[leaders]], entries)
    columns, levels = np.zeros((2, part.forest.column_count), int)
    columns[used], levels[used] = new_columns, numbers[entry_of.ravel()] * is_flag
    return part.regrouped(name, columns, levels)


def _define(
    lineage: Lineage, part: Part, sources: Sources, owners: Array, entries: _Entries
) -> str:
    from scipy.sparse import csr_array

    name, shape = f"{part.output}/compact input", (len(sources.codes), len(owners))
    matrix, shifts = (
        csr_array((each, (entries.cells, entries.columns)), shape, float)
        for each in (entries.factors, entries.factors * entries.offsets)
    )

    @np.errstate(over="ignore", invalid="ignore")
    def values(frame: Frame) -> Array:
        dtype = lineage.columns(frame.take(slice(1)), part.input).values.dtype
        result = np.zeros((len(frame), len(owners)), dtype if dtype.kind == "f" else np.float32)
        for tensor, cells in sources.tensors.items():
            if len(reached := matrix[cells].indices):
                columns = slice(reached.min(), reached.max() + 1)
                shift = shifts[cells, columns].sum(axis=0)
                for rows, product in _products(lineage, frame, tensor, matrix[cells, columns]):
                    result[rows, columns] += (product - shift).astype(result.dtype)
        return result

    lineage.define(name, owners, values)
    return name


def _products(
    lineage: Lineage, frame: Frame, tensor: str, matrix: Any
) -> Iterator[tuple[slice, Floats]]:
    """A wide tensor of a single feature is worked out once for each distinct value."""
    owners = lineage.owners[tensor].ravel()
    if len(owners) >= _WIDE and 0 <= owners.min() == owners.max():
        numbers: dict[object, int] = {}
        held = bits(frame.feature(owners[0])).tolist()
        copies = np.array([numbers.setdefault(value, len(numbers)) for value in held])
        if 2 * len(numbers) <= len(frame):
            distinct = frame.take(np.unique(copies, return_index=True)[1])
            blocks = lineage.blocks(distinct, tensor)
            product = np.concatenate([_product(block, matrix) for _, block in blocks])
            runs = spans(len(frame), _BLOCK_VALUES // product.shape[1])
            return ((rows, product[copies[rows]]) for rows in runs)
    return ((rows, _product(block, matrix)) for rows, block in lineage.blocks(frame, tensor))


def _product(block: Array, matrix: Any) -> Floats:
    from scipy.sparse import csr_array

    filled = np.flatnonzero(block != 0)  # Some times sooner than scipy's own conversion.
    if len(filled) > _SPARSE * block.size:
        return np.asarray(block.astype(float) @ matrix)
    entries = block.ravel()[filled], np.divmod(filled, block.shape[1])
    return np.asarray((csr_array(entries, block.shape, float) @ matrix).toarray())
