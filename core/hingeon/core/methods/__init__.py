"""The registry of methods. It feeds the request schema, the API and the command line."""

from typing import Any

from hingeon.core.methods import permutation, sage
from hingeon.core.methods.base import Method
from hingeon.core.methods.curves import ale, partial_dependence

_REGISTERED: list[Method[Any]] = [
    permutation.METHOD,
    sage.METHOD,
    partial_dependence.METHOD,
    ale.METHOD,
]
METHODS = {method.name: method for method in _REGISTERED}
