"""What LIME and occlusion take away: a table's players, an image's patches, or a text's tokens."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from hingeon.core.arrays import Array, Arrays
from hingeon.core.engines.base import Player
from hingeon.core.engines.coalitions import Coalitions
from hingeon.core.errors import RefusalError
from hingeon.core.media import companions, input_shape, token_inputs
from hingeon.core.methods.focus import Focus, focus
from hingeon.core.methods.local import (
    Background,
    BaselineOptions,
    baseline,
    explained,
    local_result,
)
from hingeon.core.methods.local.options import Count, TokenOptions
from hingeon.core.methods.local.tokens import (
    token_arrays,
    without_inputs,
)
from hingeon.core.options import Label
from hingeon.core.results import Result
from hingeon.core.scales import ScaleName, scale_of
from hingeon.core.study import Study

Sizes = Count | Annotated[list[Count], Field(min_length=1)]
_PATCHES_A_SIDE = 8
_MOST_CHANNELS = 4


class SegmentOptions(TokenOptions, BaselineOptions):
    """For a method that replaces parts of a row by a baseline."""

    scale: ScaleName | None = None
    """Default: margin wherever a link follows it, and otherwise output."""

    explained_class: Label | None = None
    """The one class to explain or, where the outputs have no labels, an output's number from 0.
    Default: every class for a table; each row's top class for images and tokens."""

    patch: Sizes | None = None
    """For images: a patch's side, through all channels; or its size along each of the input's
    axes. Default: an eighth of each side."""

    mask_token: int | None = Field(None, ge=0, lt=2**31)
    """For token ids: the id that stands for a token that is taken away. Default: 0."""


@dataclass(frozen=True)
class Segments:
    """The players, what they give way to, and the windows that each cover some of them."""

    study: Study
    options: SegmentOptions
    kind: Literal["feature", "patch", "token"]
    players: list[Player]
    reference: Background
    windows: Array | None = None
    """(windows, players) booleans. None if each player is a window."""
    owners: Array | None = None
    """For an image, each feature's player."""

    @cached_property
    def focus(self) -> Focus:
        study, options = self.study, self.options
        top_class = self.kind == "token" or input_shape(study) is not None
        return focus(
            study, scale_of(study, options.scale), options.explained_class, top_class=top_class
        )

    @property
    def width(self) -> int:
        """Outputs that are explained for each row."""
        return 1 if self.focus.single else len(self.focus.scale.outputs)

    @cached_property
    def coalitions(self) -> Coalitions:
        frame, given = explained(self.study, self.options).frame, self.reference
        return Coalitions(self.focus.scale, frame, self.players, given.frame, given.weights)

    def movable(self, row: int) -> Array:
        """The players that matter at all in a row: not padding, nor equal to the baseline."""
        inputs = explained(self.study, self.options).frame.inputs
        masks = [name for name in companions(self.study) if "mask" in name.lower()]
        differs = []
        for name, columns in inputs.items():
            given = self.reference.frame.inputs[name].values
            differs.append((columns.values[row] != given).any(axis=0))
            if masks and inputs[masks[0]].values.shape == columns.values.shape:
                differs[-1] &= inputs[masks[0]].values[row] != 0
        anywhere = np.concatenate(differs)
        return np.flatnonzero([anywhere[list(player)].any() for player in self.players])

    def result(
        self, arrays: Arrays, extras: Mapping[str, tuple[str, Array]], **fields: Any
    ) -> Result:
        """From the players' `values` and the rows' `predictions` of every output. Each pixel gets
        its patch's value, so that the result has the input's shape."""
        scale, predictions, classes = self.focus.described(arrays["predictions"])
        values = arrays["values"]
        return local_result(
            self.study,
            self.options,
            scale,
            values if self.owners is None else values.astype(np.float32)[:, self.owners],
            base_values=arrays.get("base_values"),
            predictions=predictions,
            extras={**extras, **classes, **token_arrays(self.study, self.options)},
            **fields,
        )


def segments(study: Study, options: SegmentOptions, stride: Sizes | None = None) -> Segments:
    """With `groups`, those are the segments, whatever the input."""

    def make() -> Segments:
        shape = None if study.options.groups else input_shape(study)
        ids = [name for name in study.frame.inputs if name not in companions(study)]
        tokens = set(ids) <= set(token_inputs(study))
        if (options.mask_token is not None or options.tokens) and not tokens:
            raise _unsuited("`mask_token` and `tokens` are for token ids.")
        if (options.patch or stride) and (tokens or not shape):
            raise _unsuited("`patch` and `stride` are for images, without `groups`.")
        if tokens:
            return _tokens(without_inputs(study, companions(study)), options, ids)
        if shape:
            return _patches(study, options, shape, stride)
        players = list(study.all_players.values())
        return Segments(study, options, "feature", players, baseline(study, options))

    return study.memo.get((segments, repr(options)), make)


def _patches(
    study: Study, options: SegmentOptions, shape: tuple[int, ...], stride: Sizes | None
) -> Segments:
    """Windows may overlap, so the players are the cells that all their edges cut the image into."""
    channels = None
    if len(shape) > 2:
        channels = len(shape) - 1 if shape[-1] <= _MOST_CHANNELS < shape[0] else 0

    def by_axis(given: Sizes | None, default: list[int]) -> list[int]:
        if isinstance(given, int):
            return [side if axis == channels else given for axis, side in enumerate(shape)]
        if given and len(given) != len(shape):
            raise _unsuited(f"`patch` and `stride` take one size, or one for each axis of {shape}.")
        return given or default

    eighths = [
        n if at == channels else math.ceil(n / _PATCHES_A_SIDE) for at, n in enumerate(shape)
    ]
    sizes = by_axis(options.patch, eighths)
    cells, covers = [], []
    for side, size, step in zip(shape, sizes, by_axis(stride, sizes), strict=True):
        if step > size and size < side:
            raise _unsuited("A `stride` longer than the `patch` would skip some of the image.")
        starts = np.arange(0, max(side - size, 0) + min(step, side), min(step, side))
        stops = starts + min(size, side)
        edges = np.unique(np.r_[starts, stops[stops < side]])
        cells.append(np.searchsorted(edges, np.arange(side), "right") - 1)
        covers.append((starts[:, None] <= edges) & (edges < stops[:, None]))
    study.limits.enforce("max_result_values", math.prod(c.size for c in covers), "Patches × cells")
    owners = np.ravel_multi_index(np.ix_(*cells), [c.shape[1] for c in covers]).ravel()
    members = np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners))[:-1])
    players = [tuple(each.tolist()) for each in members]
    windows = reduce(np.kron, covers)
    return Segments(study, options, "patch", players, baseline(study, options), windows, owners)


def _tokens(study: Study, options: SegmentOptions, ids: list[str]) -> Segments:
    """Other inputs, such as the attention mask, stay as they are."""
    if options.baseline == "mean" or None not in (options.baseline, options.mask_token):
        raise _unsuited("Tokens give way to one `mask_token`, or to those of `baseline` rows.")
    token_arrays(study, options)  # Refuses bad `tokens` before the work.
    if options.baseline is None:
        masked, stand_in = study.frame.take(np.zeros(1, np.int64)), options.mask_token or 0
        for name in ids:
            masked.inputs[name].values[:] = stand_in
        try:
            study.runtime.runner.run(masked.tensors())
        except RefusalError:
            raise _unsuited(f"The model has no token {stand_in}. Set `mask_token`.") from None
        reference = Background(masked, np.ones(1), f"token {stand_in}")
    else:
        reference = baseline(study, options)
    return Segments(study, options, "token", list(study.all_players.values()), reference)


def _unsuited(detail: str) -> RefusalError:
    return RefusalError("conflicting_options", detail)
