"""What every operator is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto

from hingeon.core.gradients.backend import Tensor
from hingeon.core.model.graph import attribute

Operators = dict[str, Callable[..., Tensor]]


@dataclass(frozen=True)
class Attributes:
    node: NodeProto
    opset: int

    def __call__(self, name: str, default: Any = None) -> Any:
        return attribute(self.node, name, default)

    def integers(self, name: str, operand: Tensor = None) -> tuple[int, ...]:
        """A list that early opsets give as an attribute and later ones as an operand."""
        return integers(self(name, ()) if operand is None else operand)


def integers(constant: Tensor) -> tuple[int, ...]:
    return tuple(int(value) for value in np.asarray(constant).ravel())


def plain(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """An operator that has no attributes."""
    return lambda _, *operands: function(*operands)
