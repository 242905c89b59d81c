"""A heavy node behind steps that mix columns, as PCA does.

A swap there changes every column, so no work is skipped. But onnxruntime need run only those
steps, since a part predicts for whole rows sooner than it does.
"""

from collections.abc import Sequence
from heapq import heappop, heappush

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, thinned
from hingeon.core.engines import twins
from hingeon.core.engines.costs import row_cost
from hingeon.core.engines.part import ColumnSwap, Part, predict, swap_whole_rows
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.memo import Memo
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph, Port, reads
from hingeon.core.model.session import Session

_SAMPLE_ROWS = 256


class Behind:
    """A part together with the steps that lead to it from a column-wise tensor."""

    def __init__(self, graph: Graph, source: str, inner: Part, steps_cost: float) -> None:
        self.input, self.output, self.head = source, inner.output, inner.head
        self.engine, self.width, self.dtype = inner.engine, inner.width, inner.dtype
        self.keeps_ties, self.most_draws = inner.keeps_ties, twins.MOST_DRAWS
        self._graph, self._inner, self._memo = graph, inner, Memo()
        self._row_cost = steps_cost + inner.cost([], 0)

    def slack(self, columns: Columns) -> float:
        sample = thinned(columns.values, _SAMPLE_ROWS)
        return columns.memo.get(self, lambda: self._inner.slack(self._mixed(sample)))

    def cost(self, places: Sequence[Array], draws: int) -> float:
        return self._row_cost * (1 + draws * sum(len(place) > 0 for place in places))

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        return swap_whole_rows(swap, self._run, self.width)

    def _run(self, rows: Array) -> Array:
        mixed, inner = self._mixed(rows), self._inner
        if isinstance(inner, TreePart) and mixed.values.dtype == np.float32:
            inner = self._memo.get(TreePart, inner.for_single_use)
        try:
            return predict(inner, mixed)
        except ValueError:  # It declines these values.
            return np.full((len(rows), self.width), np.nan)

    def _mixed(self, values: Array) -> Columns:
        port, end = Port(values.dtype, (None, values.shape[1])), self._inner.input
        session = self._memo.get(port, lambda: Session(self._graph, {self.input: port}, [end]))
        # A lone row takes another path through products, with other digits.
        fed = values if len(values) > 1 else values.repeat(2, axis=0)
        mixed = session.run({self.input: fed})[end]
        if mixed.ndim != 2 or len(mixed) != len(fed):
            raise ValueError("the steps do not give one row of values for each row")
        return Columns.unowned(mixed[: len(values)])


def behind(graph: Graph, node: NodeProto, inner: Part, columnwise: set[str]) -> Behind | None:
    """None unless one column-wise tensor leads to the part, in less time than the node takes."""
    source = _only_source(graph, inner.input, columnwise)
    if source is None:
        return None
    steps = graph.upstream([inner.input], [source]) - {source}
    heavy = graph.upstream(node.output, [inner.input]) - {inner.input}
    cost = row_cost(graph, steps)
    return Behind(graph, source, inner, cost) if cost < row_cost(graph, heavy) else None


def _only_source(graph: Graph, tensor: str, columnwise: set[str]) -> str | None:
    """The last column-wise tensor that every path from the model's inputs passes."""
    order = {port.name: -1 for port in graph.inputs}  # Of the tensors that vary.
    for at, node in enumerate(graph.nodes):
        if not order.keys().isdisjoint(reads(node)):
            order |= dict.fromkeys(node.output, at)
    waiting, seen = [(0, tensor)], {tensor}
    while waiting:
        _, name = heappop(waiting)
        if not waiting and name in columnwise:
            return name
        if name not in graph.producers:
            break
        for earlier in (order.keys() & reads(graph.producers[name])) - seen:
            heappush(waiting, (-order[earlier], earlier))
            seen.add(earlier)
    return None
