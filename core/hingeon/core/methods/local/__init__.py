"""What the methods that explain single rows share.

A method's options extend `LocalOptions`, `BackgroundOptions` or `BaselineOptions`. Its `plan`
returns `row_pieces`; its `run` explains `explained(...).frame` at `piece.span("rows")`, on the
scale that `scales.scale_of` gives; and its `merge` hands `joined(parts)` to `local_result`.
"""

from hingeon.core.methods.local.options import BackgroundOptions, BaselineOptions, LocalOptions
from hingeon.core.methods.local.result import expected, joined, local_result, predicted, row_pieces
from hingeon.core.methods.local.rows import Background, background, baseline, explained

__all__ = [
    "Background",
    "BackgroundOptions",
    "BaselineOptions",
    "LocalOptions",
    "background",
    "baseline",
    "expected",
    "explained",
    "joined",
    "local_result",
    "predicted",
    "row_pieces",
]
