"""A float32 route of convolutions, run forward a node at a time, with nothing to compile."""

from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from functools import cache, partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto

from hingeon.core.arrays import Array, Arrays, aligned_copy
from hingeon.core.gradients import direct, winograd
from hingeon.core.gradients.layout import channels_last, suits_winograd
from hingeon.core.gradients.route import Route
from hingeon.core.gradients.windows import axes_of
from hingeon.core.model.graph import Graph, Port, attribute, constant_node
from hingeon.core.model.session import Session

_Work = Callable[..., Array]
"""From a node's moving operands to its result."""

_HEAVY = 2**19  # So many weights take longer to read than to use on one image.


class _Step(NamedTuple):
    work: _Work
    operands: list[str]
    result: str
    spent: list[str]
    """The operands that no later step reads. Their memory is still in the cache for the next."""


class Forward:
    """For a route with one site, no sides and no grouped convolution, whose constants are stated.

    onnxruntime runs any node that is not among the few which take a network's time.
    """

    def __init__(self, route: Route) -> None:
        self._route, self._constants = channels_last(route, route.stated(), frozenset({"MaxPool"}))
        nodes = _with_relus_merged(self._route.nodes)
        last_reader = {name: node for node in nodes for name in self._operands(node)}
        steps = [
            _Step(
                self._work(node),
                self._operands(node),
                node.output[0],
                [name for name, reader in last_reader.items() if reader is node],
            )
            for node in nodes
        ]
        heavy = {name for name, values in self._constants.items() if values.size > _HEAVY}
        light = sum(1 for _ in takewhile(lambda node: heavy.isdisjoint(node.input), nodes))
        self._singly, self._together = steps[:light], steps[light:]

    def __call__(self, x: Array) -> Array:
        """Early layers' maps are large, so images go through them singly, to stay in the cache."""
        [site] = self._route.sites
        singles = [_run(self._singly, {site: image[None]}) for image in x]
        tensors = {name: np.concatenate([each[name] for each in singles]) for name in singles[0]}
        return _run(self._together, tensors)[self._route.output]

    def _operands(self, node: NodeProto) -> list[str]:
        return [name for name in node.input if name in self._route.moving]

    def _work(self, node: NodeProto) -> _Work:
        match node.op_type, len(self._operands(node)):
            case "Conv" | "ConvRelu", 1:
                return _convolution(node, *(self._constants[n] for n in node.input[1:] if n))
            case "MaxPool", 1:
                axes = cache(partial(axes_of, node))
                return lambda x: direct.max_pool(x, axes(x.shape))
            case "Relu", 1:
                return lambda x: x.clip(0, np.inf)  # Several times sooner than `np.maximum`.
            case "Add", 2:
                return np.add
            case "Transpose", 1:
                return partial(np.transpose, axes=attribute(node, "perm"))
        return self._by_runtime(node)

    def _by_runtime(self, node: NodeProto) -> _Work:
        source, operands = self._route.graph.proto, self._operands(node)
        bare = ModelProto(ir_version=source.ir_version, opset_import=source.opset_import)
        stated = [constant_node(n, self._constants[n]) for n in {*node.input} - {"", *operands}]
        ports = dict.fromkeys(operands, Port(np.dtype(np.float32), None))
        session = Session(Graph(bare, {}, [*stated, node]), ports, node.output[:1])
        return lambda *values: session.run(dict(zip(operands, values, strict=True)))[node.output[0]]


def _run(steps: list[_Step], tensors: Arrays) -> Arrays:
    for work, operands, result, spent in steps:
        tensors[result] = work(*(tensors[name] for name in operands))
        for name in spent:
            del tensors[name]
    return tensors


def _with_relus_merged(nodes: list[NodeProto]) -> list[NodeProto]:
    """A convolution that only a ReLU reads becomes a "ConvRelu", which saves a pass."""
    uses = Counter(name for node in nodes for name in node.input)
    merged: dict[str, NodeProto] = {}  # By output.
    for node in nodes:
        source = merged.get(node.input[0])
        if (
            node.op_type == "Relu"
            and source
            and source.op_type == "Conv"
            and uses[node.input[0]] == 1
        ):
            del merged[node.input[0]]
            source.op_type, source.output[0] = "ConvRelu", node.output[0]
            node = source
        merged[node.output[0]] = deepcopy(node)
    return list(merged.values())


def _convolution(node: NodeProto, kernel: Array, bias: Array | float = 0.0) -> _Work:
    made, taken, *sizes = kernel.shape
    weights = aligned_copy(direct.blocked(np.moveaxis(kernel, (0, 1), (-1, -2))))
    biases = np.full(made, bias, np.float32)
    floor = np.float32(0 if node.op_type == "ConvRelu" else -np.inf)
    axes, by_winograd = cache(partial(axes_of, node)), suits_winograd(node, kernel)

    def convolve(x: Array) -> Array:
        if x.shape[-1] != taken:  # The kernels check no bounds.
            raise ValueError("the weights do not fit the channels")
        if by_winograd:
            sums = np.empty((*x.shape[:-1], made), x.dtype)
            winograd.convolve(np.ascontiguousarray(x), weights, sums)
        else:
            sums = direct.convolve(x, weights, axes(x.shape, tuple(sizes)))
        direct.finish(sums.reshape(-1, sums.shape[-1]), biases, floor)
        return sums[..., :made]

    return convolve
