"""Which tensors are column-wise: each of their columns depends on one feature at most.

Casting, imputing, scaling, one-hot encoding, embedding and concatenating all commute with
shuffling, so such a prefix is run once and its columns are swapped in place of the features.
The analysis pushes an array of feature numbers through the graph in place of the data.
"""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Arrays, spans
from hingeon.core.errors import RefusalError
from hingeon.core.memo import Memo
from hingeon.core.model.frame import Columns, Frame
from hingeon.core.model.graph import Graph, Port, attribute, reads
from hingeon.core.model.inputs import Feed
from hingeon.core.model.model import Model
from hingeon.core.model.session import Session

_CONSTANT, _MIXED = -1, -2
_ROWS = 3
_MOST_COLUMNS = 2**20
_ELEMENTWISE = frozenset(
    """Abs Add And Binarizer Cast CategoryMapper Ceil Clip Div Equal Exp Floor Greater
    GreaterOrEqual Identity Imputer IsInf IsNaN LabelEncoder Less LessOrEqual Log Max Min Mul Neg
    Not Or Pow Reciprocal Relu Round Scaler Sigmoid Sign Sqrt Sub Sum Tanh Where Cos Erf LeakyRelu
    Mod Sin Softplus""".split()  # noqa: SIM905
)


class Lineage:
    """The column-wise tensors of one model, and their values for any frame."""

    def __init__(self, model: Model, feeds: Mapping[str, Feed]) -> None:
        self._model = model
        self._shapes = {name: feed.shape for name, feed in feeds.items()}
        tags, first = {}, 0
        for name, feed in feeds.items():
            features = np.arange(first, first + len(feed.columns), dtype=np.int32)
            first += len(features)
            if -1 in feed.shape:
                tags[name] = np.tile(features, (_ROWS, 1)).reshape(feed.shape)
        settled = _Settled(model.graph, tags)
        for node in model.graph.nodes:
            if not settled.admits(node) and any(name in tags for name in node.input):
                tags |= _follow(node, tags, settled)
        self.owners: Arrays = {
            name: tag[0] for name, tag in tags.items() if tag.shape[:1] == (_ROWS,)
        }
        """For each column-wise tensor, one row's feature numbers, in the row's shape."""
        self._feature_count = first
        self._memo = Memo()

    def columns_by_feature(self, tensor: str) -> list[Array]:
        """For each feature, the positions of its columns in a column-wise tensor."""

        def group() -> list[Array]:
            owners = self.owners[tensor].ravel()
            order = np.argsort(owners, kind="stable")
            starts = np.searchsorted(owners[order], np.arange(self._feature_count))
            return np.split(order, starts)[1:]

        return self._memo.get(tensor, group)

    def columns(self, frame: Frame, tensor: str) -> Columns:
        """A column-wise tensor's values for every row of a frame."""
        tensor = self._model.graph.trail(tensor, frozenset({"Identity"}))[-1]
        if tensor in frame.inputs:
            return frame.inputs[tensor]
        return frame.memo.get(tensor, lambda: self._derive(frame, tensor))

    def _derive(self, frame: Frame, tensor: str) -> Columns:
        model, owners = self._model, self.owners[tensor].ravel()
        needed = model.graph.upstream([tensor])
        ports = {
            name: Port(model.inputs[name].dtype, (None, *shape[1:]))
            for name, shape in self._shapes.items()
            if name in needed
        }
        key = ("prefix", tensor, *ports.items())
        session = model.memo.get(key, lambda: Session(model.graph, ports, [tensor]))
        values: Array | None = None
        for rows in spans(len(frame), 2**18 // max(len(owners), frame.width)):
            feeds = {n: frame.inputs[n].values[rows].reshape(self._shapes[n]) for n in ports}
            block = session.run(feeds)[tensor]
            if values is None:
                values = np.empty((len(frame), len(owners)), block.dtype)
            values[rows] = block.reshape(-1, len(owners))
        assert values is not None
        return Columns(values, owners)


class _Settled:
    """The tensors that no feature's value reaches: constants, shapes, and what is made of them."""

    def __init__(self, graph: Graph, tags: Arrays) -> None:
        self._graph, self._tags = graph, tags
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
        graph = self._graph
        stated = graph.constant(graph.trail(name, frozenset({"Identity"}))[-1])
        if stated is not None or name not in self._computed or name in self._shapes:
            return self._shapes.get(name, stated)
        needed = graph.upstream([name], self._shapes) & self._shapes.keys()
        ports = {each: Port(np.dtype(np.int64), None) for each in needed}
        try:
            return Session(graph, ports, [name]).run({n: self._shapes[n] for n in ports}).get(name)
        except RefusalError:
            return None

    def _is_stated(self, name: str) -> bool:
        return name not in self._graph.producers and name not in self._inputs


def _follow(node: NodeProto, tags: Arrays, settled: _Settled) -> Arrays:
    """The tags of a node's outputs, or nothing if it mixes features or is not understood."""
    constants = [None if name in tags else settled.value(name) for name in node.input]
    operands = []
    for name, constant in zip(node.input, constants, strict=True):
        if name in tags:
            operands.append(tags[name])
        elif constant is not None:
            operands.append(np.broadcast_to(np.int32(_CONSTANT), constant.shape))
        elif name:
            return {}
    try:
        if node.op_type == "Split":
            return dict(zip(node.output, _split(node, operands[0], constants), strict=True))
        tag = _apply(node, operands, constants)
    except (ValueError, IndexError, TypeError):  # The node does not fit these shapes.
        return {}
    if tag is None or not 0 < tag.size <= _ROWS * _MOST_COLUMNS or (tag == _MIXED).any():
        return {}
    return {node.output[0]: tag}


def _apply(node: NodeProto, tags: list[Array], constants: Sequence[Array | None]) -> Array | None:
    first = tags[0]
    second = constants[1] if len(constants) > 1 else None
    axes = attribute(node, "axes", second)
    match node.op_type:
        case kind if kind in _ELEMENTWISE:
            return reduce(_combine, tags)
        case "BatchNormalization" if len(node.output) == 1 and constants[0] is None:
            return first if all(each is not None for each in constants[1:]) else None
        case "Concat":
            return np.concatenate(tags, axis=attribute(node, "axis"))
        case "FeatureVectorizer":
            return np.hstack([tag.reshape(_ROWS, -1) for tag in tags])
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
        case "Flatten" if attribute(node, "axis", 1) == 1:
            return first.reshape(len(first), -1)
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
    clash = (one != other) & (one != _CONSTANT) & (other != _CONSTANT)
    return np.where(clash | (np.minimum(one, other) == _MIXED), _MIXED, np.maximum(one, other))
