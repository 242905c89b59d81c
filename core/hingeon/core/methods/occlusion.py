"""Occlusion (Zeiler and Fergus 2014): what is lost when one part gives way to a baseline."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from hingeon.core.arrays import Array, Arrays, spans
from hingeon.core.engines.mixing import SHARING_ROWS
from hingeon.core.methods.base import Method, Piece, Progress
from hingeon.core.methods.local import explained, joined, predicted, row_pieces
from hingeon.core.methods.segments import SegmentOptions, Segments, Sizes, segments
from hingeon.core.results import Result
from hingeon.core.study import Study

_ASKED_VALUES = 2**20


class Occlusion(SegmentOptions):
    """How far a prediction drops when one feature, patch or token gives way to a baseline."""

    method: Literal["occlusion"] = "occlusion"

    stride: Sizes | None = None
    """For images: how far apart the patches start, as for `patch`. A pixel gets the mean of the
    patches that cover it. Default: they do not overlap."""


def plan(study: Study, options: Occlusion) -> list[Piece]:
    parts = segments(study, options, options.stride)
    seconds = parts.coalitions.cost * _count(parts)
    return row_pieces(study, options, seconds, study.frame.width * parts.width)


def run(study: Study, options: Occlusion, piece: Piece, progress: Progress) -> Arrays:
    parts, rows = segments(study, options, options.stride), np.arange(*piece.spans["rows"])
    own = predicted(parts.focus.scale, explained(study, options), piece.span("rows"))
    game = parts.coalitions
    values = np.zeros((len(rows), game.players, parts.width))
    for some in spans(len(rows), SHARING_ROWS):
        for windows in spans(_count(parts), _ASKED_VALUES // max(game.players, game.width)):
            covered = _covered(parts, windows)
            # The whole row goes in the same batch, so that an idle part gives exactly 0.
            means = game.values(rows[some], np.vstack([np.ones(game.players, bool), ~covered]))
            drops = parts.focus.pick(means, own[some])
            drops = drops[:, :1] - drops[:, 1:]
            if parts.windows is None:
                values[some, windows] = drops
            else:
                values[some] += (covered / parts.windows.sum(axis=0)).T @ drops
        progress(some.stop / len(rows))
    return {"values": values, "predictions": own}


def merge(study: Study, options: Occlusion, pieces: Sequence[tuple[Piece, Arrays]]) -> list[Result]:
    parts = segments(study, options, options.stride)
    measured = f"The drop when a {parts.kind} gives way to {parts.reference.wording}"
    size = len(parts.reference)
    return [parts.result(joined(pieces), {}, measured=measured, background_size=size)]


def _count(parts: Segments) -> int:
    return len(parts.players if parts.windows is None else parts.windows)


def _covered(parts: Segments, windows: slice) -> Array:
    if parts.windows is None:
        return np.eye(windows.stop - windows.start, len(parts.players), windows.start, bool)
    return parts.windows[windows]


METHOD = Method(Occlusion, plan, run, merge, kind="local")
