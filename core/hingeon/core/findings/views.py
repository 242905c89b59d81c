"""The data as it reaches a node inside the graph."""

from collections.abc import Collection, Iterator

from onnx import NodeProto

from hingeon.core.engines import trees
from hingeon.core.engines.compact import compacted
from hingeon.core.engines.selection import part_for
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.model.frame import Columns
from hingeon.core.study import Study

_SAMPLE_ROWS = 512


def nodes_fed_by_columns(study: Study, operators: Collection[str]) -> Iterator[NodeProto]:
    """The nodes of these kinds whose first input is column-wise."""
    for node in study.model.graph.nodes:
        if node.op_type in operators and node.input[0] in study.lineage.owners:
            yield node


def tree_parts(study: Study) -> Iterator[tuple[NodeProto, TreePart]]:
    for node in nodes_fed_by_columns(study, trees.OPERATORS):
        if isinstance(part := part_for(study.model, node), TreePart):
            yield node, compacted(study.lineage, part)


def whole(study: Study, tensor: str) -> Columns:
    return study.lineage.columns(study.frame, tensor)


def sampled(study: Study, tensor: str) -> Columns:
    """A column-wise tensor for enough rows to see how its values lie."""
    frame = study.frame
    sample = frame.memo.get(sampled, lambda: frame.take(frame.sample(_SAMPLE_ROWS)))
    return study.lineage.columns(sample, tensor)


def names(study: Study, features: Collection[int]) -> list[str]:
    return [study.features[feature] for feature in sorted(set(features)) if feature >= 0]
