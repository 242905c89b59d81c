"""The registry of methods. It feeds the request schema, the API and the command line."""

from typing import Any

from hingeon.core.methods import (
    coefficients,
    conditional_permutation,
    drop_column,
    gradients,
    impurity,
    lime,
    model_reliance,
    null_importance,
    occlusion,
    permutation,
    sage,
    shap,
)
from hingeon.core.methods.base import Method
from hingeon.core.methods.curves import ale, partial_dependence

_REGISTERED: list[Method[Any]] = [
    permutation.METHOD,
    model_reliance.METHOD,
    conditional_permutation.METHOD,
    sage.METHOD,
    shap.VALUES,
    shap.INTERACTIONS,
    partial_dependence.METHOD,
    ale.METHOD,
    coefficients.METHOD,
    impurity.METHOD,
    drop_column.METHOD,
    null_importance.METHOD,
    lime.METHOD,
    occlusion.METHOD,
    *gradients.METHODS,
]
METHODS = {method.name: method for method in _REGISTERED}
