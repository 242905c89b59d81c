"""What the service answers, as typed objects."""

from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from hingeon.core.results import Estimate, Failure, Finding, Record, Result, Wiring

if TYPE_CHECKING:
    from pandas import DataFrame

Status = Literal["queued", "running", "succeeded", "failed", "canceled"]


class ProblemError(Exception):
    """The service's problem. `code` is stable, and `detail` names the cause and the fix.

    `status` is the HTTP status, if an answer carried the problem. `job` is the job that did not
    succeed, if there is one; the results of its other methods are still readable.
    """

    def __init__(
        self, code: str, detail: str, status: int | None = None, job: "Job | None" = None
    ) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
        self.status = status
        self.job = job

    def __str__(self) -> str:
        return self.detail


class JobFinding(Finding):
    """A finding, perhaps of a kind that only a newer service knows."""

    code: str  # type: ignore[assignment]


class JobBrief(Record):
    """A job without its results."""

    id: str
    status: Status
    progress: float
    error: Failure | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    model_name: str
    dataset_name: str
    request: dict[str, Any]
    """With every default filled in."""


class Job(JobBrief):
    """A job as it stood when it was read."""

    wiring: Wiring | None
    estimate: Estimate | None
    provenance: dict[str, Any]
    baseline: dict[str, float]
    constant_baseline: dict[str, float]
    findings: list[JobFinding]
    results: list[Result]
    """One for each method and scorer, in request order."""

    def importances(self, n: int = 0) -> "DataFrame":
        """Result `n` by feature, largest first, with the figures that its method gives."""
        import pandas as pd

        if n >= len(self.results):
            detail = f"This job ({self.status}) has {len(self.results)} result(s), numbered from 0."
            raise ProblemError("result_not_found", detail, job=self)
        if failure := self.results[n].error:
            raise ProblemError(failure.code, failure.detail, job=self)
        lines = [each.model_dump(exclude_none=True) for each in self.results[n].importances]
        return pd.DataFrame(lines or {"feature": [], "mean": []}).set_index("feature")
