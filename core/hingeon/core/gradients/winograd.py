"""Convolution with a 3 × 3 kernel in half the products: Winograd's F(4, 3), down the rows.

Four rows of output take six products with 1 × 3 kernels, where the plain way takes twelve (Lavin
and Gray 2016). Doing the same across the columns would cost more in rounding than it saves.
"""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from hingeon.core.arrays import Array
from hingeon.core.gradients.backend import Tensor

_KERNEL_MIX = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)


def transformed(kernel: Array) -> list[Array]:
    """Six (1, 3, in, out) kernels from a (3, 3, in, out) one."""
    return list(np.tensordot(_KERNEL_MIX.astype(kernel.dtype), kernel, 1)[:, None])


@jax.jit  # Layers of one shape are then traced once.
def convolve(x: Tensor, kernels: Sequence[Tensor]) -> Tensor:
    """(batch, height, width, in) to (batch, height, width, out), padded by one all round."""
    batch, height, width, _ = x.shape
    tiles = math.ceil(height / 4)
    padded = jnp.pad(x, [(0, 0), (1, 4 * tiles + 3 - height), (0, 0), (0, 0)])
    folded = padded.reshape(batch, tiles + 1, 4, width, -1)
    a, b, c, d, e, f = (folded[:, row // 4 : row // 4 + tiles, row % 4] for row in range(6))
    mixes = (
        4 * (a - c) + (e - c),
        (d + e) - 4 * (b + c),
        (e - d) + 4 * (b - c),
        (e - c) + 2 * (d - b),
        (e - c) - 2 * (d - b),
        4 * (b - d) + (f - d),
    )
    p, q, r, s, t, u = (
        lax.conv_general_dilated(
            mix, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        for mix, kernel in zip(mixes, kernels, strict=True)
    )
    rows = (
        p + (q + r) + (s + t),
        (q - r) + 2 * (s - t),
        (q + r) + 4 * (s + t),
        (q - r) + 8 * (s - t) + u,
    )
    return jnp.stack(rows, axis=2).reshape(batch, 4 * tiles, width, -1)[:, :height]
