"""What the model's own predictions give away."""

from collections.abc import Iterator, Mapping

import numpy as np

from hingeon.core.arrays import Array, Floats, maxima
from hingeon.core.engines.base import Demand
from hingeon.core.errors import RefusalError
from hingeon.core.model.prediction import Prediction
from hingeon.core.results import Finding
from hingeon.core.scales import is_link
from hingeon.core.scoring.probabilities import EPSILON, true_class_probability
from hingeon.core.study import Study

_RESIDUE = 1e-5  # A thousand unanimous votes, summed in float32, fall short of 1 by almost this.
_SATURATED = 1e-6  # Nearer than this to 1, float32 has only 17 values.
_MANY_SATURATED = 0.1


def constant_scores(study: Study) -> dict[str, float]:
    """What one prediction for all rows scores, wherever that is defined."""
    if study.truth is None:
        return {}
    constant = study.truth.constant_prediction()
    scores = {scorer.name: scorer.score(constant) for scorer in study.scorers}
    return {name: score for name, score in scores.items() if np.isfinite(score)}


def worse_than_constant(
    scores: Mapping[str, float], constant: Mapping[str, float]
) -> Iterator[Finding]:
    beaten = [
        f"{name} is {scores[name]:.4g} against {trivial:.4g}"
        for name, trivial in constant.items()
        if scores[name] < trivial - 1e-9 * abs(trivial)
        and not name.startswith(("recall", "neg_negative"))  # A constant can top these.
    ]
    if beaten:
        yield Finding(
            code="worse_than_constant",
            severity="warning",
            message=f"The model scores worse than one constant prediction: {'; '.join(beaten)}. "
            "Check the columns' order and units, the target and the classes in `wiring`. "
            "Importances say little about a model that does not predict.",
        )


def label_disagrees(study: Study, own: Prediction) -> Iterator[Finding]:
    if own.reading.label is None or own.reading.output is None:
        return
    of_label = np.take_along_axis(own.values, own.labels[:, None], axis=1)
    if count := int((own.values > of_label + 1e-4).any(axis=1).sum()):
        yield Finding(
            code="label_disagrees",
            severity="note",
            message=f"In {count:,} of {study.rows:,} rows the model's label is not its top-scoring "
            "class. Scorers such as accuracy use the label, as its users would; log loss, Brier "
            "score and AUC use the scores. Choose `scoring` by which of the two is deployed.",
        )


def clipped_probabilities(study: Study, own: Prediction) -> Iterator[Finding]:
    if study.truth is None or not own.reading.has_probabilities:
        return
    logged = study.demand.logged is not None
    given = true_class_probability(study.truth, own, slice(None))
    # Of two classes, the first gets what the second leaves of 1, with all of its rounding.
    binary = own.reading.kind == "probability" and len(own.reading.classes) == 2
    least = np.where(binary & (study.truth.y == 0), _RESIDUE, EPSILON)
    if logged and (count := int((given < least).sum())):
        yield Finding(
            code="clipped_probabilities",
            severity="warning",
            message=f"In {count:,} of {study.rows:,} rows the true class gets probability 0, or "
            f"so little that rounding decides how much. Log loss clips 0 to {EPSILON:.1e}. Its "
            "size then says more about clipping and rounding than about the model, and may differ "
            "from the original model's. Use neg_brier_score.",
        )
    elif logged and (given > 1 - EPSILON).any():
        yield Finding(
            code="clipped_probabilities",
            severity="note",
            message="Some probabilities reach 0 or 1. Where a shuffle gives the true class 0, log "
            f"loss clips it to {EPSILON:.1e}, or takes what rounding left of it. That row weighs "
            "heavily, and not as in the original model. neg_brier_score is steadier.",
        )
    elif own.reading.kind == "probability":
        # Only onnxruntime's own rounding is the model's, so ask it about the extreme rows.
        rows = np.array([own.raw.argmin(), own.raw.argmax()]) // own.reading.width
        raw = study.runtime.predict(study.frame.take(rows), slice(0, 2), Demand()).raw
        if raw.min() < 0 or raw.max() > 1:
            yield Finding(
                code="clipped_probabilities",
                severity="note",
                message=f"Probabilities run from {raw.min():.9g} to {raw.max():.9g}, and were "
                "clipped to [0, 1]. If that is only rounding, nothing need be done.",
            )


def saturated_ranks(study: Study, own: Prediction) -> Iterator[Finding]:
    """Without a link, as in a forest, the original model has the same ties."""
    if study.truth is None or not study.demand.ranks or own.reading.kind != "probability":
        return
    sure = maxima(own.values) > 1 - _SATURATED
    wrong = (true_class_probability(study.truth, own, slice(None))[sure] < 0.5).any()
    if (wrong or sure.mean() > _MANY_SATURATED) and any(map(is_link, study.model.graph.nodes)):
        yield Finding(
            code="clipped_probabilities",
            severity="warning" if wrong else "note",
            message=f"In {sure.sum():,} of {study.rows:,} rows a probability is so near 1 that the "
            "file's rounding decides their order. AUC and average precision describe the file, and "
            "may differ from the original model's. Export its scores before the link, or use "
            "neg_brier_score.",
        )


def reference_mismatch(study: Study, own: Prediction) -> Iterator[Finding]:
    if not study.sample.named["reference_prediction"]:
        return
    if len(rows := np.flatnonzero(_differs_from_reference(study, own))):
        yield Finding(
            code="reference_mismatch",
            severity="warning",
            message=f"In {len(rows):,} of {study.rows:,} rows ({len(rows) / study.rows:.1%}) the "
            f"file does not predict what the original model did, first at "
            f"{study.sample.place(rows[0])}. These numbers describe the file. Check the columns' "
            "order, then the export.",
        )


def _differs_from_reference(study: Study, own: Prediction) -> Array:
    """The reference holds values, labels, each class's score, or the second class's."""
    sample, classes = study.sample, own.reading.classes
    columns = sample.named["reference_prediction"]
    if classes and len(columns) == 1:
        labels = columns[0].positions(classes)[sample.rows]
        if (labels >= 0).all() or len(classes) > 2 or own.reading.output is None:
            return np.asarray(labels != own.labels)
    values = own.values if own.reading.output else np.empty((0, 0))
    if classes and len(columns) == 1:
        values = values[:, 1:]
    if len(columns) != values.shape[1]:
        raise RefusalError(
            "invalid_reference",
            f"`reference_prediction` names {len(columns):,} columns, but the model gives "
            f"{values.shape[1]:,} values a row. Name one for each, or one column of labels.",
        )
    reference = np.column_stack([sample.numbers(column, "reference") for column in columns])
    slack = 1e-3 * reference.std(axis=0) + 1e-5 * np.abs(reference) + _rounding(reference)
    return np.asarray((np.abs(values - reference) > slack).any(axis=1))


def _rounding(values: Floats) -> float:
    """Half of the last decimal place, where the values were saved with few."""
    kept = (places for places in range(7) if np.allclose(values, values.round(places), 1e-7, 0))
    return 0.5 * 10.0 ** -next(kept, 15)
