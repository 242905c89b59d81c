"""scikit-learn's scorers by name, computed in float64 for whole stacks of predictions."""

import difflib
from collections.abc import Sequence
from functools import partial

from hingeon.core.errors import RefusalError, listing
from hingeon.core.model.prediction import Reading
from hingeon.core.options import Task
from hingeon.core.scoring import labels, probabilities, ranks, regression
from hingeon.core.scoring.base import Builder, Scorer, Truth, Uses, unsuited
from hingeon.core.scoring.delegated import delegated, scorer_names

_FAMILIES: dict[Uses, dict[str, Builder]] = {
    "values": regression.BUILDERS,
    "probabilities": probabilities.BUILDERS,
    "ranks": ranks.BUILDERS,
    "labels": labels.BUILDERS,
}


def task_of(names: Sequence[str]) -> Task | None:
    """The task that these scorers imply, if they agree. Refuses an unknown name."""
    regressors = {_look_up(name)[0] == "values" for name in names}
    if len(regressors) != 1:
        return None
    return "regression" if regressors.pop() else "classification"


def default_scorer(reading: Reading) -> str:
    if reading.task == "regression":
        return "neg_mean_squared_error"
    return "neg_brier_score" if reading.has_probabilities else "accuracy"


def make_scorer(name: str, reading: Reading, truth: Truth) -> Scorer:
    uses, build = _look_up(name)
    try:
        if (uses == "values") != (reading.task == "regression"):
            raise unsuited(
                f"is not for {reading.task}. Choose another, such as {default_scorer(reading)}; "
                "or, if the model is not what we took it for, set `task`"
            )
        if uses == "probabilities" and not reading.has_probabilities:
            raise unsuited(
                f"needs probabilities, and the model gives only {reading.kind}s. Choose another, "
                "such as accuracy; or, if they are log-odds, set `output_kind` to logit"
            )
        if uses == "ranks" and reading.kind == "label":
            raise unsuited("needs a score for each class, and the model gives only labels")
        return Scorer(name, uses, truth, build(truth))
    except RefusalError as refusal:
        raise RefusalError(refusal.code, f"The scorer {name} {refusal.detail}.") from None


def _look_up(name: str) -> tuple[Uses, Builder]:
    for uses, builders in _FAMILIES.items():
        if name in builders:
            return uses, builders[name]
    known = scorer_names()
    if name not in known:
        near = difflib.get_close_matches(name[:100].lower(), known, cutoff=0.4)
        raise RefusalError(
            "unknown_scorer",
            f"{name!r} is not a scikit-learn scorer. Did you mean {listing(near or known)}?",
        )
    return "labels", partial(delegated, name)
