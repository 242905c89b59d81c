"""Trees as the Shapley kernels read them: depth first, with each path's players numbered."""

from typing import NamedTuple

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.jit import inlined, kernel
from hingeon.core.engines.trees.forest import COLUMN, FAIL, LEAF, LOW, PASS, WIDTH, Forest

STEP = np.dtype(
    [
        ("node", np.int32),  # In the forest.
        ("depth", np.int32),
        ("passed", np.int32),  # Whether rows come here by passing the parent's test.
        ("end", np.int32),  # The first step after this subtree.
        ("above", np.int32),  # How many players the path to here has.
        ("most", np.int32),  # And the most that the path to any leaf below has.
        ("column", np.int32),  # LEAF, or what is tested. The rest is about that test.
        ("tests", np.int32),  # A row passes if it passes any of this many, down the FAIL side.
        ("place", np.int32),  # Where the player's value is summed.
        ("slot", np.int32),  # The player's number among those of the path.
        ("earlier", np.int32),  # The depth of the last test of this player above, or -1.
    ]
)


class Paths(NamedTuple):
    """One step for each node, parents first, and a last one of depth 0 that ends the walk."""

    steps: Array
    roots: Array
    nodes: Array
    values: Floats
    first_output: Array
    depth: int
    """More than any step's."""


def build_paths(forest: Forest, players: Array, places: Array) -> Paths | None:
    """`players` gives each column's player, and `places` each player's place.

    Exporters write a test for a set of categories as a chain of nodes that share a child; that
    becomes one step. None if nodes are shared in any other way.
    """
    steps = np.zeros(len(forest.nodes) + 1, STEP)
    count = _lay_out(forest.nodes, forest.starts, players, places, forest.most_depth + 1, steps)
    if count < 0:
        return None
    roots = np.flatnonzero(steps["depth"][:count] == 0)
    depth = int(steps["depth"].max()) + 1
    return Paths(steps[: count + 1], roots, forest.nodes, forest.values, forest.first_output, depth)


@kernel
def _lay_out(
    nodes: Array, starts: Array, players: Array, places: Array, depths: int, steps: Array
) -> int:
    seen = np.zeros(len(nodes), np.bool_)
    path, pending = np.empty(depths, np.int64), np.empty((depths + 1, 3), np.int64)
    count = 0
    for root in starts[:-1]:
        pending[0, 0], pending[0, 1], pending[0, 2], waiting = root, 0, 0, 1
        while waiting:
            waiting -= 1
            node, depth = pending[waiting, 0], pending[waiting, 1]
            if seen[node]:
                return -1
            seen[node], path[depth], step = True, count, steps[count]
            count += 1
            step.node, step.depth, step.passed = node, depth, pending[waiting, 2]
            step.column, step.earlier = nodes[node, COLUMN], -1
            if depth:
                parent = steps[path[depth - 1]]
                step.above = parent.above + (parent.earlier < 0)
            if step.column == LEAF:
                for level in range(depth + 1):
                    ancestor = steps[path[level]]
                    ancestor.end, ancestor.most = count, max(ancestor.most, step.above)
                continue

            player = players[step.column]
            step.place, step.slot, step.tests = places[player], step.above, 1
            for level in range(depth):
                if players[steps[path[level]].column] == player:
                    step.earlier, step.slot = level, steps[path[level]].slot
            passed, failed = nodes[node, PASS], nodes[node, FAIL]
            while nodes[failed, COLUMN] == step.column and nodes[failed, PASS] == passed:
                failed, step.tests = nodes[failed, FAIL], step.tests + 1
            for side in range(2):
                child = passed if side else failed
                pending[waiting, 0], pending[waiting, 1] = child, depth + 1
                pending[waiting, 2] = side
                waiting += 1
    return count


@inlined
def apply_test(nodes: Array, node: int, tests: int, codes: Array, passes: Array) -> None:
    """Set (rows,) `passes` to 1 or 0 by a step's test of (columns, rows) `codes`."""
    column = codes[nodes[node, COLUMN]]
    passes[:] = 0
    for _ in range(tests):
        low, width = nodes[node, LOW], np.uint32(nodes[node, WIDTH])
        for row in range(len(passes)):
            passes[row] |= np.uint32(column[row] - low) < width
        node = nodes[node, FAIL]
