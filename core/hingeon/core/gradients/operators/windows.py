"""Convolution and pooling, over (batch, channel, *space) tensors."""

import math
from dataclasses import dataclass
from functools import reduce
from itertools import product

import jax.numpy as jnp
import numpy as np
from jax import lax

from hingeon.core.gradients.backend import Tensor
from hingeon.core.gradients.operators.base import Attributes, Operators


@dataclass(frozen=True)
class _Axis:
    """How a window moves along one axis of space."""

    length: int
    size: int
    stride: int
    dilation: int
    before: int
    after: int
    count: int
    """How many places it stops at."""

    @property
    def overhang(self) -> int:
        """How far past the end the last window reaches. With `ceil_mode`, also past the pad."""
        reach = (self.count - 1) * self.stride + (self.size - 1) * self.dilation + 1
        return reach - self.before - self.length


def _axes(a: Attributes, x: Tensor, sizes: tuple[int, ...]) -> list[_Axis]:
    rank, axes = len(sizes), []
    strides, dilations = (a.integers(name) or (1,) * rank for name in ("strides", "dilations"))
    pads, same = a.integers("pads") or (0,) * 2 * rank, a("auto_pad", "")
    for at, length in enumerate(x.shape[2:]):
        stride, span = strides[at], (sizes[at] - 1) * dilations[at] + 1
        before, after = pads[at], pads[rank + at]
        if same.startswith("SAME"):
            total = max((math.ceil(length / stride) - 1) * stride + span - length, 0)
            before = (total + (same == "SAME_LOWER")) // 2
            after = total - before
        count = (length + before + after - span + (stride - 1) * a("ceil_mode", 0)) // stride + 1
        if a("ceil_mode") and (count - 1) * stride >= length + before:
            count -= 1
        axes.append(_Axis(length, sizes[at], stride, dilations[at], before, after, count))
    return axes


def _conv(a: Attributes, x: Tensor, kernel: Tensor, bias: Tensor = None) -> Tensor:
    axes = _axes(a, x, kernel.shape[2:])
    sums = lax.conv_general_dilated(
        x,
        kernel,
        [axis.stride for axis in axes],
        [(axis.before, axis.after) for axis in axes],
        rhs_dilation=[axis.dilation for axis in axes],
        feature_group_count=a("group", 1),
    )
    return sums if bias is None else sums + bias.reshape(-1, *[1] * len(axes))


def _max_pool(a: Attributes, x: Tensor) -> Tensor:
    """The first of equal values wins, as in PyTorch. XLA's own gradient is many times slower."""
    axes = _axes(a, x, a.integers("kernel_shape"))
    return reduce(lambda best, cell: jnp.where(cell > best, cell, best), _cells(x, axes, -np.inf))


def _average_pool(a: Attributes, x: Tensor) -> Tensor:
    axes = _axes(a, x, a.integers("kernel_shape"))
    counts = []
    for axis in axes:
        offsets = np.arange(axis.size) * axis.dilation - axis.before
        places = np.arange(axis.count)[:, None] * axis.stride + offsets
        low, high = (-axis.before, axis.after) if a("count_include_pad") else (0, 0)
        counts.append(((places >= low) & (places < axis.length + high)).sum(axis=1))
    return sum(_cells(x, axes, 0)) / reduce(np.multiply.outer, counts).astype(x.dtype)


def _cells(x: Tensor, axes: list[_Axis], fill: float) -> list[Tensor]:
    """For each cell of the window, in reading order, its value at every stop."""
    pads = [(0, 0, 0)] * 2 + [(axis.before, axis.overhang, 0) for axis in axes]
    padded = lax.pad(x, x.dtype.type(fill), pads)
    cells = []
    for cell in product(*(range(axis.size) for axis in axes)):
        starts = [at * axis.dilation for at, axis in zip(cell, axes, strict=True)]
        stops = [
            s + (axis.count - 1) * axis.stride + 1 for s, axis in zip(starts, axes, strict=True)
        ]
        strides = [1, 1, *(axis.stride for axis in axes)]
        cells.append(lax.slice(padded, [0, 0, *starts], [*x.shape[:2], *stops], strides))
    return cells


def _space(x: Tensor) -> tuple[int, ...]:
    return tuple(range(2, x.ndim))


OPERATORS: Operators = {
    "AveragePool": _average_pool,
    "Conv": _conv,
    "GlobalAveragePool": lambda _, x: x.mean(_space(x), keepdims=True),
    "GlobalMaxPool": lambda _, x: x.max(_space(x), keepdims=True),
    "MaxPool": _max_pool,
}
