"""Permutation importance (Breiman 2001), with scikit-learn's shuffles and so its numbers."""

from collections.abc import Sequence
from typing import Literal

from hingeon.core.arrays import Arrays
from hingeon.core.errors import RefusalError
from hingeon.core.methods.base import Method, MethodOptions, Piece, Progress
from hingeon.core.methods.pieces import swap_pieces
from hingeon.core.methods.shuffles import shuffles
from hingeon.core.results import Importance, Result
from hingeon.core.scoring.base import RowMetric
from hingeon.core.scoring.tally import Tally
from hingeon.core.study import Study


class Permutation(MethodOptions):
    """How much the score drops when a feature's values are shuffled among the rows."""

    method: Literal["permutation"] = "permutation"

    compare: Literal["difference", "ratio"] = "difference"
    """ratio divides the shuffled loss by the baseline loss, so 1 means no reliance. It needs
    scorers that are losses (neg_...)."""


def plan(study: Study, options: Permutation) -> list[Piece]:
    repeats = study.options.n_repeats
    study.limits.enforce("max_shuffled_rows", study.rows * repeats, "Rows × repeats")
    for scorer in study.scorers:
        if options.compare == "ratio" and not scorer.name.startswith("neg_"):
            raise RefusalError(
                "unsuited_scorer",
                f"A ratio compares losses, and {scorer.name} is not one. Use a neg_... scorer, "
                "or set `compare` to difference.",
            )
    players = list(study.players.values())
    return swap_pieces(study.engine, players, repeats, study.rows, by_row=_by_row(study))


def run(study: Study, _: Permutation, piece: Piece, progress: Progress) -> Arrays:
    repeats, rows = study.options.n_repeats, piece.span("rows")
    donors = study.memo.get(shuffles, lambda: shuffles(study.rows, repeats, study.options.seed))
    names = list(study.players)[piece.span("players")]
    players = [study.players[name] for name in names]
    tallies = [Tally.empty(scorer, len(players), repeats) for scorer in study.scorers]
    swapper = study.swapper()
    by_row = _by_row(study)
    done, total = 0, len(players) * repeats * (rows.stop - rows.start)
    for block in (
        swapper.blocks(players, rows, donors) if by_row else swapper.whole_columns(players, donors)
    ):
        if where := block.swapped.first_not_finite():
            study.require_finite(block.own, block.rows)
            raise RefusalError(
                "non_finite_prediction",
                f"The model has no finite prediction for "
                f"{study.sample.place(block.rows.start + where[2])} once it takes another row's "
                f"{names[block.players][where[0]]!r}. Put that in one group with the features "
                "that it must agree with.",
            )
        for tally in tallies:
            tally.add(block)
        done += block.size
        progress(done / total)
    return {name: sums for tally in tallies for name, sums in tally.pack().items()}


def merge(
    study: Study, options: Permutation, parts: Sequence[tuple[Piece, Arrays]]
) -> list[Result]:
    packed = [(piece.span("players"), arrays) for piece, arrays in parts]
    size = len(study.players), study.options.n_repeats
    return [_result(study, options, Tally.merge(each, *size, packed)) for each in study.scorers]


def _result(study: Study, options: Permutation, tally: Tally) -> Result:
    scorer = tally.scorer
    before, after = tally.scores()
    for name, scores in zip(study.players, after, strict=True):
        scorer.require_finite(scores, f"with {name!r} shuffled")
    if options.compare == "difference":
        values, measured = before - after, f"{scorer.name} before a shuffle, minus that after it"
    elif (before < 0).all():
        values, measured = after / before, "The loss after a shuffle, divided by that before it"
    else:
        raise RefusalError(
            "undefined_score",
            f"The baseline {scorer.name} is 0, so no ratio exists. Set `compare` to difference.",
        )
    importances = [
        Importance(feature=name, mean=mean, std=std, repeats=repeats)
        for name, mean, std, repeats in zip(
            study.players, values.mean(axis=1), values.std(axis=1), values.tolist(), strict=True
        )
    ]
    return Result(
        method=options.method,
        scoring=scorer.name,
        engine=study.engine_choice.name,
        engine_note=study.engine_choice.note,
        measured=f"{measured}, over {values.shape[1]:,} shuffles of {study.rows:,} rows.",
        importances=sorted(importances, key=lambda importance: -importance.mean),
    )


def _by_row(study: Study) -> bool:
    return all(isinstance(scorer.metric, RowMetric) for scorer in study.scorers)


METHOD = Method(Permutation, plan, run, merge, needs=("target",), scored=True)
