"""Predicting for mixtures: rows whose absent players hold a background row's values."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.engines.cut import CutEngine
from hingeon.core.engines.part import ColumnSwap, Part
from hingeon.core.engines.runtime import RuntimeEngine
from hingeon.core.engines.scales import Scale, Tap, margin_tap, tap
from hingeon.core.model.frame import Columns, Frame

Mix = Callable[[Array, Array, slice], Array]
"""From row numbers, (coalitions, players + 1) presence and some background rows, a tensor of
shape (rows, coalitions, background rows, columns). The extra player is always present."""

_BLOCK_VALUES = 2**17  # So that a block of mixtures stays in the cache.
_COPY_COST = 5e-10


@dataclass(frozen=True)
class Mixing:
    """One way to a tap's tensor."""

    tap: Tap
    mix: Mix
    cost: float
    """Expected CPU seconds for one mixture."""
    best_size: int
    """Mixtures a call."""
    best_rows: int = 1
    """Rows a call. onnxruntime's last digits can depend on a batch, so it gets one row's."""


def whole_mixing(
    engine: RuntimeEngine, scale: Scale, frame: Frame, background: Frame, owners: Array
) -> Mixing:
    """Run the whole graph. `owners` holds each feature's player."""
    runner = engine.runner
    tapped = tap(runner.model.graph, engine.reading, scale)
    inputs = {n: _copying(own, background.inputs[n], owners) for n, own in frame.inputs.items()}

    def mix(rows: Array, present: Array, donors: slice) -> Array:
        mixed = {name: each(rows, present, donors) for name, each in inputs.items()}
        flat = {name: values.reshape(-1, values.shape[-1]) for name, values in mixed.items()}
        return tapped.run(runner, flat).reshape(*next(iter(mixed.values())).shape[:3], -1)

    cost = engine.predict_cost + _COPY_COST * frame.width
    return Mixing(tapped, mix, cost, max(_BLOCK_VALUES // frame.width, 1))


def cut_mixing(
    engine: CutEngine, scale: Scale, frame: Frame, background: Frame, owners: Array
) -> Mixing:
    """Run the prefix once, mix in its columns or inside the parts, and run the tail."""
    graph, lineage, reading = engine.graph, engine.lineage, engine.runtime.reading
    margin = margin_tap(graph, reading) if scale == "margin" else None
    if scale == "margin" and (margin is None or margin.graph is not graph):
        return whole_mixing(engine.runtime, scale, frame, background, owners)  # A part hides it.
    tapped = margin or tap(graph, reading, scale)
    parts = {part.output: part for part in engine.parts}
    ends = parts.keys() | lineage.owners.keys()
    feeds: dict[str, Mix] = {}
    width = 0
    for name in sorted(graph.upstream([tapped.tensor], ends) & ends):
        part = parts.get(name)
        own, source = (
            lineage.columns(f, part.input if part else name) for f in (frame, background)
        )
        copying = _copying(own, source, owners)
        feeds[name] = _through(part, copying, own.owners) if part else copying
        width += max(len(own.owners), part.width if part else 0)

    def mix(rows: Array, present: Array, donors: slice) -> Array:
        mixed = {name: each(rows, present, donors) for name, each in feeds.items()}
        if tapped.tensor in mixed:
            return mixed[tapped.tensor]
        return engine.run_tail(mixed, (tapped.tensor,))[tapped.tensor]

    return Mixing(tapped, mix, engine.predict_cost, max(_BLOCK_VALUES // width, 1))


def _copying(own: Columns, source: Columns, owners: Array) -> Mix:
    players = owners[own.owners]

    def mix(rows: Array, present: Array, donors: slice) -> Array:
        kept = present[:, players][:, None]
        return np.where(kept, own.values[rows][:, None, None], source.values[donors])

    return mix


def _through(part: Part, copying: Mix, features: Array) -> Mix:
    """Any part can predict for mixtures that are written out."""

    def mix(rows: Array, present: Array, donors: slice) -> Array:
        mixed = copying(rows, present, donors)
        columns = Columns(mixed.reshape(-1, len(features)), features)
        count = len(columns.values)
        plain = ColumnSwap(columns, slice(0, count), [], columns, np.empty((0, count), np.int32))
        return part.swap(plain)[0].astype(part.dtype).reshape(*mixed.shape[:3], -1)

    return mix
