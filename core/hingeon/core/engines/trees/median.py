"""AdaBoost's regressor: the weighted median of many trees, which onnxruntime finds by sorting."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import NodeProto, helper

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.jit import kernel
from hingeon.core.engines.links import sums_of
from hingeon.core.engines.part import FLOAT32, ColumnSwap, in_strips
from hingeon.core.engines.trees.forest import build_forest
from hingeon.core.engines.trees.operators import Ensemble, joined, read_ensemble
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph

_STEPS = [  # As skl2onnx writes them, from the trees' values to their median.
    *("Mul", "TopK", "ArrayFeatureExtractor", "Reshape", "CumSum", "ArrayFeatureExtractor"),
    *("Mul", "Less", "Cast", "ArgMin", "GatherElements", "GatherElements"),
]
_COMPARISON = 3e-9  # Seconds for each tree.


class MedianPart:
    """`trees` has one output for each tree."""

    engine = "trees"
    dtype = FLOAT32
    width = 1
    keeps_ties = True

    def __init__(self, node: NodeProto, trees: TreePart, weights: Array) -> None:
        self.input, self.output, self.most_draws = trees.input, sums_of(node), trees.most_draws
        self.head = [helper.make_node("Identity", [self.output], node.output)]
        self._trees, self._weights = trees, weights.astype(np.float64)

    def slack(self, columns: Columns) -> float:
        return 0.0

    def cost(self, places: Sequence[Array], draws: int) -> float:
        median = _COMPARISON * len(self._weights)
        return self._trees.cost(places, draws) + median * (1 + len(places) * draws)

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        return in_strips(swap, self._strip, len(self._weights), 1)

    def _strip(self, swap: ColumnSwap) -> tuple[Array, Array]:
        own, swapped = self._trees.swap(swap)
        found = medians(own, swapped.reshape(-1, *own.shape), self._weights)[..., None]
        return found[0], found[1:].reshape(*swapped.shape[:3], 1)


def weighted_median(graph: Graph, node: NodeProto) -> MedianPart | None:
    """The part that can stand in for the last of those steps, and for all that leads to it."""
    values = graph.producers.get(node.input[0]) if node.op_type == "GatherElements" else None
    if values is None or values.op_type != "Concat":
        return None
    members = [tree for name in values.input if (tree := graph.producers.get(name))]
    weights = _weights(graph, node, values)
    if weights is None or not len(weights) == len(members) == len(values.input):
        return None
    if {(n.op_type, *n.input) for n in members} != {("TreeEnsembleRegressor", *members[0].input)}:
        return None
    try:
        trees = [read_ensemble(tree) for tree in members]
        if not all(map(_is_one_plain_tree, trees)):
            return None
        outputs = np.repeat(np.arange(len(trees)), [len(tree.leaves) for tree in trees])
        merged = replace(joined(trees), targets=outputs, width=len(trees), aggregate="SUM")
        forest = build_forest(merged, np.zeros(len(trees)))
    except (ValueError, LookupError, TypeError):
        return None
    return MedianPart(node, TreePart(members[0], merged, forest, []), weights)


def _weights(graph: Graph, last: NodeProto, values: NodeProto) -> Array | None:
    between = graph.upstream(last.output, values.output) - {*values.output}
    steps = [node for node in graph.nodes if not between.isdisjoint(node.output)]
    steps = [node for node in steps if node.op_type != "Constant"]
    if [step.op_type for step in steps] != _STEPS:
        return None
    sign, half = (np.asarray(graph.constant(steps[at].input[1])) for at in (0, 6))
    weights = graph.constant(steps[2].input[0])
    if weights is None or weights.ndim != 1 or (sign != -1).any() or (half != 0.5).any():
        return None
    return weights if (weights >= 0).all() else None


def _is_one_plain_tree(tree: Ensemble) -> bool:
    plain = (len(tree.roots), tree.width, tree.link) == (1, 1, "NONE")
    return plain and not tree.base.any() and not tree.chains_disagree()


@kernel
def medians(own: Floats, swapped: Floats, weights: Floats) -> Floats:
    """(1 + draws, rows): the least value with half of the weight at or below it, or NaN where
    rounding would decide.

    A swap moves few trees, so the search starts from the row's own median.
    """
    found, half = np.empty((1 + len(swapped), len(own))), weights.sum() / 2
    close = half * len(weights) * 2e-7
    for row in range(len(own)):
        start = own[row, 0]
        for draw in range(len(found)):
            values, middle = swapped[draw - 1, row] if draw else own[row], start
            for _ in range(len(weights) + 1):
                below = within = 0.0
                lower, higher = -np.inf, np.inf
                for tree in range(len(weights)):
                    value = values[tree]
                    below += weights[tree] if value < middle else 0.0
                    within += weights[tree] if value <= middle else 0.0
                    lower = max(lower, value if value < middle else -np.inf)
                    higher = min(higher, value if value > middle else np.inf)
                if below < half <= within:
                    break
                middle = higher if within < half else lower
            start = start if draw else middle
            found[draw, row] = middle if below + close < half < within - close else np.nan
    return found
