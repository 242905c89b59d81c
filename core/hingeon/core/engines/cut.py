"""An engine made by cutting the graph into prefix, heavy nodes and tail."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from hingeon.core.arrays import Array, Arrays, even_spans, spans
from hingeon.core.engines import doubts
from hingeon.core.engines.base import Demand, Player, Stacks, Swap, paste
from hingeon.core.engines.part import ColumnSwap, Part
from hingeon.core.engines.runtime import RuntimeEngine
from hingeon.core.engines.settling import Draft, Drafts, settled
from hingeon.core.engines.tail import Tail
from hingeon.core.model.frame import Frame
from hingeon.core.model.lineage import Lineage
from hingeon.core.model.prediction import FOR_LOGARITHMS, Prediction

T = TypeVar("T")

PART_VALUES = 2**21  # Values that the parts give at a time, however wide they are.
_TAIL_VALUES = 2**16  # Values through the tail at a time, so that they stay in the cache.
_SCORING_COST = 4e-9


class CutEngine:
    """The prefix runs once, parts stand in for the heavy nodes, and onnxruntime runs the tail."""

    steady_costs = True

    def __init__(self, runtime: RuntimeEngine, lineage: Lineage, parts: Sequence[Part]) -> None:
        self.name = "+".join(sorted({part.engine for part in parts}))
        self.parts, self.lineage = parts, lineage
        self.most_draws = min(part.most_draws for part in parts)
        self.runtime, self._reading = runtime, runtime.reading
        model = runtime.runner.model
        self.tail = model.memo.get(
            (Tail, lineage, self._reading), lambda: Tail(model, self._reading, lineage, parts)
        )
        self.carried = self.tail.carried

    @property
    def smooth(self) -> bool:
        """Whether parts and tail alone give the scores, with no rows left for onnxruntime."""
        return not self.tail.discontinuities.hidden(Demand())

    @property
    def predict_cost(self) -> float:
        return self.swap_cost([], 0)

    def swap_cost(self, players: Sequence[Player], draws: int) -> float:
        heavy = sum(part.cost(self._places(part.input, players), draws) for part in self.parts)
        runs = 1 if self.smooth else 1 + 2 * len(self._rounds(self.parts))
        return heavy + (_SCORING_COST + runs * self.tail.cost) * (1 + len(players) * draws)

    def predict(self, frame: Frame, rows: slice, demand: Demand) -> Prediction:
        nobody = np.empty((0, rows.stop - rows.start), np.int32)
        return self.swap(Swap(frame, rows, [], frame, nobody), demand)[0]

    def swap(self, swap: Swap, demand: Demand) -> tuple[Prediction, Stacks]:
        tensors = {*self.carried, *(part.input for part in self.parts)}
        columns = {name: self._in_columns(swap, name) for name in tensors}
        values_a_row = max(len(swap.players) * len(swap.donors), 1) * self.tail.width
        strips = list(even_spans(swap.donors.shape[1], PART_VALUES // values_a_row))
        if len(strips) > 2:
            first, drafts = self._in_strips(swap, columns, strips, demand)
        else:
            first, drafts = self._drafts(columns, demand)
        own, stacks = settled(self.runtime, swap, first, drafts, self.runtime.rerun(demand))
        if (
            demand.logged is None
            or self._reading.kind != "probability"
            or not self._slacks(columns)
        ):
            return own, stacks
        truth, names = demand.logged[swap.rows], {str(self._reading.output): FOR_LOGARITHMS}
        drafts = ((some, doubts.tiny_probabilities(stack, truth)) for some, stack in stacks)
        first, rerun = doubts.tiny_probabilities(own, truth), self.runtime.rerun(Demand())
        return settled(self.runtime, swap, first, drafts, rerun, names)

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

    def _slacks(self, columns: dict[str, ColumnSwap]) -> dict[str, float]:
        """Of the parts that do not give onnxruntime's very digits."""
        slacks = {part.output: part.slack(columns[part.input].columns) for part in self.parts}
        return {name: slack for name, slack in slacks.items() if slack}

    def _drafts(self, columns: dict[str, ColumnSwap], demand: Demand) -> tuple[Draft, Drafts]:
        """For the rows as they are, and then for one run of players after another."""
        swap = columns[self.parts[0].input]
        heavy = [(part, *part.swap(columns[part.input])) for part in self.parts]
        slacks = self._slacks(columns)
        given = {name: columns[name].columns.values[swap.rows] for name in self.carried}
        given |= {part.output: own.astype(part.dtype) for part, own, _ in heavy}
        first = self._draft(given, slacks, demand)

        def drafts() -> Drafts:
            step = _TAIL_VALUES // max(swap.donors.size * self.tail.width, 1)
            for some in spans(len(swap.places), step):
                feeds = {name: _swapped(columns[name], some) for name in self.carried}
                feeds |= {p.output: v[some].astype(p.dtype, copy=False) for p, _, v in heavy}
                draft = self._draft(feeds, slacks, demand)
                if self.tail.positional:
                    same = _unchanged(feeds, given)[..., None]
                    for name, values in draft[0].outputs.items():
                        np.copyto(values, first[0].outputs[name], where=same)
                yield some, draft

        return first, drafts()

    def _draft(self, feeds: Arrays, slacks: dict[str, float], demand: Demand) -> Draft:
        doubtful = np.zeros(feeds[self.parts[0].output].shape[:-1], bool)
        for values in (feeds[part.output] for part in self.parts):
            if np.isnan(values.min()):
                declined = np.isnan(values).any(axis=-1)
                values[declined], doubtful = 0, doubtful | declined
        prediction, blurred = self.tail.checked(feeds, demand)
        for cells in blurred:
            doubtful.flat[cells] = True
        if slacks and demand.labels and self._reading.output is not None:
            doubtful |= doubts.near_ties(prediction, sum(slacks.values()))
        if self.tail.discontinuities.hidden(demand):
            for names in self._rounds(list(slacks)):
                sides = zip(*(doubts.nudged(feeds[n], slacks[n]) for n in names), strict=True)
                moved = (dict(zip(names, side, strict=True)) for side in sides)
                lower, upper = (self.tail(feeds | each, demand) for each in moved)
                doubtful |= doubts.jumps(lower, prediction, upper)
        return prediction, doubtful

    def _rounds(self, parts: Sequence[T]) -> list[Sequence[T]]:
        """Those that are nudged together."""
        apart = self.tail.discontinuities.may_cancel or not parts
        return [[part] for part in parts] if apart else [parts]

    def _in_strips(
        self, swap: Swap, columns: dict[str, ColumnSwap], strips: list[slice], demand: Demand
    ) -> tuple[Draft, Drafts]:
        """As `_drafts`, a few rows at a time: the tail's outputs are narrower than its inputs."""
        shape = (len(swap.players), *swap.donors.shape)
        own: Arrays = {}
        swapped: Arrays = {}
        own_doubts, swapped_doubts = np.empty(shape[2], bool), np.empty(shape, bool)
        for strip in strips:
            first, drafts = self._drafts({n: c.strip(strip) for n, c in columns.items()}, demand)
            paste(own, shape[2:], (strip,), first[0])
            own_doubts[strip] = first[1]
            for some, (stack, doubtful) in drafts:
                paste(swapped, shape, (some, slice(None), strip), stack)
                swapped_doubts[some, :, strip] = doubtful
        whole = Prediction(self._reading, swapped)
        runs = spans(shape[0], _TAIL_VALUES // max(swap.donors.size * self._reading.width, 1))
        drafts = ((some, (whole[some], swapped_doubts[some])) for some in runs)
        return (Prediction(self._reading, own), own_doubts), drafts


def _unchanged(stacks: Arrays, own: Arrays) -> Array:
    """Where the tail gets just a row's own values. The first columns rule out most cells."""
    same = np.logical_and.reduce([stacks[name][..., 0] == own[name][:, 0] for name in own])
    for name in (name for name in own if own[name].shape[1] > 1):
        cells = np.nonzero(same)
        same[cells] = (stacks[name][cells] == own[name][cells[-1]]).all(axis=-1)
    return np.asarray(same)


def _swapped(swap: ColumnSwap, some: slice) -> Array:
    """(players, draws, rows, columns): the tensor itself after each swap."""
    own, places = swap.columns.values[swap.rows], swap.places[some]
    stack = np.broadcast_to(own, (len(places), len(swap.donors), *own.shape)).copy()
    for at, place in enumerate(places):
        stack[at][..., place] = swap.source.values[swap.donors[..., None], place]
    return stack
