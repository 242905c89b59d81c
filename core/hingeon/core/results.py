"""What an audit reports."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, InstanceOf
from pydantic.json_schema import SkipJsonSchema

from hingeon.core.bulk import Bulk
from hingeon.core.finding_codes import FindingCode
from hingeon.core.options import Label, OutputKind, Task

Source = Literal["read", "inferred", "supplied"]
MOST_LISTED = 10_000
"""With more features than this, as an image has, a job's body does not list them all."""


class Record(BaseModel):
    """Frozen, with docstrings as the schema's descriptions."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Failure(Record):
    """Why a method, or a whole audit, gave no numbers."""

    code: str
    detail: str


class Finding(Record):
    """Something to know before signing off on the numbers."""

    code: FindingCode
    severity: Literal["warning", "note"]
    """A warning means that the numbers may mislead."""
    message: str
    features: list[str] = []


class Importance(Record):
    """How much the model relies on one feature or group. Higher means more."""

    feature: str
    mean: FiniteFloat
    std: FiniteFloat | None = None
    """Over repeats, with ddof 0."""
    standard_error: FiniteFloat | None = None
    """The error that a method's own sampling leaves in `mean`, for these rows."""
    ci_low: FiniteFloat | None = None
    ci_high: FiniteFloat | None = None
    p_value: FiniteFloat | None = None
    q_value: FiniteFloat | None = None
    movable_share: FiniteFloat | None = None
    """The share of rows that a shuffle within strata can give another value."""
    coefficient: FiniteFloat | None = None
    """With its sign, for a single number and a single output."""
    coefficients: list[FiniteFloat] | None = None
    """The same for each of several outputs or classes."""
    repeats: list[FiniteFloat] | None = None
    """Each repeat's value. Only in the full result."""


class Interaction(Record):
    """How much two features do together that they do not do apart."""

    features: tuple[str, str]
    mean: FiniteFloat
    """The mean absolute size of their joint term."""


class Result(Record):
    """One method's answer under one scorer."""

    method: str
    kind: Literal["global", "local", "curve"] = "global"
    scoring: str | None = None
    engine: str | None = None
    engine_note: str | None = None
    """Why a faster engine gave way, if one did."""
    measured: str | None = None
    """What the numbers are, in a sentence."""
    importances: list[Importance] = []
    """Sorted by mean, largest first. For a local method, mean absolute values: of over 10,000
    features, the first 100."""
    neutral: FiniteFloat = 0.0
    """The importance of a feature that does not matter: 0, or 1 for a ratio."""
    scale: Literal["margin", "output"] | None = None
    """Whether the values are in units of the model's output, or of the margin before its link."""
    algorithm: str | None = None
    """The algorithm that ran, for a method that has several."""
    row_count: int | None = None
    """How many rows were explained."""
    background_size: int | None = None
    """How many rows stood in for absent features."""
    r2: FiniteFloat | None = None
    """How well the fit behind `coefficients` does, on the rows that it was made from."""
    additivity_error: FiniteFloat | None = None
    """The largest gap between a row's base value plus its values, and its prediction."""
    strongest_pairs: list[Interaction] | None = None
    """For interactions: the largest, first to last."""
    bulk: SkipJsonSchema[InstanceOf[Bulk] | None] = Field(None, exclude=True, repr=False)
    error: Failure | None = None


class Wiring(Record):
    """How the model was fed and read."""

    task: Task
    rows: int
    features: list[str]
    """The table's columns, in the model's order. An array of over 10,000 stands for its own."""
    inputs: dict[str, list[str]]
    """The columns that fill each model input."""
    shapes: dict[str, list[int]] = {}
    """The shape that one row's columns take in each input."""
    groups: dict[str, list[str]] = {}
    """The columns that are scored as one."""
    ignored_columns: list[str]
    output: str
    output_kind: OutputKind | Literal["label"]
    link: Literal["identity", "sigmoid", "softmax"]
    """What is applied to the output before scoring."""
    classes: list[Label] | None
    """The labels in the order of the output's columns."""
    label_output: str | None
    """The output that names the predicted class. Without one, the top score does."""
    batch_size: int | None
    """How many rows each run of the model gets, where that is fixed."""
    sources: dict[str, Source]
    """For each choice above: read from the file, inferred, or supplied in the request."""


class Estimate(Record):
    """What the methods are expected to cost."""

    cpu_seconds: float
    shards: int
    engine: str


class Outcome(Record):
    """A finished audit."""

    wiring: Wiring
    estimate: Estimate
    baseline: dict[str, FiniteFloat] = {}
    """Each scorer's value before anything is shuffled."""
    constant_baseline: dict[str, FiniteFloat] = {}
    """The same for one constant prediction: the target's mean, or its classes' shares. A scorer
    that is not defined for a constant is left out."""
    findings: list[Finding] = []
    results: list[Result] = []
    """One per method and scorer, in request order."""
    error: Failure | None = None
    """The first failure, if there was any. The other results stand."""


class TensorDescription(Record):
    """A model input or output, as the file declares it."""

    name: str
    type: str
    shape: list[int | str | None] | None


class TableDescription(Record):
    """What a table's header says."""

    columns: list[str]
    """The names that a request may use. An array of a tensor file counts as one."""


class ModelDescription(Record):
    """What a model file says of itself."""

    inputs: list[TensorDescription]
    outputs: list[TensorDescription]
    classes: list[Label] | None
    producer: str
    opsets: dict[str, int]
    operators: dict[str, int]
    """How often each operator occurs."""
