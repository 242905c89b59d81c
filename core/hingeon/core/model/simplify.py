"""Rewrite a graph so that its outputs are plain tensors, and note the classes that it names."""

from dataclasses import dataclass, field

import numpy as np
from onnx import AttributeProto, NodeProto, helper

from hingeon.core.model.graph import Graph, attribute, every_node
from hingeon.core.options import Label

CLASSIFIERS = frozenset({"LinearClassifier", "SVMClassifier", "TreeEnsembleClassifier"})
_CLASS_LISTS = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")


@dataclass
class Simplified:
    graph: Graph
    outputs: list[str]
    class_indices: list[str] = field(default_factory=list)
    """The outputs that now give the predicted class by its position."""
    classes: list[Label] | None = None


def simplify(graph: Graph) -> Simplified:
    """Strip ZipMap and turn labels into class positions: both cost more than most models do."""
    _use_portable_locale(graph)
    result = Simplified(graph, list(dict.fromkeys(port.name for port in graph.proto.graph.output)))
    for name in list(result.outputs):
        trail = graph.trail(name)
        node = graph.producers.get(trail[-1])
        if node is None or not node.input:
            continue
        if node.op_type == "ZipMap":
            result.classes = _class_list(node)
            _redirect(result, name, node.input[0])
        elif node.op_type in CLASSIFIERS and trail[-1] == node.output[0]:
            if sum(graph.uses[tensor] for tensor in trail) < len(trail):  # Nothing else reads it.
                _index_classifier(result, name, node)
        elif node.op_type == "ArgMax":
            result.class_indices.append(name)
        elif node.op_type in ("ArrayFeatureExtractor", "Gather"):
            labels, chooser = graph.constant(node.input[0]), graph.origin(node.input[-1])
            if labels is not None and labels.ndim == 1 and chooser and chooser.op_type == "ArgMax":
                result.classes = result.classes or labels.tolist()
                result.class_indices.append(name)
                _redirect(result, name, chooser.output[0])
    return result


def _index_classifier(result: Simplified, output: str, node: NodeProto) -> None:
    classes = _class_list(node)
    result.classes = result.classes or classes
    if len(classes) == 2 and len(np.unique(attribute(node, "class_ids", []))) == 2:
        # With both ids on its leaves, as CatBoost writes them, onnxruntime's label is wrong.
        result.outputs.remove(output)
        return
    for stated in [found for found in node.attribute if found.name in _CLASS_LISTS]:
        node.attribute.remove(stated)
    trees = node.op_type == "TreeEnsembleClassifier"
    name = "classlabels_int64s" if trees else "classlabels_ints"
    positions = list(range(len(classes)))
    node.attribute.append(helper.make_attribute(name, positions, attr_type=AttributeProto.INTS))
    result.class_indices.append(output)
    if output != node.output[0]:
        _redirect(result, output, node.output[0])


def _redirect(result: Simplified, output: str, tensor: str) -> None:
    result.graph = result.graph.rewritten([helper.make_node("Identity", [tensor], [output])])


def _class_list(node: NodeProto) -> list[Label]:
    return [
        label for name in _CLASS_LISTS for label in np.ravel(attribute(node, name, [])).tolist()
    ]


def _use_portable_locale(graph: Graph) -> None:
    """Text models default to en_US.UTF-8, which few servers have; C.UTF-8 folds case alike."""
    for node in every_node(graph.nodes):
        if node.op_type == "StringNormalizer":
            for stated in [found for found in node.attribute if found.name == "locale"]:
                node.attribute.remove(stated)
            node.attribute.append(helper.make_attribute("locale", "C.UTF-8"))
