"""The options that several gradient methods share."""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat, StrictInt

from hingeon.core.methods.local.options import LocalOptions, TokenOptions
from hingeon.core.options import Label

Samples = Annotated[StrictInt, Field(ge=1, le=1_000_000)]
Amount = Annotated[FiniteFloat, Field(ge=0)]


class TargetOptions(LocalOptions):
    """For a method that explains one of a network's outputs."""

    explained_class: Label | None = None
    """The class to explain or, where the outputs have no labels, an output's number from 0.
    Default: each row's predicted class; the positive class, for a model with a single score."""

    scale: Literal["margin", "output"] | None = None
    """margin explains the value before a last softmax or sigmoid, and output the value after it.
    Default: whichever the model gives."""


class GradientOptions(TargetOptions, TokenOptions):
    """For a method that attributes to the model's inputs."""

    hold: list[str] | None = None
    """Model inputs that keep the row's values and get no attribution. Default: the masks and
    token types beside an input of token ids."""
