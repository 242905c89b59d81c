"""Heat maps, for a model whose input has rows and columns."""

import math
from collections.abc import Mapping

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.bulk import Bulk
from hingeon.core.data.tensors import element_names
from hingeon.service.phrases import image_shape
from hingeon.service.report.canvas import SMALL, WIDTH, Canvas, Figure, spread
from hingeon.service.report.charts.rankings import neutral
from hingeon.service.report.charts.rows import (
    about_row,
    leading_outputs,
    output_wording,
    rows_wording,
)
from hingeon.service.report.colours import MUTED, SIGNED, SIZED, Ramp
from hingeon.service.report.text import number
from hingeon.service.views import Body

_MOST_IMAGES, _MOST_PIXELS, _MOST_CHANNELS = 6, 112, 4
_GAP = 24


def layout(result: Body, bulk: Bulk | None, wiring: Body) -> Array | None:
    """The importances where their pixels are, if they are of pixels or of groups of pixels. NaN
    marks a pixel that was not scored."""
    pixels, shape = wiring["features"], image_shape(wiring)
    if bulk and "shape" in bulk and (shape or "feature_values" not in bulk):
        return bulk["mean_sizes"].reshape(bulk["shape"])
    if result["kind"] != "global" or not shape:
        return None
    if len(pixels) == 1:
        pixels = element_names(pixels[0], shape)
    sizes = {each["feature"]: each["mean"] for each in result["importances"]}
    for group, members in wiring["groups"].items():
        sizes |= dict.fromkeys(members, sizes.get(group, np.nan))
    values = np.array([sizes.get(name, np.nan) for name in pixels]) - neutral(result)
    return values.reshape(shape)


def of_importances(result: Body, placed: Array) -> Figure:
    heat = _heat(placed)
    across, down = _fitted(heat, 420, 240)
    canvas, limit = Canvas(down + 2), _limit(heat)
    signed, none = bool((heat < 0).any()), neutral(result)
    ramp, shares = shades(heat, limit, signed)
    canvas.picture(1, 1, across, down, ramp.pixels(shares))
    low, high = number(none - limit * signed), number(none + limit)
    canvas.key(across + 260, down - 6, ramp, low, high)
    what = "Importance of" if result["kind"] == "global" else "Mean size of the values at"
    caption = f"The deeper the orange, the more the pixel matters.{_wording(placed)}"
    return Figure(f"{what} each pixel", caption, canvas)


def of_rows(result: Body, bulk: Bulk) -> Figure:
    """Each image beside its map."""
    [output] = leading_outputs(bulk, 1)
    rows = spread(len(bulk["rows"]), _MOST_IMAGES)
    maps = bulk["values"][rows, :, output].reshape(-1, *bulk["shape"])
    images = next((bulk[name] for name in ("thumbnails", "feature_values") if name in bulk), None)
    shape = bulk["thumbnail_shape" if "thumbnails" in bulk else "shape"]
    canvas, signed, step = Canvas(), bool((maps < 0).any()), (WIDTH + _GAP) / 3
    key(canvas, signed)
    for at, (row, values) in enumerate(zip(rows, maps, strict=True)):
        heat = _heat(values)
        across, down = _fitted(heat, (step - _GAP - 4) / 2, 130)
        x, y, limit = step * (at % 3), 22 + (down + 46) * (at // 3), _limit(heat)
        canvas.name(x, y + 8, about_row(bulk, row), step - _GAP, "start", 1, font_size=SMALL)
        if images is not None:
            canvas.picture(x, y + 18, across, down, _photo(images[row].reshape(shape)))
            x += across + 4
        ramp, shares = shades(heat, limit, signed)
        canvas.picture(x, y + 18, across, down, ramp.pixels(shares))
        canvas.note(x + across, y + down + 28, f"{'±' * signed}{number(limit)}", "end")
        canvas.height = y + down + 36
    caption = (
        "Beside each image, where it counted. Each map has its own scale, whose end is the "
        f"number below it.{_wording(maps[0])}{rows_wording(result, len(rows))}"
    )
    return Figure(f"Single images{output_wording(bulk, output)}", caption, canvas)


def side_by_side(results: Mapping[int, Body], layouts: Mapping[int, Array]) -> Figure:
    canvas, step = Canvas(), (WIDTH + _GAP) / 4
    for at, (n, placed) in enumerate(layouts.items()):
        heat, room = _heat(placed), step - _GAP
        x, y = step * (at % 4), (room + 46) * (at // 4)
        canvas.name(x, y + 8, results[n]["method"], room, "start", 1, font_weight=600)
        detail = results[n]["scoring"] or f"result {n}"
        canvas.name(x, y + 23, detail, room, "start", 1, fill=MUTED, font_size=SMALL)
        ramp, shares = shades(heat, _limit(heat), signed=True)
        across, down = _fitted(heat, room, room)
        canvas.picture(x, y + 34, across, down, ramp.pixels(shares))
        canvas.height = y + down + 36
    caption = (
        "Where each method finds importance, over all its rows. Each has its own scale: the "
        "deeper the orange, the more a pixel matters, and blue is less than not at all."
    )
    return Figure("Importance of each pixel", caption, canvas)


def shades(values: Array, limit: float, signed: bool) -> tuple[Ramp, Array]:
    """The ramp for values that reach `limit`, and their places on it."""
    shares = values / (limit or 1)
    return (SIGNED, (shares + 1) / 2) if signed else (SIZED, shares)


def key(canvas: Canvas, signed: bool) -> None:
    ramp, low, high = (SIGNED, "negative", "positive") if signed else (SIZED, "0", "largest")
    canvas.key(WIDTH, 8, ramp, low, high)


def _planes(values: Array) -> Array:
    """(rows, columns, channels). All axes before an image's own two count as channels."""
    values = np.atleast_2d(values.squeeze()).astype(float)
    if values.ndim > 2 and values.shape[-1] <= _MOST_CHANNELS < values.shape[0]:
        values = np.moveaxis(values, -1, 0)
    return np.moveaxis(values.reshape(-1, *values.shape[-2:]), 0, -1)


def _heat(values: Array) -> Array:
    """(rows, columns). Where pixels must merge the strongest stays, so no hot spot fades."""
    planes = _planes(values)
    known = np.isfinite(planes).sum(axis=2)
    heat: Array = np.nansum(planes, axis=2) / np.where(known, known, np.nan)
    for axis, side in enumerate(heat.shape):
        starts = np.arange(0, side, math.ceil(side / _MOST_PIXELS))
        high, low = np.fmax.reduceat(heat, starts, axis), np.fmin.reduceat(heat, starts, axis)
        heat = np.where(high >= -low, high, low)
    return heat


def _limit(heat: Array) -> float:
    """Where the colours end. A few extreme pixels of many would leave the rest blank."""
    sizes = np.abs(np.nan_to_num(heat))
    return float(np.quantile(sizes, 0.995, method="higher") or sizes.max())


def _photo(image: Array) -> Array:
    """The input in colour or grey, stretched to the full range, since it may be normalized."""
    planes = np.nan_to_num(_planes(image), posinf=0, neginf=0)
    down, across = (math.ceil(side / _MOST_PIXELS) for side in planes.shape[:2])
    planes = planes[::down, ::across]
    if planes.shape[2] != 3:
        planes = planes.mean(axis=2, keepdims=True).repeat(3, axis=2)
    return np.asarray((planes - planes.min()) / (np.ptp(planes) or 1) * 255, np.uint8)


def _fitted(heat: Array, across: float, down: float) -> tuple[float, float]:
    """The largest size within these that keeps the proportions, unless they are extreme."""
    aspect = min(max(heat.shape[1] / heat.shape[0], 1 / 3), 3)
    return min(across, down * aspect), min(down, across / aspect)


def _wording(values: Array) -> str:
    planes = _planes(values)
    return (
        " Channels are averaged." * (planes.shape[2] > 1)
        + " Neighbouring pixels are merged into their strongest."
        * (max(planes.shape[:2]) > _MOST_PIXELS)
        + " Grey pixels were not scored." * bool(np.isnan(planes).all(axis=2).any())
    )
