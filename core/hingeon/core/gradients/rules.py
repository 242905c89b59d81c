"""DeepLIFT and LRP: a backward pass in which some nodes pass on another slope than their own."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from onnx import NodeProto

from hingeon.core.gradients.backend import Tensor
from hingeon.core.gradients.kinds import (
    LAYERS,
    PEAKS,
    PRODUCTS,
    differentiable,
    is_affine,
    is_curve,
)
from hingeon.core.gradients.network import Draw, Network, Tensors
from hingeon.core.gradients.paths import between
from hingeon.core.gradients.route import Route

Rule = Callable[[NodeProto, Tensors], Tensors]
"""From the slopes of a node's outputs to those of its moving operands."""

_BIAS = 2  # Its place among a layer's operands.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)


class Relevance(NamedTuple):
    epsilon: Tensor
    gamma: Tensor


def rescale(network: Network, weights: Tensors, draw: Draw, _: None) -> Tensor:
    """DeepLIFT (Shrikumar et al. 2017). A node's slope is its mean on the way from the
    reference's operands to the row's: for an activation, that is the Rescale rule."""
    own, other = network.run(weights, draw), network.run(weights, draw._replace(x=draw.reference))
    moving = network.route.moving

    def rule(node: NodeProto, slopes: Tensors) -> Tensors:
        def at(alpha: Tensor) -> Tensors:
            point = {n: between(other[n], own[n], alpha) for n in node.input if n in moving}
            return _pull(network, node, own | point, slopes)

        def add(sums: Tensors, step: tuple[Tensor, Tensor]) -> tuple[Tensors, None]:
            part = at((step[0] + 1) / 2)
            return {n: sums[n] + (step[1] / 2).astype(sums[n].dtype) * part[n] for n in sums}, None

        if is_affine(node, moving) or node.op_type in PRODUCTS:
            return at(0.5)
        if node.op_type in PEAKS:
            return _rescale_peak(network, node, own, other, slopes)
        if is_curve(node, moving):
            return _rescale_curve(network, node, own, other, slopes)
        zeros = {name: jnp.zeros_like(own[name]) for name in node.input if name in moving}
        return lax.scan(add, zeros, (_NODES, _WEIGHTS))[0]

    return (draw.x - draw.reference) * _backward(network, own, draw, rule)


def relevance(network: Network, weights: Tensors, draw: Draw, rules: Relevance) -> Tensor:
    """LRP (Bach et al. 2015). A tensor's relevance is its value times the slope found here."""
    own, route = network.run(weights, draw), network.route

    def rule(node: NodeProto, slopes: Tensors) -> Tensors:
        result = node.output[0]
        if is_curve(node, route.moving):  # Relevance passes through an activation unchanged.
            [name] = route.moving.intersection(node.input)
            return {name: slopes[result] * _ratio(own[result], own[name])}
        if node.op_type not in LAYERS:
            return _pull(network, node, own, slopes)
        kernels = {name for at, name in enumerate(node.input) if at != _BIAS} - route.moving
        favoured = own | {name: own[name] + rules.gamma * own[name].clip(0) for name in kernels}
        biased = own[_with_bias(route, node, own)]
        total = biased + (network.apply(node, favoured)[result] - own[result])
        share = _ratio(biased, total + jnp.where(total < 0, -rules.epsilon, rules.epsilon))
        return _pull(network, node, favoured, {result: slopes[result] * share.astype(total.dtype)})

    return draw.x * _backward(network, own, draw, rule)


def _backward(network: Network, tensors: Tensors, draw: Draw, rule: Rule) -> Tensor:
    """The explained output's slope for the sites' values."""
    route = network.route
    slopes = jax.grad(partial(network.explained, draw=draw))({route.output: tensors[route.output]})
    for node in reversed(route.nodes):
        if reached := {name: slopes[name] for name in node.output if name in slopes}:
            for name, slope in rule(node, reached).items():
                slopes[name] = slopes.get(name, 0) + slope
    sites, pull_back = jax.vjp(network.unpacked, draw.x)
    return pull_back({name: slopes.get(name, jnp.zeros_like(sites[name])) for name in sites})[0]


def _pull(network: Network, node: NodeProto, tensors: Tensors, slopes: Tensors) -> Tensors:
    """The true gradient through one node."""

    def outputs(operands: Tensors) -> Tensors:
        results = network.apply(node, tensors | operands)
        return {name: results[name] for name in slopes}

    operands = {
        name: tensors[name] for name in differentiable(node) if name in network.route.moving
    }
    return dict(jax.vjp(outputs, operands)[1](slopes)[0])


def _rescale_curve(
    network: Network, node: NodeProto, own: Tensors, other: Tensors, slopes: Tensors
) -> Tensors:
    [name], result = network.route.moving.intersection(node.input), node.output[0]
    ones = {result: jnp.ones_like(own[result])}
    here, there = (_pull(network, node, tensors, ones)[name] for tensors in (own, other))
    run = own[name] - other[name]
    # Over a short, smooth stretch a quotient of differences is mostly rounding error.
    flat = (own[name] == other[name]) | (
        (abs(run) < 1e-2) & (abs(here - there) <= 1e-2 * abs(here))
    )
    slope = jnp.where(flat, (here + there) / 2, (own[result] - other[result]) / run)
    return {name: slopes[result] * slope}


def _rescale_peak(
    network: Network, node: NodeProto, own: Tensors, other: Tensors, slopes: Tensors
) -> Tensors:
    """A rise goes to the row's peak and a fall to the reference's, as in captum and shap."""
    name, result = node.input[0], node.output[0]
    rise, run = own[result] - other[result], own[name] - other[name]
    credit = sum(
        _pull(network, node, tensors, {result: slopes[result] * part})[name]
        for tensors, part in ((own, rise.clip(min=0)), (other, rise.clip(max=0)))
    )
    return {name: jnp.where(abs(run) > 0, credit / run, _pull(network, node, own, slopes)[name])}


def _with_bias(route: Route, node: NodeProto, tensors: Tensors) -> str:
    """A layer's output. Exporters often add its bias in a node of its own."""
    result = node.output[0]
    readers = [each for each in route.nodes if result in each.input]
    if node.op_type != "MatMul" or len(readers) != 1 or readers[0].op_type != "Add":
        return result
    total = readers[0].output[0]
    lone = sum(name in route.moving for name in readers[0].input) == 1
    return total if lone and tensors[total].shape == tensors[result].shape else result


def _ratio(top: Tensor, bottom: Tensor) -> Tensor:
    return jnp.where(bottom == 0, 0, top / bottom)
