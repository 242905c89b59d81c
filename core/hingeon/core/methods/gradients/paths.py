"""Integrated Gradients (Sundararajan et al. 2017) and expected gradients (Erion et al. 2021)."""

import math
from typing import Any, Literal

import numpy as np
from pydantic import Field, StrictInt

from hingeon.core.errors import RefusalError
from hingeon.core.media import input_shape, token_inputs
from hingeon.core.methods.base import Method
from hingeon.core.methods.gradients.draws import Recipe, drawn_method
from hingeon.core.methods.gradients.options import Amount, GradientOptions, Samples
from hingeon.core.methods.gradients.reader import Reader
from hingeon.core.methods.gradients.slopes import noise_for, noise_wording
from hingeon.core.methods.gradients.target import target_of
from hingeon.core.methods.local import (
    Background,
    BackgroundOptions,
    BaselineOptions,
    background,
    baseline,
)
from hingeon.core.study import Study


class IntegratedGradients(GradientOptions, BaselineOptions):
    """Each input's share of the change in a network's output on the straight way from a baseline
    to the row."""

    method: Literal["integrated_gradients"] = "integrated_gradients"

    n_steps: StrictInt = Field(50, ge=1, le=10_000)
    """How many Gauss–Legendre points to take on the way."""

    noise_samples: Samples | None = None
    """Average over this many noisy copies of the row, as smoothgrad does."""

    noise: Amount | None = None
    """The standard deviation of that noise, with smoothgrad's default."""


class GradientShap(GradientOptions, BackgroundOptions):
    """Integrated Gradients against a whole background, estimated from random points between its
    rows and the row."""

    method: Literal["gradient_shap"] = "gradient_shap"

    n_samples: Samples = 200
    """How many points to take for each row."""


def references(study: Study, options: BaselineOptions) -> Background | Literal["zeros"]:
    """Zeros are zeros at the sites: for tokens an empty embedding, and not the token number 0."""
    widths = {len(feed.columns) for feed in study.sample.feeds.values()}
    shaped = input_shape(study) or (token_inputs(study) and len(widths) == 1)
    if options.baseline == "zeros" or (options.baseline is None and shaped):
        return "zeros"
    return baseline(study, options)


def _integrated(study: Study, options: IntegratedGradients) -> Recipe:
    target, steps, samples = target_of(study, options), options.n_steps, options.noise_samples
    if options.noise is not None and not samples:
        raise RefusalError("conflicting_options", "`noise` does nothing without `noise_samples`.")

    def kernel(reader: Reader) -> Any:
        from scipy.special import roots_legendre

        from hingeon.core.gradients import paths

        at_once = _steps_at_once(steps, reader.network.batch)
        nodes, weights = (np.pad(each, (0, -steps % at_once)) for each in roots_legendre(steps))
        rule = np.array([(nodes + 1) / 2, weights / 2], reader.network.dtype).reshape(
            2, -1, at_once
        )
        noise = noise_for(target, reader, options.noise) if samples else None
        return paths.integrated_gradient, paths.Path(rule[0], rule[1], noise), at_once

    measured = f"Integrated Gradients in {steps:,} steps"
    if samples:
        measured += f", averaged over {noise_wording(samples, options.noise)},"
    remedy = (
        "Raise `n_steps`. If that does not help, the model has a jump, such as a threshold, which "
        "no gradient sees: use shap or occlusion."
    )
    return Recipe(
        measured,
        target,
        kernel,
        references(study, options),
        samples=samples or 1,
        steps=steps,
        additive=not samples,
        remedy=None if samples else remedy,
    )


def _steps_at_once(steps: int, most: int) -> int:
    """The last batch is padded, so a smaller one that divides the steps may be quicker."""
    sizes = range(min(steps, most), 0, -1)
    return min(sizes, key=lambda size: math.ceil(steps / size) * (size + 1))


def _expected(study: Study, options: GradientShap) -> Recipe:
    def kernel(_: Reader) -> Any:
        from hingeon.core.gradients import paths

        return paths.expected_gradient, None, 1

    return Recipe(
        f"Expected gradients from {options.n_samples:,} points",
        target_of(study, options),
        kernel,
        background(study, options),
        samples=options.n_samples,
        picks=True,
        additive=True,
    )


METHODS: list[Method[Any]] = [
    drawn_method(IntegratedGradients, _integrated),
    drawn_method(GradientShap, _expected),
]
