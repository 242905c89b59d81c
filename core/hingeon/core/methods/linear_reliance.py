"""Model reliance in closed form, for a linear model under squared error.

Let `g` be a player's centred part of the prediction, and `e` the error. Row k's value changes row
i's loss by `(e[i] − g[i] + g[k])² − e[i]²`, whose sums over k and over i each take one pass.
"""

import numpy as np

from hingeon.core.arrays import Arrays, Floats
from hingeon.core.engines.cut import CutEngine
from hingeon.core.engines.linear import LinearPart
from hingeon.core.methods import swapping
from hingeon.core.methods.base import Piece, Progress
from hingeon.core.methods.pieces import cut, piece_count
from hingeon.core.scoring.base import RowMetric
from hingeon.core.scoring.tally import Tally
from hingeon.core.study import Study

_RESHAPING = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}
_COST = 4e-8  # Seconds for a row and a player.


def applies(study: Study) -> bool:
    metrics = [scorer.metric for scorer in study.scorers]
    squared = all(isinstance(each, RowMetric) and each.squares is not None for each in metrics)
    return squared and _whole_model(study) is not None


def _whole_model(study: Study) -> LinearPart | None:
    """The linear part, if its sums are the model's output."""
    engine, tensor = study.engine, study.reading.output
    if not isinstance(engine, CutEngine) or not isinstance(part := engine.parts[0], LinearPart):
        return None
    writers = {
        name: node for node in [*study.model.graph.nodes, *part.head] for name in node.output
    }
    while tensor != part.output:
        if tensor not in writers or writers[tensor].op_type not in _RESHAPING:
            return None
        tensor = writers[tensor].input[0]
    return part


def plan(study: Study) -> list[Piece]:
    each, players = study.rows * _COST, len(study.players)
    return [
        Piece(seconds=each * (stop - start), spans={"players": (start, stop)})
        for start, stop in cut(players, piece_count(each * players))
    ]


def run(study: Study, options: swapping.Swapping, piece: Piece, progress: Progress) -> Arrays:
    part, own = _whole_model(study), study.swapper(study.demand).own()
    assert part is not None and study.truth is not None
    study.require_finite(own, slice(None))
    columns, errors = study.lineage.columns(study.frame, part.input), own.values - study.truth.y
    players = list(study.players.values())[piece.span("players")]
    tallies = swapping.empty_tallies(study, options, len(players), 1)
    for at, player in enumerate(players):
        place = columns.of(player)
        values = columns.values[:, place].astype(np.float64)
        effects = (values - values[0]) @ part.weights[place]  # Exactly 0 for a constant.
        effects -= effects.mean(axis=0)
        for tally in tallies:
            _add(tally, at, effects, errors)
        progress((at + 1) / len(players))
    return swapping.packed(tallies)


def _add(tally: Tally, player: int, effects: Floats, errors: Floats) -> None:
    """`effects` and `errors` are (rows, outputs)."""
    metric, truth, rows = tally.scorer.metric, tally.scorer.truth, len(errors)
    assert isinstance(metric, RowMetric) and metric.squares is not None
    factors, squares = metric.squares * rows / (rows - 1), np.square(effects)
    removal = squares - 2 * errors * effects
    by_output = (removal + squares.mean(axis=0)) * truth.weights[:, None] * factors
    own = np.square(errors) @ metric.squares * truth.weights
    tally.own[player], tally.change[player] = own.mean(), by_output.sum() / rows
    if spread := tally.spread:
        caused = squares + 2 * effects * truth.mean((errors - effects).T) + truth.mean(removal.T)
        received = by_output.sum(axis=1)
        spread.change[player] = spread.buckets.sums(received + caused @ factors)
        spread.powers[player] = received @ received, np.abs(received).sum()
        spread.terms[player] = by_output.sum(axis=0) if metric.divisors else received.sum()
        if player == 0:
            spread.own[:] = spread.buckets.sums(own)
