"""SVG from a few marks. All text is escaped here, and no style sheet is needed."""

import math
from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup, escape
from PIL import Image

from hingeon.core.arrays import Array
from hingeon.service.report.colours import FAINT, INK, MUTED, Ramp
from hingeon.service.report.text import decimals, shortened, visible, width, wrapped

WIDTH = 720
SIZE, SMALL = 12, 11
_FONT = "'Helvetica Neue', Helvetica, Arial, 'Liberation Sans', sans-serif"
_NAME_ROOM = 230
_CRISP = 256  # Viewers blur a picture that they must enlarge from fewer pixels.


@dataclass(frozen=True)
class Axis:
    """Places the values from `low` to `high` between `start` and `stop`."""

    low: float
    high: float
    start: float
    stop: float

    @classmethod
    def over(cls, values: Any, start: float, stop: float) -> "Axis":
        low, high = float(np.min(values)), float(np.max(values))
        if high - low <= 1e-12 * abs(high):
            low, high = low - abs(low) / 10, high + (abs(high) / 10 or 1)
        return cls(low, high, start, stop)

    def __call__(self, value: Any) -> Any:
        return self.start + (value - self.low) / (self.high - self.low) * (self.stop - self.start)

    def ticks(self, apart: float = 70) -> list[tuple[float, str]]:
        """The places and labels of round values, about so far `apart`."""
        span = self.high - self.low
        least = span / max(abs(self.stop - self.start) / apart, 2)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * each for each in (1, 2, 5, 10) if power * each >= least * 0.8)
        label = decimals(step * 1.001, 1)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        ticks = [(self(count * step), label(count * step)) for count in counts]
        widest = max((width(text, SMALL) for _, text in ticks), default=0)
        crowded = self.stop > self.start and widest + 6 > (self.stop - self.start) * step / span
        return ticks[:: 1 + crowded]


class Canvas:
    """Marks on a sheet that is `WIDTH` wide. Keyword arguments become attributes."""

    def __init__(self, height: float = 0) -> None:
        self.height = height
        self._marks: list[str] = []

    def mark(self, tag: str, inside: str = "", **attributes: object) -> None:
        listed = "".join(
            f' {name.replace("_", "-")}="{_attribute(value)}"' for name, value in attributes.items()
        )
        self._marks.append(f"<{tag}{listed}>{escape(inside)}</{tag}>")

    def text(
        self, x: float, y: float, text: str, anchor: str = "start", whole: str = "", **style: object
    ) -> None:
        """Centred on `y`. If it was cut from a `whole`, that is its tooltip."""
        tip = Markup("<title>{}</title>").format(visible(whole)) if whole else Markup()
        if anchor != "start":
            style["text_anchor"] = anchor
        self.mark("text", tip + visible(text), x=x, y=y + 4, **style)

    def note(self, x: float, y: float, text: str, anchor: str = "start") -> None:
        if anchor == "middle":  # A last tick's label would reach past the sheet.
            x = min(x, WIDTH - width(text, SMALL) / 2)
        self.text(x, y, text, anchor, fill=MUTED, font_size=SMALL)

    def name(
        self,
        x: float,
        y: float,
        name: str,
        room: float,
        anchor: str = "end",
        lines: int = 2,
        **style: Any,
    ) -> None:
        """A user's text of any length, in at most so many `lines`."""
        size = style.get("font_size", SIZE)
        if lines > 1 and shortened(name, room, size) != visible(name):
            size = style["font_size"] = SMALL - 0.5
        parts = wrapped(name, room, size, lines)
        whole = name if "".join(parts) != name else ""
        for at, part in enumerate(parts):
            self.text(x, y + (at - (len(parts) - 1) / 2) * (size + 1), part, anchor, whole, **style)

    def paragraph(self, text: str, size: float = SIZE, **style: object) -> None:
        """Below all that is drawn."""
        for line in wrapped(text, WIDTH, size, 12):
            self.text(0, self.height + size * 0.75, line, font_size=size, **style)
            self.height += size * 1.5

    def box(self, x: float, y: float, x2: float, y2: float, fill: str, **style: object) -> None:
        size = {"width": abs(x2 - x), "height": abs(y2 - y)}
        self.mark("rect", "", x=min(x, x2), y=min(y, y2), **size, fill=fill, **style)

    def line(self, x: float, y: float, x2: float, y2: float, stroke: str, **style: object) -> None:
        self.mark("path", d=f"M{x:.1f} {y:.1f}L{x2:.1f} {y2:.1f}", stroke=stroke, **style)

    def curve(self, xs: Array, ys: Array, stroke: str, **style: object) -> None:
        ys = ys.round(1)
        kept = np.ones(len(ys), bool)
        kept[1:-1] = (ys[1:-1] != ys[:-2]) | (ys[1:-1] != ys[2:])  # A flat run needs its ends.
        path = "M" + " ".join(_points(xs[kept], ys[kept]))
        self.mark("path", d=path, fill="none", stroke=stroke, stroke_linejoin="round", **style)

    def dots(self, xs: Array, ys: Array, colour: str, size: float, **style: object) -> None:
        path = "".join(f"M{point}h0" for point in _points(xs, ys))
        self.mark("path", d=path, stroke=colour, stroke_width=size, stroke_linecap="round", **style)

    def picture(self, x: float, y: float, across: float, down: float, pixels: Array) -> None:
        """(rows, columns, 3) bytes, framed."""
        for axis in (0, 1):
            pixels = pixels.repeat(_CRISP // 2 // pixels.shape[axis] or 1, axis)
        Image.fromarray(pixels).save(png := BytesIO(), "PNG")
        self.mark(
            "image",
            x=x,
            y=y,
            width=across,
            height=down,
            preserveAspectRatio="none",
            image_rendering="pixelated",
            href="data:image/png;base64," + b64encode(png.getvalue()).decode(),
        )
        self.box(x, y, x + across, y + down, "none", stroke=FAINT)

    def key(self, right: float, y: float, ramp: Ramp, low: str, high: str, title: str = "") -> None:
        """What the ends of a ramp stand for."""
        left = right - width(high, SMALL) - 96
        self.picture(left, y - 4, 90, 8, ramp.pixels(np.linspace(0, 1, 65))[None])
        self.note(left + 96, y, high)
        self.note(left - 6, y, f"{title}: {low}" if title else low, "end")

    def grid(self, axis: Axis, top: float, bottom: float, apart: float = 70) -> None:
        """Upright lines at an axis's ticks, with their labels below."""
        for x, label in axis.ticks(apart):
            self.line(x, top, x, bottom, FAINT)
            self.note(x, bottom + 11, label, "middle")

    def append(self, other: "Canvas", left: float = 0) -> None:
        """Below all that is drawn."""
        self.mark("g", Markup("".join(other._marks)), transform=f"translate({left} {self.height})")
        self.height += other.height

    def svg(self, label: str, margin: int = 0) -> Markup:
        across, down = WIDTH + 2 * margin, math.ceil(self.height) + 2 * margin
        sheet = Canvas()
        sheet.mark(
            "svg",
            Markup("".join(self._marks)),
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"{-margin} {-margin} {across} {down}",
            width=across,
            height=down,
            role="img",
            aria_label=label,
            font_family=_FONT,
            font_size=SIZE,
            fill=INK,
        )
        return Markup(sheet._marks[0])


class Figure(NamedTuple):
    title: str
    caption: str
    """How to read it, and what it leaves out."""
    canvas: Canvas


def name_room(names: Iterable[str], most: float = _NAME_ROOM) -> float:
    """How wide a column of names should be."""
    return min(max(width(visible(name[:100]), SIZE) for name in names) + 1, most)


def text_room(texts: Sequence[str]) -> float:
    return max(width(text, SIZE) for text in texts)


def spread(count: int, most: int) -> Array:
    """At most `most` positions among `count`, evenly from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _attribute(value: object) -> str:
    if isinstance(value, str):
        return escape(visible(value))
    return f"{value:.2f}".rstrip("0").removesuffix(".")


def _points(xs: Array, ys: Array) -> Iterable[str]:
    return map("{:.1f} {:.1f}".format, xs.tolist(), ys.tolist())
