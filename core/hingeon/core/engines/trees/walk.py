"""The kernel for deep trees and for groups: follow each row's own path, and branch off it.

Only a player on a row's path can change its leaf. At each node of the path, the draws whose
value falls the other way go down that branch together as one *detour*, a bit mask that parts
again only at nodes on the same player. So the cost hardly grows with the number of draws.

A tree is visited node by node, with all the rows and detours that reach each. A node deals them
to its children by adding a condition to a counter, so that no branch is mispredicted.
"""

import numpy as np

from hingeon.core.arrays import Array, Floats, aligned_zeros, even_spans
from hingeon.core.engines.jit import kernel, unsigned
from hingeon.core.engines.lanes import from_bits, load, splat, store, to_bits, where, within
from hingeon.core.engines.trees.forest import COLUMN, FAIL, LEAF, LOW, PASS, WIDTH, Forest

LANES = 8
WALK_DRAWS = 32
_ROWS = 1280  # Fewer leave deep nodes too little work; the changes of more leave the cache.
_MOST_VALUES = 2**23
# A detour is one integer: its draws in the low 32 bits, then its player, then its row.
_PLAYER, _ROW, _DRAWS, _FIELD = 32, 48, 0xFFFFFFFF, 0xFFFF


def walk(
    forest: Forest, codes: Array, source: Array, donors: Array, owners: Array, swapped: Floats
) -> Floats:
    """Add each swap's change to `swapped`, and give the rows' own (rows, outputs) sums.

    `owners` holds each column's position along `swapped`'s players, or -1.
    """
    draws, width = len(donors), len(forest.base)
    columns = np.flatnonzero(owners >= 0)
    players, player_of = np.unique(owners[columns], return_inverse=True)
    roles = np.full((len(owners), 2), -1)  # Each column's player, and its place in `offered`.
    roles[columns] = np.column_stack([player_of, np.arange(len(columns))])
    lanes = -(-draws // LANES) * LANES
    own = np.tile(forest.base, (len(codes), 1))
    most = _MOST_VALUES // max(max(len(players) * width, len(columns)) * lanes, 1)
    for rows in even_spans(len(codes), min(most, _ROWS) if len(players) else 8 * _ROWS):
        count = rows.stop - rows.start
        offered = aligned_zeros((len(columns), count, lanes), np.int32)
        _offer(source, np.ascontiguousarray(donors[:, rows]), columns, offered)
        changes = aligned_zeros((len(players), count, width, lanes))
        most_detours = count * min(len(players), forest.most_depth) * draws
        by_column = np.array(codes[rows].T, order="C")
        _walk_trees(
            forest.nodes, forest.starts, forest.values, forest.first_output, forest.most_depth,
            by_column, offered, roles, draws, most_detours, own[rows], changes,
        )  # fmt: skip
        for player, change in zip(players, changes, strict=True):
            swapped[player, :, rows] += change[..., :draws].transpose(2, 0, 1)
    return own


@kernel
def _offer(source: Array, donors: Array, columns: Array, offered: Array) -> None:
    """Fill (columns, rows, lanes) with the codes that each row's donors offer."""
    for row in range(donors.shape[1]):
        for at, column in enumerate(columns):
            for draw in range(len(donors)):
                offered[at, row, draw] = source[unsigned(donors[draw, row]), unsigned(column)]


@kernel
def _walk_trees(
    nodes: Array,
    starts: Array,
    values: Floats,
    first_output: Array,
    most_depth: int,
    codes: Array,
    offered: Array,
    roles: Array,
    draws: int,
    most_detours: int,
    own: Floats,
    changes: Floats,
) -> None:
    players, count, width, lanes = changes.shape
    # Stacks: the node in hand has the top of each, and waiting nodes the stretches below.
    rows, detours = np.empty(count + LANES, np.int64), np.empty(most_detours + LANES, np.int64)
    waiting = np.empty((most_depth + 2, 3), np.int64)  # Of (node, first row, first detour).
    passed_rows, passed_detours = np.empty_like(rows), np.empty_like(detours)
    ended, ended_at = np.empty_like(detours), np.empty_like(detours)
    leaves = np.empty(count, np.int64)
    on_path = np.empty((players, count), np.uint32)
    for tree, first in enumerate(first_output):
        on_path[:] = (1 << draws) - 1
        for row in range(count):
            rows[row] = row
        waiting[0, 0], waiting[0, 1], waiting[0, 2] = starts[tree], 0, 0
        depth, row_top, detour_top, finished = 1, count, 0, 0
        while depth:
            depth -= 1
            node, first_row, first_detour = waiting[depth, 0], waiting[depth, 1], waiting[depth, 2]
            column, low, span = nodes[node, COLUMN], nodes[node, LOW], nodes[node, WIDTH]
            if column == LEAF:
                for at in range(unsigned(first_row), unsigned(row_top)):
                    leaves[unsigned(rows[at])] = node
                for at in range(unsigned(first_detour), unsigned(detour_top)):
                    ended[unsigned(finished)], ended_at[unsigned(finished)] = detours[at], node
                    finished += 1
                row_top, detour_top = first_row, first_detour
                continue
            player, offers = roles[column, 0], roles[column, 1] * count

            # What fails the test stays on the stacks. What passes is put on top afterwards.
            failed, passed = first_detour, 0
            for at in range(unsigned(first_detour), unsigned(detour_top)):
                detour = detours[at]
                row = detour >> _ROW
                if detour >> _PLAYER & _FIELD == player:
                    passing = _passing_draws(offered, (offers + row) * lanes, lanes, low, span)
                    detours[unsigned(failed)] = detour & ~passing
                    passed_detours[unsigned(passed)] = detour & (passing | ~_DRAWS)
                    failed += detour & ~passing & _DRAWS != 0
                    passed += detour & passing != 0
                else:
                    passes = _passes(codes[unsigned(column), unsigned(row)], low, span)
                    detours[unsigned(failed)] = passed_detours[unsigned(passed)] = detour
                    failed += 1 - passes
                    passed += passes
            rows_failed, rows_passed = first_row, 0
            for at in range(unsigned(first_row), unsigned(row_top)):
                row = rows[at]
                passes = _passes(codes[unsigned(column), unsigned(row)], low, span)
                rows[unsigned(rows_failed)] = passed_rows[unsigned(rows_passed)] = row
                rows_failed += 1 - passes
                rows_passed += passes
                if player >= 0:
                    passing = _passing_draws(offered, (offers + row) * lanes, lanes, low, span)
                    leaving = on_path[unsigned(player), unsigned(row)] & (passing ^ -passes)
                    on_path[unsigned(player), unsigned(row)] ^= leaving
                    detour = row << _ROW | player << _PLAYER | leaving
                    detours[unsigned(failed)] = passed_detours[unsigned(passed)] = detour
                    failed += (leaving != 0) & passes
                    passed += (leaving != 0) & (1 - passes)

            row_top = _push(rows, rows_failed, passed_rows, rows_passed)
            detour_top = _push(detours, failed, passed_detours, passed)
            waiting[depth, 0] = nodes[node, FAIL]
            depth += (rows_failed > first_row) | (failed > first_detour)
            waiting[depth, 0] = nodes[node, PASS]
            waiting[depth, 1], waiting[depth, 2] = rows_failed, failed
            depth += rows_passed + passed > 0

        for row in range(count):
            leaf, offset = unsigned(leaves[row]), unsigned(first)
            for output in range(unsigned(values.shape[1])):
                own[row, offset + output] += values[leaf, output]
        if values.shape[1] == 1:  # With more, comparing them costs more than it saves.
            finished = _keep_changes(ended[:finished], ended_at, leaves, values)
        for at in range(finished):
            leaf, detour = unsigned(ended_at[at]), ended[at]
            row = detour >> _ROW
            own_leaf = unsigned(leaves[unsigned(row)])
            place = (((detour >> _PLAYER & _FIELD) * count + row) * width + first) * lanes
            for output in range(values.shape[1]):
                change = splat(values[leaf, output] - values[own_leaf, output], LANES)
                for lane in range(0, lanes, LANES):
                    added = where(from_bits(detour >> lane, LANES), change, 0.0)
                    store(changes, place, load(changes, place, LANES) + added)
                    place += LANES


@kernel
def _keep_changes(detours: Array, ends: Array, leaves: Array, values: Floats) -> int:
    """Move to the front the detours whose leaf says other than their row's, and count them.
    In a fully grown classifier, most reach the same class."""
    kept = 0
    for at, detour in enumerate(detours):
        leaf, own_leaf = ends[at], leaves[unsigned(detour >> _ROW)]
        detours[unsigned(kept)], ends[unsigned(kept)] = detour, leaf
        kept += values[unsigned(leaf), 0] != values[unsigned(own_leaf), 0]
    return kept


@kernel
def _passes(code: int, low: int, span: int) -> int:
    return int(np.uint32(code - low) < np.uint32(span))


@kernel
def _passing_draws(offered: Array, place: int, lanes: int, low: int, span: int) -> int:
    draws: int = to_bits(within(load(offered, place, LANES), low, span))
    for lane in range(LANES, lanes, LANES):
        draws |= to_bits(within(load(offered, place + lane, LANES), low, span)) << lane
    return draws


@kernel
def _push(stack: Array, top: int, items: Array, count: int) -> int:
    for at in range(0, count, LANES):
        store(stack, top + at, load(items, at, LANES))
    return top + count
