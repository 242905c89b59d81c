"""An engine for scorers of many classes, which skips the tail.

Where that is a plain `Ending`, it and the scoring behind it would cost many times what a linear
part does. A prediction is then given in brief.
"""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from hingeon.core.arrays import Array, Arrays, even_spans, spans
from hingeon.core.engines.base import Demand, Player, Stacks, Swap
from hingeon.core.engines.cut import PART_VALUES, CutEngine
from hingeon.core.engines.doubts import TINY_PROBABILITY
from hingeon.core.engines.endings import Ending, ending_of
from hingeon.core.engines.judging import DOUBTFUL, Asked, Briefs, judged
from hingeon.core.engines.part import ColumnSwap
from hingeon.core.engines.settling import Draft, settled
from hingeon.core.model.prediction import Prediction

_SCORED_CELLS = 2**17  # Handed on at a time, so that their losses stay in the cache.

# Seconds.
_CELL = 3e-9
_LABEL, _SHARE = 1e-10, 2e-10  # For each class.


@runtime_checkable
class _Judging(Protocol):
    """A part that judges its own values, and so never writes them out."""

    def brief_cost(self, places: Sequence[Array], draws: int) -> float: ...

    def briefs(self, swap: ColumnSwap, asked: Asked) -> Briefs: ...


class BriefEngine(CutEngine):
    """With the frame's `truth`, briefs have probabilities."""

    def __init__(self, engine: CutEngine, ending: Ending, truth: Array | None) -> None:
        super().__init__(engine.runtime, engine.lineage, engine.parts)
        self._ending, self._part, self._truth = ending, ending.part, truth

    def swap_cost(self, players: Sequence[Player], draws: int) -> float:
        part, places = self._part, self._places(self._part.input, players)
        a_class = _LABEL + _SHARE * (self._truth is not None)
        if isinstance(part, _Judging):
            heavy = part.brief_cost(places, draws)
        else:
            heavy, a_class = part.cost(places, draws), a_class + 4 * _LABEL
        return heavy + (_CELL + a_class * part.width) * (1 + len(players) * draws)

    def for_rows(self, rows: Array) -> "BriefEngine":
        """For a frame that holds these rows of this one's."""
        return BriefEngine(self, self._ending, self._truth_of(rows))

    def shortened(self, whole: Prediction, rows: Array, demand: Demand) -> Prediction:
        return whole.in_brief(self._truth_of(rows), labels=demand.labels)

    def _truth_of(self, rows: Array | slice) -> Array | None:
        return None if self._truth is None else self._truth[rows]

    def swap(self, swap: Swap, demand: Demand) -> tuple[Prediction, Stacks]:
        def rerun(tensors: Arrays, rows: Array) -> Arrays:
            whole = Prediction(self._reading, self.runtime.run(tensors, demand))
            return dict(self.shortened(whole, rows, demand).outputs)

        written = self._briefs(self._in_columns(swap, self._part.input), demand)
        briefs = written[:1] if self._truth is None else written
        stack = [each[1:].reshape(len(swap.players), *swap.donors.shape) for each in briefs]
        runs = spans(len(swap.players), _SCORED_CELLS // max(swap.donors.size, 1))
        drafts = ((some, self._drafted(demand, *(each[some] for each in stack))) for some in runs)
        own = self._drafted(demand, *(each[0] for each in briefs))
        return settled(self.runtime, swap, own, drafts, rerun)

    def _briefs(self, swap: ColumnSwap, demand: Demand) -> Briefs:
        part, shares, labels = self._part, self._ending.shares, self._ending.labels
        labels = labels if labels is not None and demand.labels else np.zeros(part.width)
        tie = max(2 * part.slack(swap.columns), 1e-30) * demand.labels  # Both rivals may be off.

        def asked(rows: slice) -> Asked:
            if not shares:
                return Asked.of(labels, tie)
            truth = None if self._truth is None else shares.classes.argsort()[self._truth[rows]]
            return Asked.of(labels, tie, truth, shares.least_sigmoid)

        if isinstance(part, _Judging):
            return part.briefs(swap, asked(swap.rows))
        step = PART_VALUES // (max(len(swap.places) * len(swap.donors), 1) * part.width)
        strips = map(swap.strip, even_spans(swap.donors.shape[1], step))
        pieces = [judged(*part.swap(strip), asked(strip.rows)) for strip in strips]
        return Briefs(*map(np.hstack, zip(*pieces, strict=True)))

    def _drafted(self, demand: Demand, labels: Array, *shares: Array) -> Draft:
        doubtful, ending = labels == DOUBTFUL, self._ending
        if demand.logged is not None and ending.shares and ending.shares.rough:
            doubtful |= shares[0] < TINY_PROBABILITY
        return Prediction.of_briefs(self._reading, labels, *shares), doubtful


def brief_engine(engine: CutEngine, demand: Demand, truth: Array | None) -> BriefEngine | None:
    """One if the tail allows it. `truth` is each row's class, if probabilities are wanted."""
    ending = ending_of(engine)
    if not ending or (demand.labels and ending.labels is None):
        return None
    return BriefEngine(engine, ending, truth) if ending.shares or truth is None else None
