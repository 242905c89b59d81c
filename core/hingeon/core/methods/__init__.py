"""The registry of methods. It feeds the request schema, the API and the command line."""

from typing import Any

from hingeon.core.methods import (
    coefficients,
    drop_column,
    impurity,
    null_importance,
    permutation,
    sage,
    shap,
)
from hingeon.core.methods.base import Method
from hingeon.core.methods.curves import ale, partial_dependence

_REGISTERED: list[Method[Any]] = [
    permutation.METHOD,
    sage.METHOD,
    shap.VALUES,
    shap.INTERACTIONS,
    partial_dependence.METHOD,
    ale.METHOD,
    coefficients.METHOD,
    impurity.METHOD,
    drop_column.METHOD,
    null_importance.METHOD,
]
METHODS = {method.name: method for method in _REGISTERED}
