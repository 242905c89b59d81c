"""Users' text and numbers, made fit to show."""

import math
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate

# Controls, what XML forbids, and the marks that would reorder the text around them.
_UNSEEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
_EMS = (
    dict.fromkeys("fijlrtI.,:;'!|()[]/- ", 0.37)
    | dict.fromkeys("mwMW@%…—", 0.95)
    | dict.fromkeys("abcdeghknopqsuvxyz0123456789_", 0.62)
)
_LONGEST_LINE = 200  # Characters. No chart has room for more.


def visible(text: object) -> str:
    """With control characters spelled out, as JSON does."""
    return _UNSEEN.sub(lambda it: _ESCAPES.get(it[0], f"\\u{ord(it[0]):04x}"), str(text))


def width(text: str, size: float) -> float:
    """An estimate, on the wide side: the font is the reader's."""
    return size * sum(map(_ems, text))


def shortened(text: object, room: float, size: float) -> str:
    """Cut in the middle, since names that start alike tend to end differently."""
    whole = visible(text)
    if _fitting(whole, room, size) == len(whole):
        return whole
    head = whole[: _fitting(whole, (room - size) * 0.55, size)]
    tail = _fitting(whole[::-1], room - size - width(head, size), size)
    return f"{head}…{whole[len(whole) - tail :]}"


def wrapped(text: object, room: float, size: float, most: int) -> list[str]:
    """In at most `most` lines, broken between words where that wastes little."""
    lines: list[str] = []
    rest = visible(text)
    while len(lines) < most - 1 and (end := _fitting(rest, room, size)) < len(rest):
        gap = max(rest.rfind(mark, end // 3, end) for mark in " _/")
        end = gap + 1 or end
        lines.append(rest[:end])
        rest = rest[end:]
    return [*lines, shortened(rest, room, size)]


def decimals(largest: float, figures: int = 3) -> Callable[[float], str]:
    """One format for a column of numbers, which gives so many figures of the `largest`."""
    places = max(figures - 1 - math.floor(math.log10(largest)), 0) if largest else 0
    style = f",.{places}f" if places <= 7 and largest < 1e10 else f".{max(figures, 3)}g"
    return lambda value: f"{value:z{style}}".replace("-", "−")


def number(value: float) -> str:
    """To four figures, or all of its whole ones."""
    if not math.isfinite(value):
        return "missing" if math.isnan(value) else str(value)
    text = decimals(abs(value), 4)(value)
    if "." in text and "e" not in text:
        text = text.rstrip("0").removesuffix(".")
    return text if abs(value) >= 10_000 else text.replace(",", "")  # It may be a year.


def cell(value: object) -> str:
    """A value from the user's table."""
    return number(value) if isinstance(value, float) else str(value) or "missing"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def prose(items: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _ems(character: str) -> float:
    if character in _EMS:
        return _EMS[character]
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 1.05 if unicodedata.east_asian_width(character) in "WF" else 0.68


def _fitting(text: str, room: float, size: float) -> int:
    """How many of the first characters fit."""
    return bisect_right(list(accumulate(map(_ems, text[:_LONGEST_LINE]))), room / size + 1e-9)
