"""Pushing an array of tags, such as feature numbers, through a graph in place of the data."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Arrays
from hingeon.core.model.graph import Graph, attribute, reads
from hingeon.core.model.session import worked_out

ROWS = 3
"""Of the batch that the tags stand for."""
CONSTANT, _MIXED = -1, -2
_MOST_COLUMNS = 2**20
_TO_WORDS = frozenset({"Flatten", "Identity", "StringNormalizer", "Tokenizer"})
_ELEMENTWISE = frozenset(
    """Abs Add And Binarizer Cast CategoryMapper Ceil Clip Div Equal Exp Floor Greater
    GreaterOrEqual Identity Imputer IsInf IsNaN LabelEncoder Less LessOrEqual Log Max Min Mul Neg
    Not Or Pow Reciprocal Relu Round Scaler Sigmoid Sign Sqrt Sub Sum Tanh Where Cos Erf LeakyRelu
    Mod Sin Softplus""".split()  # noqa: SIM905
)


class Settled:
    """The tensors that no feature's value reaches: constants, shapes, and what is made of them."""

    def __init__(self, graph: Graph, tags: Arrays) -> None:
        self.graph, self._tags = graph, tags
        self._computed: set[str] = set()
        self._shapes: Arrays = {}
        self._inputs = {port.name for port in graph.inputs}

    def admits(self, node: NodeProto) -> bool:
        """Whether a node, given in running order, makes only such tensors."""
        if node.op_type == "Shape" and node.input[0] in self._tags:
            axes = slice(attribute(node, "start"), attribute(node, "end"))
            self._shapes[node.output[0]] = np.array(self._tags[node.input[0]].shape[axes], np.int64)
        elif not all(name in self._computed or self._is_stated(name) for name in reads(node)):
            return False
        self._computed.update(node.output)
        return True

    def value(self, name: str) -> Array | None:
        graph = self.graph
        stated = graph.constant(graph.trail(name, frozenset({"Identity"}))[-1])
        if stated is not None or name not in self._computed or name in self._shapes:
            return self._shapes.get(name, stated)
        needed = graph.upstream([name], self._shapes) & self._shapes.keys()
        return worked_out(graph, name, {each: self._shapes[each] for each in needed})

    def _is_stated(self, name: str) -> bool:
        return name not in self.graph.producers and name not in self._inputs


def follow(node: NodeProto, tags: Arrays, settled: Settled) -> Arrays:
    """The tags of a node's outputs, or nothing if it mixes features or is not understood."""
    if node.op_type == "TfIdfVectorizer":
        return _word_counts(node, tags, settled.graph)
    if tags.keys().isdisjoint(node.input):
        return {}
    constants = [None if name in tags else settled.value(name) for name in node.input]
    operands = []
    for name, constant in zip(node.input, constants, strict=True):
        if name in tags:
            operands.append(tags[name])
        elif constant is not None:
            operands.append(np.broadcast_to(np.int32(CONSTANT), constant.shape))
        elif name:
            return {}
    try:
        if node.op_type == "Split":
            return dict(zip(node.output, _split(node, operands[0], constants), strict=True))
        tag = _apply(node, operands, constants)
    except (ValueError, IndexError, TypeError):  # The node does not fit these shapes.
        return {}
    if tag is None or not 0 < tag.size <= ROWS * _MOST_COLUMNS or (tag == _MIXED).any():
        return {}
    return {node.output[0]: tag}


def erased(node: NodeProto, graph: Graph) -> str | None:
    """The `x` of a node that ends `x * 0 + 1`, which is a constant where `x` is finite.
    `KBinsDiscretizer`'s export makes a column of ones so, from its first feature."""

    def operand(step: NodeProto | None, kind: str, number: int) -> str | None:
        if step is None or step.op_type != kind or len(step.input) != 2:
            return None
        single = graph.constant_shape(step.input[1]) in ((), (1,))
        return step.input[0] if single and graph.constant(step.input[1]) == number else None

    return operand(graph.producers.get(operand(node, "Add", 1) or ""), "Mul", 0)


def _word_counts(node: NodeProto, tags: Arrays, graph: Graph) -> Arrays:
    """The words between a text and its counts get no tags, since their number varies."""
    trail = graph.trail(node.input[0], _TO_WORDS)
    text, columns = tags.get(trail[-1]), attribute(node, "ngram_indexes", [0])
    cut = any(graph.producers[name].op_type == "Tokenizer" for name in trail[:-1])
    if not cut or text is None or text.size != ROWS or not 0 <= max(columns) < _MOST_COLUMNS:
        return {}
    return {node.output[0]: _spread(text.ravel(), (max(columns) + 1,))}


def _apply(node: NodeProto, tags: list[Array], constants: Sequence[Array | None]) -> Array | None:
    first = tags[0]
    second = constants[1] if len(constants) > 1 else None
    axes = attribute(node, "axes", second)
    match node.op_type:
        case kind if kind in _ELEMENTWISE:
            return reduce(_combine, tags)
        case "BatchNormalization" if len(node.output) == 1 and constants[0] is None:
            return first if all(each is not None for each in constants[1:]) else None
        case "ArgMax" if (axis := attribute(node, "axis", 0)) % first.ndim:
            read = reduce(_combine, np.moveaxis(first, axis, 0))
            return np.expand_dims(read, axis) if attribute(node, "keepdims", 1) else read
        case "Concat":
            return np.concatenate(tags, axis=attribute(node, "axis"))
        case "FeatureVectorizer":
            return np.hstack([tag.reshape(ROWS, -1) for tag in tags])
        case "OneHotEncoder":
            levels = attribute(node, "cats_strings", attribute(node, "cats_int64s"))
            return _spread(first, (len(levels),))
        case "Gather" if second is not None:
            return np.take(first, second, axis=attribute(node, "axis", 0))
        case "Gather" if constants[0] is not None and attribute(node, "axis", 0) == 0:
            return _spread(tags[1], first.shape[1:])
        case "ArrayFeatureExtractor" if second is not None and first.ndim > 1:
            return first[..., second.ravel()]
        case "Reshape" if second is not None:
            return first.reshape([size or first.shape[at] for at, size in enumerate(second)])
        case "Flatten":
            return first.reshape(math.prod(first.shape[: attribute(node, "axis", 1)]), -1)
        case "Normalizer" if first.ndim == 2:
            return first if len(first) == ROWS and first.min() == first.max() else None
        case "Squeeze" if axes is not None:
            return first.squeeze(tuple(axes))
        case "Unsqueeze" if axes is not None:
            return np.expand_dims(first, tuple(axes))
        case "Slice" if len(constants) > 3 and all(each is not None for each in constants[1:]):
            starts, ends, along, *steps = (
                np.ravel(each) for each in constants[1:] if each is not None
            )
            index = [slice(None)] * first.ndim
            for at, axis in enumerate(along):
                index[axis] = slice(starts[at], ends[at], steps[0][at] if steps else None)
            return first[tuple(index)]
    return None


def _split(node: NodeProto, tag: Array, constants: Sequence[Array | None]) -> list[Array]:
    axis, count = attribute(node, "axis", 0), len(node.output)
    sizes = attribute(node, "split", constants[1] if len(constants) > 1 else None)
    sizes = [-(-tag.shape[axis] // count)] * count if sizes is None else sizes
    return np.split(tag, np.cumsum(sizes)[:-1], axis)


def _spread(tag: Array, shape: tuple[int, ...]) -> Array:
    """Each value becomes a block of this shape."""
    return np.broadcast_to(tag.reshape(tag.shape + (1,) * len(shape)), tag.shape + shape)


def _combine(one: Array, other: Array) -> Array:
    clash = (one != other) & (one != CONSTANT) & (other != CONSTANT)
    return np.where(clash | (np.minimum(one, other) == _MIXED), _MIXED, np.maximum(one, other))
