"""What is left of a graph behind its parts. onnxruntime runs it, so it is not written twice."""

from collections.abc import Iterator, Sequence

import numpy as np
from onnx import NodeProto, helper

from hingeon.core.arrays import Array, Arrays
from hingeon.core.engines.base import Demand
from hingeon.core.engines.costs import row_cost
from hingeon.core.engines.doubts import Discontinuities
from hingeon.core.engines.links import Steps
from hingeon.core.engines.part import FLOAT32, Part
from hingeon.core.engines.sigmoids import Sigmoids, blurred
from hingeon.core.model.graph import Port
from hingeon.core.model.lineage import Lineage
from hingeon.core.model.model import Model
from hingeon.core.model.prediction import Prediction, Reading
from hingeon.core.model.session import Session

_BROADCASTING = ("Add", "Div", "Greater", "Less", "Max", "Min", "Mul", "Sub")
_EXACT = frozenset(
    """Add ArgMax ArrayFeatureExtractor Cast Concat Constant Div Gather Greater Identity Mul Neg
    Normalizer Relu Reshape Sub SVMClassifier""".split()  # noqa: SIM905
)
_PRODUCTS = frozenset({"Gemm", "MatMul"})
_EVEN_IN_FLOAT32 = _PRODUCTS | {"Sigmoid", "Softmax", "Tanh"}
_VALUE_COST = 5e-10


class Tail:
    """Leads from the parts' outputs, and any column-wise tensors, to the model's outputs."""

    def __init__(
        self, model: Model, reading: Reading, lineage: Lineage, parts: Sequence[Part]
    ) -> None:
        self._reading, self._memo, self._owners = reading, model.memo, lineage.owners
        self.graph = graph = model.graph.rewritten([node for part in parts for node in part.head])
        ends = {part.output for part in parts} | lineage.owners.keys()
        tensors = graph.upstream(reading.outputs(labels=True), ends)
        self._computed = tensors - ends
        self.carried = sorted(tensors & lineage.owners.keys())
        """Column-wise tensors that the tail reads directly."""
        carried = sum(lineage.owners[name].size for name in self.carried)
        self.width = carried + sum(part.width for part in parts)
        """Values that it takes for each row."""
        rounded = [part.output for part in parts]
        self.discontinuities = Discontinuities(graph, rounded, reading)
        even = _EXACT | _EVEN_IN_FLOAT32 if all(p.dtype == FLOAT32 for p in parts) else _EXACT
        operators = {graph.producers[n].op_type for n in self._computed if n in graph.producers}
        self.positional = not operators <= even
        """Whether a row's last digits may depend on its place in the batch, as a sum's do."""
        scoring = graph.upstream(reading.outputs(labels=False), ends) - ends
        self.cost = row_cost(graph, scoring) + _VALUE_COST * self.width
        layers = {node.output[0] for node in graph.nodes if node.op_type in _PRODUCTS}
        last = graph.upstream(reading.outputs(labels=False), ends | layers) - ends
        self._sigmoids = Sigmoids(model.graph, graph, last)

    def __call__(self, feeds: Arrays, demand: Demand) -> Prediction:
        """From (..., columns) tensors to outputs of shape (..., width)."""
        return self.checked(feeds, demand)[0]

    def checked(self, feeds: Arrays, demand: Demand) -> tuple[Prediction, list[Array]]:
        """Also the flat places of any rows that onnxruntime might rank otherwise."""
        stack, owners = next(iter(feeds.values())).shape[:-1], self._owners
        shapes = {n: owners[n].shape if n in owners else v.shape[-1:] for n, v in feeds.items()}
        ports = {name: Port(feeds[name].dtype, (None, *shape)) for name, shape in shapes.items()}
        wanted = self._reading.outputs(labels=demand.labels)
        nodes, sizes = (self._sigmoids.nodes, self._sigmoids.sizes) if demand.ranks else ([], [])
        session = self._memo.get(
            ("tail", wanted, demand.ranks, *ports.items()),
            lambda: Session(
                self.graph.rewritten([*self._flattened(), *nodes]), ports, [*wanted, *sizes]
            ),
        )
        rows = {name: values.reshape(-1, *shapes[name]) for name, values in feeds.items()}
        if set(stack) == {1}:  # A lone row takes another path through products, with other digits.
            twice = session.run({name: values.repeat(2, axis=0) for name, values in rows.items()})
            outputs = {name: values.reshape(2, -1)[0] for name, values in twice.items()}
        else:
            outputs = session.run(rows)
        outputs = {name: values.reshape(*stack, -1) for name, values in outputs.items()}
        doubts = [blurred(outputs.pop(name)) for name in sizes]
        return Prediction(self._reading, outputs), doubts

    def _flattened(self) -> Iterator[NodeProto]:
        """Arithmetic with one number, on flat tensors. onnxruntime broadcasts it over a column a
        row at a time, which takes longer than all else that a small model does."""
        graph = self.graph
        for node in graph.nodes:
            if node.op_type not in _BROADCASTING or node.output[0] not in self._computed:
                continue
            constants = [graph.constant(name) for name in node.input]
            numbers = [
                c is not None and c.shape in ((), (1,)) and c.dtype.kind == "f" for c in constants
            ]
            if sorted(numbers) == [False, True]:
                step, tensor = Steps(f"{node.output[0]}/flat"), node.input[numbers.index(False)]
                flat = step("Reshape", tensor, np.array([-1]))
                result = step(node.op_type, *(flat if n == tensor else n for n in node.input))
                yield helper.make_node("Reshape", [result, step("Shape", tensor)], node.output)
                yield from step.nodes
