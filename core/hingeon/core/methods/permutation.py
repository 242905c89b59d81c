"""Permutation importance (Breiman 2001), with scikit-learn's shuffles and so its numbers."""

from collections.abc import Sequence
from typing import Literal

from hingeon.core.arrays import Arrays
from hingeon.core.methods import swapping
from hingeon.core.methods.base import Method, Piece, Progress
from hingeon.core.methods.pieces import swap_pieces
from hingeon.core.methods.shuffles import shuffles
from hingeon.core.results import Result
from hingeon.core.scoring.base import RowMetric
from hingeon.core.scoring.tally import Shuffles
from hingeon.core.study import Study


class Permutation(swapping.Swapping):
    """How much the score drops when a feature's values are shuffled among the rows."""

    method: Literal["permutation"] = "permutation"


def plan(study: Study, options: Permutation) -> list[Piece]:
    check(study, options)
    players, repeats = list(study.players.values()), study.options.n_repeats
    return swap_pieces(study.scoring_engine, players, repeats, study.rows, by_row=_by_row(study))


def check(study: Study, options: swapping.Swapping) -> None:
    shuffled_rows = study.rows * study.options.n_repeats
    study.limits.enforce("max_shuffled_rows", shuffled_rows, "Rows × repeats")
    swapping.check(study, options)


def drawn(study: Study, options: swapping.Swapping) -> Shuffles:
    """The study's shuffles, drawn once for all the shards that a process runs."""
    repeats, seed = study.options.n_repeats, study.options.seed
    donors = study.memo.get(shuffles, lambda: shuffles(study.rows, repeats, seed))
    buckets = swapping.buckets(study, options)
    return study.memo.get((Shuffles, buckets), lambda: Shuffles(donors, buckets))


def run(study: Study, options: Permutation, piece: Piece, progress: Progress) -> Arrays:
    draws, rows, swapper = drawn(study, options), piece.span("rows"), study.scoring_swapper()
    names = list(study.players)[piece.span("players")]
    players = [study.players[name] for name in names]
    tallies = swapping.empty_tallies(study, options, len(players), len(draws.donors))
    done, total = 0, len(players) * len(draws.donors) * (rows.stop - rows.start)
    for block in (
        swapper.blocks(players, rows, draws.donors)
        if _by_row(study)
        else swapper.whole_columns(players, draws.donors)
    ):
        swapping.require_finite(study, block, names)
        for tally in tallies:
            tally.add(block, draws)
        done += block.size
        progress(done / total)
    return swapping.packed(tallies)


def merge(
    study: Study, options: Permutation, parts: Sequence[tuple[Piece, Arrays]]
) -> list[Result]:
    over = f"{study.options.n_repeats:,} shuffles of {study.rows:,} rows"
    return swapping.results(study, options, parts, over)


def _by_row(study: Study) -> bool:
    return all(isinstance(scorer.metric, RowMetric) for scorer in study.scorers)


METHOD = Method(Permutation, plan, run, merge, needs=("target",), scored=True)
