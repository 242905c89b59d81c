"""Remembering costly derived values for as long as their owner lives."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Memo:
    """Values by key. With `most`, the oldest is dropped before another is made."""

    def __init__(self, most: int | None = None) -> None:
        self._most = most
        self._values: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._values:
            if len(self._values) == self._most:
                del self._values[next(iter(self._values))]
            self._values[key] = make()
        return cast(T, self._values[key])
