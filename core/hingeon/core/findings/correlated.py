"""Correlated features, which stand in for each other and so hide each other's importance."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.correlation import MOST_LEVELS, associations, clusters, could_be_levels, cutoff
from hingeon.core.errors import listing
from hingeon.core.findings.categories import categorical
from hingeon.core.findings.unused import unused_features
from hingeon.core.findings.views import names
from hingeon.core.media import companions, input_shape, token_inputs
from hingeon.core.players import Groups, group_name
from hingeon.core.results import Finding
from hingeon.core.study import Study

_FEWEST_ROWS, _MOST_ROWS = 512, 4096
_MOST_VALUES = 2**22
_SURVEYED_VECTORS = 512  # Every job pays for the finding, so it looks at this much at most.
_MOST_FINDINGS = 5
_MOST_SPELLED = 12


def auto_groups(study: Study) -> Groups:
    """What `groups: "auto"` stands for. It depends on the rows alone, and not on the seed."""
    features = np.arange(len(study.features))
    vectors = int(_vector_counts(study).sum())
    what = f"Features to cluster, with each category counted as {MOST_LEVELS}"
    study.limits.enforce("max_clustered_features", vectors, what)
    rows = min(max(_MOST_VALUES // vectors, _FEWEST_ROWS), _MOST_ROWS)
    taken = set(study.features)
    found = (names(study, cluster) for cluster, _ in _clusters(study, features, rows))
    return {group_name(members, taken): members for members in found}


def correlated_features(study: Study) -> Iterator[Finding]:
    if study.options.groups == "auto" or _is_text(study) or _is_picture(study):
        return
    used = np.delete(np.arange(len(study.features)), list(unused_features(study)))
    features = used[np.cumsum(_vector_counts(study)[used]) <= _SURVEYED_VECTORS]
    found = [
        (cluster, strength)
        for cluster, strength in _clusters(study, features, _FEWEST_ROWS)
        if any(_parts(player, cluster) for player in study.players.values())
    ]
    found.sort(key=lambda each: (-len(each[0]), -each[1]))
    for at, (cluster, strength) in enumerate(found[:_MOST_FINDINGS], 1):
        members = names(study, cluster)
        message = (
            f"{listing(members)} are correlated ({strength:.2f} by rank, on average). Each can "
            "stand in for the others, so scored singly they may all look weak, and shuffling one "
            f"makes rows that do not occur. Score them as one, with `groups` {_to_try(members)}."
        )
        if at == _MOST_FINDINGS < len(found):
            message += f" There are {len(found) - at:,} more such sets."
        if len(features) < len(used):
            message += f" Only the first {len(features):,} features in use were compared."
        yield Finding(
            code="correlated_features", severity="note", features=members, message=message
        )


def _is_text(study: Study) -> bool:
    """Padding makes all of a text's last places go together, which says nothing of its words."""
    masks = companions(study)
    return bool(masks) and study.frame.inputs.keys() == {*masks, *token_inputs(study)}


def _is_picture(study: Study) -> bool:
    """Its first pixels always go together, and it has too many to be grouped that way."""
    return input_shape(study) is not None and len(study.features) > _SURVEYED_VECTORS


def _parts(player: Sequence[int], cluster: set[int]) -> bool:
    """Whether the player holds some of the cluster, but not all."""
    return not cluster.isdisjoint(player) and not cluster.issubset(player)


def _to_try(members: list[str]) -> str:
    if len(members) > _MOST_SPELLED:
        return '"auto"'
    return json.dumps({group_name(members, set()): members}, ensure_ascii=False) + ' or "auto"'


def _vector_counts(study: Study) -> Array:
    """For each feature, how many vectors it may take."""
    counts = np.ones(len(study.features), int)
    counts[list(categorical(study))] = MOST_LEVELS
    return counts


def associated(study: Study, features: Array, rows: int = _FEWEST_ROWS) -> tuple[Array, Array]:
    """How strongly these features go together in so many rows, and their order in that matrix."""
    drawn = np.random.default_rng(0).choice(study.rows, min(rows, study.rows), replace=False)
    columns: dict[int, Array] = {}
    for each in study.frame.inputs.values():
        own = np.flatnonzero(np.isin(each.owners, features))
        columns |= dict(zip(each.owners[own], each.values[np.ix_(drawn, own)].T, strict=True))
    nominal = [
        at for at in sorted(categorical(study) & columns.keys()) if could_be_levels(columns[at])
    ]
    numeric = sorted(columns.keys() - nominal)
    numbers = np.array([columns[at] for at in numeric]).reshape(len(numeric), len(drawn))
    return associations(numbers, [columns[at] for at in nominal]), np.array(numeric + nominal)


def _clusters(study: Study, features: Array, rows: int) -> list[tuple[set[int], float]]:
    """The clusters among these features, each with its mean association."""
    matrix, order = associated(study, features, rows)
    found = [
        (set(order[cluster].tolist()), _mean_off_diagonal(matrix[np.ix_(cluster, cluster)]))
        for cluster in clusters(matrix, cutoff(len(order), min(rows, study.rows)))
    ]
    return sorted(found, key=lambda each: min(each[0]))


def _mean_off_diagonal(square: Array) -> float:
    return float((square.sum(dtype=float) - square.trace()) / (square.size - len(square)))
