"""Saliency (Simonyan et al. 2014) and SmoothGrad (Smilkov et al. 2017)."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hingeon.core.media import input_shape, token_inputs
from hingeon.core.methods.base import Method
from hingeon.core.methods.gradients.draws import Recipe, drawn_method
from hingeon.core.methods.gradients.options import Amount, GradientOptions, Samples
from hingeon.core.methods.gradients.reader import Reader
from hingeon.core.methods.gradients.target import Target, target_of
from hingeon.core.study import Study

if TYPE_CHECKING:
    from hingeon.core.gradients.paths import Noise

_SHARE_OF_RANGE = 0.1
_RANGE_ROWS = 256


class Saliency(GradientOptions):
    """How steeply a network's output changes with each input value."""

    method: Literal["saliency"] = "saliency"

    absolute: bool = True
    """Whether to drop the gradient's sign."""


class SmoothGrad(GradientOptions):
    """Saliency, averaged over noisy copies of the row."""

    method: Literal["smoothgrad"] = "smoothgrad"

    absolute: bool = True
    """Whether to drop each gradient's sign before averaging."""

    noise_samples: Samples = 50
    """How many noisy copies."""

    noise: Amount | None = None
    """The noise's standard deviation, in the input's units. Default: a tenth of the range of each
    column of a table, or of all the values of an image or embedding."""


def noise_for(target: Target, reader: Reader, spread: float | None) -> "Noise":
    from hingeon.core.gradients.paths import Noise

    study, network = target.study, reader.network

    def ranges() -> Any:
        x = reader.read(study.frame.tensors(study.frame.sample(_RANGE_ROWS)), study.sample).x
        if not input_shape(study) and not token_inputs(study):
            return np.ptp(x, axis=0)
        sites = np.split(x, np.cumsum(network.sizes)[:-1], axis=1)
        return np.repeat([np.ptp(site) for site in sites], network.sizes)

    if spread is None:
        spread = _SHARE_OF_RANGE * study.memo.get((noise_for, network), ranges)
    return Noise(np.uint32(study.options.seed), np.asarray(spread, network.dtype))


def noise_wording(samples: int, spread: float | None) -> str:
    size = "a tenth of the range" if spread is None else f"{spread:g}"
    return f"{samples:,} noisy copies (standard deviation {size})"


def _recipe(study: Study, options: Saliency | SmoothGrad) -> Recipe:
    target = target_of(study, options)

    def kernel(reader: Reader) -> Any:
        from hingeon.core.gradients import paths

        noise = (
            noise_for(target, reader, options.noise) if isinstance(options, SmoothGrad) else None
        )
        return paths.absolute_gradient if options.absolute else paths.gradient, noise, 1

    measured = "The absolute gradient" if options.absolute else "The gradient"
    if isinstance(options, Saliency):
        return Recipe(measured, target, kernel)
    measured += f", averaged over {noise_wording(options.noise_samples, options.noise)}"
    return Recipe(measured, target, kernel, samples=options.noise_samples)


METHODS: list[Method[Any]] = [drawn_method(Saliency, _recipe), drawn_method(SmoothGrad, _recipe)]
