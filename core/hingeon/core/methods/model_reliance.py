"""Model reliance (Fisher, Rudin and Dominici 2019): each row takes each other row's value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hingeon.core.arrays import Array, Arrays
from hingeon.core.engines.base import Engine, Player
from hingeon.core.errors import RefusalError
from hingeon.core.methods import linear_reliance, swapping
from hingeon.core.methods.base import Method, Piece, Progress
from hingeon.core.methods.distinct import values_told_apart
from hingeon.core.methods.pieces import cut, piece_count, tiers
from hingeon.core.model.frame import Frame
from hingeon.core.results import Result
from hingeon.core.scoring.base import RowMetric
from hingeon.core.study import Study

_NOMINAL_COST = 3e-7  # Stands in for a measured cost, which must not decide how rows are cut.


class ModelReliance(swapping.Swapping):
    """How much the loss rises when each row takes each other row's value of a feature in turn:
    permutation importance without the randomness."""

    method: Literal["model_reliance"] = "model_reliance"


@dataclass(frozen=True)
class _Offers:
    """The players' distinct values. Rows that hold the same one are a single draw."""

    order: Array
    """The study's players, from the one with most values to that with fewest."""
    players: list[Player]
    """In that order, as is all that follows."""
    held: list[Array]
    """The number of each row's value."""
    counts: list[Array]
    """How many rows hold each value."""

    @classmethod
    def of(cls, study: Study) -> "_Offers":
        players, held, pairs = list(study.players.values()), [], 0
        for player in players:
            held.append(values_told_apart(study, player))
            pairs += study.rows * (int(held[-1].max()) + 1)
            study.limits.enforce(
                "max_reliance_pairs",
                pairs,
                "Set `max_rows` or `only`, or use permutation. Rows × distinct values, at least",
            )
        order = np.argsort([-int(each.max()) for each in held], kind="stable")
        held = [held[at] for at in order]
        return cls(order, [players[at] for at in order], held, [*map(np.bincount, held)])

    def tiers(self, engine: Engine) -> Iterator[tuple[int, slice]]:
        """Runs of draws, each with how many of the first players have any values left for it."""
        sizes = [len(each) for each in self.counts]
        return ((sum(size > run.start for size in sizes), run) for run in tiers(sizes, engine))

    def source(self, frame: Frame) -> Frame:
        """Row n holds each player's nth value, and any value once those run out."""
        tensors = frame.tensors(np.zeros(len(self.counts[0]), np.int64))
        for player, held, counts in zip(self.players, self.held, self.counts, strict=True):
            holders = np.empty(len(counts), np.int64)
            holders[held] = np.arange(len(held))
            for name, columns in frame.inputs.items():
                place = columns.of(player)
                tensors[name][: len(holders), place] = columns.values[holders[:, None], place]
        return Frame.of(tensors)


def _offers(study: Study) -> _Offers:
    return study.memo.get(_Offers, lambda: _Offers.of(study))


def plan(study: Study, options: ModelReliance) -> list[Piece]:
    for scorer in study.scorers:
        if not isinstance(scorer.metric, RowMetric):
            raise RefusalError(
                "unsuited_scorer",
                f"model_reliance needs a loss for each row, and {scorer.name} has none. Choose a "
                "`scoring` such as neg_mean_squared_error, neg_brier_score or accuracy, or use "
                "permutation.",
            )
    swapping.check(study, options)
    if linear_reliance.applies(study):
        return linear_reliance.plan(study)
    offers, engine, rows = _offers(study), study.scoring_engine, study.rows
    seconds = pairs = 0.0
    for count, draws in offers.tiers(engine):
        size = draws.stop - draws.start
        step = min(size, engine.most_draws)
        seconds += rows * engine.swap_cost(offers.players[:count], step) * size / step
        pairs += rows * count * size
    strips = piece_count(seconds if engine.steady_costs else pairs * _NOMINAL_COST)
    return [
        Piece(
            seconds=seconds * (stop - start) / rows,
            spans={"players": (0, len(offers.players)), "rows": (start, stop)},
        )
        for start, stop in cut(rows, min(strips, rows // 32 + 1))
    ]


def run(study: Study, options: ModelReliance, piece: Piece, progress: Progress) -> Arrays:
    if linear_reliance.applies(study):
        return linear_reliance.run(study, options, piece, progress)
    offers, rows, swapper = _offers(study), piece.span("rows"), study.scoring_swapper()
    source = study.memo.get((_Offers, Frame), lambda: offers.source(study.frame))
    names = np.array(list(study.players), object)[offers.order].tolist()
    tallies = swapping.empty_tallies(study, options, len(names), 1)
    # A row's own value changes nothing, so it may be counted among the others'.
    shares = np.zeros((len(names), len(source)))
    for share, counts in zip(shares, offers.counts, strict=True):
        share[: len(counts)] = counts / (study.rows - 1)
    caused = np.zeros((len(tallies), *shares.shape))
    runs = list(offers.tiers(study.scoring_engine))
    done, total = 0, sum(count * (tier.stop - tier.start) for count, tier in runs)
    for count, tier in runs:
        values = np.arange(tier.start, tier.stop)[:, None]
        donors = np.broadcast_to(values, (len(values), study.rows))
        for block in swapper.blocks(offers.players[:count], rows, donors, source):
            swapping.require_finite(study, block, names)
            draws = slice(tier.start + block.draws.start, tier.start + block.draws.stop)
            place = block.players, draws
            for tally, sums in zip(tallies, caused, strict=True):
                sums[place] += tally.add_shared(replace(block, draws=draws), shares[place])
            done += block.size
            progress(done / total / (rows.stop - rows.start))
    for tally, sums in zip(tallies, caused / (study.rows - 1), strict=True):
        for player, held in enumerate(offers.held):
            tally.credit_donors(player, sums[player].take(held))
    return swapping.packed(tallies, np.argsort(offers.order))


def merge(
    study: Study, options: ModelReliance, parts: Sequence[tuple[Piece, Arrays]]
) -> list[Result]:
    over = f"all ordered pairs of {study.rows:,} rows"
    how = ", in closed form" if linear_reliance.applies(study) else ""
    return swapping.results(study, options, parts, over + how, shuffled=False)


METHOD = Method(ModelReliance, plan, run, merge, needs=("target",), scored=True)
