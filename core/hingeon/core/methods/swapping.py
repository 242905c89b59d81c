"""What the methods that give rows one another's values share: options, checks and results."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from hingeon.core.arrays import Array, Arrays, Floats, as_lists
from hingeon.core.engines.blocks import Block
from hingeon.core.errors import RefusalError
from hingeon.core.findings.importances import Ranking
from hingeon.core.findings.unused import unused_features
from hingeon.core.methods.base import MethodOptions, Piece
from hingeon.core.results import Finding, Importance, Result
from hingeon.core.scoring.buckets import Buckets
from hingeon.core.scoring.intervals import intervals, q_values
from hingeon.core.scoring.tally import Tally
from hingeon.core.study import Study


class Swapping(MethodOptions):
    compare: Literal["difference", "ratio"] = "difference"
    """ratio divides the loss after by the baseline loss, so 1 means no reliance. It needs
    scorers that are losses (neg_...)."""

    intervals: bool = True
    """Whether to give 95% confidence intervals, p-values and q-values."""


def check(study: Study, options: Swapping) -> None:
    for scorer in study.scorers:
        if options.compare == "ratio" and not scorer.name.startswith("neg_"):
            raise RefusalError(
                "unsuited_scorer",
                f"A ratio compares losses, and {scorer.name} is not one. Use a neg_... scorer, "
                "or set `compare` to difference.",
            )
    if study.options.cluster is not None:
        buckets(study, options)


def buckets(study: Study, options: Swapping) -> Buckets | None:
    if not options.intervals:
        return None
    return study.memo.get(
        Buckets, lambda: Buckets.deal(study.sample.clusters(), len(study.features))
    )


def empty_tallies(study: Study, options: Swapping, players: int, draws: int) -> list[Tally]:
    return [Tally.empty(each, players, draws, buckets(study, options)) for each in study.scorers]


def packed(tallies: Iterable[Tally], order: Array | slice = slice(None)) -> Arrays:
    return {name: sums for tally in tallies for name, sums in tally.pack(order).items()}


def require_finite(study: Study, block: Block, names: Sequence[str]) -> None:
    """`names` are those of the players that the block counts through."""
    if where := block.swapped.first_not_finite():
        study.require_finite(block.own, block.rows)
        raise RefusalError(
            "non_finite_prediction",
            f"The model has no finite prediction for "
            f"{study.sample.place(block.rows.start + where[2])} once it takes another row's "
            f"{names[block.players][where[0]]!r}. Put that in one group with the features "
            "that it must agree with.",
        )


def results(
    study: Study,
    options: Swapping,
    parts: Sequence[tuple[Piece, Arrays]],
    over: str,
    *,
    shuffled: bool = True,
    **figures: Floats,
) -> list[Result]:
    """One result per scorer. `over` says which swaps were made: `shuffled` ones, or all there are.

    `figures` are further fields of `Importance`, for each player.
    """
    runs = [(piece.span("players"), arrays) for piece, arrays in parts]
    size = len(study.players), study.options.n_repeats if shuffled else 1
    merged, unused = [], unused_features(study)
    idle = np.array([unused.issuperset(player) for player in study.players.values()])
    for scorer in study.scorers:
        tally = Tally.merge(scorer, *size, runs, buckets(study, options))
        tally.clear_rounding(idle)
        values, measured = _compared(study, options, tally)
        means = values.mean(axis=1)
        columns = {"mean": means, **figures, **_inferred(options, tally, means, idle, shuffled)}
        if shuffled:
            columns |= {"std": values.std(axis=1), "repeats": values}
        listed = [as_lists(each) for each in columns.values()]
        importances = [
            Importance(feature=name, **dict(zip(columns, row, strict=True)))
            for name, *row in zip(study.players, *listed, strict=True)
        ]
        merged.append(
            Result(
                method=options.method,
                scoring=scorer.name,
                engine=study.engine_choice.name,
                engine_note=study.engine_choice.note,
                measured=f"{measured}, over {over}.",
                neutral=float(options.compare == "ratio"),
                importances=sorted(importances, key=lambda importance: -importance.mean),
            )
        )
    return merged


def rankings(
    study: Study, options: MethodOptions, said: Iterable[Result | Finding]
) -> list[Ranking]:
    """Of what any method said, the results that findings about importances can be drawn from."""
    if not isinstance(options, Swapping):
        return []
    return [
        Ranking(result, scorer, none=result.neutral)
        for scorer, result in zip(study.scorers, said, strict=False)
        if isinstance(result, Result) and result.importances
    ]


def _compared(study: Study, options: Swapping, tally: Tally) -> tuple[Floats, str]:
    """The (players, draws) importances, and what they are."""
    scorer = tally.scorer
    before, after = tally.scores()
    for at in np.flatnonzero(~np.isfinite(after).all(axis=1)):
        scorer.require_finite(after[at], f"with {list(study.players)[at]!r} shuffled")
    if options.compare == "difference":
        return before - after, f"{scorer.name} before a swap of values, minus that after it"
    if not (before < 0).all():
        raise RefusalError(
            "undefined_score",
            f"The baseline {scorer.name} is 0, so no ratio exists. Set `compare` to difference.",
        )
    return after / before, "The loss after a swap of values, divided by that before it"


def _inferred(
    options: Swapping, tally: Tally, means: Floats, idle: Array, shuffled: bool
) -> dict[str, Array]:
    if tally.spread is None:
        return {}
    low, high, p_value = intervals(
        tally, means, idle, ratio=options.compare == "ratio", shuffled=shuffled
    )
    return {"ci_low": low, "ci_high": high, "p_value": p_value, "q_value": q_values(p_value)}
