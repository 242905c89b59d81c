"""Numbers as people write them. Every format's text cells become numbers here."""

import re
from collections import defaultdict
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from hingeon.core.errors import RefusalError

Fault = Callable[[int, str, str], RefusalError]
"""Makes the refusal for one cell, from its row, a code and the cause."""

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None")

_MISSING = frozenset(word.lower() for word in MISSING)
_PLAIN = r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)"
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*(e[+-]?\d+)?", re.IGNORECASE)
_SPACED = r"^[+-]?\d{1,3}([ '\x{2019}]\d{3})+([.,]\d*)?$"
_EITHER = r"^[+-]?[1-9]\d{0,2}[%s]\d{3}$"
_DECIMAL = r"^[+-]?\d*[%s]\d+([eE][+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{0,2}([%s]\d{3})+([%s]\d*)?$"
_OTHER = {".": ",", ",": "."}


def is_missing(cell: str) -> bool:
    """Whether a trimmed cell is one of the ways to write that there is no number."""
    return cell.lower() in _MISSING


def looks_numeric(cell: str) -> bool:
    """Whether a trimmed cell is digits with any marks, as opposed to a name."""
    return _NUMBER.fullmatch(cell) is not None


class Notation:
    """What one table's cells have shown about its decimal mark.

    `12,5` and `1,234.5` can be read one way only, but `1,234` and `1.234` in two. Such a cell
    counts thousands if its column plainly groups them with that mark. Otherwise it is read as a
    decimal, and `settle` refuses it unless the rest of the table bears that out.
    """

    def __init__(self) -> None:
        self._decimal: dict[str, set[str]] = defaultdict(set)
        self._thousands: dict[str, str] = {}
        self._doubts: dict[tuple[str, str], RefusalError] = {}

    @property
    def has_decimal_commas(self) -> bool:
        return any("," in marks for marks in self._decimal.values())

    def copy(self) -> "Notation":
        """The same knowledge, to read one more column by without changing this."""
        other = Notation()
        other._decimal.update((column, set(marks)) for column, marks in self._decimal.items())
        other._thousands.update(self._thousands)
        return other

    def glance(self, column: str, cells: pa.Array) -> None:
        """Note the decimal commas of a column that may or may not be read as numbers later."""
        if pa.types.is_string(cells.type) and _holds(cells, ","):
            decimal = pc.match_substring_regex(cells, _DECIMAL % ",")
            if pc.and_not(decimal, pc.match_substring_regex(cells, _EITHER % ",")).true_count:
                self._decimal[column].add(",")

    def plain(self, column: str, text: pa.Array, fault: Fault) -> pa.Array:
        """Respell trimmed cells so that they cast to float64, with null where missing."""
        text = pc.if_else(pc.is_in(text, pa.array(MISSING)), None, text)
        if self._thousands.get(column) != "." and _casts(text):
            self._observe(column, text, ".", fault)
            return text
        if "," in self._decimal[column] and not _holds(text, "."):
            pointed = pc.replace_substring(text, ",", ".")
            if _casts(pointed):
                return pointed
        return self._respell(column, text, fault)

    def settle(self) -> None:
        """Refuse the first cell that could still be read either way."""
        shown = set().union(*self._decimal.values())
        for (column, mark), refusal in self._doubts.items():
            if (self._decimal[column] or shown or {"."}) != {mark}:
                raise refusal

    def _respell(self, column: str, text: pa.Array, fault: Fault) -> pa.Array:
        if not pc.all(pc.string_is_ascii(text)).as_py():
            # Full-width digits and no-break spaces. NFKC would also turn 10² into 102.
            raised = pc.match_substring_regex(text, r"\p{No}")
            text = pc.if_else(raised, text, pc.utf8_normalize(text, "NFKC"))
            text = pc.replace_substring(text, "−", "-")
            text = pc.utf8_trim_whitespace(text)
        text = pc.ascii_lower(text)
        text = pc.if_else(pc.is_in(text, pa.array(_MISSING)), None, text)
        for word, digit in ("true", "1"), ("false", "0"):
            text = pc.if_else(pc.equal(text, word), digit, text)
        spaced = pc.match_substring_regex(text, _SPACED)
        if pc.any(spaced).as_py():
            text = pc.if_else(spaced, pc.replace_substring_regex(text, r"[^\d.,-]", ""), text)

        for mark in _OTHER:
            self._observe(column, text, mark, fault)
        if mark := self._thousands.get(column, ""):
            grouped = pc.match_substring_regex(text, _GROUPED % (mark, _OTHER[mark]))
            text = pc.if_else(grouped, pc.replace_substring(text, mark, ""), text)
        text = pc.replace_substring(text, ",", ".")
        if not _casts(text):
            row = _first(pc.invert(pc.match_substring_regex(text, f"^{_PLAIN}$")))
            raise fault(
                row, "not_a_number", "is not a number. Write a plain number, or leave it empty"
            )
        return text

    def _observe(self, column: str, text: pa.Array, mark: str, fault: Fault) -> None:
        """Learn from the cells that hold `mark` whether it is this column's decimal mark."""
        if mark in self._decimal[column] or not _holds(text, mark):
            return
        either = pc.match_substring_regex(text, _EITHER % mark)
        for pattern, decimal in (
            (_DECIMAL % mark, mark),
            (_GROUPED % (mark, _OTHER[mark]), _OTHER[mark]),
        ):
            row = _first(pc.and_not(pc.match_substring_regex(text, pattern), either))
            if row < 0:
                continue
            if _OTHER[decimal] in self._decimal[column]:
                raise fault(
                    row,
                    "ambiguous_number",
                    "is in a column that mixes decimal points and decimal commas. Use one of them",
                )
            self._decimal[column].add(decimal)
            if decimal != mark:
                self._thousands[column] = mark
        if self._thousands.get(column) != mark and (row := _first(either)) >= 0:
            cause = (
                f"is ambiguous: {mark!r} could mark decimals or thousands. "
                "Save the numbers with a decimal point and no thousands separator"
            )
            self._doubts.setdefault((column, mark), fault(row, "ambiguous_number", cause))


def _casts(text: pa.Array) -> bool:
    try:
        text[:8].cast(pa.float64())  # A cast that fails is slow, since it goes on to the end.
        text.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def _holds(text: pa.Array, mark: str) -> bool:
    return bool(pc.match_substring(text, mark).true_count)


def _first(mask: pa.Array) -> int:
    return int(pc.indices_nonzero(mask)[0].as_py()) if mask.true_count else -1
