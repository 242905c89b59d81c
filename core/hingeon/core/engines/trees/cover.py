"""How much of a table reaches each node. No exporter keeps that, so the rows are routed anew."""

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.jit import kernel, unsigned
from hingeon.core.engines.trees.forest import COLUMN, FAIL, LEAF, LOW, PASS, WIDTH, Forest

_STEP = 256  # Rows that walk together: their codes stay in the cache.


def cover(forest: Forest, codes: Array, weights: Floats | None = None) -> Floats:
    """(nodes,): the count, or the weight, of the (rows, columns) `codes` that reach each node.

    Where nodes are shared, a node counts the rows of all its parents.
    """
    weights = np.ones(len(codes)) if weights is None else weights
    amounts = np.array(weights, np.float64).reshape(-1, 1)
    trees = range(len(forest.first_output))
    return np.concatenate([route(forest, tree, codes, amounts)[1][:, 0] for tree in trees])


def route(forest: Forest, tree: int, codes: Array, amounts: Floats) -> tuple[Array, Floats]:
    """Send rows, each carrying (rows, kinds) `amounts`, down one tree.

    Gives each row's leaf, as a node of the forest, and (the tree's nodes, kinds) sums.
    """
    root, stop = forest.starts[tree : tree + 2]
    leaves = np.empty(len(codes), np.int32)
    sums = np.zeros((stop - root, amounts.shape[1]))
    codes, amounts = np.ascontiguousarray(codes), np.ascontiguousarray(amounts, np.float64)
    _route(forest.nodes, root, codes, amounts, forest.shares_nodes, leaves, sums)
    return leaves, sums


@kernel
def _route(
    nodes: Array,
    root: int,
    codes: Array,
    amounts: Floats,
    shared: bool,
    leaves: Array,
    sums: Floats,
) -> None:
    """A parent's sums are its children's, unless nodes are shared: then rows add as they pass."""
    kinds = sums.shape[1]
    walking = np.empty(_STEP, np.uint64)
    leaves[:] = root
    for first in range(0, len(codes) * (nodes[root, COLUMN] != LEAF), _STEP):
        active = min(_STEP, len(codes) - first)
        for at in range(active):
            walking[at] = first + at
        while active:  # All rows take one step at a time, so that none waits for another.
            kept = 0
            for at in range(active):
                row = walking[at]
                node = unsigned(leaves[row])
                if shared:
                    for kind in range(kinds):
                        sums[node - unsigned(root), kind] += amounts[row, kind]
                past = np.uint32(codes[row, unsigned(nodes[node, COLUMN])] - nodes[node, LOW])
                child = nodes[node, unsigned(PASS + (past >= np.uint32(nodes[node, WIDTH])))]
                leaves[row] = child
                walking[unsigned(kept)] = row
                kept += nodes[unsigned(child), COLUMN] != LEAF
            active = kept
    for row in range(len(codes)):
        for kind in range(kinds):
            sums[unsigned(leaves[row] - root), kind] += amounts[row, kind]
    if not shared:
        for own in range(len(sums) - 1, -1, -1):
            if nodes[root + own, COLUMN] != LEAF:
                passed, failed = nodes[root + own, PASS] - root, nodes[root + own, FAIL] - root
                for kind in range(kinds):
                    sums[own, kind] = sums[passed, kind] + sums[failed, kind]
