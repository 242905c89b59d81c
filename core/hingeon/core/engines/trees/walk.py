"""The kernel for deep trees and for groups: follow each row's own path, and branch off it.

Only a player on a row's path can change its leaf. At each node of the path, the draws whose
value falls the other way go down that branch together, as a bit mask, and part again only at
nodes on the same player. So the cost hardly grows with the number of draws.

All rows advance one step at a time, and queues are filled by adding a condition to a counter:
then no step waits for the one before it, and no branch is mispredicted.
"""

import numpy as np

from hingeon.core.arrays import Array, Floats, spans
from hingeon.core.engines.jit import kernel
from hingeon.core.engines.lanes import from_bits, load, splat, store, to_bits, where, within
from hingeon.core.engines.trees.forest import COLUMN, FAIL, LEAF, LOW, PASS, WIDTH, Forest

LANES = 8
_CHANGE_VALUES = 2**19
_MOST_ROWS = 1024
# A detour is one integer: its draws in the low 32 bits, then its player, then its row.
_PLAYER, _ROW, _DRAWS, _FIELD = 32, 48, 0xFFFFFFFF, 0xFFFF
_index = np.uint64  # Spares numba its check for negative indices.


def walk(
    forest: Forest, codes: Array, source: Array, donors: Array, owners: Array, swapped: Floats
) -> Floats:
    """Add each swap's change to `swapped`, and give the rows' own (rows, outputs) sums.

    `owners` holds each column's position along `swapped`'s players, or -1.
    """
    draws, width = len(donors), len(forest.base)
    players = np.unique(owners[owners >= 0])
    nobody = len(players)
    # The last entry is looked up by LEAF.
    local = np.r_[np.where(owners < 0, nobody, np.searchsorted(players, owners)), LEAF]
    lanes = -(-draws // LANES) * LANES if nobody else 0
    own = np.tile(forest.base, (len(codes), 1))
    step = _CHANGE_VALUES // max(max(nobody * width, codes.shape[1]) * lanes, 1)
    for rows in spans(len(codes), min(max(step, 32), _MOST_ROWS)):
        count = rows.stop - rows.start
        offered = np.zeros((count, codes.shape[1], lanes), np.int32)
        if nobody:
            offered[..., :draws] = source[donors[:, rows]].transpose(1, 2, 0)
        changes = np.zeros((count, nobody, width, lanes))
        most_detours = count * min(nobody, forest.most_depth) * draws + count + 2
        _walk_trees(
            forest.nodes, forest.starts, forest.values, forest.first_output,
            codes[rows], offered, local, (1 << draws) - 1, most_detours, own[rows], changes,
        )  # fmt: skip
        if nobody:
            swapped[players, :, rows] += changes[..., :draws].transpose(1, 3, 0, 2)
    return own


@kernel
def _walk_trees(
    nodes: Array,
    starts: Array,
    values: Floats,
    first_output: Array,
    codes: Array,
    offered: Array,
    owners: Array,
    all_draws: int,
    most_detours: int,
    own: Floats,
    changes: Floats,
) -> None:
    count, players, width, lanes = changes.shape
    leaves = np.empty(count, np.int64)
    on_path = np.zeros((count, players + 1), np.uint32)
    walking = np.empty(count, np.int64)
    moving, parting, ended = np.empty((3, most_detours, 2), np.int64)  # Of (node, detour).
    for tree in range(len(first_output)):
        on_path[:, :players] = all_draws
        root, first = starts[tree], first_output[tree]
        active = _follow_paths(
            nodes, root, codes, offered, owners, on_path, walking, leaves, moving
        )
        finished = 0
        while active:
            stopped, finished = _advance(
                nodes, codes, owners, moving, active, parting, ended, finished
            )
            active = _part(nodes, offered, parting, stopped, moving)

        for row in range(count):
            for output in range(values.shape[1]):
                own[row, first + output] += values[leaves[row], output]
        for at in range(finished):
            leaf, detour = _index(ended[at, 0]), ended[at, 1]
            row = detour >> _ROW
            place = ((row * players + (detour >> _PLAYER & _FIELD)) * width + first) * lanes
            for output in range(values.shape[1]):
                change = splat(
                    values[leaf, output] - values[_index(leaves[_index(row)]), output], LANES
                )
                for lane in range(0, lanes, LANES):
                    added = where(from_bits(detour >> lane, LANES), change, 0.0)
                    store(changes, place, load(changes, place, LANES) + added)
                    place += LANES


@kernel
def _fails(nodes: Array, node: np.uint64, code: int) -> int:
    return int(np.uint32(code - nodes[node, LOW]) >= np.uint32(nodes[node, WIDTH]))


@kernel
def _passing_draws(nodes: Array, node: np.uint64, offered: Array, row: int) -> int:
    _, columns, lanes = offered.shape
    place = (row * columns + nodes[node, COLUMN]) * lanes
    draws = 0
    for lane in range(0, lanes, LANES):
        passing = within(load(offered, place + lane, LANES), nodes[node, LOW], nodes[node, WIDTH])
        draws |= to_bits(passing) << lane
    return draws


@kernel
def _follow_paths(
    nodes: Array,
    root: int,
    codes: Array,
    offered: Array,
    owners: Array,
    on_path: Array,
    walking: Array,
    leaves: Array,
    moving: Array,
) -> int:
    """Take each row to its own leaf. Gives how many detours left the paths on the way."""
    for row in range(len(codes)):
        walking[row], leaves[row] = row, root
    active = len(codes) if nodes[root, COLUMN] != LEAF else 0
    detours = 0
    while active:
        kept = 0
        for at in range(active):
            row = walking[at]
            node = _index(leaves[_index(row)])
            column = _index(nodes[node, COLUMN])
            fails = _fails(nodes, node, codes[_index(row), column])
            player = owners[column]
            draws = on_path[_index(row), _index(player)]
            leaving = draws & (_passing_draws(nodes, node, offered, row) ^ (fails - 1))
            on_path[_index(row), _index(player)] = draws ^ leaving
            moving[_index(detours), 0] = nodes[node, _index(FAIL - fails)]
            moving[_index(detours), 1] = row << _ROW | player << _PLAYER | leaving
            detours += leaving != 0
            child = nodes[node, _index(PASS + fails)]
            leaves[_index(row)] = child
            walking[_index(kept)] = row
            kept += nodes[_index(child), COLUMN] != LEAF
        active = kept
    return detours


@kernel
def _advance(
    nodes: Array,
    codes: Array,
    owners: Array,
    moving: Array,
    active: int,
    parting: Array,
    ended: Array,
    finished: int,
) -> tuple[int, int]:
    """Move detours by their rows' own values, until each is at a leaf or at its own player."""
    stopped = 0
    while active:
        kept = 0
        for at in range(active):
            node, detour = moving[at, 0], moving[at, 1]
            column = nodes[_index(node), COLUMN]
            at_leaf = column == LEAF
            at_player = owners[column] == (detour >> _PLAYER & _FIELD)
            store(ended, 2 * finished, load(moving, 2 * at, 2))
            store(parting, 2 * stopped, load(moving, 2 * at, 2))
            finished += at_leaf
            stopped += at_player
            code = codes[_index(detour >> _ROW), _index(column + at_leaf)]
            moving[_index(kept), 0] = nodes[
                _index(node), _index(PASS + _fails(nodes, _index(node), code))
            ]
            moving[_index(kept), 1] = detour
            kept += 1 - at_leaf - at_player
        active = kept
    return stopped, finished


@kernel
def _part(nodes: Array, offered: Array, parting: Array, stopped: int, moving: Array) -> int:
    """Send each detour's draws to the child that their own values choose."""
    active = 0
    for at in range(stopped):
        node, detour = _index(parting[at, 0]), parting[at, 1]
        passing = _passing_draws(nodes, node, offered, detour >> _ROW)
        for side, kept in ((PASS, detour & (passing | ~_DRAWS)), (FAIL, detour & ~passing)):
            moving[_index(active), 0], moving[_index(active), 1] = nodes[node, _index(side)], kept
            active += kept & _DRAWS != 0
    return active
