"""The fields of a request that every method shares."""

from typing import Annotated, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    StrictBool,
    StrictInt,
)

from hingeon.core.errors import listing

T = TypeVar("T")


def _distinct(items: list[T]) -> list[T]:
    if len(set(items)) < len(items):
        repeated = dict.fromkeys(item for at, item in enumerate(items) if item in items[:at])
        raise ValueError(f"{listing(repeated)} is listed twice")
    return items


Distinct = Annotated[
    list[T], Field(min_length=1, json_schema_extra={"uniqueItems": True}), AfterValidator(_distinct)
]
Label = StrictBool | StrictInt | FiniteFloat | str
Task = Literal["regression", "classification"]
OutputKind = Literal["value", "probability", "logit", "margin"]


def as_list(value: str | list[str] | None) -> list[str]:
    """Read a field that takes one name or several."""
    return [value] if isinstance(value, str) else value or []


class Strict(BaseModel):
    """Frozen, with unknown fields refused and docstrings as the schema's descriptions."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Options(Strict):
    """What to audit, and how to feed and read the model."""

    target: str | Distinct[str] | None = None
    """The label column, or a list for a model with several outputs."""

    scoring: str | Distinct[str] | None = None
    """scikit-learn scorer names. Default: neg_mean_squared_error; neg_brier_score for
    classifiers; accuracy for classifiers without probabilities."""

    n_repeats: int = Field(10, ge=1)
    """How many times each feature is shuffled."""

    seed: int = Field(0, ge=0, lt=2**32)
    """scikit-learn's random_state: the same seed gives the same shuffles."""

    positive_class: Label | None = None
    """The class that binary F1, precision, recall, Jaccard and average precision are about.
    They need it unless the labels are 0/1 or false/true. A binary classifier's SHAP values and
    curves are about it too, and by default about the second class."""

    sample_weight: str | None = None
    """A column of row weights."""

    cluster: str | None = None
    """A column that marks rows which are not independent, such as one customer's. It changes
    intervals and p-values, not importances."""

    groups: dict[str, Distinct[str]] | Literal["auto"] | None = None
    """Columns to score as one, as {"name": [columns]}. Other columns stay single. "auto" groups
    those that are correlated."""

    only: Distinct[str] | None = None
    """Score just these features or groups."""

    max_rows: int | None = Field(None, ge=2)
    """Use a seeded sample of this many rows, for the baseline too."""

    features: Distinct[str] | None = None
    """The columns in the model's order. Default: by input name, else the table's order without
    the columns that other fields name."""

    inputs: dict[str, Distinct[str]] | None = None
    """The columns of each model input, as {"input name": [columns]}."""

    categories: dict[str, Distinct[Label]] | None = None
    """For models that want category codes, {"column": [levels]}: a level's code is its position."""

    task: Task | None = None
    """What the model does. Inferred unless ambiguous."""

    output: str | None = None
    """The model output to score. Inferred unless ambiguous."""

    output_kind: OutputKind | None = None
    """What that output holds. Inferred unless ambiguous."""

    classes: Distinct[Label] | None = None
    """The labels in the order of the output's columns. Inferred unless ambiguous."""

    reference_prediction: str | Distinct[str] | None = None
    """Column(s) of the original model's predictions, to check the export against."""

    encoding: str | None = None
    """A text table's encoding. Default: UTF-8, UTF-16 or cp1252, whichever fits."""

    engine: Literal["auto", "onnxruntime"] = "auto"
    """onnxruntime runs every prediction through the runtime; auto uses the model's structure."""

    dry_run: bool = False
    """Give only the wiring, the baseline, the findings and a cost estimate."""

    def strata(self) -> list[str]:
        """The columns by which methods sort rows into strata."""
        return []
