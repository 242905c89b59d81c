"""The registry of methods. It feeds the request schema, the API and the command line."""

from typing import Any

from hingeon.core.methods import permutation
from hingeon.core.methods.base import Method

_REGISTERED: list[Method[Any]] = [
    permutation.METHOD,
]
METHODS = {method.name: method for method in _REGISTERED}
