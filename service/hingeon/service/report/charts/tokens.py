"""Local values of texts, as shaded tokens."""

import numpy as np

from hingeon.core.bulk import Bulk
from hingeon.service.report.canvas import WIDTH, Canvas, Figure, spread
from hingeon.service.report.charts.images import key, shades
from hingeon.service.report.charts.rows import (
    about_row,
    leading_outputs,
    output_wording,
    own_value,
    rows_wording,
)
from hingeon.service.report.colours import INK, PAPER
from hingeon.service.report.text import counted, number, shortened, width
from hingeon.service.views import Body

_MOST_TEXTS, _MOST_TOKENS = 8, 1024
_SIZE, _LINE = 13, 25


def shaded(result: Body, bulk: Bulk) -> Figure:
    [output] = leading_outputs(bulk, 1)
    values = bulk["values"][..., output]
    rows = spread(len(values), min(max(_MOST_TOKENS // values.shape[1], 1), _MOST_TEXTS))
    signed = bool((values < 0).any())
    canvas = Canvas(16)
    key(canvas, signed)
    for row in rows:
        largest = float(np.abs(values[row]).max())
        canvas.note(0, canvas.height + 10, f"{about_row(bulk, row)} · largest {number(largest)}")
        words = [own_value(bulk, row, at) for at in range(values.shape[1])]
        count = min(_unpadded(words, values[row].tolist()), _MOST_TOKENS)
        ramp, shares = shades(values[row], largest, signed)
        x, y = 0.0, canvas.height + 32
        for word, value, share in zip(words[:count], values[row], shares, strict=False):
            text = shortened(word, 200, _SIZE)
            room = width(text, _SIZE) + 8
            if x + room > WIDTH:
                x, y = 0, y + _LINE
            canvas.box(x, y - 11, x + room, y + 11, ramp(share), rx=3)
            ink, tip = PAPER if abs(value) > 0.8 * largest else INK, f"{word}: {number(value)}"
            canvas.text(x + room / 2, y, text, "middle", tip, fill=ink, font_size=_SIZE)
            x += room + 2
        if count < len(words):
            x, y = (0, y + _LINE) if x > WIDTH - 200 else (x + 6, y)
            idle = "" if values[row, count:].any() else ", all at 0"
            canvas.note(x, y, f"and {counted(len(words) - count, 'more token')}{idle}")
        canvas.height = y + 18
    caption = "The deeper the shade, the more the token counted. Each row has its own scale."
    if "feature_texts" not in bulk:
        caption += " Numbers are token ids: add a `tokens` array to the data to see words."
    title = f"Tokens of single rows{output_wording(bulk, output)}"
    return Figure(title, caption + rows_wording(result, len(rows)), canvas)


def _unpadded(words: list[str], values: list[float]) -> int:
    """How many tokens come before a closing run of one token that counts for nothing."""
    count = len(words)
    while count and words[count - 1] == words[-1] and values[count - 1] == 0:
        count -= 1
    return count if len(words) - count > 3 else len(words)
