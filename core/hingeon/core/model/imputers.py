"""A `KNNImputer` changes only rows with gaps, but as exported it takes long over the others too."""

from onnx import helper

from hingeon.core.model.graph import CARRIERS, Graph

_FILLS_A_COLUMN = "knn_imputer_column"  # skl2onnx's function. The rows are its second input.
_MAKE_NO_GAPS = CARRIERS | {
    "ArrayFeatureExtractor",
    "Concat",
    "Constant",
    "Gather",
    "Scaler",
    "Slice",
}


def without_imputers(graph: Graph) -> Graph | None:
    """The graph for rows that have no gaps, if it has such an imputer."""
    steps = [node for node in graph.nodes if node.op_type == _FILLS_A_COLUMN]
    makers = (graph.producers.get(name) for node in steps for name in node.input)
    tested = {maker.input[0] for maker in makers if maker and maker.op_type == "IsNaN"}
    before = {graph.producers[n].op_type for n in graph.upstream(tested) & graph.producers.keys()}
    if not tested or not before <= _MAKE_NO_GAPS:
        return None
    return graph.rewritten([helper.make_node("Identity", n.input[1:2], n.output) for n in steps])
