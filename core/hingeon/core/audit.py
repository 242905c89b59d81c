"""An audit in three steps that may run in different processes: plan, run each shard, finish."""

from collections.abc import Mapping, Sequence

import numpy as np

from hingeon.core.arrays import Arrays
from hingeon.core.data.table import Table
from hingeon.core.errors import RefusalError
from hingeon.core.findings import Survey, survey
from hingeon.core.findings.correlated import auto_groups
from hingeon.core.findings.importances import Ranking, of_rankings
from hingeon.core.findings.references import few_reference_rows
from hingeon.core.limits import Limits
from hingeon.core.methods import METHODS
from hingeon.core.methods.base import MethodOptions, Piece, Progress
from hingeon.core.methods.swapping import rankings
from hingeon.core.model.model import Model
from hingeon.core.request import Request
from hingeon.core.results import Estimate, Failure, Finding, Outcome, Record, Result, Wiring
from hingeon.core.study import EngineChoice, Study


class Shard(Record):
    """One task's work: a piece of one method or, with no method, the baseline and findings."""

    method: int | None
    piece: Piece


class Plan(Record):
    """All that the processes of one audit must agree on."""

    wiring: Wiring
    scoring: list[str]
    """The scorers, with the default filled in."""
    engine: EngineChoice
    shards: list[Shard]
    refused: dict[int, Failure]
    """The methods that do not suit this model or data, by their position in the request."""
    estimate: Estimate

    @property
    def seconds(self) -> float:
        return sum(shard.piece.seconds for shard in self.shards)


class Audit:
    """One request about one model and one table.

    Any step may raise `RefusalError`. A `Model` remembers what it has parsed and the last table
    that it read, so a process that keeps both objects makes later audits much sooner.
    """

    def __init__(
        self,
        model: Model,
        table: Table,
        request: Request,
        limits: Limits,
        uploads: Mapping[str, Model | Table] | None = None,
    ) -> None:
        self._request = request
        self._study = Study(model, table, request, limits, uploads or {})

    def plan(self) -> Plan:
        """Choose the engine, and cut the work into shards. The worker count plays no part."""
        study = self._study
        if self._request.groups == "auto":
            study.groups = auto_groups(study)
        engine = study.choose_engine()
        pieces: list[Shard] = []
        refused: dict[int, Failure] = {}
        for at, options in enumerate(self._request.methods):
            try:
                pieces += [Shard(method=at, piece=piece) for piece in self._pieces(options)]
            except RefusalError as refusal:
                refused[at] = _failure(refusal)
        seconds = sum(shard.piece.seconds for shard in pieces)
        baseline = Shard(method=None, piece=Piece(seconds=study.engine.predict_cost * study.rows))
        if not self._request.dry_run:
            study.limits.enforce("max_work_seconds", seconds, "Estimated CPU seconds")
        return Plan(
            wiring=study.wiring,
            scoring=[scorer.name for scorer in study.scorers],
            engine=engine,
            shards=[baseline] if self._request.dry_run else [baseline, *pieces],
            refused=refused,
            estimate=Estimate(
                cpu_seconds=round(seconds, 3), shards=len(pieces), engine=engine.name
            ),
        )

    def run(self, plan: Plan, index: int, progress: Progress) -> Arrays:
        """Run one shard. Its output means something only to `finish`."""
        self._follow(plan)
        shard = plan.shards[index]
        if shard.method is None:
            text = survey(self._study).model_dump_json()
            return {"survey": np.frombuffer(text.encode(), np.uint8)}
        options = self._request.methods[shard.method]
        arrays = METHODS[options.method].run(self._study, options, shard.piece, progress)
        # As they would come from another process: the order of sums follows an array's layout.
        return {name: np.asarray(values, order="C") for name, values in arrays.items()}

    def attempt(self, plan: Plan, index: int, progress: Progress) -> Arrays | Failure:
        """As `run`, but only a refusal of the whole audit is raised."""
        try:
            return self.run(plan, index, progress)
        except RefusalError as refusal:
            if plan.shards[index].method is None:
                raise
            return _failure(refusal)

    def finish(self, plan: Plan, outputs: Sequence[Arrays | Failure]) -> Outcome:
        """Use up the outputs of all shards, in order. A failed shard fails only its own method."""
        self._follow(plan)
        surveyed = outputs[0]
        if isinstance(surveyed, Failure):
            raise RefusalError(surveyed.code, surveyed.detail)
        baseline = Survey.model_validate_json(surveyed["survey"].tobytes())
        methods = () if self._request.dry_run else range(len(self._request.methods))
        said: list[Result | Finding] = []
        ranked: list[Ranking] = []
        for at in methods:
            said += (merged := self._merged(plan, at, outputs))
            ranked += rankings(self._study, self._request.methods[at], merged)
        said += of_rankings(self._study, ranked, baseline.scores)
        said += few_reference_rows(self._study, [self._request.methods[at] for at in methods])
        results = [item for item in said if isinstance(item, Result)]
        findings = [*baseline.findings, *(item for item in said if isinstance(item, Finding))]
        errors = [*(result.error for result in results if result.error), *plan.refused.values()]
        return Outcome(
            wiring=plan.wiring,
            estimate=plan.estimate,
            baseline=baseline.scores,
            constant_baseline=baseline.constant_scores,
            findings=sorted(findings, key=lambda finding: finding.severity != "warning"),
            results=results,
            error=errors[0] if errors else None,
        )

    def complete(self, plan: Plan, progress: Progress) -> Outcome:
        """Run every shard here, then finish."""
        total = plan.seconds or 1.0
        done = seconds = 0.0

        def advance(share: float) -> None:
            progress(min((done + share * seconds) / total, 1.0))

        outputs: list[Arrays | Failure] = []
        for index, shard in enumerate(plan.shards):
            done, seconds = done + seconds, shard.piece.seconds
            outputs.append(self.attempt(plan, index, advance))
        return self.finish(plan, outputs)

    def _follow(self, plan: Plan) -> None:
        self._study.groups = plan.wiring.groups
        self._study.use_engine(plan.engine)

    def _pieces(self, options: MethodOptions) -> list[Piece]:
        method = METHODS[options.method]
        if reason := method.suits(self._study):
            suited = [each.name for each in METHODS.values() if not each.suits(self._study)]
            raise RefusalError(
                "unsuited_method",
                f"{method.name} does not suit this model. {reason} "
                f"These methods do: {', '.join(suited)}.",
            )
        for field in method.needs:
            if getattr(self._request, field) is None:
                raise RefusalError(f"{field}_required", f"{method.name} needs `{field}`.")
        return method.plan(self._study, options)

    def _merged(
        self, plan: Plan, at: int, outputs: Sequence[Arrays | Failure]
    ) -> Sequence[Result | Finding]:
        options = self._request.methods[at]
        method = METHODS[options.method]
        failure = plan.refused.get(at)
        parts: list[tuple[Piece, Arrays]] = []
        for shard, output in zip(plan.shards, outputs, strict=True):
            if shard.method != at:
                continue
            if isinstance(output, Failure):
                failure = failure or output
            else:
                parts.append((shard.piece, output))
        if failure is None:
            try:
                return method.merge(self._study, options, parts)
            except RefusalError as refusal:
                failure = _failure(refusal)
        scorers: Sequence[str | None] = plan.scoring if method.scored else []
        return [
            Result(method=method.name, kind=method.kind, scoring=scoring, error=failure)
            for scoring in scorers or [None]
        ]


def _failure(refusal: RefusalError) -> Failure:
    return Failure(code=refusal.code, detail=refusal.detail)
