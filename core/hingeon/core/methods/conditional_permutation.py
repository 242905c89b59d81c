"""Conditional permutation importance, after Strobl et al. (2008): shuffles within strata."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from hingeon.core.arrays import Array, Arrays, spans
from hingeon.core.engines.base import Player
from hingeon.core.errors import RefusalError
from hingeon.core.methods import permutation, swapping
from hingeon.core.methods.base import Method, Piece, Progress
from hingeon.core.methods.distinct import values_held
from hingeon.core.methods.pieces import cut, piece_count, swap_pieces
from hingeon.core.methods.shuffles import within_strata
from hingeon.core.methods.strata import fitted_strata, fitting_cost
from hingeon.core.results import Result
from hingeon.core.scoring.tally import Shuffles
from hingeon.core.study import Study


class ConditionalPermutation(swapping.Swapping):
    """How much the score drops when a feature is shuffled only among rows that are alike in the
    other features: what it adds beyond them."""

    method: Literal["conditional_permutation"] = "conditional_permutation"

    within: str | None = None
    """A column whose equal values mark the strata. Default: for each feature, the leaves of a
    tree that predicts it from the others."""

    max_depth: int = Field(5, ge=1, le=12)
    """The depth of those trees. Deeper ones condition more closely, and move values less."""

    def strata(self) -> list[str]:
        return [] if self.within is None else [self.within]


def plan(study: Study, options: ConditionalPermutation) -> list[Piece]:
    permutation.check(study, options)
    players, repeats = list(study.players.values()), study.options.n_repeats
    if options.within is not None:
        _given_strata(study, options.within)
        return swap_pieces(study.scoring_engine, players, repeats, study.rows, by_row=False)
    step = min(repeats, study.scoring_engine.most_draws)
    swaps = study.scoring_engine.swap_cost(players[:1], step) * repeats / step * study.rows
    each = swaps + fitting_cost(study, options.max_depth)
    return [
        Piece(seconds=each * (stop - start), spans={"players": (start, stop)})
        for start, stop in cut(len(players), piece_count(each * len(players)))
    ]


def run(study: Study, options: ConditionalPermutation, piece: Piece, progress: Progress) -> Arrays:
    names = list(study.players)[piece.span("players")]
    players = [study.players[name] for name in names]
    free, swapper = permutation.drawn(study, options), study.scoring_swapper()
    tallies = swapping.empty_tallies(study, options, len(players), len(free.donors))
    movable, done = [], 0
    for some, strata in _strata(study, options, players):
        draws = Shuffles(within_strata(free.donors, strata), free.buckets, strata)
        movable += [_movable_share(values_held(study, player), strata) for player in players[some]]
        for block in swapper.whole_columns(players[some], draws.donors):
            swapping.require_finite(study, block, names[some])
            at = some.start + block.players.start
            for tally in tallies:
                tally.add(replace(block, players=slice(at, at + 1)), draws)
            done += block.size
            progress(done / (len(players) * free.donors.size))
    return swapping.packed(tallies) | {"movable": np.array(movable)}


def merge(
    study: Study, options: ConditionalPermutation, parts: Sequence[tuple[Piece, Arrays]]
) -> list[Result]:
    if options.within is None:
        strata = "the leaves of a tree that predicts the feature from the others"
    else:
        strata = f"equal values of {options.within!r}"
    over = f"{study.options.n_repeats:,} shuffles of {study.rows:,} rows within {strata}"
    movable = np.concatenate([arrays["movable"] for _, arrays in parts])
    return swapping.results(study, options, parts, over, movable_share=movable)


def _strata(
    study: Study, options: ConditionalPermutation, players: list[Player]
) -> Iterator[tuple[slice, Array]]:
    """Runs of the players, each with the strata that they share."""
    if options.within is not None:
        yield slice(0, len(players)), _given_strata(study, options.within)
        return
    for one in spans(len(players), 1):
        yield one, fitted_strata(study, players[one.start], options.max_depth)


def _given_strata(study: Study, within: str) -> Array:
    """Rows without a value are a stratum too."""
    name = study.sample.table.resolve(within, "within")
    column = next(each for each in study.sample.named["within"] if each.name == name)
    levels, strata = np.unique(column.levels()[0][study.sample.rows], return_inverse=True)
    if len(levels) == study.rows:
        raise RefusalError(
            "invalid_strata",
            f"No two rows have the same {name!r}, so nothing can be shuffled within it. Name a "
            "column of groups with `within`, or leave that out.",
        )
    return strata


def _movable_share(values: Array, strata: Array) -> float:
    """The share of rows whose stratum holds another value than theirs."""
    any_one = np.empty(strata.max() + 1, values.dtype)
    any_one[strata] = values
    mixed = np.bincount(strata, values != any_one[strata]) > 0
    return float(mixed[strata].mean())


METHOD = Method(ConditionalPermutation, plan, run, merge, needs=("target",), scored=True)
