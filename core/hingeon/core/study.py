"""A model wired to its data: all that a method works with."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from hingeon.core.arrays import Arrays
from hingeon.core.data.table import Table
from hingeon.core.engines.base import Demand, Engine, Player
from hingeon.core.engines.blocks import Swapper
from hingeon.core.engines.briefs import BriefEngine, brief_engine
from hingeon.core.engines.cut import CutEngine
from hingeon.core.engines.runtime import RuntimeEngine
from hingeon.core.engines.selection import fast_engine, pays
from hingeon.core.engines.trials import Trial
from hingeon.core.errors import RefusalError, listing
from hingeon.core.limits import Limits
from hingeon.core.memo import Memo
from hingeon.core.model.lineage import Lineage
from hingeon.core.model.model import Model
from hingeon.core.model.outputs import Evidence
from hingeon.core.model.prediction import BRIEF, Prediction, Reading
from hingeon.core.model.runner import Runner, probe
from hingeon.core.options import Options, as_list
from hingeon.core.players import all_players, chosen_players, stated_groups
from hingeon.core.results import MOST_LISTED, Record, Wiring
from hingeon.core.sample import Sample, read_sample
from hingeon.core.scoring import default_scorer, make_scorer, task_of
from hingeon.core.scoring.probabilities import LOGARITHMIC

_PROBE_ROWS, _PROBE_IMAGES = 64, 16
_IMAGE_VALUES = 2**15  # With so many in a row, each prediction takes long.


class EngineChoice(Record):
    """Fixed once for a whole audit, since engines differ in their last digits."""

    name: str
    note: str | None = None
    brief: bool = False
    """Whether scorers get its predictions in brief."""


class Study:
    """Making one reads the table and probes the model, alike in every process."""

    def __init__(
        self,
        model: Model,
        table: Table,
        options: Options,
        limits: Limits,
        uploads: Mapping[str, Model | Table],
    ) -> None:
        self.model, self.options, self.limits, self.uploads = model, options, limits, uploads
        self.memo = Memo()
        """For what a method's shards have in common."""
        limits.enforce("max_repeats", options.n_repeats, "Repeats")
        scoring = as_list(options.scoring)
        implied_task = task_of(scoring)

        self.sample = sample = read_sample(model, table, options)
        self.frame = frame = sample.frame
        self.rows = len(frame)
        self.features = [column for feed in sample.feeds.values() for column in feed.columns]
        self.groups = stated_groups(self.features, table, options)
        """Automatic groups are found once, for the plan, and set here before players are read."""

        runner, probed = frame.memo.get((probe, model), lambda: self._probe(model))
        self.probed = probed
        """The outputs for a few evenly spread rows."""
        self._evidence = Evidence(model, probed, options, sample.named["target"], implied_task)
        self.reading = reading = self._evidence.reading()
        self.truth = truth = sample.truth(reading, options.positive_class)
        if scoring and truth is None:
            raise RefusalError("target_required", "`scoring` needs a `target` to score against.")
        names = scoring or [default_scorer(reading)]
        self.scorers = [make_scorer(name, reading, truth) for name in names] if truth else []
        self.demand = Demand(
            labels=any(scorer.uses == "labels" for scorer in self.scorers),
            logged=truth.y if truth and not LOGARITHMIC.isdisjoint(names) else None,
            ranks=any(scorer.uses == "ranks" for scorer in self.scorers),
        )
        self.runtime = RuntimeEngine(runner, reading, frame)
        self.use_engine(EngineChoice(name=self.runtime.name))

    @cached_property
    def all_players(self) -> dict[str, Player]:
        return all_players(self.features, self.groups)

    @cached_property
    def players(self) -> dict[str, Player]:
        """Those to score."""
        return chosen_players(self.all_players, self.groups, self.sample.table, self.options)

    @property
    def task_is_guessed(self) -> bool:
        """With no target, a classifier's logits look just like a regressor's several outputs."""
        return self.truth is None and self._evidence.sources["task"] == "inferred"

    @cached_property
    def lineage(self) -> Lineage:
        alone = not any(isinstance(each, Table) for each in self.uploads.values())
        return Lineage.of(self.model, self.sample.feeds, self.sample.whole if alone else None)

    @cached_property
    def fast_engine(self) -> CutEngine | None:
        """The engine that the graph's structure offers, checked or not."""
        return fast_engine(self.runtime, self.lineage)

    def choose_engine(self) -> EngineChoice:
        """Use the fastest engine that agrees with onnxruntime on this data."""
        if self.options.engine == "auto" and (fast := self.fast_engine):
            players = list(self.players.values())
            if not pays(fast, self.runtime, self.frame, players, self.options.n_repeats):
                return self.engine_choice
            trial = Trial(self.runtime, self.frame, players, self.demand)
            if gap := trial.disagreement(fast):
                note = f"The {fast.name} engine gave way to onnxruntime. {gap}"
                self.use_engine(EngineChoice(name=self.runtime.name, note=note))
            else:
                brief = self._brief_engine()
                self.use_engine(
                    EngineChoice(name=fast.name, brief=bool(brief and trial.passes(brief)))
                )
        return self.engine_choice

    def use_engine(self, choice: EngineChoice) -> None:
        fast = self.fast_engine if choice.name != self.runtime.name else None
        self.engine: Engine = fast or self.runtime
        self.scoring_engine: Engine = (
            self._brief_engine() if choice.brief else None
        ) or self.engine
        """The same, where predictions go to the scorers and nowhere else."""
        self.engine_choice = choice

    def _brief_engine(self) -> BriefEngine | None:
        engine, uses = self.fast_engine, {scorer.uses for scorer in self.scorers}
        if not engine or not self.truth or len(self.truth.classes) <= 2 or "ranks" in uses:
            return None
        return brief_engine(engine, self.demand, self.truth.y if "probabilities" in uses else None)

    def with_model(self, model: Model) -> "Study":
        """The same rows and players under a part of the model, whose one output is read as is."""
        other = copy(self)
        for derived in ("lineage", "fast_engine"):
            vars(other).pop(derived, None)
        runner, probed = self._probe(model)
        if len(probed) != 1:
            raise RefusalError("unsupported_model", "This part of the model ignores its inputs.")
        [(output, values)] = probed.items()
        other.model, other.memo, other.probed = model, Memo(), probed
        other.reading = Reading("regression", "value", output, values.shape[1])
        other.truth, other.scorers, other.demand = None, [], Demand()
        other.runtime = RuntimeEngine(runner, other.reading, self.frame)
        other.use_engine(EngineChoice(name=other.runtime.name, note=self.engine_choice.note))
        if self.engine is not self.runtime:
            other.choose_engine()
        return other

    def _probe(self, model: Model) -> tuple[Runner, Arrays]:
        rows = self.frame.sample(_PROBE_ROWS if self.frame.width < _IMAGE_VALUES else _PROBE_IMAGES)
        return probe(model, self.sample.feeds, self.frame.tensors(rows))

    def swapper(self, demand: Demand) -> Swapper:
        """Asks the engine about this study's rows."""
        return Swapper(self.engine, self.frame, demand, self.reading.width or 1, len(self.players))

    def scoring_swapper(self) -> Swapper:
        """Its predictions are good for this study's scorers, and for nothing else."""
        swapper = replace(self.swapper(self.demand), engine=self.scoring_engine)
        width = len(BRIEF) if any(scorer.uses != "labels" for scorer in self.scorers) else 1
        return replace(swapper, width=width) if self.engine_choice.brief else swapper

    def require_finite(self, prediction: Prediction, rows: slice) -> None:
        """Refuse (rows,) predictions with NaN in them: their labels mean nothing either."""
        if (where := prediction.first_not_finite()) is None:
            return
        row = (rows.start or 0) + where[0]
        raise self.not_finite_error(row)

    def not_finite_error(self, row: int, sample: Sample | None = None) -> RefusalError:
        sample = sample or self.sample
        gaps = [
            self.features[feature]
            for columns in sample.frame.inputs.values()
            if columns.values.dtype.kind == "f"
            for feature in columns.owners[~np.isfinite(columns.values[row])]
        ]
        cause = f", where {listing(gaps)} is missing or infinite" if gaps else ""
        return RefusalError(
            "non_finite_prediction",
            f"The model has no finite prediction for {sample.place(row)}{cause}. Nothing is "
            "imputed here: fill in or remove such rows, or export the model with its imputer.",
        )

    @property
    def wiring(self) -> Wiring:
        reading, sample, runner = self.reading, self.sample, self.runtime.runner
        used = {*self.features, *(c.name for columns in sample.named.values() for c in columns)}
        sources = self._evidence.sources | {
            "features": sample.feeds_source,
            "inputs": sample.feeds_source,
            "groups": "inferred" if self.options.groups == "auto" else "supplied",
            "link": self._evidence.sources.get("output_kind", "read"),
            "label_output": "read",
            "batch_size": "inferred" if runner.rows_interact else "read",
        }
        if self.options.groups is None:
            del sources["groups"]
        shapes = {name: [n for n in feed.shape if n != -1] for name, feed in sample.feeds.items()}
        inputs = {
            name: _in_brief(sample.table, feed.columns, shapes[name])
            for name, feed in sample.feeds.items()
        }
        return Wiring(
            task=reading.task,
            rows=self.rows,
            features=[column for columns in inputs.values() for column in columns],
            inputs=inputs,
            shapes=shapes,
            groups=self.groups,
            ignored_columns=[name for name in sample.table.names if name not in used],
            output=reading.output or reading.label or "",
            output_kind=reading.kind,
            link=reading.link,
            classes=list(reading.classes) or None,
            label_output=reading.label,
            batch_size=runner.batch,
            sources=sources,
        )


def _in_brief(table: Table, columns: Sequence[str], shape: list[int]) -> list[str]:
    """A large array that fills an input as it is goes by its own name."""
    if len(columns) > MOST_LISTED:
        for name, elements in table.arrays.items():
            if list(table.shapes[name]) == shape and tuple(elements) == tuple(columns):
                return [name]
    return list(columns)
