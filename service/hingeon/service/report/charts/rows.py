"""Local values of a table's rows: a beeswarm of many, and a waterfall of one."""

from collections.abc import Container, Iterator
from functools import partial

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.bulk import Bulk
from hingeon.service.report.canvas import WIDTH, Axis, Canvas, Figure, name_room, text_room
from hingeon.service.report.charts.rankings import LINE
from hingeon.service.report.colours import BLUE, LOW_TO_HIGH, MUTED, ORANGE, RULE
from hingeon.service.report.text import cell, counted, decimals, number
from hingeon.service.views import Body

_MOST_OUTPUTS, _MOST_SWARMS, _MOST_STEPS = 3, 12, 8
_FEWEST_FOR_A_SWARM = 4
_SWARM, _DOT, _SHADES = 32, 4.5, 8


def figures(result: Body, bulk: Bulk, groups: Container[str]) -> Iterator[Figure]:
    one = partial(_row, result, bulk, groups)
    outputs, count = leading_outputs(bulk, _MOST_OUTPUTS), len(bulk["rows"])
    if count < _FEWEST_FOR_A_SWARM:
        yield from (one(row, at, "") for row in range(count) for at in outputs)
        return
    yield from (_beeswarm(result, bulk, at) for at in outputs)
    if "predictions" in bulk:
        order, among = bulk["predictions"][:, outputs[0]].argsort(), f"of the {count:,} drawn"
        yield one(order[-1], outputs[0], f", the highest prediction {among}")
        yield one(order[0], outputs[0], f", the lowest prediction {among}")


def leading_outputs(bulk: Bulk, most: int) -> list[int]:
    """Those with the largest values, in the model's order."""
    sizes = np.abs(bulk["values"]).mean(axis=(0, 1))
    return sorted(np.argsort(-sizes, kind="stable")[:most].tolist())


def output_wording(bulk: Bulk, output: int) -> str:
    """For a title: which output, if there are several."""
    count = len(bulk["outputs"])
    return f" for “{bulk['outputs'][output]}”, one of {count:,} outputs" if count > 1 else ""


def rows_wording(result: Body, drawn: int) -> str:
    """For a caption: how many rows are drawn, if not all."""
    whole = result["row_count"] or drawn
    return f" Drawn: {drawn:,} of {whole:,} rows." if drawn < whole else ""


def about_row(bulk: Bulk, row: int) -> str:
    return f"Row {bulk['rows'][row]}" + (
        f", class {bulk['classes'][row]}" if "classes" in bulk else ""
    )


def own_value(bulk: Bulk, row: int, feature: int) -> str:
    """The row's value in the table, if the result holds it."""
    if "feature_texts" in bulk and (text := bulk["feature_texts"][row, feature]) is not None:
        return cell(text)
    return cell(float(bulk["feature_values"][row, feature])) if "feature_values" in bulk else ""


def _beeswarm(result: Body, bulk: Bulk, output: int) -> Figure:
    values = bulk["values"][..., output].astype(float)
    shown = np.argsort(-np.abs(values).mean(axis=0), kind="stable")[:_MOST_SWARMS]
    names = name_room(bulk["features"][shown])
    x = Axis.over(np.append(values[:, shown], 0), names + 18, WIDTH - 16)
    top, bottom = 22, 22 + _SWARM * len(shown)
    canvas, greys = Canvas(bottom + 20), False
    canvas.grid(x, top, bottom)
    canvas.line(x(0), top, x(0), bottom, RULE)
    for at, feature in enumerate(shown):
        y, xs = top + _SWARM * (at + 0.5), x(values[:, feature])
        canvas.name(names, y, bulk["features"][feature], names)
        ys, shades = y + _piled(xs), _shades(bulk, feature)
        greys |= bool((shades < 0).any())
        for shade in np.unique(shades):
            colour = LOW_TO_HIGH(shade / _SHADES) if shade >= 0 else MUTED
            canvas.dots(xs[shades == shade], ys[shades == shade], colour, _DOT, opacity=0.8)
    canvas.key(WIDTH, 8, LOW_TO_HIGH, "low", "high", "The feature's own value")
    caption = "Each dot is one row. The further from 0, the more the feature counted in that row."
    if result["additivity_error"] is not None:
        caption += " To the right it raised the prediction, and to the left it lowered it."
    caption += " Grey dots have text, a group or a missing value." * greys
    caption += " Each row is explained for its own predicted class." * ("classes" in bulk)
    if len(shown) < values.shape[1]:
        caption += f" These are the largest {len(shown)} of {values.shape[1]:,} features."
    title = f"Every row's values{output_wording(bulk, output)}"
    return Figure(title, caption + rows_wording(result, len(values)), canvas)


def _piled(xs: Array) -> Array:
    """How far to move each dot off its line, so that dots at one place pile up on both sides."""
    bins = (xs // (_DOT * 0.7)).astype(int)
    order = np.argsort(bins, kind="stable")
    places = np.empty(len(xs), int)
    places[order] = np.arange(len(xs)) - np.searchsorted(bins[order], bins[order])
    layers = (places + 1) // 2 * np.where(places % 2, 1, -1)
    return layers * min(_DOT * 0.7, (_SWARM - _DOT - 3) / 2 / max(layers.max(), 1))


def _shades(bulk: Bulk, feature: int) -> Array:
    """From 0 to `_SHADES` by the rows' own values, or -1 where those have no order."""
    shades = np.full(len(bulk["rows"]), -1)
    if "feature_values" not in bulk:
        return shades
    own = bulk["feature_values"][:, feature].astype(float)
    known = np.isfinite(own)
    if "feature_texts" in bulk:
        known &= [text is None for text in bulk["feature_texts"][:, feature]]
    if known.any():
        low, high = np.percentile(own[known], [5, 95])
        if low == high:
            low, high = own[known].min(), own[known].max()
        shares = (own[known] - low) / (high - low) if high > low else 0.5
        shades[known] = np.round(np.clip(shares, 0, 1) * _SHADES)
    return shades


def _row(
    result: Body, bulk: Bulk, groups: Container[str], row: int, output: int, why: str
) -> Figure:
    """A waterfall if the values add up to the prediction. Otherwise it would claim that they do."""
    values = bulk["values"][row, :, output].astype(float)
    order = np.argsort(-np.abs(values), kind="stable")
    shown, rest = np.split(order, [_MOST_STEPS + (len(order) == _MOST_STEPS + 1)])
    steps = [
        (name, "" if name in groups else own_value(bulk, row, at), values[at])
        for at, name in zip(shown, bulk["features"][shown], strict=True)
    ]
    title = f"{about_row(bulk, row)}{why}{output_wording(bulk, output)}"
    if result["additivity_error"] is None:
        caption = "The row's largest values. They are not meant to add up to its prediction"
        if "predictions" in bulk:
            caption += f", which is {number(bulk['predictions'][row, output])}"
        return Figure(title, f"{caption}.", _steps(steps, None))
    base, prediction = (float(bulk[name][row, output]) for name in ("base_values", "predictions"))
    if len(rest):
        steps.append((counted(len(rest), "other feature"), "", values[rest].sum()))
    caption = "From the base value, each feature raises (orange) or lowers (blue) the prediction."
    if abs(gap := prediction - base - values.sum()) > 5e-3 * abs(values).max() + 1e-6 * abs(base):
        steps.append(("Not attributed", "", gap))
        caption += " What is not attributed is the method's error, or features left out by request."
    if result["scale"] == "margin":
        caption += " The scale is the model's margin, such as log-odds, and not its final output."
    return Figure(title, caption, _steps(steps, (base, prediction)))


def _steps(steps: list[tuple[str, str, float]], ends: tuple[float, float] | None) -> Canvas:
    """Each step's name, own value and size. Without `ends`, all start from 0."""
    titles, owns, sizes = zip(*steps, strict=True)
    stops = ends[0] + np.cumsum(sizes) if ends else np.array(sizes)
    label = decimals(max(map(abs, sizes)) or abs(stops[0]))
    texts = [f"+{label(size)}" if size > 0 else label(size) for size in sizes]
    names = name_room([*titles, "Base value"], 200)
    own_room = name_room(owns, 110)
    right = WIDTH - text_room([*texts, *map(label, ends or ())]) - 24
    x = Axis.over([*stops, *(ends or [0])], names + own_room + 32, right)
    top = LINE if ends else 0
    bottom = top + LINE * (len(steps) + bool(ends))
    canvas = Canvas(bottom + 20)
    canvas.grid(x, 0, bottom)
    for at, (stop, size) in enumerate(zip(stops, sizes, strict=True)):
        y = top + LINE * (at + 0.5)
        canvas.name(names, y, titles[at], names)
        canvas.name(names + 10, y, owns[at], own_room, "start", fill=MUTED)
        canvas.line(x(stop - size), y - 18.5 if ends else y - 13, x(stop - size), y + 13, RULE)
        canvas.box(x(stop - size), y - 7.5, x(stop), y + 7.5, ORANGE if size > 0 else BLUE)
        canvas.text(WIDTH, y, texts[at], "end")
    if ends:
        canvas.line(x(ends[1]), bottom - LINE - 5.5, x(ends[1]), bottom - LINE / 2, RULE)
        places = LINE / 2, bottom - LINE / 2
        for y, name, value in zip(places, ("Base value", "Prediction"), ends, strict=True):
            canvas.text(names, y, name, "end", font_weight=600)
            canvas.mark("circle", cx=x(value), cy=y, r=4)
            canvas.text(WIDTH, y, label(value), "end", font_weight=600)
    return canvas
