"""The caller's own models, each trained without one feature or group, wired to the same rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from hingeon.core.errors import RefusalError, listing
from hingeon.core.findings.feeding import column_order_suspect
from hingeon.core.model.inputs import columns_named
from hingeon.core.model.model import Model
from hingeon.core.results import Finding
from hingeon.core.study import Study


def refitted_players(study: Study, refits: Mapping[str, str]) -> dict[str, str]:
    """The id of the model for each player to score, in the model's order."""
    ids: dict[str, str] = {}
    for given, id_ in refits.items():
        known = given in study.all_players
        name, *more = [given] if known else columns_named(study.sample.table, [given], "refits")
        if more or name not in study.all_players or name in ids:
            raise RefusalError(
                "unknown_feature",
                f"`refits` names {given!r}, but each name must be a different one of the features "
                f"and groups: {listing(study.all_players)}.",
            )
        if not isinstance(study.uploads.get(id_), Model):
            raise RefusalError(
                "invalid_refit", f"`refits` gives {id_!r} for {name!r}, which is not a model's id."
            )
        ids[name] = id_
    if study.options.only and (lacking := [name for name in study.players if name not in ids]):
        raise RefusalError(
            "invalid_refit", f"`only` names {listing(lacking)}, which `refits` has no model for."
        )
    return {name: ids[name] for name in study.players if name in ids}


def refit_scores(study: Study, name: str, id_: str) -> tuple[list[float], bool]:
    """Each scorer's score for the model that was trained without this player, and whether that
    model seems to have been built for other columns."""
    try:
        refit = _wired(study, name, id_)
        return own_scores(refit), any(column_order_suspect(refit))
    except RefusalError as refusal:
        raise RefusalError(
            refusal.code,
            f"The refit without {name!r} must take the model's other columns, in the same order, "
            f"and predict the same target. {refusal.detail}",
        ) from None


def refit_suspect(names: list[str]) -> Iterator[Finding]:
    if names:
        yield Finding(
            code="refit_suspect",
            severity="warning",
            features=names,
            message=f"The refit given for {listing(names)} gets values far from those that it was "
            "built for. Check that it was trained without just that, with the other columns in "
            "the model's order; if not, its importance is too high.",
        )


def own_scores(study: Study) -> list[float]:
    """By onnxruntime for all models alike, so that no engine's rounding counts as a difference."""
    prediction = replace(study.swapper(study.demand), engine=study.runtime).own()
    study.require_finite(prediction, slice(None))
    scores = [scorer.score(prediction) for scorer in study.scorers]
    for scorer, score in zip(study.scorers, scores, strict=True):
        scorer.require_finite(score, "for these rows")
    return scores


def _wired(study: Study, name: str, id_: str) -> Study:
    model, table = study.uploads[id_], study.sample.table
    assert isinstance(model, Model)
    dropped = {study.features[feature] for feature in study.all_players[name]}
    inputs = {
        port: [column for column in feed.columns if column not in dropped]
        for port, feed in study.sample.feeds.items()
        if port in model.inputs
    }
    if len(dropped) == len(study.features):
        raise RefusalError("invalid_refit", "There are none: its group holds every feature.")
    categories = {c: levels for c, levels in study.sample.categories.items() if c not in dropped}
    changes = {
        "features": [column for column in study.features if column not in dropped],
        "inputs": {port: columns for port, columns in inputs.items() if columns},
        "categories": categories,
        "task": study.reading.task,
        "scoring": [scorer.name for scorer in study.scorers],
        "groups": None,
        "only": None,
    }
    return Study(model, table, study.options.model_copy(update=changes), study.limits, {})
