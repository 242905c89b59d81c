"""A model's outputs, read as values, probabilities and classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.errors import RefusalError, listing
from hingeon.core.options import Label, OutputKind, Task

FOR_LOGARITHMS = "hingeon/for logarithms"
"""The key of a fast engine's second copy of the probabilities, where tiny ones are exact."""
BRIEF = _LABELS, _GIVEN, _OTHERS = "labels", "given", "others"
"""The outputs of a prediction in brief: the predicted class's position, or -1 if a score is not
finite. Then, if asked for, the true class's probability and the sum of the others' squares."""


@dataclass(frozen=True)
class Reading:
    """How to read a model's outputs."""

    task: Task
    kind: OutputKind | Literal["label", "brief"]
    output: str | None
    """The output with the values or scores. None for a model that gives only labels."""
    width: int
    classes: tuple[Label, ...] = ()
    label: str | None = None
    label_values: tuple[Label, ...] | None = None
    """What the label output says for each class, unless it gives the class's position."""
    flipped: bool = False
    """Whether a binary margin falls as the second class grows likelier."""

    @property
    def link(self) -> Literal["identity", "sigmoid", "softmax"]:
        if self.kind != "logit":
            return "identity"
        return "sigmoid" if self.width == 1 else "softmax"

    @property
    def has_probabilities(self) -> bool:
        return self.kind in ("probability", "logit")

    @cached_property
    def brief(self) -> "Reading":
        return Reading(self.task, "brief", _GIVEN, 1, self.classes, _LABELS)

    def outputs(self, *, labels: bool) -> tuple[str, ...]:
        """The outputs to compute, with or without the predicted class."""
        wanted = (self.output, self.label if labels or self.output is None else None)
        return tuple(name for name in wanted if name)

    def positions(self, said: Array) -> Array:
        """The label output as positions among the classes."""
        if self.label_values is None:
            return said if said.dtype == np.int32 else said.astype(np.int64, copy=False)
        positions = np.full(said.shape, -1)
        for position, value in enumerate(self.label_values):
            positions[said == value] = position
        if (positions < 0).any():
            raise RefusalError(
                "ambiguous_classes",
                f"The model predicts {listing(np.unique(said[positions < 0]).tolist())}, which is "
                f"not among {listing(self.label_values)}. List all its labels with `classes`.",
            )
        return positions


@dataclass(frozen=True)
class Prediction:
    """The outputs for a stack of rows, each of shape (..., width). Read on demand, in float64."""

    reading: Reading
    outputs: Mapping[str, Array]

    @classmethod
    def of_labels(cls, reading: Reading, labels: Array) -> "Prediction":
        """A prediction of these class positions, with no scores."""
        bare = Reading("classification", "label", None, 0, reading.classes, "label")
        return cls(bare, {"label": labels[..., None]})

    @classmethod
    def of_briefs(cls, reading: Reading, *briefs: Array) -> "Prediction":
        return cls(
            reading.brief, {n: each[..., None] for n, each in zip(BRIEF, briefs, strict=False)}
        )

    def __getitem__(self, index: Any) -> "Prediction":
        return Prediction(self.reading, {name: out[index] for name, out in self.outputs.items()})

    @property
    def raw(self) -> Array:
        """The scored output as the model gave it."""
        assert self.reading.output is not None
        return self.outputs[self.reading.output]

    @property
    def for_logarithms(self) -> "Prediction":
        """The same, with onnxruntime's own digits where the true class is nearly ruled out."""
        exact = self.outputs.get(FOR_LOGARITHMS)
        return (
            self if exact is None else Prediction(self.reading, {str(self.reading.output): exact})
        )

    @cached_property
    def values(self) -> Floats:
        """(..., outputs) for a regressor; (..., classes) probabilities or margins otherwise."""
        reading = self.reading
        assert reading.kind != "brief"
        if len(reading.classes) == 2:
            return np.stack([self.column(0), self.column(1)], axis=-1)
        values = self.raw.astype(np.float64)
        if reading.kind == "probability":
            values.clip(0, 1, out=values)
        elif reading.kind == "logit":
            values -= values.max(axis=-1, keepdims=True)
            np.exp(values, out=values)
            values /= values.sum(axis=-1, keepdims=True)
        return values

    def column(self, position: int) -> Floats:
        """`values[..., position]`, in a new array and without the others where that is cheaper."""
        reading, raw = self.reading, self.raw
        if reading.kind == "probability":
            own = raw[..., position % reading.width].astype(np.float64)
            own.clip(0, 1, out=own)
            return 1 - own if reading.width == 1 and position == 0 else own
        if len(reading.classes) != 2:
            return self.values[..., position].copy()
        margin = raw[..., -1].astype(np.float64)
        if reading.kind == "logit" and reading.width == 2:
            margin -= raw[..., 0]
        if reading.flipped == (position == 1):
            np.negative(margin, out=margin)
        if reading.kind == "margin":
            return margin
        with np.errstate(over="ignore"):
            return np.asarray(1 / (1 + np.exp(-margin)))

    def of_classes(self, classes: Array) -> Floats:
        """Each row's value for one of three or more classes, in a new array. A brief has only
        the true class's."""
        if self.reading.kind == "brief":
            return self.raw[..., 0].astype(np.float64)
        cells = ..., np.arange(len(classes)), classes
        if self.reading.kind == "probability":
            return self.raw[cells].astype(np.float64).clip(0, 1)
        return self.values[cells]

    def squares_of_others(self, classes: Array) -> Array:
        """The sum of the squared values that `of_classes` leaves out."""
        if self.reading.kind == "brief":
            return self.outputs[_OTHERS][..., 0]
        squares = np.einsum("...k,...k", self.values, self.values)
        return np.asarray(squares - self.of_classes(classes) ** 2)

    @np.errstate(all="ignore")
    def in_brief(self, truth: Array | None, *, labels: bool) -> "Prediction":
        """For (rows,) predictions of three or more classes. Without `labels`, each is 0."""
        said = np.where(np.isfinite(self.raw).all(axis=-1), self.labels if labels else 0, -1)
        shares = () if truth is None else (self.of_classes(truth), self.squares_of_others(truth))
        return Prediction.of_briefs(self.reading, said, *shares)

    @cached_property
    def labels(self) -> Array:
        """The predicted class, by its position."""
        reading = self.reading
        if reading.label is not None:
            return reading.positions(self.outputs[reading.label][..., 0])
        raw = self.raw
        if reading.width > 2:
            return np.asarray(raw.argmax(axis=-1))
        rival = raw[..., 0] if reading.width == 2 else 0.5 * (reading.kind == "probability")
        return np.asarray(raw[..., -1] > rival, np.int64)

    def first_not_finite(self) -> tuple[int, ...] | None:
        """Where in the stack the model first gave NaN or infinity."""
        if self.reading.kind == "brief":
            lowest = np.unravel_index(self.labels.argmin(), self.labels.shape)
            return tuple(map(int, lowest)) if self.labels[lowest] < 0 else None
        if self.reading.output is None or np.isfinite(self.raw).all():
            return None
        return tuple(np.argwhere(~np.isfinite(self.raw))[0, :-1].tolist())
