"""A network's convolutions up to a layer, in about half of onnxruntime's time.

Winograd's kernel makes the difference, so this is only for networks that mostly suit it, and for
jobs that are long enough to pay for laying out the weights.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from hingeon.core.arrays import Array, Arrays
from hingeon.core.errors import RefusalError
from hingeon.core.gradients.forward import Forward
from hingeon.core.gradients.kinds import PLACE_BY_PLACE, WINDOWS
from hingeon.core.gradients.layout import suits_winograd
from hingeon.core.gradients.route import Route, route_between
from hingeon.core.methods.gradients.reader import Reader, Rows
from hingeon.core.model.graph import attribute
from hingeon.core.sample import Sample
from hingeon.core.study import Study

BATCH = 12
_PLAIN = WINDOWS | PLACE_BY_PLACE | {"BatchNormalization", "Concat", "Pad", "Transpose"}
_LEAST_VALUES = 2**23  # Of input: some fifty photographs.
_TOLERANCE = 1e-4  # Of the layer's largest value.


def route_to(study: Study, head: Route, sample: Sample) -> Route | None:
    """From the model's input to the site of `head`, if that is worth running here."""
    return study.memo.get((route_to, head, sample.frame), lambda: _route_to(study, head, sample))


def _route_to(study: Study, head: Route, sample: Sample) -> Route | None:
    ports, graph = study.model.inputs, head.graph
    if (
        study.options.engine != "auto"
        or len(sample.frame) * sample.frame.width < _LEAST_VALUES
        or [port.dtype for port in ports.values()] != [np.float32]
        or head.sides
        or any(node.op_type == "Conv" for node in head.nodes)  # Untied peaks would then matter.
        or study.reading.label
    ):
        return None
    route = route_between(graph, ports, head.sites[0])
    stated = route.stated()
    if len(stated) < len(route.constants) or route.unknown_operators:
        return None
    if any(node.op_type not in _PLAIN or attribute(node, "group", 1) > 1 for node in route.nodes):
        return None
    layers = [(node, stated[node.input[1]]) for node in route.nodes if node.op_type == "Conv"]
    suited = sum(weights.size for node, weights in layers if suits_winograd(node, weights))
    return route if 3 * suited > 2 * sum(weights.size for _, weights in layers) else None


def shortcut(
    study: Study, head: Route, reader: Reader, sample: Sample
) -> Callable[[Arrays], Rows | None]:
    """What `reader.read` would give, or None where onnxruntime must say."""

    def maps_by(trunk: Forward, tensors: Arrays) -> Array:
        [images] = study.runtime.runner.shaped(tensors).values()
        with np.errstate(all="ignore"):
            return trunk(images).reshape(len(images), -1)

    def read(tensors: Arrays) -> Rows | None:
        if not trunk:
            return None
        scores = reader.network.forward(maps := maps_by(trunk, tensors), {})
        finite = all(np.isfinite(each).all() for each in (*tensors.values(), maps, scores))
        return Rows(maps, {}, {head.output: scores}) if finite else None

    def checked(route: Route) -> Forward | None:
        with suppress(RefusalError, ValueError):  # Shapes clash if rows leave the first axis.
            trunk = study.model.memo.get((shortcut, head), lambda: Forward(route))
            tensors = sample.frame.tensors(sample.frame.sample(2))
            ours, theirs = maps_by(trunk, tensors), reader.read(tensors).x
            if abs(ours - theirs).max() <= _TOLERANCE * abs(theirs).max():
                return trunk
        return None

    route = route_to(study, head, sample)
    trunk = sample.frame.memo.get((shortcut, head), lambda: checked(route)) if route else None
    return read
