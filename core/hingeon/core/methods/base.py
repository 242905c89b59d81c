"""What a method is: an options model, and three functions that plan, run and merge its shards."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Literal, TypeVar

from pydantic import Field

from hingeon.core.arrays import Arrays
from hingeon.core.options import Strict
from hingeon.core.results import Finding, Record, Result

if TYPE_CHECKING:
    from hingeon.core.study import Study

Progress = Callable[[float], None]
"""Told the share of the work at hand that is done, from 0 to 1."""


class MethodOptions(Strict):
    """One method's own options. Subclasses narrow `method` to their name."""

    method: str

    def strata(self) -> list[str]:
        """The columns by which these options sort rows into strata."""
        return []

    def uploads(self) -> list[str]:
        """The ids of further models and datasets that these options name."""
        return []


class Piece(Record):
    """A part of a method's work that can run by itself, in any process."""

    seconds: float
    """Expected CPU time. It weighs progress and never changes a number."""
    spans: dict[str, tuple[int, int]] = Field(default_factory=dict)
    """The piece's start and stop along each axis that the method cuts."""
    values: int = 0
    """How many numbers it gives, where those are many."""

    def span(self, axis: str) -> slice:
        return slice(*self.spans[axis])


Chosen = TypeVar("Chosen", bound=MethodOptions)


@dataclass(frozen=True)
class Method(Generic[Chosen]):
    """A registry entry. The options' docstring is the method's public description."""

    options: type[Chosen]
    plan: Callable[["Study", Chosen], list[Piece]]
    """Refuse what the method cannot do, or cut the work into pieces."""
    run: Callable[["Study", Chosen, Piece, Progress], Arrays]
    merge: Callable[["Study", Chosen, Sequence[tuple[Piece, Arrays]]], Sequence[Result | Finding]]
    kind: Literal["global", "local", "curve"] = "global"
    needs: tuple[str, ...] = ()
    """The request fields that must be given."""
    scored: bool = False
    """Whether there is one result per scorer."""
    suits: Callable[["Study"], str | None] = lambda _: None
    """Why the method does not suit this model, as a sentence, or None if it does. It is also
    asked when another method is refused, so it must be quick and must not raise."""

    @property
    def name(self) -> str:
        return str(self.options.model_fields["method"].default)
