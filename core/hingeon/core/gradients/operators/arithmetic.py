"""Sums, products, activations, reductions and normalizations.

At a kink the slope is PyTorch's, which matters more often than it seems: a baseline of zeros
lands on one.
"""

from collections.abc import Callable
from functools import partial, reduce

import jax.numpy as jnp
from jax import lax, nn

from hingeon.core.gradients.backend import Tensor
from hingeon.core.gradients.operators.base import Attributes, Operators, plain


def _fold(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    return lambda _, *operands: reduce(function, operands)


def _div(_: Attributes, a: Tensor, b: Tensor) -> Tensor:
    whole = jnp.issubdtype(jnp.result_type(a, b), jnp.integer)
    return lax.div(*jnp.broadcast_arrays(a, b)) if whole else jnp.divide(a, b)


def _pow(_: Attributes, x: Tensor, power: Tensor) -> Tensor:
    if not isinstance(power, jnp.ndarray) and power.size == 1 and power.item() % 1 == 0:
        return lax.integer_pow(x, int(power.item()))  # Far quicker, and smooth below zero.
    return jnp.power(x, power.astype(x.dtype))


def _clip(a: Attributes, x: Tensor, low: Tensor = None, high: Tensor = None) -> Tensor:
    low = a("min", -jnp.inf) if low is None else low
    high = a("max", jnp.inf) if high is None else high
    return jnp.where(x <= low, low, jnp.where(x >= high, high, x))


def _leaky(x: Tensor, slope: Tensor) -> Tensor:
    return jnp.where(x > 0, x, x * slope)


def _gelu(a: Attributes, x: Tensor) -> Tensor:
    if a("approximate") == "tanh":
        return nn.gelu(x)
    return x * (1 + lax.erf(x * 0.5**0.5)) / 2


def _gemm(a: Attributes, x: Tensor, w: Tensor, bias: Tensor = None) -> Tensor:
    across = (0 if a("transA") else 1,), (1 if a("transB") else 0,)
    product = a("alpha", 1.0) * lax.dot_general(x, w, (across, ((), ())))
    return product if bias is None else product + a("beta", 1.0) * bias


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def operator(a: Attributes, x: Tensor, axes: Tensor = None) -> Tensor:
        along = a.integers("axes", axes) or (() if a("noop_with_empty_axes") else None)
        return function(x, axis=along, keepdims=bool(a("keepdims", 1)))

    return operator


def _length(x: Tensor, axis: tuple[int, ...] | None, keepdims: bool) -> Tensor:
    """With slope 0 at the origin, where the square root has none."""
    squares = jnp.sum(x * x, axis, keepdims=keepdims)
    return jnp.where(squares == 0, 0, jnp.sqrt(jnp.where(squares == 0, 1, squares)))


def _cumsum(a: Attributes, x: Tensor, axis: Tensor) -> Tensor:
    sums = lax.cumsum(x, a.integers("axis", axis)[0] % x.ndim, bool(a("reverse")))
    return sums - x if a("exclusive") else sums


def _softmax(function: Callable[..., Tensor], a: Attributes, x: Tensor) -> Tensor:
    if a.opset >= 13:
        return function(x, axis=a("axis", -1))
    return function(x, axis=_from(a("axis", 1), x))


def _from(axis: int, x: Tensor) -> tuple[int, ...]:
    return tuple(range(axis % x.ndim, x.ndim))


def _standardized(
    a: Attributes, x: Tensor, axes: tuple[int, ...], *, centre: bool = True
) -> Tensor:
    x = x - x.mean(axes, keepdims=True) if centre else x
    return x * lax.rsqrt((x * x).mean(axes, keepdims=True) + a("epsilon", 1e-5))


def _by_channel(x: Tensor, values: Tensor) -> Tensor:
    return values.reshape(-1, *[1] * (x.ndim - 2))


def _layer_norm(a: Attributes, x: Tensor, scale: Tensor, bias: Tensor = None) -> Tensor:
    scaled = _standardized(a, x, _from(a("axis", -1), x)) * scale
    return scaled if bias is None else scaled + bias


def _group_norm(a: Attributes, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    groups = x.reshape(len(x), a("num_groups", x.shape[1]), -1)
    scaled = _standardized(a, groups, (2,)).reshape(len(x), len(scale), -1)
    return (scaled * scale[:, None] + bias[:, None]).reshape(x.shape)


def _batch_norm(a: Attributes, x: Tensor, *statistics: Tensor) -> Tensor:
    if a("training_mode"):
        raise NotImplementedError("training left on")
    scale, bias, mean, variance = (_by_channel(x, values) for values in statistics)
    return (x - mean) * (scale * lax.rsqrt(variance + a("epsilon", 1e-5))) + bias


def _normalizer(a: Attributes, x: Tensor) -> Tensor:
    norms: Operators = {"L1": jnp.sum, "L2": _length, "MAX": jnp.max}
    kind = a("norm", "MAX")
    size = norms[kind](x if kind == "MAX" else abs(x), axis=-1, keepdims=True)
    return x / jnp.where(size == 0, 1, size)


def _is_inf(a: Attributes, x: Tensor) -> Tensor:
    above, below = bool(a("detect_positive", 1)), bool(a("detect_negative", 1))
    return (jnp.isposinf(x) & above) | (jnp.isneginf(x) & below)


OPERATORS: Operators = {
    "Abs": lambda _, x: x * jnp.sign(x),
    "Add": plain(jnp.add),
    "And": plain(jnp.logical_and),
    "BatchNormalization": _batch_norm,
    "Celu": lambda a, x: nn.celu(x, a("alpha", 1.0)),
    "Clip": _clip,
    "Cos": plain(jnp.cos),
    "CumSum": _cumsum,
    "Div": _div,
    "Einsum": lambda a, *operands: jnp.einsum(a("equation"), *operands),
    "Elu": lambda a, x: nn.elu(x, a("alpha", 1.0)),
    "Equal": plain(jnp.equal),
    "Erf": plain(lax.erf),
    "Exp": plain(jnp.exp),
    "Gelu": _gelu,
    "Gemm": _gemm,
    "Greater": plain(jnp.greater),
    "GreaterOrEqual": plain(jnp.greater_equal),
    "GroupNormalization": _group_norm,
    "HardSigmoid": lambda a, x: _clip(a, a("alpha", 0.2) * x + a("beta", 0.5), 0, 1),
    "HardSwish": lambda a, x: x * _clip(a, x / 6 + 0.5, 0, 1),
    "InstanceNormalization": _group_norm,
    "IsInf": _is_inf,
    "IsNaN": plain(jnp.isnan),
    "LayerNormalization": _layer_norm,
    "LeakyRelu": lambda a, x: _leaky(x, a("alpha", 0.01)),
    "Less": plain(jnp.less),
    "LessOrEqual": plain(jnp.less_equal),
    "Log": plain(jnp.log),
    "LogSoftmax": partial(_softmax, nn.log_softmax),
    "MatMul": plain(jnp.matmul),
    "Max": _fold(jnp.maximum),
    "Mean": lambda _, *operands: sum(operands) / len(operands),
    "Min": _fold(jnp.minimum),
    "Mish": plain(nn.mish),
    "Mul": plain(jnp.multiply),
    "Neg": plain(jnp.negative),
    "Normalizer": _normalizer,
    "Not": plain(jnp.logical_not),
    "Or": plain(jnp.logical_or),
    "Pow": _pow,
    "PRelu": plain(_leaky),
    "Reciprocal": plain(jnp.reciprocal),
    "ReduceL2": _reduction(_length),
    "ReduceMax": _reduction(jnp.max),
    "ReduceMean": _reduction(jnp.mean),
    "ReduceSum": _reduction(jnp.sum),
    "Relu": plain(nn.relu),
    "RMSNormalization": lambda a, x, scale: (
        _standardized(a, x, _from(a("axis", -1), x), centre=False) * scale
    ),
    "Scaler": lambda a, x: ((x - a("offset", 0)) * a("scale", 1)).astype(jnp.float32),
    "Selu": lambda a, x: a("gamma", 1.0507010) * nn.elu(x, a("alpha", 1.6732632)),
    "Sigmoid": plain(nn.sigmoid),
    "Sin": plain(jnp.sin),
    "Softmax": partial(_softmax, nn.softmax),
    "Softplus": plain(nn.softplus),
    "Softsign": plain(nn.soft_sign),
    "Sqrt": plain(jnp.sqrt),
    "Sub": plain(jnp.subtract),
    "Sum": _fold(jnp.add),
    "Tanh": plain(jnp.tanh),
    "Where": plain(jnp.where),
}
