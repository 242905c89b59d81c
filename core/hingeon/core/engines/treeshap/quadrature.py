"""Values when an absent player splits a row between both branches in fixed ratios.

A leaf is reached with weight Π (x if the player is present, else r), where x says whether the row
passes all of that player's tests and r is the product of their ratios. A player's Shapley value
in such a game is the integral over t in [0, 1] of (x − r) Π (t·x + (1 − t)·r), the product being
over the others (Owen 1972). That is a polynomial, so Gauss–Legendre quadrature is exact; and as
no term is ever cancelled against another, it stays accurate at any depth.

So the walk carries the whole product down at each point t, sums the leaves on the way up, and
credits each branch with its change in (x − r) / (t·x + (1 − t)·r).
"""

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.jit import kernel
from hingeon.core.engines.lanes import from_bits, load, splat, store, to_bits, where, within
from hingeon.core.engines.trees.forest import FAIL, LEAF, LOW, WIDTH
from hingeon.core.engines.treeshap.paths import Paths

ROWS = 16
# For a row that still follows the path, and for one that leaves it at this branch.
_FACTOR, _FACTOR_LEAVING, _CREDIT, _CREDIT_LEAVING = range(4)


def gauss_rules(players: int) -> Floats:
    """[count, :, :count]: the points in [0, 1], and their weights, for up to so many players."""
    most = players // 2 + 1
    rules = np.zeros((most + 1, 2, most))
    for count in range(1, most + 1):
        points, weights = np.polynomial.legendre.leggauss(count)
        rules[count, :, :count] = (points + 1) / 2, weights / 2
    return rules


@kernel
def add_by_quadrature(
    paths: Paths,
    ratios: Floats,
    rules: Floats,
    codes: Array,
    weight: float,
    sums: Floats,
    crossed: Floats,
) -> None:
    """Add `weight` times the values to (places, outputs, rows) `sums`, and each interaction once
    to (places, places, outputs, rows) `crossed`, unless that is empty.

    `ratios` is each step's share of its parent. `codes` is (columns, a multiple of `ROWS`).
    """
    steps, nodes, depths = paths.steps, paths.nodes, paths.depth
    places, outputs, rows = sums.shape
    stride = rules.shape[2] * ROWS
    products, below, credits = np.zeros((3, depths * stride))
    # Rows as bits. `follows` has those that pass every test, so far, of the branch's player.
    path, passes, followed, follows = np.full((4, depths), -1)
    for tree, root in enumerate(paths.roots):
        stop, points = steps[root].end, (steps[root].most + 1) // 2
        constants = _constants(steps[root:stop], ratios[root:stop], rules[points, 0, :points])
        for point in range(points):
            store(products, point * ROWS, splat(rules[points, 1, point] * weight, ROWS))
        for turn in range(rows // ROWS * paths.values.shape[1]):
            own, first = divmod(turn * ROWS, rows)
            output = paths.first_output[tree] + own
            for at in range(root, stop):
                step = steps[at]
                depth = step.depth
                path[depth] = at
                value = paths.values[step.node, own] if step.column == LEAF else 0.0
                if depth:
                    followed[depth] = follows[steps[path[depth - 1]].earlier + 1]
                    follows[depth] = followed[depth] & (passes[depth - 1] ^ (step.passed - 1))
                    was, stays = from_bits(followed[depth], ROWS), from_bits(follows[depth], ROWS)
                    for point in range(points):
                        known, here = constants[at - root, point], depth * stride + point * ROWS
                        left = where(was, splat(known[_FACTOR_LEAVING], ROWS), ratios[at])
                        factor = where(stays, splat(known[_FACTOR], ROWS), left)
                        product = load(products, here - stride, ROWS) * factor
                        store(products, here, product)
                        store(below, here, product * value)
                        left = where(was, splat(known[_CREDIT_LEAVING], ROWS), 0.0)
                        store(credits, here, where(stays, splat(known[_CREDIT], ROWS), left))
                if step.column != LEAF:
                    tested = load(codes, step.column * rows + first, ROWS)
                    node, passes[depth] = step.node, 0
                    for _ in range(step.tests):
                        passes[depth] |= to_bits(
                            within(tested, nodes[node, LOW], nodes[node, WIDTH])
                        )
                        node = nodes[node, FAIL]
                    continue

                for level in range(depth, max(steps[at + 1].depth, 1) - 1, -1):
                    parent, start = steps[path[level - 1]], level * stride
                    cell = (parent.place * outputs + output) * rows + first
                    total = load(sums, cell, ROWS)
                    for here in range(start, start + points * ROWS, ROWS):
                        reached = load(below, here, ROWS)
                        total = total + reached * load(credits, here, ROWS)
                        store(below, here - stride, load(below, here - stride, ROWS) + reached)
                    store(sums, cell, total)
                    for higher in range(1, level if len(crossed) else 0):
                        other, gap = steps[path[higher - 1]], (level - higher) * stride
                        if other.slot != parent.slot:
                            both = cell + other.place * places * outputs * rows
                            total = load(crossed, both, ROWS)
                            for here in range(start, start + points * ROWS, ROWS):
                                credit = load(credits, here, ROWS) * load(credits, here - gap, ROWS)
                                total = total + load(below, here, ROWS) * credit
                            store(crossed, both, total)


@kernel
def _constants(steps: Array, ratios: Floats, points: Floats) -> Floats:
    """(steps, points, 4): by what each branch multiplies the product, and changes the credit."""
    constants = np.empty((len(steps), len(points), 4))
    path, shares = np.zeros(len(steps), np.int64), np.ones(len(steps))
    for at in range(1, len(steps)):
        depth = steps[at].depth
        path[depth] = at
        before = shares[steps[path[depth - 1]].earlier + 1]
        after = shares[depth] = before * ratios[at]
        for point, t in enumerate(points):
            old, new, known = t + (1 - t) * before, t + (1 - t) * after, constants[at, point]
            known[_FACTOR], known[_FACTOR_LEAVING] = new / old, (1 - t) * after / old
            known[_CREDIT] = (1 - after) / new - (1 - before) / old
            known[_CREDIT_LEAVING] = -1 / (1 - t) - (1 - before) / old
    return constants
