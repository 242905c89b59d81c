"""What each bucket of rows adds to an importance, both as receiver and as donor of values.

A *cell* is one row with one donor's value, and its *change* is what that adds to the row's loss,
times the row's weight. An importance is the mean change. Its sampling error is, to first order, a
sum of independent terms, one a bucket: the changes that the bucket's rows receive plus those that
they cause, each less its expected value.
"""

from dataclasses import dataclass

import numpy as np

from hingeon.core.arrays import Array, Arrays, Floats
from hingeon.core.engines.jit import kernel
from hingeon.core.engines.lanes import load, magnitude, store
from hingeon.core.scoring.base import RowMetric, Scorer
from hingeon.core.scoring.buckets import Buckets

_LANES = 8
_STRIP = 512  # Rows whose sums stay in the nearest cache from draw to draw.
_NO_BUCKETS = np.empty((0, 0), np.uint16)


@dataclass
class Spread:
    """One scorer's sums for some players, averaged over draws. They add up across shards."""

    buckets: Buckets
    own: Floats
    """(buckets,) weighted losses before any swap."""
    change: Floats
    """(players, buckets) changes, received plus caused."""
    powers: Floats
    """(players, 2): the changes' squares and their magnitudes."""
    between: Floats
    """(players,): the part of those squares that is due to differences between strata."""
    inside: Floats
    """(players,): with strata, the share of cells whose donor is in the receiver's bucket."""
    terms: Floats
    """(players, terms): the change in each term of a loss with `Divisors`."""

    @classmethod
    def empty(cls, scorer: Scorer, players: int, buckets: Buckets) -> "Spread":
        divisors = scorer.metric.divisors if isinstance(scorer.metric, RowMetric) else None
        return cls(
            buckets,
            own=np.zeros(buckets.count),
            change=np.zeros((players, buckets.count)),
            powers=np.zeros((players, 2)),
            between=np.zeros(players),
            inside=np.zeros(players),
            terms=np.zeros((players, divisors.count if divisors else 1)),
        )

    def pack(self) -> Arrays:
        names = ("change", "powers", "between", "inside", "terms")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Cells:
    """A (players, draws, rows) stack of losses after swaps."""

    losses: Floats
    own: Floats
    """(rows,) losses before."""
    weights: Floats
    shares: Floats
    """(players, draws): what each draw counts for in the mean over draws."""

    def add_up(
        self,
        spread: Spread | None = None,
        players: slice = slice(None),
        rows: slice = slice(None),
        donors: Array | None = None,
    ) -> tuple[Floats, Floats]:
        """The changes' (players, draws) sums and, with a spread, their (players, rows) means.

        The spread is credited with what these rows receive and, given the (draws, all rows)
        buckets of the `donors`, with what those cause.
        """
        losses = np.ascontiguousarray(self.losses)
        by_draw = np.empty(losses.shape[:2])
        by_row = np.zeros((len(losses), len(self.own) if spread else 0))
        _add_up(
            losses, self.own, self.weights, np.ascontiguousarray(self.shares), by_draw, by_row,
            spread.buckets.of_row[rows] if spread else _NO_BUCKETS.ravel(),
            _NO_BUCKETS if donors is None else donors, rows.start or 0,
            spread.change[players] if spread else by_row,
            spread.powers[players] if spread else by_row,
        )  # fmt: skip
        return by_draw, by_row


@kernel
def _add_up(
    losses: Floats,
    own: Floats,
    weights: Floats,
    shares: Floats,
    by_draw: Floats,
    by_row: Floats,
    receivers: Array,
    donors: Array,
    first: int,
    by_bucket: Floats,
    powers: Floats,
) -> None:
    """Changes are taken row by row, so that a swap that changes nothing gives exactly 0."""
    count, draws, spreads = len(own), losses.shape[1], len(receivers) > 0
    sums, caused = np.empty((draws, 3, _LANES)), np.empty(_STRIP)
    for player in range(len(losses)):
        received, buckets = by_row[player], by_bucket[player]
        sums[:] = 0
        for start in range(0, count, _STRIP):
            stop = min(start + _STRIP, count)
            whole = stop - stop % _LANES
            for draw in range(draws):
                cells, share, kept = losses[player, draw], shares[player, draw], sums[draw]
                signed, squares = load(kept, 0, _LANES), load(kept, _LANES, _LANES)
                sizes = load(kept, 2 * _LANES, _LANES)
                for row in range(start, whole, _LANES):
                    changes = load(cells, row, _LANES) - load(own, row, _LANES)
                    changes = changes * load(weights, row, _LANES)
                    signed = signed + changes
                    if spreads:
                        squares, sizes = squares + changes * changes, sizes + magnitude(changes)
                        store(caused, row - start, changes * share)
                        store(received, row, load(received, row, _LANES) + changes * share)
                store(kept, 0, signed)
                store(kept, _LANES, squares)
                store(kept, 2 * _LANES, sizes)
                for row in range(whole, stop):
                    change = (cells[row] - own[row]) * weights[row]
                    kept[0, 0] += change
                    if spreads:
                        kept[1, 0] += change * change
                        kept[2, 0] += abs(change)
                        caused[row - start] = change * share
                        received[row] += change * share
                if len(donors):
                    _scatter(caused, donors[draw, first + start : first + stop], buckets)
        for draw in range(draws):
            by_draw[player, draw] = sums[draw, 0].sum()
            if spreads:
                powers[player, 0] += shares[player, draw] * sums[draw, 1].sum()
                powers[player, 1] += shares[player, draw] * sums[draw, 2].sum()
        _scatter(received, receivers, buckets)


@kernel
def _scatter(values: Floats, places: Array, sums: Floats) -> None:
    for at in range(len(places)):
        sums[places[at]] += values[at]
