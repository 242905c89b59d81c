"""Features that the graph itself proves unused: no value of theirs can change a prediction."""

from collections.abc import Iterator

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array
from hingeon.core.engines import trees
from hingeon.core.engines.selection import part_for
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.errors import listing
from hingeon.core.findings.views import names
from hingeon.core.model.graph import attribute, reads
from hingeon.core.model.model import Model
from hingeon.core.results import Finding
from hingeon.core.study import Study


def unused_features(study: Study) -> set[int]:
    """The features that are never read, never split on, or only ever multiplied by zero.

    The proof follows the column-wise prefix to the first nodes that mix columns. A node that is
    not understood counts as using all that it reads, so a feature left out may still be idle.
    """
    key = ("unused", study.lineage, study.reading.outputs(labels=True))
    return set(study.model.memo.get(key, lambda: np.flatnonzero(~_used(study)).tolist()))


def unused_feature(study: Study) -> Iterator[Finding]:
    if features := names(study, unused_features(study)):
        yield Finding(
            code="unused_feature",
            severity="note",
            features=features,
            message=f"The graph never reads {listing(features)}, never splits on it, or gives it "
            "weight 0, so no value there can change a prediction. That is a proof, which an "
            "importance near 0 is not. It does not mean that the data there is uninformative.",
        )


def _used(study: Study) -> Array:
    graph, owners = study.model.graph, study.lineage.owners
    outputs = study.reading.outputs(labels=True)
    # Where rows interact, one row's lineage does not tell the whole story.
    if study.runtime.runner.rows_interact or not study.frame.inputs.keys() <= owners.keys():
        return np.ones(len(study.features), bool)
    reached = [owners[name].ravel() for name in (*outputs, *study.lineage.erased) if name in owners]
    mixed = graph.upstream(outputs, owners) - owners.keys()
    for node in graph.nodes:
        if node.op_type == "Shape" or mixed.isdisjoint(node.output):
            continue
        for at, tensor in enumerate(reads(node)):
            if (row := owners.get(tensor)) is not None:
                heeded = _heeded(study.model, node, len(row)) if (at, row.ndim) == (0, 1) else None
                reached.append(row.ravel() if heeded is None else row[heeded])
    features = np.concatenate([np.empty(0, int), *reached])
    return np.bincount(features[features >= 0], minlength=len(study.features)) > 0


def _heeded(model: Model, node: NodeProto, width: int) -> Array | None:
    """The columns of its first input, (rows, width), that a node heeds; None if unknown."""
    if node.domain not in ("", "ai.onnx", "ai.onnx.ml"):
        return None
    weights = None
    match node.op_type:
        case kind if kind in trees.OPERATORS:
            part = part_for(model, node)
            if isinstance(part, TreePart) and part.forest.column_count <= width:
                return part.forest.used_columns
        case "LinearClassifier" | "LinearRegressor":
            flat = attribute(node, "coefficients")
            weights = None if flat is None or flat.size % width else flat.reshape(-1, width).T
        case "MatMul":
            weights = model.graph.constant(node.input[1])
        case "Gemm" if not attribute(node, "transA"):
            weights = model.graph.constant(node.input[1])
            weights = weights.T if weights is not None and attribute(node, "transB") else weights
    if weights is None or weights.ndim > 2 or weights.shape[:1] != (width,):
        return None
    return np.flatnonzero((weights != 0).reshape(width, -1).any(axis=1))
