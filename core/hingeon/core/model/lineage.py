"""Which tensors are column-wise: each of their columns depends on one feature at most.

Casting, imputing, scaling, one-hot encoding, embedding and concatenating all commute with
shuffling, so such a prefix is run once and its columns are swapped in place of the features.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from onnx import NodeProto, TensorProto

from hingeon.core.arrays import Array, Arrays, grouped, spans
from hingeon.core.errors import RefusalError
from hingeon.core.memo import Memo
from hingeon.core.model.frame import Columns, Frame
from hingeon.core.model.graph import CARRIERS, Port, attribute
from hingeon.core.model.inputs import Feed
from hingeon.core.model.model import Model
from hingeon.core.model.runner import no_rows_error
from hingeon.core.model.session import Session
from hingeon.core.model.tags import CONSTANT, ROWS, Settled, erased, follow

_SPARSE_CODERS = ("OneHotEncoder", "TfIdfVectorizer")
_MOVERS = CARRIERS | {"ArrayFeatureExtractor", "Concat", "Gather", "Slice", "Split"}


@dataclass(frozen=True)
class Sources:
    """The tensors whose columns were only moved about to make another."""

    tensors: dict[str, slice]
    """Each one's place among the cells, which are all their columns end to end."""
    cells: Array
    """The cell that each column of the other tensor holds."""
    codes: Array
    """For each cell of a one-hot code, the code's first cell. For any other, -1."""


class Lineage:
    """The column-wise tensors of one model, and their values for any frame.

    One that is `trusting` takes `x * 0 + 1` for a constant, and refuses a frame where it is not.
    """

    @classmethod
    def of(cls, model: Model, feeds: Mapping[str, Feed], frame: Frame | None) -> "Lineage":
        """As trusting as the frame allows, which should hold all real rows that will be used."""

        def shared(trusting: bool) -> Lineage:
            key = (cls, trusting, *(feed.shape for feed in feeds.values()))
            return model.memo.get(key, lambda: cls(model, feeds, trusting))

        wary = shared(False)
        return shared(True) if wary.erased and frame and wary._erases_well(frame) else wary

    def __init__(self, model: Model, feeds: Mapping[str, Feed], trusting: bool = False) -> None:
        self._model, self.graph, self._trusting = model, model.graph, trusting
        self.erased: list[str] = []
        """Each such `x`."""
        self._shapes = {name: feed.shape for name, feed in feeds.items()}
        tags, first = {}, 0
        for name, feed in feeds.items():
            features = np.arange(first, first + len(feed.columns), dtype=np.int32)
            first += len(features)
            if -1 in feed.shape:
                tags[name] = np.tile(features, (ROWS, 1)).reshape(feed.shape)
        self._settled = Settled(model.graph, tags)
        for node in model.graph.nodes:
            if not self._settled.admits(node):
                tags |= follow(node, tags, self._settled)
            x = erased(node, model.graph)
            if x in tags and node.output[0] in tags and tags[x].shape[:1] == (ROWS,):
                self.erased.append(x)
                if trusting:
                    tags[node.output[0]] = np.full_like(tags[node.output[0]], CONSTANT)
        self.owners: Arrays = {
            name: tag[0] for name, tag in tags.items() if tag.shape[:1] == (ROWS,)
        }
        """For each column-wise tensor, one row's feature numbers, in the row's shape."""
        coders = (node for node in model.graph.nodes if node.op_type in _SPARSE_CODERS)
        self.encoded = [f for node in coders for f in np.unique(tags.get(node.output[0], []))]
        """The features that are turned into one-hot codes or word counts."""
        self._feature_count = first
        self._defined: dict[str, Callable[[Frame], Array]] = {}
        self.memo = Memo()

    def define(self, tensor: str, owners: Array, values: Callable[[Frame], Array]) -> None:
        """Add a column-wise tensor that the graph does not have."""
        self.owners[tensor], self._defined[tensor] = owners, values

    def columns_by_feature(self, tensor: str) -> list[Array]:
        """For each feature, the positions of its columns in a column-wise tensor."""

        def group() -> list[Array]:
            order, starts = grouped(self.owners[tensor].ravel(), self._feature_count)
            return np.split(order, starts[:-1])[1:]

        return self.memo.get(tensor, group)

    def columns(self, frame: Frame, tensor: str) -> Columns:
        """A column-wise tensor's values for every row of a frame."""
        tensor = self._model.graph.trail(tensor, frozenset({"Identity"}))[-1]
        if tensor in frame.inputs:
            return frame.inputs[tensor]
        if self._trusting and not self._erases_well(frame):
            raise RefusalError(
                "non_finite_prediction",
                "Some of the values that this method tries are missing or infinite by the time "
                "that the model puts them in bins. Narrow the grid, or choose another baseline.",
            )
        return frame.memo.get((tensor, self._trusting), lambda: self._derive(frame, tensor))

    def blocks(self, frame: Frame, tensor: str) -> Iterator[tuple[slice, Array]]:
        """The values of one of the graph's own tensors, a few rows at a time."""
        model, width = self._model, self.owners[tensor].size
        if tensor in frame.inputs:
            values = frame.inputs[tensor].values
            yield from ((rows, values[rows]) for rows in spans(len(frame), 2**18 // width))
            return
        needed = model.graph.upstream([tensor])
        ports = {
            name: Port(model.inputs[name].dtype, (None, *shape[1:]))
            for name, shape in self._shapes.items()
            if name in needed
        }
        key = ("prefix", tensor, *ports.items())
        session = model.memo.get(key, lambda: Session(model.graph, ports, [tensor]))
        for rows in spans(len(frame), 2**18 // max(width, frame.width)):
            feeds = {n: frame.inputs[n].values[rows].reshape(self._shapes[n]) for n in ports}
            block, count = session.run(feeds)[tensor], rows.stop - rows.start
            if block.size != count * width:  # As when a text is dropped for being a stop word.
                raise no_rows_error()
            yield rows, block.reshape(count, width)

    def sources(self, tensor: str) -> Sources:
        """Looks back no further than to tensors with one column for each of their features."""
        return self.memo.get((Sources, tensor), partial(self._sources, tensor))

    def _sources(self, tensor: str) -> Sources:
        graph, needed, steps = self._model.graph, {tensor}, []
        for node in reversed(graph.nodes):
            if not needed.isdisjoint(node.output) and (moved := self._moved_by(node)):
                needed = needed.difference(node.output).union(moved)
                steps.append(node)
        tensors, tags, codes, count = {}, {}, [], 0
        for name in sorted(needed):
            row = self.owners[name]
            cells = np.arange(count, count + row.size).reshape(row.shape)
            tensors[name], tags[name] = slice(count, count + row.size), np.stack([cells] * ROWS)
            count += row.size
            one_hot = name in graph.producers and graph.producers[name].op_type == "OneHotEncoder"
            codes.append(np.broadcast_to(cells[..., :1] if one_hot else -1, row.shape).ravel())
        for node in reversed(steps):
            tags |= follow(node, tags, self._settled)
        return Sources(tensors, tags[tensor][0].ravel(), np.concatenate(codes))

    def _moved_by(self, node: NodeProto) -> list[str]:
        """The tensors that a node only moves, if they spread a feature over several columns."""
        to_float = attribute(node, "to", TensorProto.FLOAT) == TensorProto.FLOAT
        moved = node.input[:] if node.op_type == "Concat" else node.input[:1]
        if node.op_type not in _MOVERS or not to_float or not self.owners.keys() >= set(moved):
            return []
        owners = np.concatenate([self.owners[name].ravel() for name in moved])
        return moved if len(np.unique(owners)) < len(owners) else []

    def _erases_well(self, frame: Frame) -> bool:
        def finite() -> bool:
            blocks = (block for name in self.erased for _, block in self.blocks(frame, name))
            return all(np.isfinite(block).all() for block in blocks)

        return frame.memo.get((erased, self._model), finite)

    def _derive(self, frame: Frame, tensor: str) -> Columns:
        owners = self.owners[tensor].ravel()
        if tensor in self._defined:
            return Columns(self._defined[tensor](frame), owners)
        values: Array | None = None
        for rows, block in self.blocks(frame, tensor):
            if values is None:
                values = np.empty((len(frame), len(owners)), block.dtype)
            values[rows] = block
        assert values is not None
        return Columns(values, owners)
