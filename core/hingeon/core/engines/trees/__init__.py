"""The `trees` engine, for every tree ensemble operator."""

from hingeon.core.engines.trees.operators import OPERATORS
from hingeon.core.engines.trees.part import recognise

__all__ = ["OPERATORS", "recognise"]
