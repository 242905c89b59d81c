"""Which of a scale's outputs LIME and occlusion explain: all of them, or one class a row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.errors import RefusalError, listing
from hingeon.core.options import Label
from hingeon.core.sample import positive_position
from hingeon.core.scales import Scale
from hingeon.core.study import Study


@dataclass(frozen=True)
class Focus:
    """A choice is a class or, for a model without classes, an output."""

    scale: Scale
    labels: tuple[Label, ...]
    single: bool
    fixed: int | None
    """The one choice for every row. If `single` without it, each row's highest is chosen."""
    total: float
    """What the values of two classes sum to, where the scale gives only one of them."""

    def pick(self, values: Floats, own: Floats) -> Floats:
        """Narrow (rows, coalitions, outputs) values, for rows whose own are (rows, outputs)."""
        if not self.single:
            return values
        return np.take_along_axis(self._each(values), self._choices(own)[:, None, None], axis=2)

    def described(self, own: Floats) -> tuple[Scale, Floats, dict[str, tuple[str, Array]]]:
        """For the result: the scale as it was narrowed, the predictions, and their classes."""
        if not self.single:
            return self.scale, own, {}
        names, picked = np.array(list(map(str, self.labels))), self.pick(own[:, None], own)[:, 0]
        quantity = self.scale.wording.partition(" of ")[0]
        if self.fixed is None:
            scale = replace(
                self.scale, outputs=["predicted"], wording=f"{quantity} of the top class"
            )
            return scale, picked, {"classes": ("row", names[self._choices(own)])}
        name = str(names[self.fixed])
        return (
            replace(self.scale, outputs=[name], wording=f"{quantity} of class {name!r}"),
            picked,
            {},
        )

    def _choices(self, own: Floats) -> Array:
        if self.fixed is None:
            return np.asarray(self._each(own).argmax(axis=-1))
        return np.full(len(own), self.fixed)

    def _each(self, values: Floats) -> Floats:
        if values.shape[-1] == len(self.labels):
            return values
        both = np.concatenate([self.total - values, values], axis=-1)
        return both[..., ::-1] if self.scale.outputs == [str(self.labels[0])] else both


def focus(study: Study, scale: Scale, asked: Label | None, *, top_class: bool) -> Focus:
    """With no class `asked` for, each row's `top_class` is explained, or else every output."""
    reading = study.reading
    labels = reading.classes or tuple(range(reading.width))
    fixed = None if asked is None else position_of(study, labels, asked)
    scores_classes = reading.width > 1 and (bool(reading.classes) or study.task_is_guessed)
    shares = scale.name == "output" and reading.kind != "margin"
    single = len(labels) > 1 and (fixed is not None or (top_class and scores_classes))
    return Focus(scale, labels, single, fixed, float(shares))


def position_of(study: Study, labels: Sequence[Label], asked: Label) -> int:
    """Where the `explained_class` is among a model's classes, or its outputs' numbers."""
    try:
        return positive_position(tuple(labels), asked) or 0
    except RefusalError:
        raise RefusalError(
            "unknown_label",
            f"`explained_class` is {asked!r}, but the model's "
            f"{'classes' if study.reading.classes else 'outputs'} are {listing(labels)}.",
        ) from None
