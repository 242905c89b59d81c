"""The kernel for shallow trees: find each row's prediction as a step function of each column.

A boosted tree has so few nodes that visiting all of them, for 32 rows at once and without a
branch, is quicker than following paths. So the trees are compiled to a straight-line program
over registers of 32 rows:

- a *fill* loads a leaf's value;
- a *blend* picks between two registers by a node's test. Upwards, that gives what each subtree
  would add; downwards, whether each row reaches each node;
- a *jump* records by how much a subtree's value steps as one column crosses one threshold.

A running sum of the jumps is the step function, and each draw is then one look-up in it.
"""

from typing import NamedTuple

import numpy as np

from hingeon.core.arrays import Array, Floats, aligned_zeros
from hingeon.core.engines.jit import kernel, unsigned
from hingeon.core.engines.lanes import load, splat, store, where, widen, within
from hingeon.core.engines.trees.forest import COLUMN, FAIL, LEAF, LOW, PASS, WIDTH, Forest

ROWS = 32
_ZERO, _ONE, _FIRST_REGISTER = 0, 1, 2
_TOTAL = 0  # The slot that sums the rows' own leaves. The others are one per column and code.


class Program(NamedTuple):
    """The trees of one output. Registers are reused from tree to tree."""

    fills: Array
    """Rows of (register, leaf)."""
    blends: Array
    """Rows of (register, register if the test passes, register if not, column, low, width)."""
    jumps: Array
    """Rows of (slot, register of reach, register after, register before)."""
    ends: Array
    """(trees, 3): where each tree's fills, blends and jumps end."""
    values: Array
    slots: Array
    """Each swept column's first slot, or -1; then the count of slots."""
    register_count: int


def compile_programs(forest: Forest, lowest_codes: Array) -> list[Program]:
    """One program per output. `lowest_codes` is, for each column, 0 if it has missing values,
    1 if it has none, and -1 if it is not to be swept."""
    sizes = np.where(lowest_codes < 0, 0, np.diff(forest.edge_starts) + 2)
    starts = np.cumsum(np.r_[_TOTAL + 1, sizes])
    slots = np.r_[np.where(lowest_codes < 0, -1, starts[:-1]), starts[-1]]
    programs = []
    for output in range(len(forest.base)):
        own = output % forest.values.shape[1]
        trees = np.flatnonzero(forest.first_output == output - own)
        *steps, registers = _compile(forest.nodes, forest.starts, trees, slots, lowest_codes)
        fills, blends, jumps, ends = (
            each.astype(np.uint32).reshape(-1, width)
            for each, width in zip(steps, (2, 6, 4, 3), strict=True)
        )
        values = forest.values[:, own].astype(np.float32)
        programs.append(Program(fills, blends, jumps, ends, values, slots, registers))
    return programs


def sweep(
    forest: Forest,
    programs: list[Program],
    codes: Array,
    source: Array,
    donors: Array,
    owners: Array,
    swapped: Floats,
) -> Floats:
    """Write each swept player's predictions to `swapped`; give the rows' own (rows, outputs)."""
    own = np.tile(forest.base, (len(codes), 1))
    registers = aligned_zeros((max(each.register_count for each in programs) * ROWS,), np.float32)
    registers[_ONE * ROWS : (_ONE + 1) * ROWS] = 1
    steps = aligned_zeros((programs[0].slots[-1] * ROWS,))
    scratch = registers, steps, aligned_zeros((codes.shape[1] * ROWS,), np.int32)
    edge_starts = forest.edge_starts
    for output, program in enumerate(programs):
        _run(program, scratch, edge_starts, codes, source, donors, owners, output, own, swapped)
    return own


@kernel
def _compile(
    nodes: Array, starts: Array, trees: Array, slots: Array, lowest_codes: Array
) -> tuple[Array, Array, Array, Array, int]:
    fills, blends, jumps, ends = [0][:0], [0][:0], [0][:0], [0][:0]
    value, reach, end, parent = np.zeros((4, len(nodes)), np.int64)
    current, last_pass, last_fail = np.zeros((3, len(nodes)), np.int64)
    most = free = _FIRST_REGISTER

    def blend(node: int, if_pass: int, if_fail: int) -> int:
        nonlocal free
        for field in (free, if_pass, if_fail):
            blends.append(field)
        for field in (COLUMN, LOW, WIDTH):
            blends.append(nodes[node, field])
        free += 1
        return free - 1

    for tree in trees:
        root, free = starts[tree], _FIRST_REGISTER
        for node in range(starts[tree + 1] - 1, root - 1, -1):
            passed, failed = nodes[node, PASS], nodes[node, FAIL]
            if nodes[node, COLUMN] == LEAF:
                value[node], end[node] = free, node + 1
                fills.append(free)
                fills.append(node)
                free += 1
            else:
                value[node] = blend(node, value[passed], value[failed])
                end[node] = max(end[passed], end[failed])
                parent[passed] = parent[failed] = node
        for field in (_TOTAL, _ONE, value[root], _ZERO):
            jumps.append(field)

        parent[root] = -1
        for top in range(root, starts[tree + 1]):
            column, above = nodes[top, COLUMN], parent[top]
            if column == LEAF or slots[-1] == _TOTAL + 1:
                continue
            reach[top] = -1 if above >= 0 else _ONE
            while above >= 0 and nodes[above, COLUMN] != column:
                above = parent[above]
            if above >= 0 or slots[column] < 0:
                continue  # The highest node on a column speaks for all those below it.
            while reach[top] < 0:  # Worked out only for the nodes that lead to a swept column.
                node = top
                while reach[parent[node]] < 0:
                    node = parent[node]
                above = parent[node]
                passes = nodes[above, PASS] == node
                reach[node] = blend(above, reach[above] * passes, reach[above] * (not passes))

            subtree = range(end[top] - 1, top - 1, -1)
            for node in subtree:
                current[node] = value[node]
                last_pass[node], last_fail[node] = (
                    value[nodes[node, PASS]],
                    value[nodes[node, FAIL]],
                )
            before = -1
            for code in _turning_codes(nodes[top : end[top]], column, lowest_codes[column]):
                for node in subtree:  # The subtree's value if the column held this code.
                    passed, failed = current[nodes[node, PASS]], current[nodes[node, FAIL]]
                    if nodes[node, COLUMN] == column:
                        inside = 0 <= code - nodes[node, LOW] < nodes[node, WIDTH]
                        current[node] = passed if inside else failed
                    elif passed != last_pass[node] or failed != last_fail[node]:
                        current[node] = blend(node, passed, failed)
                        last_pass[node], last_fail[node] = passed, failed
                if before >= 0 and before != current[top]:
                    for field in (slots[column] + code, reach[top], current[top], before):
                        jumps.append(field)
                before = current[top]
        most = max(most, free)
        for field in (len(fills) // 2, len(blends) // 6, len(jumps) // 4):
            ends.append(field)
    return np.array(fills), np.array(blends), np.array(jumps), np.array(ends), most


@kernel
def _turning_codes(nodes: Array, column: int, lowest: int) -> list[int]:
    """The lowest code, then in order each at which some test of the column changes its answer."""
    codes = [lowest]
    while True:
        following = 2**31
        for node in nodes:
            for code in (node[LOW] + 0, node[LOW] + node[WIDTH]):
                if node[COLUMN] == column and codes[-1] < code < following:
                    following = code
        if following == 2**31:
            return codes
        codes.append(following)


@kernel
def _run(
    program: Program,
    scratch: tuple[Array, Floats, Array],
    edge_starts: Array,
    codes: Array,
    source: Array,
    donors: Array,
    owners: Array,
    output: int,
    own: Floats,
    swapped: Floats,
) -> None:
    fills, blends, jumps, ends, values, slots, _ = program
    registers, steps, tile = scratch
    nothing = splat(0.0, ROWS)
    unswapped, heres = np.empty(ROWS), np.empty(ROWS)
    for first in range(0, len(codes), ROWS):
        count = min(ROWS, len(codes) - first)
        for row in range(count):
            for column in range(codes.shape[1]):
                tile[column * ROWS + row] = codes[first + row, column]

        filled = blended = jumped = np.uint32(0)
        for tree in range(len(ends)):
            for at in range(filled, ends[tree, 0]):
                store(registers, fills[at, 0] * ROWS, splat(values[fills[at, 1]], ROWS))
            for at in range(blended, ends[tree, 1]):
                passes = within(
                    load(tile, blends[at, 3] * ROWS, ROWS), blends[at, 4], blends[at, 5]
                )
                if_pass = load(registers, blends[at, 1] * ROWS, ROWS)
                if_fail = load(registers, blends[at, 2] * ROWS, ROWS)
                store(registers, blends[at, 0] * ROWS, where(passes, if_pass, if_fail))
            for at in range(jumped, ends[tree, 2]):
                # In float64 these sums are exact, so rows with the same leaves stay tied.
                reach = load(registers, jumps[at, 1] * ROWS, ROWS)
                after = widen(load(registers, jumps[at, 2] * ROWS, ROWS) * reach)
                before = widen(load(registers, jumps[at, 3] * ROWS, ROWS) * reach)
                slot = jumps[at, 0] * ROWS
                store(steps, slot, load(steps, slot, ROWS) + (after - before))
            filled, blended, jumped = ends[tree, 0], ends[tree, 1], ends[tree, 2]

        for row in range(count):
            own[first + row, output] += steps[_TOTAL * ROWS + row]
            unswapped[row] = own[first + row, output]
        store(steps, _TOTAL * ROWS, nothing)
        for column in range(codes.shape[1]):
            start = slots[column] * ROWS
            if start < 0:
                continue
            stop = start + (edge_starts[column + 1] - edge_starts[column] + 2) * ROWS
            height = nothing
            for slot in range(start, stop, ROWS):
                height = height + load(steps, slot, ROWS)
                store(steps, slot, height)
            function, predictions = steps[start:stop], swapped[owners[column]]
            for row in range(count):
                heres[row] = function[unsigned(tile[column * ROWS + row] * ROWS + row)]
            for draw in range(len(donors)):
                given, cells = donors[draw, first:], predictions[draw, first:, output]
                for row in range(count):
                    there = function[unsigned(source[unsigned(given[row]), column] * ROWS + row)]
                    cells[row] = unswapped[row] + (there - heres[row])
            function[:] = 0
