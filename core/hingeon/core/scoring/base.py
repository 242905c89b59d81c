"""The truth, and the two kinds of scorer that compare predictions with it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.errors import RefusalError
from hingeon.core.model.prediction import Prediction, Reading
from hingeon.core.options import Label

Uses = Literal["values", "probabilities", "ranks", "labels"]


@dataclass(frozen=True)
class Truth:
    """What the model should have said."""

    y: Array
    """(rows, outputs) values, or (rows,) positions among `classes`."""
    given_weights: Floats | None = None
    classes: tuple[Label, ...] = ()
    positive: int | None = None
    """The position of the positive class, where it is known."""

    @property
    def weighted(self) -> bool:
        """Equal weights are the same as none."""
        return self.given_weights is not None and bool(np.ptp(self.given_weights))

    @cached_property
    def weights(self) -> Floats:
        """Each row's weight, scaled to a mean of 1."""
        if self.given_weights is None or not self.weighted:
            return np.ones(len(self.y))
        return np.asarray(self.given_weights / self.given_weights.mean())

    def mean(self, values: Array) -> Floats:
        """The weighted mean over the last axis, which holds all rows."""
        return np.asarray(values @ self.weights / len(self.weights))

    def class_shares(self) -> Floats:
        return np.asarray(np.bincount(self.y, self.weights, len(self.classes)) / len(self.y), float)

    def constant_prediction(self) -> Prediction:
        """The mean of the target, or its classes' shares, for every row."""
        if self.classes:
            best = self.class_shares()
            reading = Reading("classification", "probability", "constant", len(best), self.classes)
        else:
            best = self.mean(self.y.T)
            reading = Reading("regression", "value", "constant", len(best))
        return Prediction(reading, {"constant": np.broadcast_to(best, (len(self.y), len(best)))})

    def positive_class(self) -> int:
        if len(self.classes) != 2:
            raise unsuited("is for two classes; use its _macro, _micro or _weighted form")
        if self.positive is None:
            raise RefusalError(
                "positive_class_required",
                f"needs to know whether {self.classes[0]!r} or {self.classes[1]!r} is the "
                "positive class. Set `positive_class`",
            )
        return self.positive


@dataclass(frozen=True)
class Divisors:
    """What the terms of a loss are divided by, where that is a mean over the rows too.

    R² divides each output's error by its variance, and balanced accuracy each class's misses by
    its share. An interval must allow for the error in those.
    """

    sizes: Floats | None = None
    """(rows, outputs): each output's divisor is the mean of these, but for a factor."""
    by_output: Callable[[Prediction, slice], Floats] | None = None
    """With several outputs, the (..., rows, outputs) terms that add up to the losses."""
    classes: Array | None = None
    """In place of outputs, each row's class."""

    @cached_property
    def count(self) -> int:
        if self.classes is not None:
            return int(self.classes.max()) + 1
        return 1 if self.sizes is None else int(self.sizes.shape[1])


@dataclass(frozen=True)
class RowMetric:
    """A score that follows from the mean of a loss per row, so rows can be scored apart."""

    losses: Callable[[Prediction, slice], Floats]
    """From (..., rows) predictions for these rows, a new (..., rows) array."""
    finish: Callable[[Floats], Floats] = np.negative
    """The score for a mean loss. Intervals differentiate it at a complex one."""
    divisors: Divisors | None = None
    squares: Floats | None = None
    """Each output's factor, if the loss is a sum of squared errors."""


@dataclass(frozen=True)
class ColumnMetric:
    """A score that needs all rows at once."""

    scores: Callable[[Prediction], Floats]
    """From (draws, rows) predictions, (draws,) scores."""
    influences: Callable[[Prediction], tuple[Floats, Floats]] | None = None
    """The scores again, and each row's (draws, rows) influence: the score's derivative by the
    row's weight, times that weight and the count of rows. None if there is no sound interval."""


Metric = RowMetric | ColumnMetric
Builder = Callable[[Truth], Metric]
"""Fits a metric to the truth. Its refusals read on from the scorer's name."""


@dataclass(frozen=True)
class Scorer:
    """One of scikit-learn's scorers, fitted to one truth. Higher is better."""

    name: str
    uses: Uses
    truth: Truth
    metric: Metric

    def score(self, prediction: Prediction) -> float:
        """The score of (rows,) predictions for all rows."""
        with np.errstate(all="ignore"):
            if isinstance(self.metric, ColumnMetric):
                return float(self.metric.scores(prediction[None])[0])
            losses = self.metric.losses(prediction, slice(None))
            return float(self.metric.finish(self.truth.mean(losses)))

    def require_finite(self, scores: Floats | float, when: str) -> None:
        if not np.isfinite(scores).all():
            raise RefusalError(
                "undefined_score",
                f"{self.name} is not defined for what the model predicts {when}: a prediction "
                "lies outside its domain, or it would divide by zero. Choose another `scoring`.",
            )


def unsuited(reason: str) -> RefusalError:
    return RefusalError("unsuited_scorer", reason)
