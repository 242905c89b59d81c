"""What the importances themselves give away. Each finding is made once, for the first result
that shows it, however many scorers and methods ran."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from hingeon.core.errors import listing
from hingeon.core.findings.unused import unused_features
from hingeon.core.results import Finding, Importance, Result
from hingeon.core.scoring.base import Scorer
from hingeon.core.study import Study

_TOP = 5
_DOMINANT_SHARE = 0.8
_NEARLY_PERFECT = 0.95  # Of the way from a constant prediction's score to a perfect one.


@dataclass(frozen=True)
class Ranking:
    """The result of a method that swaps values among rows."""

    result: Result
    scorer: Scorer
    none: float
    """The importance that means no reliance: 0, or 1 for a ratio."""

    @property
    def title(self) -> str:
        return f"{self.result.method} under {self.scorer.name}"

    def doubts(self, importance: Importance) -> bool:
        """Whether the interval reaches down to no reliance."""
        return importance.ci_low is not None and importance.ci_low <= self.none


def of_rankings(
    study: Study, rankings: Sequence[Ranking], baseline: Mapping[str, float]
) -> Iterator[Finding]:
    for found in (
        (_all_zero(study, each) for each in rankings),
        (_dominant_feature(study, each, baseline[each.scorer.name]) for each in rankings),
        (_ranking_uncertain(each) for each in rankings),
    ):
        if finding := next(filter(None, found), None):
            yield finding


def _all_zero(study: Study, ranking: Ranking) -> Finding | None:
    importances, scorer = ranking.result.importances, ranking.scorer
    if any(abs(each.mean - ranking.none) > 1e-14 * ranking.none for each in importances):
        return None
    scored = {feature for player in study.players.values() for feature in player}
    if proved := scored <= unused_features(study):
        cause = "The graph never uses these features."
    elif all(each.movable_share == 0 for each in importances):
        cause = "No stratum holds two different values, so nothing moved. Use wider strata."
    elif scorer.uses == "labels":
        cause = (
            "That scorer sees only the predicted class, which shuffling one feature seldom changes "
            "if a class is rare or features stand in for each other. The model may still rely on "
            f"them. {_finer_scorer(study)}"
        )
    elif scorer.uses == "ranks":
        cause = (
            "That scorer sees only the rows' order, which stays if other features separate the "
            f"classes too. The model may still rely on them. {_finer_scorer(study)}"
        )
    else:
        cause = (
            "The predictions do not move with any one of these features on these rows. Check that "
            "the columns vary and are in the model's units, or score them together with `groups`."
        )
    return Finding(
        code="all_zero",
        severity="note" if proved else "warning",
        message=f"Every importance by {ranking.title} is {ranking.none:g}. {cause}",
    )


def _finer_scorer(study: Study) -> str:
    if study.reading.has_probabilities:
        return "Set `scoring` to neg_brier_score, or use `groups`."
    return "Score them together with `groups`."


def _dominant_feature(study: Study, ranking: Ranking, score: float) -> Finding | None:
    importances, scorer = ranking.result.importances, ranking.scorer
    top, gains = importances[0], [max(each.mean - ranking.none, 0) for each in importances]
    whole = len(importances) == len(study.all_players) >= 3
    if not whole or len(study.players[top.feature]) > 1 or ranking.doubts(top):
        return None
    if not gains[0] > _DOMINANT_SHARE * sum(gains):
        return None
    perfect = 0 if scorer.name.startswith("neg_") else 1
    constant = scorer.score(scorer.truth.constant_prediction())
    suspect = 0 <= perfect - score < (1 - _NEARLY_PERFECT) * (perfect - constant)
    return Finding(
        code="dominant_feature",
        severity="warning" if suspect else "note",
        features=[top.feature],
        message=f"{top.feature!r} holds {gains[0] / sum(gains):.0%} of all importance by "
        f"{ranking.title}{', and the model is nearly perfect' if suspect else ''}. That is a "
        "usual sign of leakage: check that its value is known before the target is, and is not "
        "derived from it.",
    )


def _ranking_uncertain(ranking: Ranking) -> Finding | None:
    """The order of features that may all be unimportant matters only at the very top."""
    pairs = [
        (upper.feature, lower.feature)
        for place, (upper, lower) in enumerate(pairwise(ranking.result.importances[:_TOP]))
        if upper.ci_low is not None and lower.ci_high is not None and upper.ci_low < lower.ci_high
        if upper.mean > ranking.none and (place == 0 or not ranking.doubts(upper))
    ]
    if not pairs:
        return None
    return Finding(
        code="ranking_uncertain",
        severity="note",
        features=list(dict.fromkeys(name for pair in pairs for name in pair)),
        message=f"Near the top of {ranking.title}, the 95% intervals of these neighbours overlap: "
        f"{'; '.join(map(listing, pairs))}. Other rows could rank them the other way. More rows "
        "narrow the intervals; more repeats hardly do.",
    )
