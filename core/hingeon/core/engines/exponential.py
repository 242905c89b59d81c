"""The exponential function on lanes, which LLVM would work out one lane at a time."""

import math
from typing import Any

import numpy as np

from hingeon.core.engines.jit import inlined
from hingeon.core.engines.lanes import above, as_exponent, multiply_add, where

_LOG_2 = math.log(2)
_LOG_2_HIGH = 355 / 512  # Short enough that its multiples are exact.
_ROUNDER = 1.5 * 2**23 + 127  # Adding it leaves a float32's biased exponent in the lowest bits.
_SERIES = tuple(
    np.polynomial.Chebyshev.interpolate(np.exp, 6, [-_LOG_2 / 2, _LOG_2 / 2])
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
    .tolist()
)


@inlined
def exp(lanes: Any) -> Any:
    """For float32 lanes that are not positive: a power of two times a short series."""
    rounded = multiply_add(lanes, 1 / _LOG_2, _ROUNDER)
    twos = rounded - _ROUNDER
    rest = multiply_add(twos, _LOG_2_HIGH - _LOG_2, multiply_add(twos, -_LOG_2_HIGH, lanes))
    series = multiply_add(rest, _SERIES[0], _SERIES[1])
    for coefficient in _SERIES[2:]:
        series = multiply_add(series, rest, coefficient)
    return where(above(lanes, -80), series * as_exponent(rounded), 0)
