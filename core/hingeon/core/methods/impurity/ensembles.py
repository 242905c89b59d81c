"""A model's tree ensembles with the posted rows, and their splits as they were trained."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.trees.cover import route
from hingeon.core.engines.trees.forest import COLUMN, LEAF, PASS, Forest
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.errors import RefusalError
from hingeon.core.findings.views import tree_parts, whole
from hingeon.core.study import Study


@dataclass(frozen=True)
class Splits:
    """The splits of one tree."""

    features: Array
    children: Array
    """(2, splits) nodes, counted from the tree's root."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    """One tree node of the graph."""

    study: Study
    node: NodeProto
    part: TreePart

    @property
    def forest(self) -> Forest:
        return self.part.forest

    @property
    def tree_count(self) -> int:
        return len(self.forest.first_output)

    @property
    def from_lightgbm(self) -> bool:
        """Its converter names the node after the estimator, whoever writes the rest of the file."""
        return any(word in self.node.name.lower() for word in ("lgbm", "lightgbm"))

    @cached_property
    def codes(self) -> Array:
        return self.part.coded(whole(self.study, self.part.input))[0]

    @cached_property
    def owners(self) -> Array:
        """Each column's feature. A constant column gets the number after the last feature's."""
        owners = self.study.lineage.owners[self.part.input].ravel()
        return np.where(owners < 0, len(self.study.features), owners)

    def splits(self, tree: int) -> Splits:
        nodes, children = self._splits
        root = self.forest.starts[tree]
        own = slice(*np.searchsorted(nodes, self.forest.starts[tree : tree + 2]))
        return Splits(self.owners[self.forest.nodes[nodes[own], COLUMN]], children[:, own] - root)

    def leaf_values(self, tree: int, rows: Array | slice = slice(None)) -> Floats:
        """(rows, 1 or outputs): what one tree adds."""
        codes = self.codes[rows]
        leaves = route(self.forest, tree, codes, np.empty((len(codes), 0)))[0]
        return self.forest.values[leaves]

    def outputs(self, tree: int) -> slice:
        """The outputs that one tree adds to."""
        first = self.forest.first_output[tree]
        return slice(first, first + self.forest.values.shape[1])

    @cached_property
    def _splits(self) -> tuple[Array, Array]:
        return _logical_splits(self.forest)


def ensembles(study: Study) -> list[Ensemble]:
    """Those that the scored output depends on."""

    def find() -> list[Ensemble]:
        needed = study.model.graph.upstream(study.reading.outputs(labels=False))
        parts = tree_parts(study)
        return [Ensemble(study, *each) for each in parts if not needed.isdisjoint(each[0].output)]

    return study.memo.get(ensembles, find)


def unsuited(study: Study) -> str | None:
    if not (found := ensembles(study)):
        return "It has no trees that split on single features."
    ends = {name for ensemble in found for name in ensemble.node.output}
    if study.model.graph.upstream(study.reading.outputs(labels=False), ends) & {
        *study.model.inputs
    }:
        return "Features also reach its output by other ways than trees."
    if study.engine_choice.note:
        return f"Its trees could not be read reliably. {study.engine_choice.note}"
    return None


def _logical_splits(forest: Forest) -> tuple[Array, Array]:
    """The nodes that start a split, in order, and their (2, splits) children.

    A split on a set of categories is exported as a chain of tests that share one child.
    """
    columns, below = forest.nodes[:, COLUMN], forest.nodes[:, PASS:].T
    nodes = np.flatnonzero(columns != LEAF)
    children = below[:, nodes]
    if not forest.shares_nodes:
        return nodes, children
    absorbed = np.zeros(len(columns), bool)
    for side in (0, 1):
        growing = np.arange(len(nodes))
        while len(growing):
            link, other = children[side, growing], children[1 - side, growing]
            shared = below[:, link] == other
            chained = (columns[link] == columns[nodes[growing]]) & shared.any(axis=0)
            growing, link = growing[chained], link[chained]
            absorbed[link] = True
            children[side, growing] = below[shared[0, chained].astype(int), link]
    nodes, children = nodes[~absorbed[nodes]], children[:, ~absorbed[nodes]]
    if len(np.unique(children)) < children.size:
        raise RefusalError(
            "unsupported_model",
            "Several splits of a tree lead to the same node, so their shares cannot be told "
            "apart. Use permutation.",
        )
    return nodes, children
