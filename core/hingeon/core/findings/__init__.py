"""The baseline, and what an auditor should know of the model and the data before any method."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from pydantic import FiniteFloat

from hingeon.core.findings import categories, correlated, feeding, fit, identifiers, unused
from hingeon.core.model.prediction import Prediction
from hingeon.core.results import Finding, Record
from hingeon.core.study import Study

_OF_INPUTS: list[Callable[[Study], Iterable[Finding]]] = [
    categories.unknown_category,
    categories.category_codes_suspect,
    feeding.missing_values_not_routed,
    feeding.column_order_suspect,
    identifiers.identifier_like,
    correlated.correlated_features,
    unused.unused_feature,
]
_OF_PREDICTIONS: list[Callable[[Study, Prediction], Iterable[Finding]]] = [
    fit.reference_mismatch,
    fit.label_disagrees,
    fit.clipped_probabilities,
    fit.saturated_ranks,
]


class Survey(Record):
    scores: dict[str, FiniteFloat]
    constant_scores: dict[str, FiniteFloat]
    findings: list[Finding]


def survey(study: Study) -> Survey:
    """Refuses where the model plainly is not being fed right.

    Every row is predicted only if there is something to compare with: for a large network, that
    takes far longer than explaining a few rows.
    """
    findings = [finding for check in _OF_INPUTS for finding in check(study)]
    if study.truth is None and not study.sample.named["reference_prediction"]:
        return Survey(scores={}, constant_scores={}, findings=findings)
    demand = replace(study.demand, labels=study.reading.task == "classification")
    own = study.swapper(demand).own()
    study.require_finite(own, slice(None))
    findings += [finding for check in _OF_PREDICTIONS for finding in check(study, own)]
    scores = {scorer.name: scorer.score(own) for scorer in study.scorers}
    for scorer in study.scorers:
        scorer.require_finite(scores[scorer.name], "for these rows")
    constant = fit.constant_scores(study)
    findings += fit.worse_than_constant(scores, constant)
    return Survey(scores=scores, constant_scores=constant, findings=findings)
