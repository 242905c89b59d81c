"""Work out what a model's outputs mean, from its graph, a probe run and the target.

Where two readings are plausible, this refuses and names the field that settles it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hingeon.core.arrays import Array, Arrays
from hingeon.core.data.table import Column
from hingeon.core.errors import RefusalError, listing
from hingeon.core.model.graph import CARRIERS, attribute
from hingeon.core.model.model import Model
from hingeon.core.model.prediction import Reading
from hingeon.core.model.simplify import CLASSIFIERS
from hingeon.core.options import Label, Options, OutputKind, Task
from hingeon.core.results import Source

_REGRESSORS = {"LinearRegressor", "SVMRegressor", "TreeEnsembleRegressor"}
_KEEP_MEANING = CARRIERS | {"DequantizeLinear", "QuantizeLinear"}


@dataclass
class Evidence:
    """What is known about the outputs, and where each conclusion came from."""

    model: Model
    probed: Arrays
    options: Options
    targets: Sequence[Column]
    scorers_task: Task | None
    sources: dict[str, Source] = field(default_factory=dict)

    def reading(self) -> Reading:
        output, label = self._outputs()
        task = self._task(output, label)
        if task == "regression":
            return self._regression(output or label)
        if len(self.targets) > 1:
            raise RefusalError(
                "unsupported_model",
                "A classifier is scored against one target column. To score each output as a "
                "number, set `task` to regression.",
            )
        return self._classification(output, label)

    def _outputs(self) -> tuple[str | None, str | None]:
        """The output with values or scores, and the one with labels."""
        labels = [
            name
            for name, values in self.probed.items()
            if values.shape[1] == 1
            and (name in self.model.class_indices or values.dtype.kind != "f")
        ]
        scores = [n for n, v in self.probed.items() if n not in labels and v.dtype.kind != "O"]
        scores = [name for name in scores if self.probed[name].dtype.kind == "f"] or scores
        chosen = self.options.output
        self.sources["output"] = "read" if chosen is None else "supplied"
        if chosen in labels:
            return None, chosen
        if chosen is not None and chosen not in scores:
            raise RefusalError(
                "unknown_output",
                f"`output` is {chosen!r}, but the model's outputs are {listing(scores + labels)}.",
            )
        if chosen is None and len(scores or labels) != 1:
            raise RefusalError(
                "ambiguous_output" if scores or labels else "unsupported_model",
                f"The model gives {listing(scores or labels)}. Name the one to score with `output`."
                if scores or labels
                else "None of the model's outputs holds a number or a label for each row.",
            )
        return chosen or next(iter(scores), None), labels[0] if len(labels) == 1 else None

    def _last_step(self, output: str | None) -> str:
        """The operator that made an output, or the link inside that operator."""
        node = self.model.graph.origin(output, _KEEP_MEANING) if output else None
        if node is None:
            return ""
        inner = {"LOGISTIC": "Sigmoid", "SOFTMAX": "Softmax"}
        return inner.get(attribute(node, "post_transform"), node.op_type)

    def _task(self, output: str | None, label: str | None) -> Task:
        options = self.options
        self.sources["task"] = "supplied"
        if options.task:
            return options.task
        self.sources["task"] = "read"
        if self.model.classes or label in self.model.class_indices:
            return "classification"
        self.sources["task"] = "inferred"
        if options.output_kind:
            return "regression" if options.output_kind == "value" else "classification"
        if options.classes or options.positive_class is not None:
            return "classification"
        last = self._last_step(output)
        if last in _REGRESSORS:
            self.sources["task"] = "read"
            return "regression"
        if self.scorers_task:
            return self.scorers_task
        if output is None or (label and len(self.targets) < 2):
            return "classification"
        width = self.probed[output].shape[1]
        if not self.targets:
            return "classification" if last in ("Sigmoid", "Softmax") else "regression"
        if width > 1 and len(self.targets) == 1:
            return "classification"
        if any(map(_has_many_values, self.targets)):
            return "regression"
        if last == "Sigmoid" and width == 1:
            return "classification"
        raise RefusalError(
            "ambiguous_task",
            f"The target has only two values, and output {output!r} may be a classifier's logit "
            "or a regressor's value. Set `task` to classification or regression.",
        )

    def _regression(self, output: str | None) -> Reading:
        assert output is not None
        values, options = self.probed[output], self.options
        for name in ("classes", "positive_class", "output_kind"):
            if getattr(options, name) not in (None, "value"):
                raise RefusalError(
                    "conflicting_options", f"This `{name}` is for classifiers, not for regression."
                )
        if values.dtype.kind == "O" or output in self.model.class_indices:
            raise RefusalError(
                "conflicting_options",
                f"Output {output!r} holds labels, so `task` is not regression.",
            )
        if self.targets and len(self.targets) != values.shape[1]:
            raise RefusalError(
                "wrong_target_count",
                f"Output {output!r} has {values.shape[1]:,} values a row, but `target` names "
                f"{len(self.targets):,}. Give one target column for each, in the output's order.",
            )
        self.sources["output_kind"] = "supplied" if options.output_kind else "inferred"
        return Reading("regression", "value", output, values.shape[1])

    def _classification(self, output: str | None, label: str | None) -> Reading:
        if output and label and not self._one_score_per_class(output):
            output = None
        width = self.probed[output].shape[1] if output else 0
        by_value = label is not None and label not in self.model.class_indices
        said = self.probed[label][:, 0] if label and by_value else None
        native = self.model.classes or self._labels_seen(said)
        classes = self._classes(native, max(width, 2) if output else None)
        reading = Reading(
            task="classification",
            kind=self._kind(output, label) if output else "label",
            output=output,
            width=width,
            classes=tuple(classes),
            label=label,
            label_values=tuple(native or classes) if by_value else None,
        )
        if output and label and len(classes) == 2 and reading.kind != "probability":
            second = reading.positions(self.probed[label][:, 0]) == 1
            scores = self.probed[output]
            margin = scores[:, -1] - (scores[:, 0] if width == 2 else 0)
            return replace(reading, flipped=bool(np.mean((margin > 0) == second) < 0.5))
        return reading

    def _one_score_per_class(self, output: str) -> bool:
        """Not so for a multiclass SVM without probabilities, which scores pairs of classes."""
        count, width = len(self.model.classes or ()), self.probed[output].shape[1]
        node = self.model.graph.origin(output)
        if count > 2 and node and attribute(node, "vectors_per_class") is not None:
            return len(attribute(node, "prob_a", ())) > 0
        return count in (0, max(width, 2))

    def _labels_seen(self, said: Array | None) -> list[Label] | None:
        """For a label output whose classes the graph does not list: all that are met, sorted."""
        if said is None or self.options.classes:
            return None
        seen: list[Label] = np.unique(said).tolist()
        for target in self.targets:
            codes, levels = target.levels()
            others = np.unique(codes[(target.positions(seen) < 0) & (codes >= 0)])
            alike = [
                levels[c] for c in others if isinstance(levels[c], str) == (said.dtype == object)
            ]
            seen = sorted([*seen, *alike])
        return seen

    def _classes(self, native: list[Label] | None, count: int | None) -> list[Label]:
        given = self.options.classes
        self.sources["classes"] = (
            "supplied" if given else "read" if self.model.classes else "inferred"
        )
        classes = given or native
        if classes is None:
            levels = self.targets[0].levels()[1] if self.targets else []
            count = count or max([2, *(n + 1 for n in levels if isinstance(n, int) and n < 2**16)])
            classes = list(range(count))
            if any(isinstance(level, str) or level not in classes for level in levels):
                raise RefusalError(
                    "ambiguous_classes",
                    f"The model scores {count:,} classes and does not name them, and the target "
                    f"holds {listing(levels)}. List the labels in the model's order with `classes`"
                    "; or, for a regressor, give one `target` column for each output.",
                )
        expected = count or len(native or classes)
        if len(classes) != expected or expected < 2:
            raise RefusalError(
                "ambiguous_classes",
                f"The model scores {max(expected, 2):,} classes, but the labels are "
                f"{listing(classes)}. List one for each, in the model's order, with `classes`.",
            )
        if given and native and given != native and set(given) == set(native):
            raise RefusalError(
                "conflicting_options",
                f"The model names its classes in the order {listing(native)}. Leave `classes` out.",
            )
        return classes

    def _kind(self, output: str, label: str | None) -> OutputKind:
        scores = self.probed[output].astype(np.float64)
        scores = scores[np.isfinite(scores).all(axis=1)]
        last = self._last_step(output)
        slack = 0.05 if last in ("Sigmoid", "Softmax") else 2e-3  # Quantized links are coarse.
        in_range = bool(((scores > -slack) & (scores < 1 + slack)).all())
        lone = scores.shape[1] == 1
        probable = in_range and (lone or bool((abs(scores.sum(axis=1) - 1) < slack).all()))
        given = self.options.output_kind
        self.sources["output_kind"] = "supplied" if given else "inferred"
        if given == "value" or (given == "probability" and not probable):
            raise RefusalError(
                "conflicting_options",
                f"`output_kind` cannot be {given}: output {output!r} scores classes with values "
                f"from {scores.min(initial=np.inf):.3g} to {scores.max(initial=-np.inf):.3g}"
                f"{'' if probable else ' that are not probabilities'}. Use logit or margin.",
            )
        if given:
            return given
        if probable and (not lone or last == "Sigmoid"):
            return "probability"
        if last in CLASSIFIERS or last == "Sigmoid" or self.model.classes:
            return "margin"
        if in_range or last in _REGRESSORS or last in ("Tanh", "TreeEnsemble"):
            raise RefusalError(
                "ambiguous_output_kind",
                f"Output {output!r} may hold probabilities, logits or margins. "
                "Say which with `output_kind`.",
            )
        return "margin" if label and label not in self.model.class_indices else "logit"


def _has_many_values(target: Column) -> bool:
    """More than two. Numbers go first, since spelling out each as a level costs microseconds."""
    try:
        numbers = target.numbers()
    except RefusalError:
        return len(target.levels()[1]) > 2
    return len(np.unique(numbers[~np.isnan(numbers)])) > 2
