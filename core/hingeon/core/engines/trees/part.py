"""A tree ensemble node as a part: which kernel serves which player, and what follows the sums."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Floats, spans
from hingeon.core.engines.base import MOST_DRAWS
from hingeon.core.engines.links import classifier_head, link_nodes, sums_of
from hingeon.core.engines.part import ColumnSwap
from hingeon.core.engines.trees.bits import BitForest
from hingeon.core.engines.trees.forest import Forest, build_forest, regrouped
from hingeon.core.engines.trees.operators import OPERATORS, Ensemble, read_ensemble
from hingeon.core.engines.trees.sweep import compile_programs, sweep
from hingeon.core.engines.trees.walk import WALK_DRAWS, walk
from hingeon.core.memo import Memo
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph, attribute

# Seconds a row, fitted roughly to the benchmark's models.
_SWEEP_NODE = 4e-10
_WALK_STEP = 2.5e-9
_LOOK_UP = 2e-9


class TreePart:
    """Sums the leaves of one ensemble."""

    engine = "trees"
    keeps_ties = True

    def __init__(
        self, node: NodeProto, ensemble: Ensemble, forest: Forest, head: list[NodeProto]
    ) -> None:
        self.input, self.output = node.input[0], sums_of(node)
        self.forest, self.width, self.head = forest, len(forest.base), head
        self.dtype: np.dtype[Any] = attribute(node, "leaf_weights", np.float32(0)).dtype
        self.routes_missing = ensemble.routes_missing()
        self.tested_levels = ensemble.tested_levels()
        self._set_columns = list(ensemble.set_columns)
        self._programs = Memo(most=32)
        self._sweep_cost = _SWEEP_NODE * forest.values.size
        self._path_cost = _WALK_STEP * len(forest.first_output) * forest.mean_depth
        self._detours_cost = self._path_cost * 8
        self._sweeps = (
            self._sweep_cost < 1.5 * self._detours_cost
            and not forest.shares_nodes
            and np.array_equal(forest.values, forest.values.astype(np.float32))
        )
        self.most_draws = MOST_DRAWS if self._sweeps else WALK_DRAWS

    def regrouped(self, source: str, columns: Array, levels: Array) -> "TreePart":
        """On another tensor, as `forest.regrouped` describes it."""
        other, tested = copy(self), self.tested_levels.items()
        other.input, other.forest = source, regrouped(self.forest, columns, levels)
        other.tested_levels = {int(columns[c]): values for c, values in tested if not levels[c]}
        other._set_columns = columns[self._set_columns].tolist()
        other._programs = Memo(most=32)
        return other

    def for_single_use(self) -> "TreePart":
        """Quicker at float32 rows that are never swapped, and good for no others."""
        other = copy(self)
        other.forest, other._programs = BitForest.of(self.forest), Memo()
        return other

    def slack(self, columns: Columns) -> float:
        return 1e-5  # Above float32's error in a sum of a thousand trees.

    def cost(self, places: Sequence[Array], draws: int) -> float:
        swept, walked = (float(np.mean(owners >= 0)) for owners in self._owners(places))
        own = self._sweep_cost / 5 if self._sweeps else self._path_cost
        detours = (self._path_cost + walked * self._detours_cost * (1 + draws / 24)) * (walked > 0)
        return (
            own + swept * self._sweep_cost + detours + _LOOK_UP * len(places) * draws * self.width
        )

    def swap(self, swap: ColumnSwap) -> tuple[Floats, Floats]:
        forest, donors = self.forest, swap.donors
        (codes, lowest), (source, lowest_offered) = map(self.coded, (swap.columns, swap.source))
        codes = codes[swap.rows]
        swept, walked = self._owners(swap.places)
        swapped = np.empty((len(swap.places), *donors.shape, self.width))
        others = np.setdiff1d(np.arange(len(swap.places)), swept)
        swapped[others] = 0
        if self._sweeps:
            lowest = np.where(swept < 0, -1, np.minimum(lowest, lowest_offered))
            programs = self._programs.get(
                lowest.tobytes(), lambda: compile_programs(forest, lowest)
            )
            own = sweep(forest, programs, codes, source, donors, swept, swapped)
        if not self._sweeps or (walked >= 0).any():
            for draws in list(spans(len(donors), WALK_DRAWS)) or [slice(0)]:
                own = walk(forest, codes, source, donors[draws], walked, swapped[:, draws])
        for player in others:
            swapped[player] += own
        return own, swapped

    def coded(self, columns: Columns) -> tuple[Array, Array]:
        """The (rows, columns) codes, and for each column 0 if a value is missing, else 1."""

        def encode() -> tuple[Array, Array]:
            if (np.abs(np.modf(columns.values[:, self._set_columns])[0]) > 0).any():
                raise ValueError("onnxruntime rounds a fraction before some set tests, not all")
            codes = self.forest.encode(columns.values)
            return codes, codes.min(axis=0, initial=1).astype(np.int64)

        return columns.memo.get(self.forest, encode)

    def _owners(self, places: Sequence[Array]) -> tuple[Array, Array]:
        """For each kernel, each column's player or -1. A step function has a single column."""
        swept, walked = np.full((2, self.forest.column_count), -1)
        used = self.forest.used_columns
        columns = np.concatenate([used[:0], *places])
        players = np.repeat(np.arange(len(places)), [len(place) for place in places])
        split_on = np.isin(columns, used)
        columns, players = columns[split_on], players[split_on]
        single = (np.bincount(players)[players] == 1) & self._sweeps
        swept[columns[single]], walked[columns[~single]] = players[single], players[~single]
        return swept, walked


def recognise(_: Graph, node: NodeProto) -> TreePart | None:
    if node.op_type not in OPERATORS:
        return None
    try:
        return _tree_part(node)
    except (ValueError, LookupError, TypeError):
        return None  # onnxruntime has the last word on odd trees.


def _tree_part(node: NodeProto) -> TreePart:
    ensemble, sums = read_ensemble(node), sums_of(node)
    if ensemble.aggregate not in ("SUM", "AVERAGE"):
        raise ValueError("the leaves are not added up")
    if ensemble.chains_disagree():
        raise ValueError("where NaN goes depends on the runtime")
    width = ensemble.width
    if node.op_type != "TreeEnsembleClassifier":
        head = link_nodes(ensemble.link, sums, node.output[0])
    elif width == 2 and not ensemble.targets.any():
        # Leaves under class 0 describe class 1: as its probability, if none is negative.
        width, votes = 1, bool((ensemble.weights >= 0).all())
        link = "LOGISTIC" if ensemble.link == "LOGISTIC" else "COMPLEMENT" if votes else "NONE"
        head = classifier_head(node, sums, link, threshold=0.5 * votes)
    else:
        head = classifier_head(node, sums, ensemble.link)
    base = np.r_[ensemble.base, np.zeros(width)][:width]
    return TreePart(node, ensemble, build_forest(ensemble, base), head)
