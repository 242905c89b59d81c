"""Curves as small panels on one scale, and pairs of features as surfaces."""

from collections.abc import Iterator, Sequence

import numpy as np

from hingeon.core.arrays import Array, spans
from hingeon.core.bulk import Bulk
from hingeon.service.report.canvas import SMALL, WIDTH, Axis, Canvas, Figure, name_room, spread
from hingeon.service.report.colours import FAINT, INK, LEVEL, PALE_BLUE, PAPER, RULE, SERIES
from hingeon.service.report.text import cell, counted, number, shortened, width
from hingeon.service.views import Body

_MOST_PANELS, _MOST_SURFACES, _MOST_LINES, _MOST_LEVELS = 12, 4, 20, 10
_COLUMNS, _GAP, _PLOT, _PANEL = 3, 22, 120, 186
_MOST_CELLS = 40


def figures(result: Body, bulk: Bulk) -> Iterator[Figure]:
    ranks = {each["feature"]: at for at, each in enumerate(result["importances"])}
    curves = sorted(bulk.curves, key=lambda curve: ranks[str(curve["feature"])])
    swings = np.max([np.ptp(_flat(curve["mean"]), axis=0) for curve in curves], axis=0)
    outputs = sorted(np.argsort(-swings, kind="stable")[: len(SERIES)].tolist())
    if singles := [curve for curve in curves if "pair" not in curve]:
        yield _panels(result, bulk, singles, outputs)
    surfaces = [curve for curve in curves if "pair" in curve]
    for curve in surfaces[:_MOST_SURFACES]:
        yield _surface(curve, bulk["outputs"], int(swings.argmax()), len(surfaces))


def _panels(result: Body, bulk: Bulk, curves: Sequence[Bulk], outputs: list[int]) -> Figure:
    shown, names = curves[:_MOST_PANELS], bulk["outputs"]
    lines = [_own_lines(curve, outputs[0]) for curve in shown]
    heights = [*(curve["mean"][:, outputs] for curve in shown), *lines]
    extent = np.concatenate([each.ravel() for each in heights])
    extent = np.array([extent.min(), extent.max()])
    extent += np.ptp(extent) * np.array([-0.04, 0.04])
    canvas = _legend(names[outputs]) if len(names) > 1 else Canvas()
    columns = min(len(shown), _COLUMNS) if len(shown) != 4 else 2
    step = (WIDTH + _GAP) / max(columns, 2)
    for some in spans(len(shown), columns):
        for at, (curve, own) in enumerate(zip(shown[some], lines[some], strict=True)):
            left, top, room = step * at, canvas.height, step - _GAP
            canvas.name(left, top + 13, str(curve["feature"]), room, "start", font_weight=600)
            draw = _numbers if _is_ordered(curve["grid"]) else _levels
            draw(canvas, curve, outputs, own, extent, (left, top + 30, left + room))
        canvas.height += _PANEL
    caption = "All panels share one scale, so a flat curve has little effect."
    if any(_is_ordered(curve["grid"]) for curve in shown):
        caption += " Grey bars show where the rows lie: trust a curve less where they are few."
    if drawn := len(lines[0]):
        whose = f", for “{names[outputs[0]]}”" * (len(names) > 1)
        caption += f" Faint marks follow {drawn} of the {result['row_count']:,} rows{whose}."
    if len(shown) < len(curves):
        caption += f" Drawn: the {len(shown)} of {len(curves):,} curves that vary most."
    if len(outputs) < len(names):
        caption += f" Of {len(names):,} outputs, these {len(outputs)} vary most."
    return Figure("How the prediction moves with each feature", caption, canvas)


def _own_lines(curve: Bulk, output: int) -> Array:
    """(rows, grid): a few rows' own curves, if there are any."""
    if "ice" not in curve:
        return np.empty((0, len(curve["grid"])))
    return curve["ice"][spread(len(curve["ice"]), _MOST_LINES), :, output].astype(float)


def _legend(names: Array) -> Canvas:
    canvas, x = Canvas(24), 0.0
    for name, colour in zip(names, SERIES, strict=False):
        room = name_room([str(name)], WIDTH / len(names) - 36)
        canvas.line(x, 8, x + 14, 8, colour, stroke_width=3)
        canvas.name(x + 19, 8, str(name), room, "start", 1)
        x += room + 36
    return canvas


def _is_ordered(grid: Array) -> bool:
    """Whether a line may join the points. Codes of categories can come in any order."""
    if grid.dtype.kind not in "fiu" or len(grid) < 3:
        return False
    return bool(np.isfinite(grid).all() and (grid[1:] > grid[:-1]).all())


def _numbers(
    canvas: Canvas,
    curve: Bulk,
    outputs: list[int],
    own: Array,
    extent: Array,
    place: tuple[float, float, float],
) -> None:
    left, top, right = place
    y, grid = Axis.over(extent, top + _PLOT - 14, top), curve["grid"].astype(float)
    ticks, floor = y.ticks(30), top + _PLOT
    left += max(width(label, SMALL) for _, label in ticks) + 6
    for height, label in ticks:
        canvas.line(left, height, right, height, FAINT)
        canvas.note(left - 5, height, label, "end")
    x = Axis.over(grid, left + 4, right - 8)
    for at, label in x.ticks(55):
        canvas.line(at, floor, at, floor + 3, RULE)
        canvas.note(at, floor + 12, label, "middle")
    # A point stands for the rows nearest to it, so its share is spread over that stretch.
    middles = np.r_[x.start - 2, x(grid[1:] / 2 + grid[:-1] / 2), x.stop + 2]
    edges = np.linspace(middles[0], middles[-1], 25)
    shares = np.diff(np.interp(edges, middles, np.r_[0, curve["shares"].cumsum()]))
    bars = zip(edges[:-1] / 2 + edges[1:] / 2, 12 * shares / (shares.max() or 1), strict=True)
    path = "".join(f"M{at:.1f} {floor}v-{height:.1f}" for at, height in bars)
    canvas.mark("path", d=path, stroke="#cdd3db", stroke_width=edges[1] - edges[0] - 1)
    canvas.line(left, floor, right, floor, RULE)
    few = spread(len(grid), 100)
    for line in own:
        canvas.curve(x(grid[few]), y(line[few]), PALE_BLUE, stroke_width=0.7)
    for output, colour in zip(outputs, SERIES, strict=False):
        canvas.curve(x(grid), y(curve["mean"][:, output]), colour, stroke_width=2)
        if len(grid) <= _MOST_LEVELS:
            canvas.dots(x(grid), y(curve["mean"][:, output]), colour, 6)


def _levels(
    canvas: Canvas,
    curve: Bulk,
    outputs: list[int],
    own: Array,
    extent: Array,
    place: tuple[float, float, float],
) -> None:
    """The commonest levels, one a line."""
    left, top, right = place
    shown = np.sort(np.argsort(-curve["shares"], kind="stable")[:_MOST_LEVELS])
    labels = [cell(each) for each in curve["grid"][shown].tolist()]
    names, step = name_room(labels, (right - left) * 0.42), _PLOT / len(shown)
    x = Axis.over(extent, left + names + 12, right - 8)
    canvas.grid(x, top, top + _PLOT, 55)
    ys = top + step * (np.arange(len(shown)) + 0.5)
    for y, label in zip(ys, labels, strict=True):
        canvas.name(left + names, y, label, names, lines=1 + (step > 23), font_size=SMALL)
        canvas.line(x.start, y, x.stop, y, FAINT)
    if len(own):
        canvas.dots(x(own[:, shown].ravel()), np.tile(ys, len(own)), PALE_BLUE, 3.5)
    for output, colour in zip(outputs, SERIES, strict=False):
        canvas.dots(x(curve["mean"][shown, output]), ys, colour, 8)
    if rarer := len(curve["grid"]) - len(shown):
        canvas.note(right, top + _PLOT + 24, f"and {counted(rarer, 'rarer level')}", "end")


def _surface(curve: Bulk, outputs: Array, output: int, count: int) -> Figure:
    """Cells are of equal size, whatever the steps of the grids."""
    kept = [spread(side, _MOST_CELLS) for side in curve["shares"].shape]
    heights = curve["mean"][..., output][np.ix_(*kept)]
    xs, ys = (
        [cell(each) for each in curve[name][some].tolist()]
        for name, some in zip(("grid", "second_grid"), kept, strict=True)
    )
    names, across, top, down = name_room(ys, 150), 420, 24, 220
    left, (first, second) = names + 8, curve["pair"]
    canvas = Canvas(top + down + 44)
    shade = Axis.over(heights, 0, 1)
    canvas.picture(left, top, across, down, LEVEL.pixels(shade(heights.T[::-1])))
    x = Axis(-0.5, len(xs) - 0.5, left, left + across)
    y = Axis(-0.5, len(ys) - 0.5, top + down, top)
    held_x, held_y = np.nonzero(curve["shares"][np.ix_(*kept)])
    canvas.dots(x(held_x), y(held_y), PAPER, 4.5)
    canvas.dots(x(held_x), y(held_y), INK, 2.5)
    marks = range(0, len(xs), -(-len(xs) // 7))
    for at in marks:
        room = across / len(xs) * marks.step - 4
        canvas.name(x(at), top + down + 12, xs[at], room, "middle", 1, font_size=SMALL)
    for at in range(0, len(ys), -(-len(ys) // 10)):
        canvas.name(names, y(at), ys[at], names, lines=1, font_size=SMALL)
    canvas.name(left + across / 2, top + down + 33, first, across, "middle", 1, font_weight=600)
    canvas.name(0, 10, second, 300, "start", 1, font_weight=600)
    canvas.key(left + across, 10, LEVEL, number(shade.low), number(shade.high))
    caption = (
        "The darker, the higher the prediction. Dots mark where rows lie: elsewhere the model is "
        "asked about combinations that these rows do not hold."
    )
    if count > _MOST_SURFACES:
        caption += f" Drawn: the {_MOST_SURFACES} of {count:,} pairs that vary most."
    whose = f", for “{outputs[output]}”, one of {len(outputs):,} outputs" * (len(outputs) > 1)
    return Figure(f"{shortened(curve['feature'], 900, SMALL)}{whose}", caption, canvas)


def _flat(mean: Array) -> Array:
    return mean.reshape(-1, mean.shape[-1])
