"""Read the three tree operators' attributes into one form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Floats
from hingeon.core.model.graph import attribute

OPERATORS = frozenset({"TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"})
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_LINKS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")


class Mode(IntEnum):
    """A node's test. The branches are numbered as in the opset-5 operator."""

    BRANCH_LEQ = 0
    BRANCH_LT = 1
    BRANCH_GTE = 2
    BRANCH_GT = 3
    BRANCH_EQ = 4
    BRANCH_NEQ = 5
    BRANCH_MEMBER = 6
    LEAF = 7


@dataclass(frozen=True)
class Ensemble:
    """Nodes as parallel arrays, in the file's order."""

    modes: Array
    columns: Array
    thresholds: Floats
    missing_is_true: Array
    children: Array
    """(nodes, 2): where to go if the test holds, and if not."""
    roots: Array
    leaves: Array
    """With `targets` and `weights`: what each leaf adds to which output."""
    targets: Array
    weights: Floats
    width: int
    base: Floats
    aggregate: str
    link: str
    set_columns: tuple[int, ...] = ()
    """The columns that were tested for membership of a set."""

    def routes_missing(self) -> bool:
        """Whether the exporter kept where missing values go. CatBoost's "greater than" splits
        need no flag; "at most" splits without a single one have lost theirs."""
        return bool(self.missing_is_true.any() or not (self.modes == Mode.BRANCH_LEQ).any())

    def chains_disagree(self) -> bool:
        """Whether a run of equality tests turns to accept NaN midway. onnxruntime folds some
        such runs into their first node, and the later flags are then lost."""
        first = np.flatnonzero((self.modes == Mode.BRANCH_EQ) & ~self.missing_is_true)
        second = self.children[first, 1]
        chained = (self.modes[second] == Mode.BRANCH_EQ) & (
            self.columns[second] == self.columns[first]
        )
        return bool((chained & self.missing_is_true[second]).any())

    def tested_levels(self) -> dict[int, Floats]:
        """For each column with equality splits, the sorted values that they test for."""
        tests = np.isin(self.modes, [Mode.BRANCH_EQ, Mode.BRANCH_NEQ])
        columns, levels = self.columns[tests], self.thresholds[tests]
        return {int(column): np.unique(levels[columns == column]) for column in np.unique(columns)}


def joined(trees: Sequence[Ensemble]) -> Ensemble:
    """All their nodes end to end, under the first one's settings."""
    firsts = np.cumsum([0, *(len(tree.modes) for tree in trees[:-1])])
    fields: dict[str, Any] = {}
    for name in ("modes", "columns", "thresholds", "missing_is_true", "targets", "weights"):
        fields[name] = np.concatenate([getattr(tree, name) for tree in trees])
    for name in ("children", "roots", "leaves"):
        moved = (getattr(tree, name) + first for tree, first in zip(trees, firsts, strict=True))
        fields[name] = np.concatenate([*moved])
    return replace(trees[0], **fields)


def read_ensemble(node: NodeProto) -> Ensemble:
    """Raises ValueError or LookupError for attributes that do not fit together."""
    return _read_opset_5(node) if node.op_type == "TreeEnsemble" else _read_classic(node)


def _floats(node: NodeProto, name: str) -> Floats:
    values = attribute(node, f"{name}_as_tensor")
    return np.asarray(attribute(node, name, ()) if values is None else values, np.float64).ravel()


def _flags(node: NodeProto, name: str, count: int) -> Array:
    flags = attribute(node, name, ())
    return np.asarray(flags, bool) if len(flags) else np.zeros(count, bool)


def _read_classic(node: NodeProto) -> Ensemble:
    leaf = "class" if node.op_type == "TreeEnsembleClassifier" else "target"
    trees = attribute(node, "nodes_treeids")
    codes = {mode.name.encode(): mode.value for mode in Mode}
    [names] = (found.strings for found in node.attribute if found.name == "nodes_modes")
    modes = np.fromiter(map(codes.__getitem__, names[:]), np.uint8)
    keys = trees << 32 | attribute(node, "nodes_nodeids")
    order = np.argsort(keys, kind="stable")
    known = keys[order]

    def find(tree_ids: Array, node_ids: Array) -> Array:
        wanted = tree_ids << 32 | node_ids
        found = np.searchsorted(known, wanted)
        if (known[found] != wanted).any():
            raise LookupError("a node is missing")
        return np.asarray(order[found])

    children = np.zeros((len(modes), 2), np.int64)
    inner = modes != Mode.LEAF
    for side, name in enumerate(["nodes_truenodeids", "nodes_falsenodeids"]):
        children[inner, side] = find(trees[inner], attribute(node, name)[inner])
    labels = attribute(node, "classlabels_int64s", attribute(node, "classlabels_strings", ()))
    return Ensemble(
        modes=modes,
        columns=attribute(node, "nodes_featureids"),
        thresholds=_floats(node, "nodes_values"),
        missing_is_true=_flags(node, "nodes_missing_value_tracks_true", len(modes)),
        children=children,
        roots=np.flatnonzero(np.r_[True, trees[1:] != trees[:-1]]),
        leaves=find(attribute(node, f"{leaf}_treeids"), attribute(node, f"{leaf}_nodeids")),
        targets=attribute(node, f"{leaf}_ids"),
        weights=_floats(node, f"{leaf}_weights"),
        width=len(labels) or attribute(node, "n_targets", 1),
        base=_floats(node, "base_values"),
        aggregate=attribute(node, "aggregate_function", "SUM"),
        link=attribute(node, "post_transform", "NONE"),
    )


def _read_opset_5(node: NodeProto) -> Ensemble:
    """Its leaves are a list apart. They go after the nodes; set tests become chains of equals."""
    modes = attribute(node, "nodes_modes")
    weights = _floats(node, "leaf_weights")
    count = len(modes)
    sides = [
        attribute(node, f"nodes_{side}nodeids") + count * attribute(node, f"nodes_{side}leafs")
        for side in ("true", "false")
    ]
    nodes: list[list[Any]] = [
        list(fields)
        for fields in zip(
            modes.tolist(),
            attribute(node, "nodes_featureids").tolist(),
            _floats(node, "nodes_splits").tolist(),
            _flags(node, "nodes_missing_value_tracks_true", count).tolist(),
            *(side.tolist() for side in sides),
            strict=True,
        )
    ]
    nodes += [[Mode.LEAF, 0, 0.0, False, 0, 0]] * len(weights)
    members = _floats(node, "membership_values")
    sets = np.split(members, np.flatnonzero(np.isnan(members)) + 1)
    for at, values in zip(np.flatnonzero(modes == Mode.BRANCH_MEMBER), sets, strict=False):
        _, column, _, missing, true, false = nodes[at]
        first, *others = values[~np.isnan(values)]
        for value in others:
            nodes.append([Mode.BRANCH_EQ, column, value, False, true, false])
            false = len(nodes) - 1
        nodes[at] = [Mode.BRANCH_EQ, column, first, missing, true, false]
    kinds, columns, thresholds, missing, *children = map(np.array, zip(*nodes, strict=True))
    return Ensemble(
        modes=kinds,
        columns=columns,
        thresholds=thresholds,
        missing_is_true=missing,
        children=np.stack(children, axis=1),
        roots=attribute(node, "tree_roots"),
        leaves=count + np.arange(len(weights)),
        targets=attribute(node, "leaf_targetids"),
        weights=weights,
        width=attribute(node, "n_targets", 1),
        base=np.empty(0),
        aggregate=_AGGREGATES[attribute(node, "aggregate_function", 1)],
        link=_LINKS[attribute(node, "post_transform", 0)],
        set_columns=tuple(np.unique(columns[:count][modes == Mode.BRANCH_MEMBER])),
    )
