"""Keep count of how far swaps lower a score, in a form that adds up across shards."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hingeon.core.arrays import Array, Arrays, Floats
from hingeon.core.engines.blocks import Block
from hingeon.core.scoring.base import ColumnMetric, RowMetric, Scorer
from hingeon.core.scoring.buckets import Buckets
from hingeon.core.scoring.spread import Cells, Spread

_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Shuffles:
    """Draws in which each row gives its value once and receives one."""

    donors: Array
    """(draws, rows)."""
    buckets: Buckets | None
    """None if no intervals are wanted."""
    strata: Array | None = None
    """Each row's stratum, numbered from 0, if donors come only from the row's own."""

    @cached_property
    def donor_buckets(self) -> Array:
        assert self.buckets is not None
        return np.array([self.buckets.of_row.take(draw) for draw in self.donors])


@dataclass
class Tally:
    """One scorer's sums, for some players and rows."""

    scorer: Scorer
    own: Floats
    """(players, draws): the score before the swap, or these rows' share of the mean loss."""
    change: Floats
    """(players, draws): what the swap adds to that."""
    spread: Spread | None = None
    """What an interval needs besides, if one is wanted and the scorer has one."""

    _before: tuple[object, Floats, Floats] | None = None

    @classmethod
    def empty(
        cls, scorer: Scorer, players: int, draws: int, buckets: Buckets | None = None
    ) -> "Tally":
        metric = scorer.metric
        smooth = isinstance(metric, RowMetric) or metric.influences is not None
        spread = Spread.empty(scorer, players, buckets) if buckets and smooth else None
        return cls(scorer, np.zeros((players, draws)), np.zeros((players, draws)), spread)

    def add(self, block: Block, shuffles: Shuffles | None = None) -> None:
        """A spread needs the `shuffles`. Strata, and column metrics, need all rows in one block."""
        place, spread = (block.players, block.draws), self.spread
        metric, rows = self.scorer.metric, len(self.scorer.truth.y)
        with np.errstate(all="ignore"):  # An undefined score is refused once it is summed.
            self.own[place] += (before := self._unswapped(block))[0]
            if isinstance(metric, RowMetric):
                losses, weights = metric.losses(block.swapped, block.rows), self._weights(block)
            elif spread and metric.influences:
                scores, influences = metric.influences(block.swapped[0])
                self.change[place] = scores - before[0]
                losses, weights = influences[None], np.ones(rows)
            else:
                self.change[place] = metric.scores(block.swapped[0]) - before[0]
                return
            shares = np.full(losses.shape[:2], 1 / self.change.shape[1])
            donors = shuffles.donor_buckets[block.draws] if spread and shuffles else None
            by_draw, by_row = self._add_up(block, Cells(losses, before[1], weights, shares), donors)
            if isinstance(metric, RowMetric):
                self.change[place] += by_draw / rows
            if spread and shuffles and shuffles.strata is not None and shuffles.strata.any():
                _centre_in_strata(spread, block, shuffles, by_row, shares[0].sum())

    def add_shared(self, block: Block, shares: Floats) -> Floats:
        """Add swaps in which a draw gives all rows one value, to this tally's only draw.

        `shares` is what each of the (players, draws) counts for. Returns each one's summed change,
        which the caller credits to the donors of that value.
        """
        metric, rows = self.scorer.metric, len(self.scorer.truth.y)
        assert isinstance(metric, RowMetric)
        with np.errstate(all="ignore"):
            own, before = self._unswapped(block)
            losses = metric.losses(block.swapped, block.rows)
            by_draw, _ = self._add_up(block, Cells(losses, before, self._weights(block), shares))
            self.own[block.players] += own * (block.draws.start == 0)
            self.change[block.players, 0] += (by_draw * shares).sum(axis=1) / rows
        return by_draw

    def credit_donors(self, player: int, caused: Floats) -> None:
        """After `add_shared`, add the change that each of all the rows has caused."""
        if self.spread:
            self.spread.change[player] += self.spread.buckets.sums(caused)

    def _weights(self, block: Block) -> Floats:
        return self.scorer.truth.weights[block.rows]

    def _unswapped(self, block: Block) -> tuple[Floats, Floats]:
        """The block's `own` and its rows' losses or influences, kept while blocks share them."""
        if self._before is None or self._before[0] is not block.own:
            metric = self.scorer.metric
            if isinstance(metric, RowMetric):
                each = metric.losses(block.own, block.rows)
                whole = np.asarray(each @ self._weights(block) / len(self.scorer.truth.y))
            elif self.spread and metric.influences:
                whole, (each,) = metric.influences(block.own[None])
            else:
                whole = each = metric.scores(block.own[None])
            self._before = block.own, whole, each
        return self._before[1:]

    def _add_up(
        self, block: Block, cells: Cells, donors: Array | None = None
    ) -> tuple[Floats, Floats]:
        spread, metric = self.spread, self.scorer.metric
        by_draw, by_row = cells.add_up(spread, block.players, block.rows, donors)
        if spread is None:
            return by_draw, by_row
        if block.players.start == block.draws.start == 0:
            buckets = spread.buckets
            own = cells.own * cells.weights
            spread.own += np.bincount(buckets.of_row[block.rows], own, buckets.count)
        divisors = metric.divisors if isinstance(metric, RowMetric) else None
        terms = spread.terms[block.players]
        if divisors and divisors.classes is not None:
            terms += [np.bincount(divisors.classes[block.rows], r, divisors.count) for r in by_row]
        elif divisors and divisors.by_output:
            changes = divisors.by_output(block.swapped, block.rows)
            changes -= divisors.by_output(block.own, block.rows)
            terms += np.einsum("pdt,pd->pt", cells.weights @ changes, cells.shares)
        else:
            terms[:, 0] += np.vecdot(by_draw, cells.shares)
        return by_draw, by_row

    def pack(self, order: Array | slice = slice(None)) -> Arrays:
        """The sums by name, with the players in this `order`."""
        arrays = {"own": self.own[order], "change": self.change[order]}
        if self.spread:
            arrays |= {f"spread/{name}": sums[order] for name, sums in self.spread.pack().items()}
            arrays["baseline"] = self.spread.own
        return {f"{self.scorer.name}/{name}": sums for name, sums in arrays.items()}

    @classmethod
    def merge(
        cls,
        scorer: Scorer,
        players: int,
        draws: int,
        parts: Iterable[tuple[slice, Arrays]],
        buckets: Buckets | None = None,
    ) -> "Tally":
        """Add up packed tallies, each for a run of the players."""
        total = cls.empty(scorer, players, draws, buckets)
        for some, arrays in parts:
            for name, sums in total.pack().items():
                if not name.endswith("/baseline"):
                    sums[some] += arrays[name]
                elif some.start == 0:  # Every run of players has the same.
                    sums += arrays[name]
        return total

    def clear_rounding(self, unused: Array) -> None:
        """A row's last digits can depend on its place in onnxruntime's batch. For these players,
        that is all that can have changed, and it must not pass for an effect."""
        faint = (abs(self.change) <= _ROUNDING * abs(self.own)).all(axis=1)
        for sums in (self.change, *(self.spread.pack().values() if self.spread else ())):
            sums[unused & faint] = 0

    def scores(self) -> tuple[Floats, Floats]:
        """The (players, draws) scores before and after."""
        metric, after = self.scorer.metric, self.own + self.change
        if isinstance(metric, ColumnMetric):
            return self.own, after
        return metric.finish(self.own), metric.finish(after)


def _centre_in_strata(
    spread: Spread, block: Block, shuffles: Shuffles, by_row: Floats, share: float
) -> None:
    """A donor is expected to cause its own stratum's mean change, not that of all rows.

    The block holds this `share` of the draws.
    """
    strata, buckets = shuffles.strata, spread.buckets
    assert strata is not None
    sizes = np.bincount(strata)
    inside = shuffles.donor_buckets[block.draws] == buckets.of_row
    spread.inside[block.players] += share * inside.mean()
    for player, received in enumerate(by_row, block.players.start):
        offsets = np.bincount(strata, received) / sizes - received.mean()
        spread.change[player] -= buckets.sums(offsets[strata])
        spread.between[player] += sizes @ np.square(offsets) / share
