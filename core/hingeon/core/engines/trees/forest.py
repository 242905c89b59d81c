"""Trees over integer codes, where every branch mode is the same test.

A column's thresholds cut its values into numbered ranges, with code 0 for a missing value.
Whatever its mode and wherever it sends NaN, a node then asks: is low <= code < low + width?
"""

from dataclasses import dataclass, replace

import numpy as np

from hingeon.core.arrays import Array, Floats, spans
from hingeon.core.engines.jit import kernel
from hingeon.core.engines.trees.operators import Ensemble, Mode

COLUMN, LOW, WIDTH, PASS, FAIL = range(5)
LEAF = -1


@dataclass(frozen=True, eq=False)
class Forest:
    """Each tree's nodes lie together, parents first. Unless nodes are shared, so do a subtree's."""

    nodes: Array
    """(nodes, 5) int32: column (or LEAF), low, width, the child on a pass, and on a fail."""
    starts: Array
    """Each tree's root, and then the count of nodes."""
    values: Floats
    """(nodes, 1 or outputs): what each leaf adds."""
    first_output: Array
    """For each tree, the output that its first value is added to."""
    base: Floats
    edges: Floats
    """Each column's sorted upper bounds of ranges, one column after another."""
    edge_starts: Array
    shares_nodes: bool
    mean_depth: float
    most_depth: int

    @property
    def column_count(self) -> int:
        return len(self.edge_starts) - 1

    @property
    def used_columns(self) -> Array:
        """Those that some node splits on."""
        return np.flatnonzero(np.diff(self.edge_starts))

    def encode(self, values: Array) -> Array:
        """(rows, columns) values as codes. float64 holds every float32 exactly, so comparing in
        it is comparing in the input's precision."""
        if values.shape[1] < self.column_count:
            raise ValueError("the trees split on a column past their input")
        codes = np.empty((len(values), self.column_count), np.int32)
        for rows in spans(len(values), 2**15 // self.column_count + 32):
            block = values[rows, : self.column_count]
            block = block if block.dtype.kind == "f" else block.astype(np.float32)
            by_column = np.array(block.T, np.float64, order="C")
            _encode(by_column, self.edges, self.edge_starts, codes[rows])
        return codes

    def near_edges(self, values: Array, codes: Array, absolute: float, relative: float) -> Array:
        """The rows with a value that is missing, or so close to an end of its code's range."""
        near = np.zeros(len(values), np.bool_)
        _mark_near(values, codes, self.edges, self.edge_starts, absolute, relative, near)
        return near


def regrouped(forest: Forest, columns: Array, levels: Array) -> Forest:
    """The same trees on fewer columns. `columns` has the new place of each that they split on.

    A column with a level above 0 held a flag, which was 1 where the new one holds that number.
    """
    used = forest.used_columns
    edges = [np.empty(0)] * (columns.max() + 1)
    for column in used[np.argsort(levels[used])]:  # The highest level has the last word.
        own = forest.edges[forest.edge_starts[column] : forest.edge_starts[column + 1]]
        edges[columns[column]] = np.arange(levels[column] + 1.0) if levels[column] else own
    tests, inner = forest.nodes.copy(), np.flatnonzero(forest.nodes[:, COLUMN] != LEAF)
    flagged = inner[levels[tests[inner, COLUMN]] > 0]
    column, low, width = tests[flagged, :PASS].T
    codes = forest.encode(np.repeat([[0.0], [1.0]], forest.column_count, axis=1))[:, column]
    if_off, if_on = (low <= codes) & (codes < low + width)
    tests[flagged, LOW], tests[flagged, WIDTH] = levels[column] + 1, if_off != if_on
    tests[flagged[if_off], PASS:] = tests[flagged[if_off], PASS:][:, ::-1]
    tests[inner, COLUMN] = columns[tests[inner, COLUMN]]
    original, nodes, _, _ = _put_in_order(tests, forest.starts[:-1].copy())
    return replace(
        forest,
        nodes=nodes,
        values=forest.values[original],
        edges=np.concatenate(edges),
        edge_starts=np.cumsum([0, *map(len, edges)]),
    )


def build_forest(ensemble: Ensemble, base: Floats) -> Forest:
    """Raises ValueError or LookupError for trees that are malformed."""
    tests, edges, edge_starts = _code_tests(ensemble)
    inner = tests[:, COLUMN] != LEAF
    links = np.r_[tests[inner, PASS:].ravel(), ensemble.roots]
    if links.min() < 0 or links.max() >= len(tests):
        raise LookupError("a node is missing")
    original, nodes, starts, depths = _put_in_order(tests, ensemble.roots.astype(np.int64))
    if not len(nodes):
        raise ValueError("a tree has a cycle")
    values, first_output = _leaf_values(ensemble, len(tests), len(base), original, starts)
    is_leaf = nodes[:, COLUMN] == LEAF
    return Forest(
        nodes=nodes,
        starts=starts,
        values=values,
        first_output=first_output,
        base=base,
        edges=edges,
        edge_starts=edge_starts,
        shares_nodes=bool(2 * (~is_leaf).sum() + len(starts) - 1 != len(nodes)),
        mean_depth=float(depths[is_leaf].mean()),
        most_depth=int(depths.max()),
    )


def _code_tests(ensemble: Ensemble) -> tuple[Array, Floats, Array]:
    inner = np.flatnonzero(ensemble.modes != Mode.LEAF)
    modes, columns = ensemble.modes[inner], ensemble.columns[inner]
    thresholds = ensemble.thresholds[inner]
    below = np.nextafter(thresholds, -np.inf)
    strict = np.isin(modes, [Mode.BRANCH_LT, Mode.BRANCH_GTE])
    equality = np.isin(modes, [Mode.BRANCH_EQ, Mode.BRANCH_NEQ])
    negated = np.isin(modes, [Mode.BRANCH_GT, Mode.BRANCH_GTE, Mode.BRANCH_NEQ])
    if (columns < 0).any() or (modes == Mode.BRANCH_MEMBER).any() or np.isnan(thresholds).any():
        raise ValueError("a split has no meaning")
    if (thresholds[strict | equality] == -np.inf).any():
        raise ValueError("no range ends below minus infinity")
    # A NaN is unequal to everything, whatever the node says.
    missing_passes = (ensemble.missing_is_true[inner] | (modes == Mode.BRANCH_NEQ)) != negated

    edges, edge_starts, codes = _number_edges(
        np.r_[columns, columns[equality]],
        np.r_[np.where(strict, below, thresholds), below[equality]],
    )
    last = codes[: len(inner)]
    low = np.where(equality, last, ~missing_passes)
    children = np.where(negated[:, None], ensemble.children[inner, ::-1], ensemble.children[inner])
    tests = np.zeros((len(ensemble.modes), 5), np.int32)
    tests[:, COLUMN] = LEAF
    tests[inner] = np.column_stack([columns, low, last + 1 - low, children])

    # "Missing, or equal" is not one range, so the node asks the first and a new one the second.
    double = inner[equality & missing_passes]
    second = tests[double]
    tests[double, LOW], tests[double, FAIL] = 0, len(tests) + np.arange(len(double))
    return np.concatenate([tests, second]), edges, edge_starts


def _number_edges(columns: Array, bounds: Floats) -> tuple[Floats, Array, Array]:
    """Each column's distinct bounds, where they start, and the code of the range each ends."""
    order = np.argsort(columns, kind="stable")
    counts = np.bincount(columns, minlength=1)
    codes, edges = np.empty(len(bounds), np.int64), [np.empty(0)] * len(counts)
    for column, end in zip(np.flatnonzero(counts), counts.cumsum()[counts > 0], strict=True):
        members = order[end - counts[column] : end]
        edges[column], positions = np.unique(bounds[members], return_inverse=True)
        codes[members] = positions + 1
    return np.concatenate(edges), np.cumsum([0, *map(len, edges)]), codes


def _leaf_values(
    ensemble: Ensemble, count: int, width: int, original: Array, starts: Array
) -> tuple[Floats, Array]:
    """Boosted trees each add to one output, and need only one value a leaf."""
    leaves, targets, weights = ensemble.leaves, ensemble.targets, ensemble.weights
    if targets.min() < 0 or targets.max() >= width or not np.isfinite(weights).all():
        raise ValueError("a leaf has no meaning")
    if ensemble.aggregate == "AVERAGE":
        weights = weights / len(ensemble.roots)
    lowest, highest = np.full(count, width), np.full(count, -1)
    np.minimum.at(lowest, leaves, targets)
    np.maximum.at(highest, leaves, targets)
    first = np.minimum.reduceat(lowest[original], starts[:-1])
    if (np.maximum.reduceat(highest[original], starts[:-1]) <= first).all():
        return np.bincount(leaves, weights, count)[original, None].astype(float), first % width
    table = np.bincount(leaves * width + targets, weights, count * width).astype(float)
    return table.reshape(count, width)[original], np.zeros_like(first)


@kernel
def _put_in_order(tests: Array, roots: Array) -> tuple[Array, Array, Array, Array]:
    """Each new node's old number, the new nodes, the trees' starts, and each node's depth.

    The order is the reverse of that in which a depth-first search finishes with the nodes.
    After a cycle, no nodes are returned.
    """
    seen_in = np.full(len(tests), -1)
    finished = [0][:0]
    starts = np.zeros(len(roots) + 1, np.int64)
    for tree, root in enumerate(roots):
        pending = [root]
        while pending:
            node = pending.pop()
            if node < 0:
                finished.append(~node)
            elif seen_in[node] != tree:
                seen_in[node] = tree
                pending.append(~node)
                if tests[node, COLUMN] != LEAF:
                    pending.append(np.int64(tests[node, PASS]))
                    pending.append(np.int64(tests[node, FAIL]))
        starts[tree + 1] = len(finished)

    original = np.empty(len(finished), np.int64)
    nodes = np.empty((len(finished), 5), np.int32)
    depths = np.zeros(len(finished), np.int64)
    renumbered = np.empty(len(tests), np.int64)
    for tree in range(len(roots)):
        start, stop = starts[tree], starts[tree + 1]
        for new in range(start, stop):
            original[new] = finished[start + stop - 1 - new]
            renumbered[original[new]] = new
        for new in range(start, stop):
            for field in range(5):
                nodes[new, field] = tests[original[new], field]
            for side in (PASS, FAIL):
                if nodes[new, COLUMN] == LEAF:
                    nodes[new, side] = new
                    continue
                child = nodes[new, side] = renumbered[nodes[new, side]]
                if child <= new:
                    return original, nodes[:0], starts, depths
                depths[child] = max(depths[child], depths[new] + 1)
    return original, nodes, starts, depths


@kernel
def _encode(by_column: Floats, edges: Floats, edge_starts: Array, codes: Array) -> None:
    """A binary search of all rows in step, so that no step waits for the one before."""
    below = np.empty(by_column.shape[1], np.uint64)
    for column, values in enumerate(by_column):
        own = edges[edge_starts[column] : edge_starts[column + 1]]
        below[:] = 0
        left = len(own)
        while left:
            half = np.uint64(max(left // 2, 1))
            for row in range(len(values)):
                below[row] += half * np.uint64(own[below[row] + half - np.uint64(1)] < values[row])
            left -= int(half)
        for row, value in enumerate(values):
            codes[row, column] = 0 if np.isnan(value) else np.int64(below[row]) + 1


@kernel
def _mark_near(
    values: Array,
    codes: Array,
    edges: Floats,
    edge_starts: Array,
    absolute: float,
    relative: float,
    near: Array,
) -> None:
    for row in range(len(codes)):
        for column in range(codes.shape[1]):
            value, above = values[row, column], edge_starts[column] + codes[row, column] - 1
            low = edges[above - 1] if above > edge_starts[column] else -np.inf
            high = edges[above] if above < edge_starts[column + 1] and len(edges) else np.inf
            gap = absolute + relative * abs(value)
            near[row] |= not low + gap < value < high - gap
