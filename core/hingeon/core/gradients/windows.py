"""Where a window stops on a (batch, *space, channel) tensor."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array
from hingeon.core.model.graph import attribute


@dataclass(frozen=True)
class Axis:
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
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def overhang(self) -> int:
        """How far past the end the last window reaches. With `ceil_mode`, also past the pad."""
        return (self.count - 1) * self.stride + self.span - self.before - self.length

    @property
    def places(self) -> Array:
        """(stops, cells). Those outside `range(length)` are padding."""
        offsets = np.arange(0, self.span, self.dilation) - self.before
        return np.arange(self.count)[:, None] * self.stride + offsets


def axes_of(node: NodeProto, shape: tuple[int, ...], sizes: tuple[int, ...] = ()) -> list[Axis]:
    """A convolution's `sizes` are its kernel's. A pool states its own."""
    a = partial(attribute, node)

    def listed(name: str, default: list[int]) -> list[int]:
        return [*map(int, a(name, ()))] or default

    sizes = sizes or tuple(listed("kernel_shape", []))
    rank, axes = len(sizes), []
    strides, dilations = (listed(name, [1] * rank) for name in ("strides", "dilations"))
    pads, same = listed("pads", [0] * 2 * rank), a("auto_pad", "")
    for at, length in enumerate(shape[1:-1]):
        stride, span = strides[at], (sizes[at] - 1) * dilations[at] + 1
        before, after = pads[at], pads[rank + at]
        if same.startswith("SAME"):
            total = max((math.ceil(length / stride) - 1) * stride + span - length, 0)
            before = (total + (same == "SAME_LOWER")) // 2
            after = total - before
        count = (length + before + after - span + (stride - 1) * a("ceil_mode", 0)) // stride + 1
        if a("ceil_mode") and (count - 1) * stride >= length + before:
            count -= 1
        axes.append(Axis(length, sizes[at], stride, dilations[at], before, after, count))
    return axes
