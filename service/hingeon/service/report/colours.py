"""The palette. Blue against orange is told apart with any common colour blindness."""

import numpy as np
from numpy.typing import ArrayLike

from hingeon.core.arrays import Array

INK, MUTED, RULE, FAINT, PAPER = "#1c2430", "#5c6675", "#aab2bd", "#e6e9ee", "#ffffff"
BLUE, PALE_BLUE, ORANGE = "#3b75af", "#bcd0e4", "#d9692a"
SERIES = (BLUE, ORANGE, "#2a9d78", "#9a5fb5", "#b8960c", INK)


class Ramp:
    """Colours for the numbers from 0 to 1. NaN is grey."""

    def __init__(self, *stops: str) -> None:
        self._stops = np.array([list(bytes.fromhex(stop[1:])) for stop in stops])

    def pixels(self, shares: ArrayLike) -> Array:
        """(..., 3) bytes, in so few steps that a picture of them packs well."""
        steps, known = np.round(np.asarray(shares) * 64), np.linspace(0, 64, len(self._stops))
        channels = np.stack([np.interp(steps, known, each) for each in self._stops.T], axis=-1)
        return np.nan_to_num(channels, nan=190).round().astype(np.uint8)

    def __call__(self, share: float) -> str:
        return "#" + self.pixels(share).tobytes().hex()


SIGNED = Ramp("#1f5592", "#86afd6", "#f7f7f5", "#f0a672", "#b8480f")
SIZED = Ramp("#f7f7f5", "#f0a672", "#b8480f")
LEVEL = Ramp("#f1f5f9", "#86afd6", "#17406f")
LOW_TO_HIGH = Ramp("#2f7fc9", "#9a7fa8", "#ea6a1c")
