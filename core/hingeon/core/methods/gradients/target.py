"""The number that is explained for each row: one of the graph's outputs, as the graph gives it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import helper

from hingeon.core.arrays import Array, Arrays, Floats
from hingeon.core.engines.base import Demand
from hingeon.core.errors import listing
from hingeon.core.methods.focus import position_of
from hingeon.core.methods.gradients.options import TargetOptions
from hingeon.core.model.model import Model
from hingeon.core.model.prediction import Prediction
from hingeon.core.options import Label
from hingeon.core.sample import positive_position
from hingeon.core.scales import Scale, ScaleName, scale_of
from hingeon.core.study import Study


@dataclass(frozen=True, eq=False)
class Target:
    """A choice is a class or, for a regressor, an output."""

    study: Study
    scale: Scale
    """Its study's output is the one to differentiate."""
    labels: list[Label]
    fixed: list[int] | None
    """The choices to explain in every row, or None for each row's predicted one."""
    second: Floats | None
    """Between two classes, the weights that give the second's score, if it has no column."""
    complement: bool
    """Whether the first class's score is then one minus that, and not its negative."""

    def choices(self, tensors: Arrays, outputs: Arrays) -> Array:
        """(rows, explained outputs), given the rows and the outputs of the scale's study."""
        rows, reading = len(next(iter(tensors.values()))), self.study.reading
        if self.fixed is not None:
            return np.tile(self.fixed, (rows, 1))
        if self.scale.study is not self.study:
            outputs = self.study.runtime.run(tensors, Demand(labels=True))
        prediction = Prediction(reading, outputs)
        return (prediction.labels if reading.classes else prediction.raw.argmax(axis=1))[:, None]

    def seeds(self, choices: Array) -> Floats:
        """(..., the output's width): the weights that pick each choice's number."""
        if self.second is None:
            return np.asarray(choices[..., None] == np.arange(len(self.labels)), np.float64)
        return np.where(choices[..., None] == 1, self.second, -self.second)

    def read(self, raw: Array, choices: Array) -> Floats:
        """(rows, explained outputs) from the (rows, width) output."""
        picked = np.einsum("rw,row->ro", raw, self.seeds(choices))
        return np.asarray(picked + (choices == 0) * self.complement)

    def arrays(self, choices: Array) -> dict[str, tuple[str, Any]]:
        """For the result: which class each row's values are about, where that varies."""
        if self.fixed is not None:
            return {}
        return {"classes": ("row", np.array([str(label) for label in self.labels])[choices[:, 0]])}


def target_of(study: Study, options: TargetOptions, default: ScaleName | None = None) -> Target:
    """With a `default` of margin, the margin is taken where there is one."""
    key = (target_of, repr(options.explained_class), options.scale, default)
    return study.memo.get(key, lambda: _target(study, options, default))


def _target(study: Study, options: TargetOptions, default: ScaleName | None) -> Target:
    reading = study.reading
    scale = _scale(study, options.scale, default)
    width = scale.study.reading.width
    labels: list[Label] = list(reading.classes or range(width))
    second = None
    if len(reading.classes) == 2 and scale.mix is not None and scale.study is not study:
        second = scale.mix[:, 0] * (1 if scale.outputs == [str(labels[1])] else -1)
    elif len(reading.classes) == 2 and (width == 1 or reading.flipped):
        second = np.eye(width)[-1] * (-1 if reading.flipped else 1)

    fixed, names = _fixed(study, options, labels), ["predicted"]
    if reading.classes:
        linked = scale.name == "output" and reading.has_probabilities
        quantity = "probability" if linked else "logit" if reading.has_probabilities else "score"
        names = [str(labels[at]) for at in fixed] if fixed else names
        wording = f"the {quantity} of " + (
            f"class {names[0]!r}" if fixed else "the predicted class"
        )
    else:
        linked, every = False, scale_of(study, "output").outputs
        names = [every[at] for at in fixed] if fixed else names
        wording = f"output {listing(names)}" if fixed else "each row's largest output"
        wording += " before its link" * (scale.name == "margin")
    scale = replace(scale, outputs=names, wording=wording)
    return Target(study, scale, labels, fixed, second, linked and second is not None)


def _scale(study: Study, wanted: ScaleName | None, default: ScaleName | None) -> Scale:
    """Unlike the Shapley methods, these leave two logits two, as captum does."""
    reading = study.reading
    if reading.link == "identity":
        if (wanted or default) == "margin":
            return scale_of(study, wanted)
        return Scale("output", study, [], "", None)
    if wanted != "output":
        return Scale("margin", study, [], "", None)

    def linked() -> Model:
        link = helper.make_node(reading.link.title(), [str(reading.output)], ["probabilities/"])
        return Model(study.model.graph.rewritten([link]).cut(study.model.inputs, link.output))

    model = study.model.memo.get(("after the link", reading.output), linked)
    return Scale("output", study.with_model(model), [], "", None)


def _fixed(study: Study, options: TargetOptions, labels: list[Label]) -> list[int] | None:
    reading = study.reading
    if options.explained_class is not None:
        return [position_of(study, labels, options.explained_class)]
    if reading.classes:
        positive = positive_position(reading.classes, study.options.positive_class)
        return [0 if positive == 0 else 1] if reading.width == 1 else None
    return None if study.task_is_guessed and reading.width > 1 else list(range(len(labels)))
