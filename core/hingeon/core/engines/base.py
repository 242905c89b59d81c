"""The question that methods ask, and that every engine answers.

What does the model predict for these rows if these features take those values?
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hingeon.core.arrays import Array, Arrays
from hingeon.core.model.frame import Frame
from hingeon.core.model.prediction import Prediction

Player = tuple[int, ...]
"""Features that change together: a single one, or a group."""

MOST_DRAWS = 128


@dataclass(frozen=True)
class Swap:
    """For each player by itself, and each draw, give each row the values of its donor."""

    frame: Frame
    rows: slice
    players: Sequence[Player]
    """No two share a feature."""
    source: Frame
    """Where the donors are rows of: `frame` itself for shuffling, a grid for curves."""
    donors: Array
    """(draws, rows) row numbers in `source`, with the engine's `most_draws` at most."""


@dataclass(frozen=True)
class Demand:
    """What the asker will look at, so that an engine knows where rounding would show."""

    labels: bool = False
    """Whether predicted classes are wanted. Near ties must then fall as in onnxruntime."""
    logged: Array | None = None
    """For each row of the frame, the class whose probability will have its logarithm taken."""
    ranks: bool = False
    """Whether rows will be ordered by their scores. Equal rows must then stay tied."""


Stacks = Iterator[tuple[slice, Prediction]]
"""Consecutive runs of a swap's players, each with its (players, draws, rows) predictions."""


class Engine(Protocol):
    """Predicts as onnxruntime does, but for rounding. A row that a swap leaves unchanged gets
    exactly its unswapped prediction."""

    @property
    def name(self) -> str: ...

    @property
    def predict_cost(self) -> float:
        """Expected CPU seconds to predict one row."""

    @property
    def most_draws(self) -> int:
        """How many draws a swap may have. They share the work on the unswapped rows."""

    @property
    def steady_costs(self) -> bool:
        """Whether costs come from the graph alone, and so are the same on every run."""

    def swap_cost(self, players: Sequence[Player], draws: int) -> float:
        """Expected CPU seconds for one row of a swap."""

    def predict(self, frame: Frame, rows: slice, demand: Demand) -> Prediction: ...

    def swap(self, swap: Swap, demand: Demand) -> tuple[Prediction, Stacks]:
        """The rows' own predictions, and those after each swap."""


def paste(into: Arrays, shape: tuple[int, ...], place: tuple[slice, ...], part: Prediction) -> None:
    """Put predictions at their place in a larger stack of this shape."""
    for name, values in part.outputs.items():
        if name not in into:
            into[name] = np.empty((*shape, values.shape[-1]), values.dtype)
        into[name][place] = values
