"""Kernels that take the true gradient: at a point, or along a straight path."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from onnx import NodeProto

from hingeon.core.gradients.backend import Tensor
from hingeon.core.gradients.kinds import is_affine
from hingeon.core.gradients.network import Draw, Network, Tensors
from hingeon.core.gradients.route import Route


class Noise(NamedTuple):
    seed: Tensor
    spread: Tensor
    """The standard deviation of each of the sites' values."""


class Path(NamedTuple):
    """A rule of integration, as (batches, steps in each) arrays."""

    alphas: Tensor
    weights: Tensor
    noise: Noise | None


def gradient(network: Network, weights: Tensors, draw: Draw, noise: Noise | None) -> Tensor:
    def explained(x: Tensor) -> Tensor:
        return network.explained(network.run(weights, draw._replace(x=x)), draw)

    return jax.grad(explained)(_noisy(draw, noise))


def absolute_gradient(
    network: Network, weights: Tensors, draw: Draw, noise: Noise | None
) -> Tensor:
    return abs(gradient(network, weights, draw, noise))


def expected_gradient(
    network: Network, weights: Tensors, draw: Draw, noise: Noise | None
) -> Tensor:
    """The path's integral, estimated from the one point `draw.alpha`."""
    change = _noisy(draw, noise) - draw.reference
    point = draw._replace(x=draw.reference + draw.alpha * change)
    return change * gradient(network, weights, point, None)


def integrated_gradient(network: Network, weights: Tensors, draw: Draw, path: Path) -> Tensor:
    """The first layers are affine, so they keep the path straight and commute with the sum of
    gradients. They are run at the path's ends alone, and differentiated once."""
    straight, curved, border = _cut(network.route)
    given = network.start(weights, draw)

    def at_border(x: Tensor) -> Tensors:
        tensors = network.advance(given | network.unpacked(x), straight)
        return {name: tensors[name] for name in border}

    x = _noisy(draw, path.noise)
    start, (end, pull_back) = at_border(draw.reference), jax.vjp(at_border, x)

    def weighed(point: Tensors, weight: Tensor) -> Tensor:
        return weight * network.explained(network.advance(given | point, curved), draw)

    def slope(alpha: Tensor, weight: Tensor) -> Tensors:
        point = {name: between(start[name], end[name], alpha) for name in border}
        return dict(jax.grad(weighed)(point, weight))

    def add(sums: Tensors, batch: tuple[Tensor, Tensor]) -> tuple[Tensors, None]:
        slopes = jax.vmap(slope)(*batch)
        return {name: sums[name] + slopes[name].sum(axis=0) for name in border}, None

    sums, _ = lax.scan(add, jax.tree.map(jnp.zeros_like, end), (path.alphas, path.weights))
    return (x - draw.reference) * pull_back(sums)[0]


def between(start: Tensor, end: Tensor, alpha: Tensor) -> Tensor:
    """A point on the line. Masked places are infinite at both ends, and stay so."""
    return jnp.where(start == end, end, start + jnp.asarray(alpha, end.dtype) * (end - start))


def _cut(route: Route) -> tuple[list[NodeProto], list[NodeProto], list[str]]:
    """The nodes that are affine in the sites, the others, and what passes between them."""
    affine, straight, curved = set(route.sites), [], []
    for node in route.nodes:
        if is_affine(node, route.moving) and route.moving.intersection(node.input) <= affine:
            straight.append(node)
            affine.update(node.output[:1] if node.op_type == "Dropout" else node.output)
        else:
            curved.append(node)
    read = {route.output, *(name for node in curved for name in node.input if name)}
    return straight, curved, sorted(affine & read)


def _noisy(draw: Draw, noise: Noise | None) -> Tensor:
    if noise is None:
        return draw.x
    key = jax.random.fold_in(jax.random.key(noise.seed), draw.key[0])
    key = jax.random.fold_in(key, draw.key[1])
    return draw.x + noise.spread * jax.random.normal(key, draw.x.shape, draw.x.dtype)
