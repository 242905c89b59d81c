"""Importances: ranked bars, several results side by side, and the strongest pairs."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from hingeon.core.arrays import even_spans
from hingeon.service.report.canvas import SMALL, WIDTH, Axis, Canvas, Figure, name_room, text_room
from hingeon.service.report.colours import BLUE, FAINT, INK, LEVEL, MUTED, PALE_BLUE, PAPER, RULE
from hingeon.service.report.text import counted, decimals
from hingeon.service.views import Body

LINE = 26
_MOST_BARS, _MOST_COMPARED, _MOST_COLUMNS, _MOST_PAIRED = 20, 15, 5, 10
_TITLES = {
    "global": "Importance of each feature",
    "local": "Mean size of each feature's values",
    "curve": "How far each curve varies",
}


def neutral(result: Body) -> float:
    return float(result["neutral"])


def stands_out(importance: Body, none: float) -> bool:
    """Whether it is above `none`, and its interval too if it has one."""
    low = importance["ci_low"]
    return bool(importance["mean"] > none and (low is None or low > none))


def _format(result: Body) -> Callable[[float], str]:
    ends = result["importances"][0], result["importances"][-1]
    return decimals(max(abs(each["mean"] - neutral(result)) for each in ends))


def bars(result: Body, features: slice) -> Figure:
    ranked, none = result["importances"], neutral(result)
    shown, first = ranked[features][:_MOST_BARS], features.start or 0
    rest = ranked[first + len(shown) :]
    label = _format(result)
    heading, meaning, whiskers, asides = _uncertainty(shown, label)
    means = [label(each["mean"]) for each in shown]

    names = name_room(each["feature"] for each in shown)
    mean_edge = WIDTH - (text_room([heading, *asides]) + 18 if heading else 0)
    ends = [none, *(each["mean"] for each in shown), *(end for w in whiskers for end in w or ())]
    x = Axis.over(ends, names + 14, mean_edge - text_room(["Importance", *means]) - 16)
    top, bottom = 20, 20 + LINE * len(shown)
    canvas = Canvas(bottom + 20)
    canvas.grid(x, top, bottom)
    canvas.note(mean_edge, 8, "Importance", "end")
    canvas.note(WIDTH, 8, heading, "end")
    for at, each in enumerate(shown):
        y = top + LINE * (at + 0.5)
        canvas.name(names, y, each["feature"], names)
        colour = BLUE if stands_out(each, none) else PALE_BLUE
        canvas.box(x(none), y - 7.5, x(each["mean"]), y + 7.5, colour)
        if whisker := whiskers[at]:
            low, high = map(x, whisker)
            path = f"M{low:.1f} {y - 3.5}v7m0-3.5H{high:.1f}m0-3.5v7"
            canvas.mark("path", d=path, stroke=INK, stroke_width=1.2, fill="none")
        canvas.text(mean_edge, y, means[at], "end")
        canvas.text(WIDTH, y, asides[at], "end", fill=MUTED)
    canvas.line(x(none), top, x(none), bottom, RULE)

    caption = f"A longer bar to the right matters more, and {none:g} means not at all. {meaning}"
    if any(each["mean"] > none and not stands_out(each, none) for each in shown):
        caption += f" A pale bar's interval does not lie above {none:g}."
    if first:
        caption += f" These start at rank {first + 1:,}."
    if rest:
        low, high = label(rest[-1]["mean"]), label(rest[0]["mean"])
        extent = f"at {low}" if low == high else f"from {low} to {high}"
        caption += f" Not drawn: {counted(len(rest), 'more feature')}, {extent}."
    return Figure(_TITLES[result["kind"]], caption.strip(), canvas)


def _uncertainty(
    shown: Sequence[Body], label: Callable[[float], str]
) -> tuple[str, str, Sequence[tuple[float, float] | None], list[str]]:
    """The best that the result has: its heading, its meaning, each bar's whisker and its text."""
    if any(each["ci_low"] is not None for each in shown):
        ends = [(each["ci_low"], each["ci_high"]) for each in shown]
        whiskers = [None if None in pair else pair for pair in ends]
        texts = [" to ".join(map(label, pair or ())) for pair in whiskers]
        meaning = "Whiskers are 95% intervals: what other rows like these might have given."
        return "95% interval", meaning, whiskers, texts
    for field, name, source in [
        ("standard_error", "standard error", "of the method's own sampling"),
        ("std", "standard deviation", "over the repeats"),
    ]:
        if all(each[field] is not None for each in shown):
            meaning = f"Whiskers reach one {name} {source}, and are not confidence intervals."
            whiskers = [(each["mean"] - each[field], each["mean"] + each[field]) for each in shown]
            return name.capitalize(), meaning, whiskers, [f"± {label(e[field])}" for e in shown]
    if any(each["coefficient"] is not None for each in shown):
        slopes = [each["coefficient"] for each in shown]
        texts = ["" if it is None else "+" * (it > 0) + label(it) for it in slopes]
        return "Coefficient", "The coefficient's sign is the direction.", [None] * len(shown), texts
    return "", "", [None] * len(shown), [""] * len(shown)


def side_by_side(results: Mapping[int, Body]) -> Iterator[Figure]:
    """For the results by their numbers. Units differ, so each is scaled to its own largest."""
    columns = {n: _standings(result) for n, result in results.items()}
    totals: dict[str, float] = {}
    for column in columns.values():
        for name, (_, share) in column.items():
            totals[name] = totals.get(name, 0) + max(share, 0)
    shown = sorted(totals, key=lambda name: -totals[name])[:_MOST_COMPARED]
    names = name_room(shown, 190)
    caption = (
        "Each method has its own units, so bars are scaled to the largest in their column, and "
        "numbers are ranks. Methods ask different questions, and need not agree."
    )
    if len(totals) > len(shown):
        caption += f" Drawn: the {len(shown)} of {len(totals):,} with the longest bars overall."
    for some in even_spans(len(columns), _MOST_COLUMNS):
        numbers = list(columns)[some]
        step, top = (WIDTH - names) / len(numbers), 46
        canvas = Canvas(top + LINE * len(shown) + 2)
        for at, name in enumerate(shown):
            canvas.line(0, top + LINE * at, WIDTH, top + LINE * at, FAINT)
            canvas.name(names, top + LINE * (at + 0.5), name, names)
        for place, n in enumerate(numbers):
            left, result = names + 14 + step * place, results[n]
            canvas.name(left, 14, result["method"], step - 16, "start", font_weight=600)
            detail = result["scoring"] or f"result {n}"
            canvas.name(left, 35, detail, step - 16, "start", 1, fill=MUTED, font_size=SMALL)
            cells = [columns[n].get(name) for name in shown]
            ranks = text_room([f"{each[0]:,}" if each else "00" for each in cells])
            shares = [0, 1, *(each[1] for each in cells if each)]
            x = Axis.over(shares, left + ranks + 6, left + step - 16)
            for at, standing in enumerate(cells):
                y = top + LINE * (at + 0.5)
                canvas.note(left + ranks, y, f"{standing[0]:,}" if standing else "–", "end")
                if standing:
                    share = standing[1]
                    canvas.box(x(0), y - 6, x(share), y + 6, BLUE if share > 0 else PALE_BLUE)
        yield Figure("Rank and relative importance", caption, canvas)


def _standings(result: Body) -> dict[str, tuple[int, float]]:
    """Each feature's rank, which ties share, and its share of the largest importance."""
    sizes = {each["feature"]: each["mean"] - neutral(result) for each in result["importances"]}
    largest = max(map(abs, sizes.values())) or 1
    ranks: dict[float, int] = {}
    return {
        name: (ranks.setdefault(size, rank), size / largest)
        for rank, (name, size) in enumerate(sizes.items(), 1)
    }


def pairs(strongest: Sequence[Body]) -> Figure:
    """A triangle of the features in the strongest pairs."""
    sizes = {frozenset(pair["features"]): pair["mean"] for pair in strongest}
    shown = list(dict.fromkeys(name for pair in strongest for name in pair["features"]))
    shown, largest = shown[:_MOST_PAIRED], strongest[0]["mean"]
    label, names = decimals(largest, 2), name_room(shown, 190)
    step = min((WIDTH - names - 10) / len(shown), 80)
    canvas, unlisted = Canvas(30 * len(shown)), False
    for row, name in enumerate(shown):
        y = 30 * row + 15
        if row:
            canvas.name(names, y, name, names)
        left = names + 10 + step * row
        if row < len(shown) - 1:  # It heads the column below.
            canvas.name(left + 4, y + 3, name, WIDTH - left - 4, "start", 1, fill=MUTED)
        for column, other in enumerate(shown[:row]):
            left, size = names + 10 + step * column, sizes.get(frozenset((name, other)))
            share = (size or 0) / (largest or 1)
            unlisted |= size is None
            canvas.box(left, y - 14, left + step - 2, y + 14, LEVEL(share))
            text, ink = "·" if size is None else label(size), PAPER if share > 0.7 else INK
            canvas.text(left + step / 2 - 1, y, text, "middle", fill=ink, font_size=SMALL)
    caption = "The mean size of what two features add to a prediction together, and not apart."
    if unlisted:
        caption += f" A dot is at most {label(strongest[-1]['mean'])}."
    return Figure("Pairs that act together", caption, canvas)
