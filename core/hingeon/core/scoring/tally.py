"""Keep count of how far swaps lower a score, in a form that adds up across shards."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hingeon.core.arrays import Arrays, Floats
from hingeon.core.engines.blocks import Block
from hingeon.core.scoring.base import ColumnMetric, Scorer


@dataclass
class Tally:
    """One scorer's sums, for some players and rows."""

    scorer: Scorer
    own: Floats
    """(players, draws): the score before the swap, or these rows' share of the mean loss."""
    change: Floats
    """(players, draws): what the swap adds to that."""

    @classmethod
    def empty(cls, scorer: Scorer, players: int, draws: int) -> "Tally":
        return cls(scorer, np.zeros((players, draws)), np.zeros((players, draws)))

    def add(self, block: Block) -> None:
        metric, place = self.scorer.metric, (block.players, block.draws)
        with np.errstate(all="ignore"):  # An undefined score is refused once it is summed.
            if isinstance(metric, ColumnMetric):
                self.own[place] = own = metric.scores(block.own[None])
                self.change[place] = metric.scores(block.swapped[0]) - own
                return
            weights = self.scorer.truth.weights
            weights = weights[block.rows] / len(weights)
            own = metric.losses(block.own, block.rows)
            changes = metric.losses(block.swapped, block.rows)
            changes -= own  # Row by row, so that a swap that changes nothing gives exactly 0.
            self.own[place] += own @ weights
            self.change[place] += np.einsum("pdr,r->pd", changes, weights)

    def pack(self) -> Arrays:
        return {f"{self.scorer.name}/{name}": getattr(self, name) for name in ("own", "change")}

    @classmethod
    def merge(
        cls, scorer: Scorer, players: int, draws: int, parts: Iterable[tuple[slice, Arrays]]
    ) -> "Tally":
        """Add up packed tallies, each for a run of the players."""
        total = cls.empty(scorer, players, draws)
        for some, arrays in parts:
            for name, sums in total.pack().items():
                sums[some] += arrays[name]
        return total

    def scores(self) -> tuple[Floats, Floats]:
        """The (players, draws) scores before and after."""
        metric, after = self.scorer.metric, self.own + self.change
        if isinstance(metric, ColumnMetric):
            return self.own, after
        return metric.finish(self.own), metric.finish(after)
