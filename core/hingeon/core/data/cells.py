"""One column's cells, turned into the type that the model wants."""

import math
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingeon.core.arrays import Array, Floats
from hingeon.core.data.numerals import Notation, is_missing
from hingeon.core.data.table import Column
from hingeon.core.errors import RefusalError, listing
from hingeon.core.options import Label

Place = Callable[[int], str]

_EXACT = 2**53  # From here on, float64 skips whole numbers.
_NOTHING = ("None", "nan", "<NA>", "NaT")  # How Python, NumPy and pandas print a gap.
_TRUTH = {"true": "1", "false": "0"}


@dataclass
class Cells(Column):
    """Some rows of a column, as the file holds them: text, or already typed."""

    name: str
    values: pa.Array
    place: Place
    notation: Notation

    def __post_init__(self) -> None:
        self.values = spelled_out(self.values)

    def numbers(self) -> Floats:
        alone = replace(self, notation=self.notation.copy())
        numbers = alone.typed(np.dtype(np.float64))
        alone.notation.settle()
        return numbers.copy()

    def levels(self) -> tuple[Array, list[Label]]:
        codes, words = self._distinct
        values: Sequence[Label | None] = [word or None for word in words]
        numbers = self._values(words)
        # 01 beside 1 shows that these are codes, which reading them as numbers would merge.
        padded = any(word[:1] == "0" and word[1:].isdigit() for word in words)
        if not (padded and len(set(numbers)) < len(numbers)) and all(
            number is not None or is_missing(word)
            for word, number in zip(words, numbers, strict=True)
        ):
            values = numbers
        levels = sorted({value for value in values if value is not None})
        rank: dict[Label | None, int] = {level: at for at, level in enumerate(levels)}
        return np.array([rank.get(value, -1) for value in values], np.intp)[codes], levels

    def positions(self, labels: Sequence[Label]) -> Array:
        codes, words = self._distinct
        return self._match(words, labels)[codes]

    def typed(self, dtype: np.dtype[Any], levels: Sequence[Label] | None = None) -> Array:
        """The cells as `dtype`, as `Block` describes. The caller settles the notation."""
        if levels is not None:
            numbers = self._codes(levels)
            if dtype.kind == "O":
                return np.array(["" if np.isnan(n) else str(int(n)) for n in numbers], object)
        elif dtype.kind == "O":
            codes, words = self._distinct
            return np.array(words, object)[codes]
        elif not _is_numeric(self.values.type):
            numbers = self._parse(whole=dtype.kind != "f")
        else:
            numbers = self.values.to_numpy(zero_copy_only=False)
            if numbers.dtype == object:  # Booleans with gaps.
                numbers = numbers.astype(np.float64)
        return narrow(numbers[:, None], dtype, [self.name], self.place)[:, 0]

    def _text(self) -> pa.Array:
        if pa.types.is_boolean(self.values.type):
            return pc.if_else(self.values, "True", "False")
        values = self.values
        if pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
        try:
            return pc.utf8_trim_whitespace(values.cast(pa.string()))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise RefusalError(
                "unsupported_column",
                f"Column {self.name!r} holds {values.type} values, which are neither numbers nor "
                "text. Give each value a column of its own, or send tensors as .npz.",
            ) from None

    @cached_property
    def _distinct(self) -> tuple[Array, list[str]]:
        """Each row's code and the distinct cells as text, with "" for none."""
        encoded = self._text().fill_null("").dictionary_encode()
        return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()

    def _parse(self, whole: bool) -> Array:
        text = self.notation.plain(self.name, self._text(), self._fault)
        numbers: Array = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
        for row in np.flatnonzero(np.isinf(numbers)).tolist():
            if "inf" not in text[row].as_py().lower():
                raise self._fault(row, "number_out_of_range", "is too large for any number type")
        if whole and np.isfinite(numbers).all() and (np.abs(numbers) >= _EXACT).any():
            return np.array(list(map(Decimal, text.to_pylist())), object)
        return numbers

    def _values(self, words: list[str]) -> list[int | float | None]:
        """The number that each distinct cell stands for, if it is one."""
        spelled = words
        if not _is_numeric(self.values.type) and any("," in word for word in words):
            with suppress(RefusalError):
                notation = self.notation.copy()
                plain = notation.plain(self.name, pa.array(words), self._fault)
                notation.settle()
                spelled = plain.fill_null("").to_pylist()
        return [_number(word) for word in spelled]

    def _match(self, words: list[str], labels: Sequence[Label]) -> Array:
        """Each word's position among `labels`: as written, else by value if only one fits."""
        written = {str(label): at for at, label in enumerate(labels)}
        alike: dict[Label, int] = {}
        for word, at in written.items():
            key = _meaning(word, _number(word))
            alike[key] = -1 if key in alike else at
        found = [
            written[word] if word in written else alike.get(_meaning(word, number), -1)
            for word, number in zip(words, self._values(words), strict=True)
        ]
        return np.array(found, np.intp)

    def _codes(self, levels: Sequence[Label]) -> Array:
        codes, words = self._distinct
        found = self._match(words, levels)
        unlisted = (found < 0) & ~np.array([is_missing(word) for word in words], bool)
        if unlisted.any():
            raise self._fault(
                int(unlisted[codes].argmax()),
                "unknown_category",
                f"is not among the column's levels in `categories`: {listing(levels)}",
            )
        return np.where(found < 0, np.nan, found)[codes]

    def _fault(self, row: int, code: str, cause: str) -> RefusalError:
        cell = str(self._text()[row].as_py())
        shown = cell if len(cell) <= 60 else f"{cell[:60]}…"
        return _refusal(code, self.place(row), self.name, f"{shown!r} {cause}")


def narrow(
    numbers: Array, dtype: np.dtype[Any], names: Sequence[str] | Array, place: Place
) -> Array:
    """Cast (rows, columns) numbers to `dtype`, refusing any that the cast would spoil."""

    def refuse(bad: Array, code: str, cause: str) -> None:
        if bad.any():
            row, column = divmod(int(bad.argmax()), len(names))
            raise _refusal(code, place(row), names[column], cause.format(numbers[row, column]))

    if numbers.dtype == dtype or numbers.dtype == bool:
        return numbers.astype(dtype, copy=False)
    unfit = f"{{}} does not fit the model's {dtype.name} input"
    if dtype.kind not in "iub":
        with np.errstate(over="ignore", invalid="ignore"):
            cast = numbers.astype(np.float64, copy=False).astype(dtype, copy=False)
        if (infinite := np.isinf(cast)).any():
            refuse(infinite & np.isfinite(numbers), "number_out_of_range", unfit)
        return cast
    wanted = f"the model's {dtype.name} input needs a whole number"
    refuse(numbers != numbers, "missing_value", f"the value is missing, but {wanted}")
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if numbers.dtype.kind == "f":
        numbers = numbers.astype(np.float64, copy=False)
    refuse((numbers < low) | (numbers >= high + 1), "number_out_of_range", unfit)
    cast = numbers.astype(dtype)
    refuse(cast != numbers, "not_an_integer", f"{{}} has a fraction, but {wanted}")
    return cast


def spelled_out(column: pa.Array) -> pa.Array:
    """A categorical column's values, not its codes."""
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def from_objects(cells: Sequence[object]) -> pa.Array:
    """A column of Python values, None where missing: typed if they agree, else as text."""
    kinds = set(map(type, cells)) - {type(None)}
    with suppress(OverflowError, pa.ArrowInvalid, UnicodeError):
        if kinds <= {int, float} or kinds in ({bool}, {str}):
            return pa.array(cells)
    words = (
        None
        if type(cell) is not str and str(cell) in _NOTHING
        else str(cell).encode(errors="replace")
        for cell in cells
    )
    return pa.array(words, pa.string())


def _refusal(code: str, place: str, column: str, cause: str) -> RefusalError:
    return RefusalError(code, f"In {place}, column {column!r}: {cause}.")


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)
    )


def _number(word: str) -> int | float | None:
    """The finite number that a plain word spells, as an exact int where whole."""
    try:
        number = float(_TRUTH.get(word.lower(), word))
    except ValueError:
        return None
    if "_" in word or not math.isfinite(number):
        return None
    if not number.is_integer():
        return number
    return int(number) if abs(number) < _EXACT else int(Decimal(word))


def _meaning(word: str, number: int | float | None) -> Label:
    return unicodedata.normalize("NFC", word.strip()) if number is None else number
