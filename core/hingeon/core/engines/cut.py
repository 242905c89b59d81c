"""An engine made by cutting the graph into prefix, heavy nodes and tail."""

from collections.abc import Sequence

import numpy as np

from hingeon.core.arrays import Array, Arrays, spans
from hingeon.core.engines.base import Demand, Player, Stacks, Swap
from hingeon.core.engines.part import ColumnSwap, Part
from hingeon.core.engines.runtime import RuntimeEngine
from hingeon.core.model.frame import Frame
from hingeon.core.model.graph import Port
from hingeon.core.model.lineage import Lineage
from hingeon.core.model.prediction import Prediction
from hingeon.core.model.session import Session

_TAIL_VALUES = 2**16  # Values through the tail at a time, so that they stay in the cache.
_SCORING_COST = 6e-9
_NODE_COST = 1.5e-9
_TIE = 1e-5  # Above float32's error in a sum of a thousand trees.
_TINY_PROBABILITY = 1e-3


class CutEngine:
    """The prefix runs once, parts stand in for the heavy nodes, and onnxruntime runs the tail."""

    steady_costs = True

    def __init__(self, runtime: RuntimeEngine, lineage: Lineage, parts: Sequence[Part]) -> None:
        self.name = "+".join(sorted({part.engine for part in parts}))
        self.parts = parts
        self._runtime = runtime
        self._reading = runtime.reading
        self.lineage = lineage
        self._model = runtime.runner.model
        self._graph = self._model.graph.rewritten([node for part in parts for node in part.head])
        ends = {part.output for part in parts} | lineage.owners.keys()
        tail = self._graph.upstream(self._reading.outputs(labels=True), ends)
        self.carried = sorted(tail & lineage.owners.keys())
        """Column-wise tensors that the tail reads directly."""
        carried = sum(lineage.owners[name].size for name in self.carried)
        self._tail_width = carried + sum(part.width for part in parts)
        self._tail_cost = _SCORING_COST + _NODE_COST * (len(tail) + self._tail_width)

    @property
    def predict_cost(self) -> float:
        return self.swap_cost([], 0)

    def swap_cost(self, players: Sequence[Player], draws: int) -> float:
        heavy = sum(part.cost(self._places(part.input, players), draws) for part in self.parts)
        return heavy + self._tail_cost * (1 + len(players) * draws)

    def predict(self, frame: Frame, rows: slice, demand: Demand) -> Prediction:
        nobody = np.empty((0, rows.stop - rows.start), np.int32)
        return self.swap(Swap(frame, rows, [], frame, nobody), demand)[0]

    def swap(self, swap: Swap, demand: Demand) -> tuple[Prediction, Stacks]:
        carried = {name: self._in_columns(swap, name) for name in self.carried}
        heavy = [(part, *part.swap(self._in_columns(swap, part.input))) for part in self.parts]
        feeds = {name: each.columns.values[swap.rows] for name, each in carried.items()}
        own = self.tail(feeds | {p.output: v.astype(p.dtype) for p, v, _ in heavy}, demand)
        if len(rows := np.flatnonzero(_doubtful(own, swap.rows, demand))):
            again = self._runtime.run(swap.frame.tensors(swap.rows.start + rows), demand)
            for name, values in own.outputs.items():
                values[rows] = again[name]

        def stacks() -> Stacks:
            step = _TAIL_VALUES // max(swap.donors.size * self._tail_width, 1)
            for some in spans(len(swap.players), step):
                feeds = {name: _swapped(each, some) for name, each in carried.items()}
                feeds |= {p.output: v[some].astype(p.dtype, copy=False) for p, _, v in heavy}
                stack = self.tail(feeds, demand)
                self._settle(stack, swap, swap.players[some], demand)
                yield some, stack

        return own, stacks()

    def _places(self, tensor: str, players: Sequence[Player]) -> list[Array]:
        """Each player's columns in a column-wise tensor."""
        columns = self.lineage.columns_by_feature(tensor)
        return [
            columns[player[0]] if len(player) == 1 else np.concatenate([columns[f] for f in player])
            for player in players
        ]

    def _in_columns(self, swap: Swap, tensor: str) -> ColumnSwap:
        own, source = (self.lineage.columns(frame, tensor) for frame in (swap.frame, swap.source))
        return ColumnSwap(own, swap.rows, self._places(tensor, swap.players), source, swap.donors)

    def tail(self, feeds: Arrays, demand: Demand) -> Prediction:
        """Run the tail on (..., columns) tensors, for outputs of shape (..., width)."""
        stack = next(iter(feeds.values())).shape[:-1]
        owners = self.lineage.owners
        shapes = {n: owners[n].shape if n in owners else v.shape[-1:] for n, v in feeds.items()}
        ports = {name: Port(feeds[name].dtype, (None, *shape)) for name, shape in shapes.items()}
        wanted = self._reading.outputs(labels=demand.labels)
        session = self._model.memo.get(
            ("tail", wanted, *ports.items()), lambda: Session(self._graph, ports, wanted)
        )
        outputs = session.run({name: feeds[name].reshape(-1, *shapes[name]) for name in feeds})
        return Prediction(self._reading, {n: v.reshape(*stack, -1) for n, v in outputs.items()})

    def _settle(
        self, stack: Prediction, swap: Swap, players: Sequence[Player], demand: Demand
    ) -> None:
        """Put onnxruntime's own outputs wherever our different rounding could show."""
        doubtful = _doubtful(stack, swap.rows, demand)
        if not doubtful.any():
            return
        for at, player in enumerate(players):
            if len(cells := np.flatnonzero(doubtful[at])):
                again = self._runtime.run_cells(swap, player, cells, demand)
                for name, values in stack.outputs.items():
                    values[at].reshape(swap.donors.size, -1)[cells] = again[name]


def _swapped(swap: ColumnSwap, some: slice) -> Array:
    """(players, draws, rows, columns): the tensor itself after each swap."""
    own, places = swap.columns.values[swap.rows], swap.places[some]
    stack = np.broadcast_to(own, (len(places), len(swap.donors), *own.shape)).copy()
    for at, place in enumerate(places):
        stack[at][..., place] = swap.source.values[swap.donors[..., None], place]
    return stack


def _doubtful(prediction: Prediction, rows: slice, demand: Demand) -> Array:
    """Near-tied classes, and probabilities so small that a logarithm magnifies their error."""
    reading = prediction.reading
    doubtful = np.zeros((), bool)
    if reading.output is None:
        return doubtful
    raw = prediction.raw
    if demand.labels:
        if reading.width > 2:
            top = raw.max(axis=-1, keepdims=True)
            doubtful = (raw >= top - _TIE * np.maximum(abs(top), 1)).sum(axis=-1) > 1
        else:
            rival = raw[..., 0] if reading.width == 2 else 0.5 * (reading.kind == "probability")
            doubtful = abs(raw[..., -1] - rival) <= _TIE
    if demand.logged is not None and reading.kind == "probability":
        truth = demand.logged[rows]
        if len(reading.classes) == 2:
            given = abs(raw[..., -1] - (truth == 0))
        else:
            given = raw[..., np.arange(len(truth)), truth]
        doubtful = doubtful | (given < _TINY_PROBABILITY)
    return doubtful
