"""Convolution and pooling. `layout` gives those with a window (batch, *space, channel)."""

from collections.abc import Callable
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.buffer_callback import buffer_callback

from hingeon.core.arrays import Array
from hingeon.core.gradients import winograd
from hingeon.core.gradients.backend import Tensor
from hingeon.core.gradients.operators.base import Attributes, Operators
from hingeon.core.gradients.windows import Axis, axes_of

_Pass = Callable[[Tensor, Tensor], Tensor]


def _conv(a: Attributes, x: Tensor, ahead: Tensor, bias: Tensor, back: Tensor) -> Tensor:
    """`back` is the mirrored kernel, for the backward pass. That is spelled out because, inside a
    loop, XLA runs JAX's own as scalar code, some thirty times slower."""
    forward, backward = _passes(a, x, ahead, back)
    layer = jax.custom_vjp(lambda x, ahead, _: forward(x, ahead))
    layer.defvjp(
        lambda x, ahead, back: (forward(x, ahead), back),
        lambda back, slope: (backward(slope, back), None, None),
    )
    sums = layer(x, ahead, back)
    return sums if bias is None else sums + bias


def _by_winograd(channels: int, x: Tensor, kernel: Tensor) -> Tensor:
    def fill(_: object, sums: Tensor, x: Tensor, kernel: Tensor) -> None:
        """Each `vmap` has put an axis in front."""
        winograd.convolve(_stacked(x, 3), _stacked(kernel, 4), _stacked(sums, 3))

    shape = jax.ShapeDtypeStruct((*x.shape[:-1], channels), x.dtype)  # type: ignore[no-untyped-call]
    return buffer_callback(fill, shape, vmap_method="expand_dims")(x, kernel)


def _stacked(buffer: Tensor, rank: int) -> Array:
    return np.asarray(buffer).reshape(-1, *buffer.shape[-rank:])


def _passes(a: Attributes, x: Tensor, ahead: Tensor, back: Tensor) -> tuple[_Pass, _Pass]:
    if ahead.ndim > x.ndim:  # `layout` has blocked the kernels.
        return partial(_by_winograd, back.shape[1]), partial(_by_winograd, ahead.shape[1])
    axes = axes_of(a.node, x.shape, ahead.shape[:-2])
    space, strides = "XYZ"[: len(axes)], [axis.stride for axis in axes]
    convolve = partial(
        lax.conv_general_dilated,
        rhs_dilation=[axis.dilation for axis in axes],
        dimension_numbers=(f"N{space}C", f"{space}IO", f"N{space}C"),
        feature_group_count=a("group", 1),
    )
    pads = [(axis.before, axis.after) for axis in axes]
    fringes = [(axis.span - 1 - axis.before, axis.span - 1 - axis.overhang) for axis in axes]
    return (
        lambda x, kernel: convolve(x, kernel, strides, pads),
        lambda slope, kernel: convolve(slope, kernel, [1] * len(axes), fringes, strides),
    )


def _max_pool(a: Attributes, x: Tensor) -> Tensor:
    """Axis by axis, so that the first of equal values wins, as in PyTorch. XLA's own gradient is
    many times slower."""
    for at, axis in reversed(list(enumerate(axes_of(a.node, x.shape), 1))):
        cells = _cells(x, at, axis, -np.inf)
        x = reduce(lambda best, cell: jnp.where(cell > best, cell, best), cells)
    return x


def _average_pool(a: Attributes, x: Tensor) -> Tensor:
    for at, axis in enumerate(axes_of(a.node, x.shape), 1):
        low, high = (-axis.before, axis.after) if a("count_include_pad") else (0, 0)
        counted = (axis.places >= low) & (axis.places < axis.length + high)
        counts = counted.sum(axis=1).astype(x.dtype)
        x = sum(_cells(x, at, axis, 0)) / counts.reshape(-1, *[1] * (x.ndim - at - 1))
    return x


def _cells(x: Tensor, at: int, axis: Axis, fill: float) -> list[Tensor]:
    """For each cell of a window along axis `at`, its value at every stop.

    The axis is folded by its stride, since the gradient of a strided slice is slow.
    """
    rounds, pads = axis.count + (axis.span - 1) // axis.stride, [(0, 0, 0)] * x.ndim
    pads[at] = axis.before, rounds * axis.stride - axis.before - axis.length, 0
    padded = lax.pad(x, x.dtype.type(fill), pads)
    folded = padded.reshape(*x.shape[:at], rounds, axis.stride, *x.shape[at + 1 :])
    offsets = (divmod(cell, axis.stride) for cell in range(0, axis.span, axis.dilation))
    return [
        folded[*[slice(None)] * at, first : first + axis.count, phase] for first, phase in offsets
    ]


def _space(x: Tensor) -> tuple[int, ...]:
    return tuple(range(2, x.ndim))


OPERATORS: Operators = {
    "AveragePool": _average_pool,
    "Conv": _conv,
    "GlobalAveragePool": lambda _, x: x.mean(_space(x), keepdims=True),
    "GlobalMaxPool": lambda _, x: x.max(_space(x), keepdims=True),
    "MaxPool": _max_pool,
}
