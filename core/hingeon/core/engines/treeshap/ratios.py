"""The ratios in which an absent player splits a row between the branches."""

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.jit import kernel
from hingeon.core.engines.trees.forest import LEAF
from hingeon.core.engines.treeshap.paths import Paths, apply_test


@kernel
def by_cover(steps: Array, amounts: Floats) -> Floats:
    """Each step's share of its parent, by what reaches each node. An empty node splits evenly."""
    ratios = np.ones(len(steps))
    for at in range(len(steps) - 1):
        if steps[at].column != LEAF:
            first, second = at + 1, steps[at + 1].end
            one, other = amounts[steps[first].node], amounts[steps[second].node]
            ratios[first] = one / (one + other) if one + other else 0.5
            ratios[second] = other / (one + other) if one + other else 0.5
    return ratios


@kernel
def by_row(paths: Paths, codes: Array) -> Floats:
    """1 for each branch that one row's (columns, 1) codes take, and 0 for the other."""
    steps = paths.steps
    ratios, passes = np.ones(len(steps)), np.empty(1, np.uint8)
    for at in range(len(steps) - 1):
        if steps[at].column != LEAF:
            apply_test(paths.nodes, steps[at].node, steps[at].tests, codes, passes)
            for child in (at + 1, np.int64(steps[at + 1].end)):
                ratios[child] = passes[0] == steps[child].passed
    return ratios


@kernel
def add_expected(paths: Paths, ratios: Floats, sums: Floats) -> None:
    """Add to (outputs,) `sums` what the trees give when every player is absent."""
    steps, reach = paths.steps, np.ones(paths.depth + 1)
    for tree, root in enumerate(paths.roots):
        for at in range(root, steps[root].end):
            step = steps[at]
            reach[step.depth + 1] = reach[step.depth] * ratios[at]
            for own in range(paths.values.shape[1] if step.column == LEAF else 0):
                value = paths.values[step.node, own]
                sums[paths.first_output[tree] + own] += reach[step.depth + 1] * value
