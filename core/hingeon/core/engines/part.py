"""What a fast engine supplies: a quick stand-in for one heavy node of the graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph


@dataclass(frozen=True)
class ColumnSwap:
    """A `Swap`, in terms of the columns of one column-wise tensor."""

    columns: Columns
    rows: slice
    places: Sequence[Array]
    """The columns of each player. Some may have none."""
    source: Columns
    donors: Array


class Part(Protocol):
    """Computes `output`, of shape (rows, width), from the column-wise tensor `input`.

    `head` then leads from `output` to the tensors that the heavy node wrote, so that links,
    labels and all later nodes stay onnxruntime's work.
    """

    engine: str
    input: str
    output: str
    width: int
    dtype: np.dtype[Any]
    head: list[NodeProto]

    def cost(self, places: Sequence[Array], draws: int) -> float:
        """Expected CPU seconds for one row of a swap, from the graph alone."""

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        """The rows' own (rows, width) values, and (players, draws, rows, width) after swaps.

        With no players this is plain prediction. Any float type will do.
        """


Recogniser = Callable[[Graph, NodeProto], Part | None]
"""Gives the part that can stand in for a node whose first input is column-wise, if any can."""
