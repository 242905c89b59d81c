"""ONNX operators as JAX functions of a node's attributes and its operands.

An operand that was left out is None. Shapes, axes and the like must be NumPy constants. A case
that is not covered raises `NotImplementedError`, with words that complete "the operator with...".
"""

from hingeon.core.gradients.operators import arithmetic, movement, windows
from hingeon.core.gradients.operators.base import Attributes

OPERATORS = arithmetic.OPERATORS | movement.OPERATORS | windows.OPERATORS

__all__ = ["OPERATORS", "Attributes"]
