"""The options that local methods share. Rows are numbered from 0, in the table's order."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, StrictInt

from hingeon.core.methods.base import MethodOptions

RowNumber = Annotated[StrictInt, Field(ge=0, lt=2**63)]
RowNumbers = Annotated[list[RowNumber], Field(min_length=1)]
Count = Annotated[StrictInt, Field(ge=1)]
DatasetId = Annotated[str, Field(pattern=r"^dataset_\w+$")]


class LocalOptions(MethodOptions):
    """For a method that explains single rows."""

    default_rows: ClassVar[int] = 100

    rows: RowNumbers | Count | Literal["all"] | None = None
    """The rows to explain: their numbers from 0, how many to sample, or all. Default: a seeded
    sample, whose size the result states."""


class TokenOptions(LocalOptions):
    """For a method whose features may be tokens."""

    tokens: str | None = None
    """An array of the dataset with the tokens as text, to carry into the result. Default: the
    array named tokens, if there is one."""


class BackgroundOptions(MethodOptions):
    """For a method that fills absent features from other rows."""

    background: RowNumbers | Count | Literal["all"] | DatasetId | None = None
    """The rows that stand in for absent features: their numbers from 0, how many to sample, all,
    or the id of a dataset, which is used whole. Default: a seeded sample of 100."""

    @property
    def default_background(self) -> int | Literal["all"]:
        return 100

    def uploads(self) -> list[str]:
        named = isinstance(self.background, str) and self.background != "all"
        return [*super().uploads(), *([str(self.background)] if named else [])]


class BaselineOptions(MethodOptions):
    """For a method that compares a row with a reference."""

    baseline: Literal["zeros", "mean"] | RowNumber | RowNumbers | DatasetId | None = None
    """The reference: zeros; mean (the mode for categories); a row's number; or several rows, by
    their numbers or a dataset's id, whose answers are averaged. Default: mean for tables, zeros
    for images and embeddings."""

    def uploads(self) -> list[str]:
        named = isinstance(self.baseline, str) and self.baseline not in ("zeros", "mean")
        return [*super().uploads(), *([str(self.baseline)] if named else [])]
