"""A linear model behind a projection, such as PCA: together they are one linear map."""

from dataclasses import replace

import numpy as np
from onnx import NodeProto

from hingeon.core.engines.layers import read_layer
from hingeon.core.engines.linear import LinearPart
from hingeon.core.engines.scalers import before_scalers, scaled_from, with_scalers
from hingeon.core.model.graph import Graph


def recognise(graph: Graph, node: NodeProto) -> LinearPart | None:
    """A product with constants, then any scaler, and a linear node."""
    step = before_scalers(graph, node)
    first = read_layer(graph, step) if step else None
    if not step or not first or first.head or not (line := with_scalers(graph, node)):
        return None
    if len(line.weights) != len(first.bias) or first.output not in scaled_from(graph, node):
        return None
    return replace(
        line,
        input=step.input[0],
        weights=first.weights @ line.weights,
        bias=first.bias @ line.weights + line.bias,
        cancelled=(np.abs(first.weights) @ np.abs(line.weights)).max(axis=1),
    )
