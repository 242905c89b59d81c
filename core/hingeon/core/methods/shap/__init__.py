"""Shapley values of single predictions (Lundberg and Lee 2017), and their pairwise terms."""

from hingeon.core.methods.shap.interactions import METHOD as INTERACTIONS
from hingeon.core.methods.shap.values import METHOD as VALUES

__all__ = ["INTERACTIONS", "VALUES"]
