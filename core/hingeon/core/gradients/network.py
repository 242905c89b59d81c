"""A route through a graph as a JAX function of one row, compiled for batches of rows."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from onnx import NodeProto

from hingeon.core.arrays import Array, Arrays, spans
from hingeon.core.errors import RefusalError
from hingeon.core.gradients.backend import Tensor, settings
from hingeon.core.gradients.layout import channels_last, with_kernels
from hingeon.core.gradients.narrowing import narrowed
from hingeon.core.gradients.operators import OPERATORS, Attributes
from hingeon.core.gradients.route import Route
from hingeon.core.memo import Memo

Tensors = dict[str, Tensor]

_CACHED_VALUES = 2**20  # A small network's batch, with all its layers, stays in the cache.
_MOST_VALUES = 2**28  # XLA keeps about half, so a large one's takes some 500 MB.
_COMPILED = 16


class Draw(NamedTuple):
    """One question about one row. All the sites' values lie end to end in one vector."""

    x: Tensor
    sides: Tensors
    seed: Tensor = None
    """The weights that make one number, the explained one, of the row's outputs."""
    reference: Tensor = None
    alpha: Tensor = None
    """How far from the reference to `x`."""
    key: Tensor = None
    """Two integers that decide the noise."""


Kernel = Callable[["Network", Tensors, Draw, Any], Tensor]
"""From the weights, a draw, and settings that all draws share, to a vector."""


class Network:
    """`example` holds the route's sites, sides and constants in a run on `copies` of one row.
    `touchy` is for `with_kernels`."""

    def __init__(self, route: Route, example: Arrays, copies: int, touchy: frozenset[str]) -> None:
        self._copies, self._compiled = copies, Memo(most=_COMPILED)
        opsets = route.graph.proto.opset_import
        self._opset = next((o.version for o in opsets if o.domain in ("", "ai.onnx")), 13)
        self._sites = {name: _floating(example[name]) for name in route.sites}
        self.sizes = [site.size // copies for site in self._sites.values()]
        self.dtype = np.result_type(*self._sites.values())

        stated = {name: _widened(example[name]) for name in route.constants}
        self.route, every = with_kernels(*channels_last(route, stated), touchy)
        self._constants = {name: every[name] for name in self.route.constants}
        # Weights are arguments, since XLA is slow to compile large constants.
        heavy = [n for n, v in self._constants.items() if v.dtype.kind == "f" and v.size > 1]
        draw = Draw(np.zeros(sum(self.sizes), self.dtype), {n: example[n] for n in route.sides})
        with settings():
            self._weights = {name: jax.device_put(self._constants.pop(name)) for name in heavy}
            shapes = {n: v.shape for n, v in jax.eval_shape(self.run, self._weights, draw).items()}
        self.values = sum(math.prod(shapes.get(name, ())) for name in self.route.moving)
        """How many values one forward pass makes."""
        self.route, indices = narrowed(self.route, self._constants, shapes)
        self._constants |= indices

        weights = sum(values.size for values in stated.values())
        self.batch = max(min(max(_CACHED_VALUES, 2 * weights), _MOST_VALUES) // self.values, 1)
        """How many passes to make at once: enough to pay for reading the weights."""

    def start(self, weights: Tensors, draw: Draw) -> Tensors:
        """All that the route's nodes read but do not compute."""
        sides = {name: _widened(values) for name, values in draw.sides.items()}
        return self._constants | weights | sides | self.unpacked(draw.x)

    def run(self, weights: Tensors, draw: Draw) -> Tensors:
        return self.advance(self.start(weights, draw), self.route.nodes)

    def advance(self, tensors: Tensors, nodes: Iterable[NodeProto]) -> Tensors:
        tensors = dict(tensors)
        for node in nodes:
            tensors |= self.apply(node, tensors)
        return tensors

    def apply(self, node: NodeProto, tensors: Tensors) -> Tensors:
        """A node's outputs."""
        operands = [tensors[name] if name else None for name in node.input]
        try:
            results = OPERATORS[node.op_type](Attributes(node, self._opset), *operands)
        except jax.errors.TracerArrayConversionError:
            raise _unsupported(node, "a shape or axis that depends on the row") from None
        except NotImplementedError as case:
            raise _unsupported(node, str(case)) from None
        results = results if isinstance(results, list) else [results]
        if any(self.route.graph.uses[name] for name in node.output[len(results) :] if name):
            raise _unsupported(node, "its further outputs in use")
        return dict(zip(node.output, results, strict=False))

    def unpacked(self, x: Tensor) -> Tensors:
        parts = jnp.split(x, np.cumsum(self.sizes)[:-1])
        return {
            name: jnp.tile(part, self._copies).reshape(site.shape).astype(site.dtype)
            for (name, site), part in zip(self._sites.items(), parts, strict=True)
        }

    def outputs(self, tensors: Tensors) -> Tensor:
        return tensors[self.route.output].reshape(self._copies, -1)[0]

    def explained(self, tensors: Tensors, draw: Draw) -> Tensor:
        return self.outputs(tensors) @ draw.seed

    def packed(self, tapped: Arrays) -> Array:
        """(rows, values) from the sites of each row. A missing value that counts was refused."""
        parts = (
            tapped[name].reshape(len(tapped[name]), -1)[:, :size]
            for name, size in zip(self._sites, self.sizes, strict=True)
        )
        x = np.hstack(list(parts), dtype=self.dtype, casting="unsafe")
        return x if np.isfinite(x).all() else np.nan_to_num(x, posinf=0, neginf=0)

    def forward(self, x: Array, sides: Arrays) -> Array:
        """(rows, outputs)."""
        size = max(_CACHED_VALUES // self.values, 1)
        batches = (
            Draw(x[rows], {name: values[rows] for name, values in sides.items()})
            for rows in spans(len(x), size)
        )
        return np.concatenate([self.call(_forward, batch, None, size) for batch in batches])

    def call(
        self, kernel: Kernel, draws: Draw, shared: Any, size: int, slots: Sequence[int] = ()
    ) -> Array:
        """A kernel's vector for each of up to `size` draws.

        Batches are padded to `size`, so there is one compilation, and a draw's answer does not
        depend on its company. With `slots`, each site's values are summed into that many.
        """

        def one(weights: Tensors, draw: Draw, shared: Any) -> Tensor:
            vector = kernel(self, weights, draw, shared)
            if not slots:
                return vector
            parts = zip(jnp.split(vector, np.cumsum(self.sizes)[:-1]), slots, strict=True)
            return jnp.concatenate([part.reshape(count, -1).sum(axis=1) for part, count in parts])

        compiled = self._compiled.get(
            (kernel, *slots), lambda: jax.jit(jax.vmap(one, in_axes=(None, 0, None)))
        )
        count = len(draws.x)
        if count < size:
            draws = jax.tree.map(partial(_padded, size), draws)
        with settings():
            return np.asarray(compiled(self._weights, draws, shared))[:count]


def _forward(network: Network, weights: Tensors, draw: Draw, _: None) -> Tensor:
    return network.outputs(network.run(weights, draw))


def _padded(size: int, values: Array) -> Array:
    return values[np.arange(size) % len(values)]


def _widened(values: Tensor) -> Tensor:
    """Half precision is too coarse for gradients, and slow on a processor."""
    return values.astype(np.float32) if values.dtype == np.float16 else values


def _floating(values: Array) -> Array:
    return values.astype(np.float64 if values.dtype == np.float64 else np.float32)


def _unsupported(node: NodeProto, case: str) -> RefusalError:
    return RefusalError(
        "unsupported_operator",
        f"There is no gradient here for the operator {node.op_type} with {case}. Use occlusion, "
        "lime or shap, which need only the model's predictions.",
    )
