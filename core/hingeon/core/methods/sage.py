"""SAGE (Covert, Lundberg and Lee 2020): Shapley values of the score.

The rows are dealt into a few strands, which never hear of each other. Each samples until its own
standard error is small enough, so the answer is the same however the strands are shared out.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from hingeon.core.arrays import Arrays, Floats
from hingeon.core.engines.coalitions import Coalitions
from hingeon.core.errors import RefusalError
from hingeon.core.methods import sampling
from hingeon.core.methods.base import Method, Piece, Progress
from hingeon.core.methods.local import BackgroundOptions, background, predicted
from hingeon.core.methods.pieces import cut, piece_count
from hingeon.core.model.prediction import Prediction, Reading
from hingeon.core.results import Finding, Importance, Result
from hingeon.core.scales import scale_of
from hingeon.core.scoring import make_scorer
from hingeon.core.scoring.base import RowMetric, Scorer
from hingeon.core.study import Study

_STRANDS = 4
_BLOCK_ROWS = 16
_FEWEST_BLOCKS = 16  # A strand's, before its standard error is believed.
_FEWEST_ROUNDS = 4
_USUAL_SAMPLES = 2.0  # Times 1 / tolerance², for the cost estimate only.


class Sage(BackgroundOptions):
    """Each feature's fair share of the score that the model gains over knowing no feature."""

    method: Literal["sage"] = "sage"

    tolerance: float = Field(0.02, gt=0, lt=1)
    """Stop once every standard error is below this share of the largest value."""

    max_samples: int = Field(100_000, ge=_STRANDS * _FEWEST_BLOCKS * _BLOCK_ROWS, le=10**8)
    """Stop in any case after this many samples, each of one row and one order of the features."""


class _Game:
    """The score of the prediction averaged over the background, with rows in a seeded order."""

    def __init__(self, study: Study, options: Sage) -> None:
        assert study.truth is not None
        self.scale, self.seed = scale_of(study, "output"), study.options.seed
        given = background(study, options)
        predicted(self.scale, given.sample or study.sample)  # Names a row that has no prediction.
        players = list(study.all_players.values())
        self.coalitions = Coalitions(self.scale, study.frame, players, given.frame, given.weights)
        self.order = sampling.generator(self.seed).permutation(study.rows)
        self.nobody = self.coalitions.values(self.order[:1], np.zeros((1, len(players)), bool))[0]
        self.truth = replace(
            study.truth, y=study.truth.y[self.order], given_weights=study.truth.weights[self.order]
        )
        self.metrics = [
            _additive(make_scorer(scorer.name, study.reading, self.truth))
            for scorer in study.scorers
        ]
        self.blocks_a_strand = math.ceil(study.rows / (_STRANDS * _BLOCK_ROWS))

    def scores(self, means: Floats, rows: slice) -> Floats:
        """From (..., rows, outputs) mean predictions, (..., rows, scorers) terms of the scores."""
        reading = self.scale.study.reading
        kind = "probability" if reading.kind in ("logit", "label") else reading.kind
        if self.scale.classes == (0,):
            means = (kind == "probability") - means
        mean = Reading(reading.task, kind, "mean", means.shape[-1], reading.classes)
        prediction, weights = Prediction(mean, {"mean": means}), self.truth.weights[rows]
        with np.errstate(all="ignore"):  # An undefined score is refused once it is summed.
            terms = [slope * each.losses(prediction, rows) for each, slope in self.metrics]
        return np.asarray(np.stack(terms, axis=-1) * weights[:, None] / len(self.order))

    def sample(self, strand: int, number: int) -> Floats:
        """(players, scorers): one block's estimate of its strand's part of the values.

        Half of its rows take an order, and half the reverse. When the strand next comes to the
        block they change over, which ends a *round*.
        """
        visit, block = divmod(number, self.blocks_a_strand)
        players = self.coalitions.players
        orders = sampling.orders(
            players, 1, sampling.generator(self.seed, strand, block, visit // 2)
        )
        halves, total = 2 * _STRANDS * self.blocks_a_strand, np.zeros((players, len(self.metrics)))
        for half in range(2):
            at = 2 * (strand * self.blocks_a_strand + block) + half
            rows = slice(len(self.order) * at // halves, len(self.order) * (at + 1) // halves)
            if rows.start == rows.stop:
                continue
            turns = orders[[(half + visit) % 2]]
            present = np.vstack([sampling.joined(turns), np.ones(players, bool)])
            means = self.coalitions.values(self.order[rows], present, apart=False).swapaxes(0, 1)
            path = np.concatenate([np.broadcast_to(self.nobody, means[:1].shape), means])
            scores = self.scores(path, rows).sum(axis=1)[None]
            total += sampling.gains(turns, scores[:, 0], scores[:, 1:-1], scores[:, -1])[0, 0]
        return total * self.blocks_a_strand

    def independent(self, samples: Floats) -> Floats:
        """What a strand's standard error is taken over: rounds, which differ only by their
        orders. Until there are enough, blocks, which differ by their rows too and overstate it."""
        rounds = len(samples) // (size := 2 * self.blocks_a_strand)
        if rounds < _FEWEST_ROUNDS:
            return samples
        return np.asarray(
            samples[: rounds * size].reshape(rounds, size, *samples.shape[1:]).mean(1)
        )


def plan(study: Study, options: Sage) -> list[Piece]:
    game = _game(study, options)
    samples = min(_USUAL_SAMPLES / options.tolerance**2, options.max_samples)
    seconds = game.coalitions.cost * game.coalitions.players * samples
    return [
        Piece(seconds=seconds * (stop - start) / _STRANDS, spans={"strands": (start, stop)})
        for start, stop in cut(_STRANDS, piece_count(seconds))
    ]


def run(study: Study, options: Sage, piece: Piece, progress: Progress) -> Arrays:
    game, strands = _game(study, options), range(*piece.spans["strands"])
    most = options.max_samples // (_STRANDS * _BLOCK_ROWS)
    arrays = {}
    for at, strand in enumerate(strands):
        samples: list[Floats] = []
        done = 0.0
        while done < 1:
            # Looking only now and then keeps the checks cheap, and lucky stops rare.
            count = min(max(math.ceil(len(samples) * 1.15), _FEWEST_BLOCKS), most)
            samples += [game.sample(strand, number) for number in range(len(samples), count)]
            units = game.independent(np.array(samples))
            _require_finite(study, units)
            variances = units.var(axis=0, ddof=1).max(axis=0) / len(units)
            allowed = _STRANDS * (options.tolerance * abs(units.mean(axis=0)).max(axis=0)) ** 2
            met = np.divide(allowed, variances, out=np.ones_like(allowed), where=variances > 0)
            done = max(done, count / most, float(met.min()))
            progress((at + min(done, 1)) / len(strands))
        arrays[str(strand)] = np.array(samples)
    return arrays


def merge(
    study: Study, options: Sage, parts: Sequence[tuple[Piece, Arrays]]
) -> list[Result | Finding]:
    game, given = _game(study, options), background(study, options)
    samples = [each for _, arrays in parts for each in arrays.values()]
    own = predicted(game.scale, study.sample)[game.order]
    ends = game.scores(np.stack(np.broadcast_arrays(game.nobody, own)), slice(None))
    gaps = (ends[1] - ends[0]).sum(axis=0)
    _require_finite(study, gaps)
    count = round(sum(map(len, samples)) * study.rows / (_STRANDS * game.blocks_a_strand))
    capped = max(map(len, samples)) == options.max_samples // (_STRANDS * _BLOCK_ROWS)
    said: list[Result | Finding] = []
    for at, scorer in enumerate(study.scorers):
        values, errors = _estimate([game.independent(each)[..., at] for each in samples], gaps[at])
        importances = [
            Importance(feature=name, mean=value, standard_error=error)
            for name, value, error in zip(study.all_players, values, errors, strict=True)
            if name in study.players
        ]
        said.append(
            Result(
                method=options.method,
                scoring=scorer.name,
                engine=study.engine_choice.name,
                engine_note=study.engine_choice.note,
                measured=f"Shapley shares of the {gaps[at]:.4g} that {scorer.name} gains on "
                f"{study.rows:,} rows from knowing every feature, with predictions averaged over "
                f"{given.wording}; from {count:,} samples.",
                background_size=len(given),
                importances=sorted(importances, key=lambda importance: -importance.mean),
            )
        )
        if capped and errors.max() > options.tolerance * abs(values).max():
            said.append(
                Finding(
                    code="not_converged",
                    severity="warning",
                    message=f"sage stopped at `max_samples` with a standard error of "
                    f"{errors.max():.2g} in {scorer.name}, beside a largest value of "
                    f"{abs(values).max():.2g}. Raise `max_samples`, or group features.",
                )
            )
    return said


def _estimate(strands: Sequence[Floats], gap: float) -> tuple[Floats, Floats]:
    """The values and their standard errors, from each strand's (units, players).

    The values must sum to `gap`, which is known for all rows. What the sampled rows miss of it
    is shared out by regression, as a control variate.
    """
    values = np.sum([units.mean(axis=0) for units in strands], axis=0)
    scaled = [(u - u.mean(axis=0)) / math.sqrt(len(u) * (len(u) - 1)) for u in strands]
    deviations = np.concatenate(scaled)
    sums = deviations.sum(axis=1)
    if sums @ sums > 1e-12 * (values @ values):  # Else every round covered every row.
        slopes = sums @ deviations / (sums @ sums)
        values += slopes * (gap - values.sum())
        deviations -= np.outer(sums, slopes)
    return values, np.linalg.norm(deviations, axis=0)


def _additive(scorer: Scorer) -> tuple[RowMetric, float]:
    """The metric, and by how much the score rises with the mean loss."""
    if isinstance(metric := scorer.metric, RowMetric):
        first, second = np.diff(metric.finish(np.arange(3.0)))
        if np.isclose(first, second, atol=0):
            return metric, float(first)
    raise RefusalError(
        "unsuited_scorer",
        f"sage shares out a mean of the rows' losses, and {scorer.name} is not one. Use "
        "neg_mean_squared_error, r2, neg_log_loss, neg_brier_score, accuracy or the like.",
    )


def _require_finite(study: Study, scores: Floats) -> None:
    for at, scorer in enumerate(study.scorers):
        scorer.require_finite(scores[..., at], "without some features")


def _game(study: Study, options: Sage) -> _Game:
    return study.memo.get((_Game, repr(options.background)), lambda: _Game(study, options))


METHOD = Method(Sage, plan, run, merge, needs=("target",), scored=True)
