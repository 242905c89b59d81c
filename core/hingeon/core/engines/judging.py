"""Boil the scores of many classes down to the three numbers that most scorers read."""

from typing import Any, NamedTuple

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.engines.exponential import exp
from hingeon.core.engines.jit import inlined, kernel, unsigned
from hingeon.core.engines.lanes import (
    above,
    larger,
    load,
    magnitude,
    multiply_add,
    prefetch,
    splat,
    store,
    where,
    within,
)

TILE = 16
TIE = 1e-5
DOUBTFUL = -1
_DIGITS = 1e-6  # Of a float32, give or take a few roundings.
_FAINT = 1e-18  # Its square would be a subnormal number, which some processors labour over.


class Asked(NamedTuple):
    labels: Array
    """(scores,) int32: the class that each score stands for."""
    tie: float
    """The lead that a winner needs. 0 if no one reads its label."""
    truth: Array
    """Each row's true score's place as int32, up to a whole tile. Empty if no one reads shares."""
    least_sigmoid: float
    """0 if the shares are the scores' softmax. Otherwise they are in proportion to their sigmoids,
    and onnxruntime's rounding shows where those add up to less than this."""
    largest: float = np.inf
    """It also shows where the top score is larger than this in size."""

    @classmethod
    def of(
        cls, labels: Array, tie: float, truth: Array | None = None, least_sigmoid: float = 0
    ) -> "Asked":
        padded = np.asarray(() if truth is None else np.r_[truth, np.zeros(TILE)], np.int32)
        return cls(labels.astype(np.int32), float(tie), padded, float(least_sigmoid))


class Briefs(NamedTuple):
    """Each is (1 + swaps, rows), the unswapped first. Shares are written only if asked for."""

    labels: Array
    """`DOUBTFUL` where a score is not finite, or rounding could pick another winner."""
    given: Array
    """The true class's share."""
    others: Array
    """The sum of the other shares' squares."""

    @classmethod
    def empty(cls, swaps: int, rows: int) -> "Briefs":
        """With room for whole tiles."""
        shape = 1 + swaps, rows + -rows % TILE
        return cls(np.empty(shape, np.int32), *np.empty((2, *shape), np.float32))

    def first(self, rows: int) -> "Briefs":
        return Briefs(*(each[:, :rows] for each in self))


def judged(own: Array, swapped: Array, asked: Asked) -> Briefs:
    """For (rows, classes) and (..., rows, classes) scores."""
    with np.errstate(over="ignore"):
        own, swapped = (np.require(each, np.float32, ["C", "W"]) for each in (own, swapped))
    swapped = swapped.reshape(-1, *own.shape)
    briefs = Briefs.empty(len(swapped), len(own))
    _judge_stack(own[None], 0, asked, briefs)
    _judge_stack(swapped, 1, asked, briefs)
    return briefs.first(len(own))


def close_calls(scores: Array, tie: float) -> Array:
    """Along the last axis: where two are the largest but for rounding, or any is not finite."""
    rows = scores.reshape(-1, scores.shape[-1])
    briefs = judged(rows, rows[:0], Asked.of(np.arange(rows.shape[1]), tie))
    return np.asarray(briefs.labels == DOUBTFUL).reshape(scores.shape[:-1])


@kernel
def _judge_stack(stack: Array, offset: int, asked: Asked, briefs: Briefs) -> None:
    swaps, rows, width = stack.shape
    scores = np.zeros((width, TILE), np.float32)
    for swap in range(swaps):
        for first in range(0, rows, TILE):
            for lane in range(unsigned(min(TILE, rows - first))):
                for unit in range(unsigned(width)):
                    scores[unit, lane] = stack[unsigned(swap), unsigned(first) + lane, unit]
            judge(scores, splat(np.float32(0), TILE), asked, briefs, offset + swap, first)


@inlined
def judge(scores: Array, least: Any, asked: Asked, briefs: Briefs, swap: int, first: int) -> None:
    """Write the briefs for the (classes, lanes) scores of the rows from `first` on.

    A top score that is smaller in size than `least` has lost too many digits.
    """
    doubtful, cell = splat(np.int32(DOUBTFUL), TILE), swap * briefs.labels.shape[1] + first
    winner, top, second = _leaders(scores, asked.labels)
    size = larger(magnitude(top), 1)
    winner = where(
        above(size, least), where(above(size, asked.largest), doubtful, winner), doubtful
    )
    if asked.tie:
        winner = where(above(top - second, larger(size * TIE, asked.tie)), winner, doubtful)
        if asked.least_sigmoid:  # Different scores can have the same.
            needed = larger(_sigmoid(top) * _DIGITS, asked.least_sigmoid * TIE)
            winner = where(above(_sigmoid(top) - _sigmoid(second), needed), winner, doubtful)
    if len(asked.truth):
        total, given, others = _shares(scores, top, load(asked.truth, first, TILE), asked)
        winner = where(above(total, asked.least_sigmoid), winner, doubtful)
        store(briefs.given, cell, given / total)
        store(briefs.others, cell, others / (total * total))
    store(briefs.labels, cell, winner)
    prefetch(briefs.labels, cell + 2 * TILE - 1)  # Swaps are too many for the processor to follow.


@inlined
def _leaders(scores: Array, labels: Array) -> tuple[Any, Any, Any]:
    """The winner's label, which is doubtful if a score is not finite, and the two top scores."""
    top = second = splat(np.float32(-np.inf), TILE)
    winner, flaws = splat(labels[0], TILE), splat(np.float32(0), TILE)
    for unit in range(len(scores)):
        score = load(scores, unit * TILE, TILE)
        winner = where(above(score, top), splat(labels[unit], TILE), winner)
        second = larger(where(above(top, score), score, top), second)
        top, flaws = larger(score, top), multiply_add(score, 0, flaws)
    return where(above(flaws, -1), winner, DOUBTFUL), top, second


@inlined
def _shares(scores: Array, top: Any, truth: Any, asked: Asked) -> tuple[Any, Any, Any]:
    """Not yet divided by their total: that, the true class's, and the others' squares."""
    total = given = others = nothing = splat(np.float32(0), TILE)
    for unit in range(len(scores)):
        score, is_true = load(scores, unit * TILE, TILE), within(truth, unit, 1)
        share = _sigmoid(score) if asked.least_sigmoid else exp(score - top)
        total, given = total + share, where(is_true, share, given)
        other = where(is_true, nothing, larger(share, _FAINT))
        others = multiply_add(other, other, others)
    return total, given, others


@inlined
def _sigmoid(scores: Any) -> Any:
    fall = exp(magnitude(scores) * -1)
    return where(above(scores, 0), splat(np.float32(1), TILE), fall) / (fall + 1)
