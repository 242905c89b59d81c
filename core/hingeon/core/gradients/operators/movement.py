"""Operators that pick, join and rearrange values."""

import math
from itertools import accumulate

import jax.numpy as jnp
import numpy as np
from jax import lax
from onnx import helper

from hingeon.core.gradients.backend import Tensor
from hingeon.core.gradients.operators.base import Attributes, Operators, integers


def _cast(a: Attributes, x: Tensor) -> Tensor:
    wanted = helper.tensor_dtype_to_np_dtype(a("to"))
    return x.astype(np.float32 if wanted == np.float16 else wanted)


def _reshape(a: Attributes, x: Tensor, shape: Tensor) -> Tensor:
    sizes = integers(shape)
    return x.reshape(sizes if a("allowzero") else [n or x.shape[at] for at, n in enumerate(sizes)])


def _slice(a: Attributes, x: Tensor, *operands: Tensor) -> Tensor:
    given = dict(zip(("starts", "ends", "axes", "steps"), (*operands, *[None] * 4), strict=False))
    starts, ends, axes, steps = (a.integers(*item) for item in given.items())
    for at, axis in enumerate(axes or range(len(starts))):
        bounds = slice(starts[at], ends[at], steps[at] if steps else 1)
        x = _take(x, np.arange(x.shape[axis])[bounds], axis)
    return x


def _take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """Neighbours are sliced out: the gradient of a gather is a scatter, which is slow."""
    axis %= x.ndim
    if isinstance(indices, np.ndarray) and indices.size:
        flat = indices.ravel() % x.shape[axis]
        if (np.diff(flat) == 1).all():
            run = lax.slice_in_dim(x, int(flat[0]), int(flat[-1]) + 1, axis=axis)
            return run.reshape(*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    return jnp.take(x, indices, axis, mode="wrap")


def _gather_elements(a: Attributes, x: Tensor, indices: Tensor) -> Tensor:
    places = list(np.indices(indices.shape, sparse=True))
    places[a("axis", 0)] = indices
    return jnp.asarray(x)[tuple(places)]


def _gather_nd(a: Attributes, x: Tensor, indices: Tensor) -> Tensor:
    batches = np.indices(indices.shape[:-1], sparse=True)[: a("batch_dims", 0)]
    return jnp.asarray(x)[*batches, *jnp.moveaxis(indices, -1, 0)]


def _split(a: Attributes, x: Tensor, sizes: Tensor = None) -> list[Tensor]:
    axis, count = a("axis", 0), len(a.node.output)
    lengths = a.integers("split", sizes) or [math.ceil(x.shape[axis] / count)] * count
    return jnp.split(x, list(accumulate(lengths[:-1])), axis)


def _pad(
    a: Attributes, x: Tensor, pads: Tensor = None, fill: Tensor = None, axes: Tensor = None
) -> Tensor:
    widths = np.zeros((x.ndim, 2), int)
    along = list(a.integers("axes", axes) or range(x.ndim))
    widths[along] = np.reshape(a.integers("pads", pads), (2, -1)).T
    if (mode := a("mode", "constant")) != "constant":
        return jnp.pad(x, widths, mode)
    value = jnp.asarray(a("value", 0) if fill is None else fill, x.dtype).reshape(())
    return lax.pad(x, value, [(before, after, 0) for before, after in widths.tolist()])


def _feature_vectorizer(a: Attributes, *parts: Tensor) -> Tensor:
    return jnp.hstack([part.reshape(len(part), -1) for part in parts]).astype(jnp.float32)


OPERATORS: Operators = {
    "ArrayFeatureExtractor": lambda _, x, indices: _take(jnp.atleast_2d(x), indices.ravel(), -1),
    "Cast": _cast,
    "CastLike": lambda _, x, like: x.astype(like.dtype),
    "Concat": lambda a, *parts: jnp.concatenate(parts, a("axis")),
    "Dropout": lambda _, x, *training: [x, jnp.ones_like(x, bool)],  # Random models are refused.
    "Expand": lambda _, x, to: jnp.broadcast_to(x, np.broadcast_shapes(x.shape, integers(to))),
    "FeatureVectorizer": _feature_vectorizer,
    "Flatten": lambda a, x: x.reshape(math.prod(x.shape[: a("axis", 1)]), -1),
    "Gather": lambda a, x, indices: _take(x, indices, a("axis", 0)),
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "Identity": lambda _, x: x,
    "Pad": _pad,
    "Reshape": _reshape,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": lambda a, x, axes=None: x.squeeze(a.integers("axes", axes) or None),
    "Tile": lambda _, x, repeats: jnp.tile(x, integers(repeats)),
    "Transpose": lambda a, x: jnp.transpose(x, a.integers("perm") or None),
    "Unsqueeze": lambda a, x, axes=None: jnp.expand_dims(x, a.integers("axes", axes)),
}
