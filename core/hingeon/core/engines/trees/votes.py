"""Single trees that vote, as AdaBoost's do, read as one forest.

Each tree is a node of its own there, and more nodes turn its likeliest class into a weighted vote.
A vote follows from the leaf alone, so onnxruntime works it out once for each leaf.
"""

from dataclasses import replace

import numpy as np
from onnx import NodeProto, helper

from hingeon.core.arrays import Array
from hingeon.core.engines.links import sums_of
from hingeon.core.engines.part import FLOAT32
from hingeon.core.engines.trees.forest import build_forest
from hingeon.core.engines.trees.operators import Ensemble, Mode, joined, read_ensemble
from hingeon.core.engines.trees.part import TreePart, recognise
from hingeon.core.errors import RefusalError
from hingeon.core.model.graph import Graph, Port, attribute
from hingeon.core.model.session import Session

_ROW_BY_ROW = frozenset({"ArgMax", "Cast", "Equal", "Identity", "Mul", "Where"})


def ballot(graph: Graph, node: NodeProto) -> TreePart | None:
    """The part that can stand in for a Sum of votes, and for all that leads to them."""
    if node.op_type != "Sum":
        return None
    voters = [tree for vote in node.input if (tree := _voter(graph, vote))]
    if len(voters) < len(node.input) or len({tree.input[0] for tree in voters}) != 1:
        return None
    parts = [part for tree in voters if (part := recognise(graph, tree))]
    if len(parts) < len(voters) or any(len(part.forest.first_output) > 1 for part in parts):
        return None
    trees = [read_ensemble(tree) for tree in voters]
    count = max(len(tree.modes) for tree in trees)
    leaves = {p.output: _sums(t, p, count) for p, t in zip(parts, trees, strict=True)}
    ports = {name: Port(FLOAT32, (None, sums.shape[1])) for name, sums in leaves.items()}
    try:
        headed = graph.rewritten([step for part in parts for step in part.head])
        votes = Session(headed, ports, list(dict.fromkeys(node.input))).run(leaves)
        if any(each.dtype != FLOAT32 or each.shape[:-1] != (count,) for each in votes.values()):
            return None
        merged = _merged(trees, [votes[name] for name in node.input])
        forest = build_forest(merged, np.zeros(merged.width))
    except (RefusalError, ValueError):
        return None
    whole = helper.make_node("Sum", voters[0].input, node.output)
    head = helper.make_node("Identity", [sums_of(whole)], node.output)
    return TreePart(whole, merged, forest, [head])


def _voter(graph: Graph, vote: str) -> NodeProto | None:
    """The one tree whose likeliest class decides a tensor, if nothing else does."""
    trees, chooses, pending, seen = [], False, [vote], set()
    while pending:
        if (name := pending.pop()) in seen or graph.constant_shape(name) is not None:
            continue
        seen.add(name)
        node = graph.producers.get(name)
        if node is None or (node.op_type == "ArgMax" and attribute(node, "axis") not in (1, -1)):
            return None
        if node.op_type == "TreeEnsembleClassifier":
            trees.append(node)
        elif node.op_type in _ROW_BY_ROW:
            chooses |= node.op_type == "ArgMax"
            pending += node.input
        elif node.op_type != "ConstantOfShape":
            return None
    return trees[0] if chooses and len(trees) == 1 else None


def _sums(tree: Ensemble, part: TreePart, count: int) -> Array:
    """(count, width): the part's output for a row that ends in each node."""
    sums = np.tile(part.forest.base, (count, 1))
    np.add.at(sums, (tree.leaves, tree.targets), tree.weights)
    return sums.astype(FLOAT32)


def _merged(trees: list[Ensemble], votes: list[Array]) -> Ensemble:
    whole = joined(trees)
    leaves, width = np.flatnonzero(whole.modes == Mode.LEAF), votes[0].shape[1]
    values = np.concatenate([v[: len(t.modes)] for t, v in zip(trees, votes, strict=True)])
    return replace(
        whole,
        leaves=leaves.repeat(width),
        targets=np.tile(np.arange(width), len(leaves)),
        weights=values[leaves].ravel().astype(np.float64),
        width=width,
    )
