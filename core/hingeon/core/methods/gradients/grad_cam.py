"""Grad-CAM (Selvaraju et al. 2017). Only what follows the layer is differentiated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, cast

import numpy as np

from hingeon.core.arrays import Array, Arrays, spans
from hingeon.core.errors import RefusalError, listing
from hingeon.core.gradients.kinds import PLACE_BY_PLACE
from hingeon.core.gradients.route import Route, route_between, varying_tensors
from hingeon.core.gradients.taps import Taps
from hingeon.core.media import input_shape
from hingeon.core.methods.base import Method, Piece, Progress
from hingeon.core.methods.gradients import feeds, trunk
from hingeon.core.methods.gradients.options import TargetOptions
from hingeon.core.methods.gradients.reader import ENGINE, Reader
from hingeon.core.methods.gradients.target import target_of
from hingeon.core.methods.local import explained, joined, local_result, row_pieces
from hingeon.core.model.graph import Graph
from hingeon.core.results import Result
from hingeon.core.stretched import Stretched
from hingeon.core.study import Study

_FINISHING = PLACE_BY_PLACE | {"BatchNormalization", "Dropout"}
_THROUGH_TRUNK, _THROUGH_RUNTIME = 0.6, 1.1  # A row's cost, in predictions.
_THUMBNAIL = 112  # Pixels a side, at most.


class GradCam(TargetOptions):
    """Where in an image a convolutional layer found evidence for the class."""

    method: Literal["grad_cam"] = "grad_cam"

    layer: str | None = None
    """The name of a (rows, channels, ...) tensor in the graph. Default: the last convolution's
    feature maps, after their normalization, residual sum and activation."""

    upsample: bool = True
    """Whether to stretch the map, linearly, to the input's height and width."""


@dataclass(frozen=True)
class _Layer:
    route: Route
    shape: tuple[int, ...]
    """(channels, *space)."""


def suits(study: Study) -> str | None:
    if "Conv" not in study.model.operators or study.reading.output is None:
        return "It needs a convolution that leads to a score."
    return feeds.without_jax()


def plan(study: Study, options: GradCam) -> list[Piece]:
    for field in ("groups", "only"):
        if getattr(study.options, field) is not None:
            detail = f"grad_cam maps places and not features, so it cannot honour `{field}`."
            raise RefusalError("conflicting_options", detail)
    scale = target_of(study, options).scale
    values = math.prod(_map_shape(study, options)) * len(scale.outputs)
    head, seconds = _layer(scale.study, options.layer).route, study.runtime.predict_cost
    if trunk.route_to(scale.study, head, explained(study, options)):
        return row_pieces(study, options, _THROUGH_TRUNK * seconds, values, step=trunk.BATCH)
    return row_pieces(study, options, _THROUGH_RUNTIME * seconds, values)


def run(study: Study, options: GradCam, piece: Piece, progress: Progress) -> Arrays:
    from hingeon.core.gradients.network import Draw
    from hingeon.core.gradients.paths import gradient

    target, sample, span = target_of(study, options), explained(study, options), piece.span("rows")
    layer = _layer(target.scale.study, options.layer)
    reader, blocks = Reader(target.scale.study, layer.route), []
    shortcut = trunk.shortcut(target.scale.study, layer.route, reader, sample)
    for some in spans(span.stop, trunk.BATCH, span.start):
        tensors = sample.frame.tensors(some)
        rows = shortcut(tensors) or reader.read(tensors, sample, some.start)
        choices = target.choices(tensors, rows.outputs)
        by_channel, maps = (len(choices), layer.shape[0], -1), []
        for seeds in target.seeds(choices.T).astype(rows.x.dtype):
            draws = Draw(rows.x, rows.sides, seeds)
            slopes = reader.network.call(gradient, draws, None, trunk.BATCH)
            weights = slopes.reshape(by_channel).mean(axis=2, keepdims=True)
            maps.append((weights * rows.x.reshape(by_channel)).sum(axis=1).clip(0))
        predictions = target.read(rows.outputs[layer.route.output], choices)
        arrays = {"maps": np.stack(maps, axis=2), "choices": choices, "predictions": predictions}
        blocks.append((piece, arrays))
        progress((some.stop - span.start) / (span.stop - span.start))
    return joined(blocks)


def merge(study: Study, options: GradCam, parts: Sequence[tuple[Piece, Arrays]]) -> list[Result]:
    target, arrays, shape = target_of(study, options), joined(parts), _map_shape(study, options)
    layer = _layer(target.scale.study, options.layer)
    count, _, outputs = arrays["maps"].shape
    maps = arrays["maps"].reshape(count, *layer.shape[1:], outputs)
    places = product(*(map(str, range(length)) for length in shape))
    coarse = " × ".join(map(str, layer.shape[1:]))
    result = local_result(
        study,
        options,
        target.scale,
        cast(Array, Stretched(maps, shape)),
        measured=f"Grad-CAM at {layer.route.sites[0]!r}, which has {coarse} places",
        predictions=arrays["predictions"],
        features=[f"[{place}]" for place in map(",".join, places)],
        extras=target.arrays(arrays["choices"])
        | {"shape": ("axis", shape), **_thumbnails(study, options)},
        engine=ENGINE,
        engine_note=None,
    )
    return [result]


def _thumbnails(study: Study, options: GradCam) -> dict[str, tuple[str, Any]]:
    """The images, small and in bytes, to draw the maps beside."""
    if not (shape := input_shape(study)):
        return {}
    [images] = explained(study, options).frame.inputs.values()
    steps = (slice(None, None, math.ceil(side / _THUMBNAIL)) for side in shape)
    small = images.given.reshape(-1, *shape)[:, *steps]
    thumbnails = np.empty(small.shape, np.uint8)
    for thumbnail, image in zip(thumbnails, small, strict=True):
        pixels = np.array(image, np.float32)
        pixels -= pixels.min()
        thumbnail[:] = pixels * (255 / pixels.max().clip(1e-30))
    return {
        "thumbnails": ("row pixel", thumbnails.reshape(len(small), -1)),
        "thumbnail_shape": ("side", small.shape[1:]),
    }


def _layer(study: Study, named: str | None) -> _Layer:
    def find() -> _Layer:
        graph, output = feeds.plain_graph(study), str(study.reading.output)
        usable = graph.upstream([output]) & varying_tensors(study.model.graph)
        ends = [name for name in _feature_maps(graph) if name in usable]
        names = ends if named is None else [named] if named in usable else []
        runner = study.runtime.runner
        batch = study.frame.tensors(np.zeros(runner.batch or 1, int))
        tapped = Taps(runner, names, once=True).batch(batch) if names else {}
        shapes = {name: values.shape[1:] for name, values in tapped.items()}
        spatial = [n for n in names if len(shapes[n]) > 1 and math.prod(shapes[n][1:]) > 1]
        if not spatial:
            raise RefusalError(
                "unknown_layer",
                "`layer` must name a tensor of channels and places that the output depends on. "
                f"The convolutions end in {listing(ends[::-1]) or 'none'}.",
            )
        route = route_between(graph, spatial[-1:], output)
        feeds.require_operators(route)
        return _Layer(route, shapes[spatial[-1]])

    return study.model.memo.get((_layer, study.lineage, study.reading.output, named), find)


def _feature_maps(graph: Graph) -> list[str]:
    """Where each convolution's maps are finished, in running order."""
    ends: dict[str, bool] = {}
    for node in graph.nodes:
        finishes = node.op_type in _FINISHING and not ends.keys().isdisjoint(node.input)
        if finishes:
            ends |= {name: False for name in node.input if name in ends}
        if finishes or node.op_type == "Conv":
            ends[node.output[0]] = True
    return [name for name, last in ends.items() if last]


def _map_shape(study: Study, options: GradCam) -> tuple[int, ...]:
    """The input's height and width where it has them, and else the layer's."""
    own = _layer(target_of(study, options).scale.study, options.layer).shape[1:]
    feed = max(study.sample.feeds.values(), key=lambda feed: len(feed.columns))
    shape = tuple(size for size in feed.shape if size != -1)
    if len(shape) == len(own) + 1:  # The channels are at the shorter end.
        shape = shape[1:] if shape[0] <= shape[-1] else shape[:-1]
    fits = len(shape) == len(own) and all(a >= b for a, b in zip(shape, own, strict=True))
    return shape if options.upsample and fits else own


METHOD = Method(GradCam, plan, run, merge, kind="local", suits=suits)
