"""Trees whose codes are a float32's own bits, for rows that are predicted only once.

Finding a value's range takes a search, which can cost as much as the trees do. Its bits are
already in order, but for their sign. No column can be swept over such codes.
"""

from dataclasses import replace

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.engines.jit import kernel
from hingeon.core.engines.trees.forest import COLUMN, LEAF, LOW, WIDTH, Forest

_MISSING, _MAGNITUDE, _INFINITY = -(2**31), 2**31 - 1, 0x7F800000


class BitForest(Forest):
    @classmethod
    def of(cls, forest: Forest) -> "BitForest":
        with np.errstate(over="ignore"):
            rounded = forest.edges.astype(np.float32)
        past_edges = _in_order(rounded).astype(np.int64) + (rounded <= forest.edges)
        # Each column's least bits of each code: of a missing value, of any other, past each edge.
        places = np.repeat(forest.edge_starts[:-1], 2)
        least = np.insert(past_edges, places, np.resize([_MISSING, _MISSING + 1], len(places)))
        nodes, inner = forest.nodes.copy(), forest.nodes[:, COLUMN] != LEAF
        column, low, width = nodes[inner, : WIDTH + 1].T
        first = forest.edge_starts[column] + 2 * column + low
        nodes[inner, LOW], nodes[inner, WIDTH] = least[first], least[first + width] - least[first]
        return cls(**vars(replace(forest, nodes=nodes)))

    def encode(self, values: Array) -> Array:
        if values.dtype != np.float32 or values.shape[1] < self.column_count:
            raise ValueError("the trees do not fit their input")
        return _in_order(values[:, : self.column_count])


def _in_order(values: Array) -> Array:
    codes = np.array(values, order="C").view(np.int32)
    _order(codes.ravel())
    return codes


@kernel
def _order(bits: Array) -> None:
    for at in range(len(bits)):
        size = bits[at] & _MAGNITUDE
        bits[at] = _MISSING if size > _INFINITY else -size if bits[at] < 0 else size
