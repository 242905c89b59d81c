"""The `trees` engine, for every tree ensemble operator."""

from hingeon.core.engines.trees.median import weighted_median
from hingeon.core.engines.trees.operators import OPERATORS
from hingeon.core.engines.trees.part import recognise
from hingeon.core.engines.trees.votes import ballot

__all__ = ["OPERATORS", "ballot", "recognise", "weighted_median"]
