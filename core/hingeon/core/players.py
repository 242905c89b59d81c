"""What is scored as one: single features, and groups."""

from collections.abc import Container, Sequence

from hingeon.core.data.table import Table
from hingeon.core.engines.base import Player
from hingeon.core.errors import RefusalError, listing
from hingeon.core.model.inputs import columns_named
from hingeon.core.options import Options

Groups = dict[str, list[str]]
"""Each group's columns, under the table's own names."""


def stated_groups(features: Sequence[str], table: Table, options: Options) -> Groups:
    """The groups that the request lists."""
    if not isinstance(options.groups, dict):
        return {}
    groups = {
        group: list(dict.fromkeys(columns_named(table, names, "groups")))
        for group, names in options.groups.items()
    }
    known = set(features)
    group_of: dict[str, str] = {}
    for group, columns in groups.items():
        for column in columns:
            if column not in known:
                raise _invalid(f"Group {group!r} holds {column!r}, which the model does not take.")
            if group_of.setdefault(column, group) != group:
                raise _invalid(
                    f"{column!r} is in groups {group_of[column]!r} and {group!r}. "
                    "Put it in one, or run two jobs."
                )
    if clashes := [name for name in groups if name in known and name not in group_of]:
        raise _invalid(f"Group {listing(clashes)} has the name of a feature outside it. Rename it.")
    return groups


def group_name(members: Sequence[str], taken: Container[str]) -> str:
    """A name for a group that was found: "a + b", or "a + b + 5 more"."""
    shown = members if len(members) <= 3 else [*members[:2], f"{len(members) - 2:,} more"]
    name = " + ".join(shown)
    while name in taken:
        name = f"({name})"
    return name


def all_players(features: Sequence[str], groups: Groups) -> dict[str, Player]:
    """Each feature is in exactly one player. A group stands where its first feature does."""
    if not groups:  # Much sooner, for an image's many pixels.
        return dict(zip(features, zip(range(len(features))), strict=True))
    group_of = {column: group for group, columns in groups.items() for column in columns}
    players: dict[str, list[int]] = {}
    for number, column in enumerate(features):
        players.setdefault(group_of.get(column, column), []).append(number)
    return {name: tuple(members) for name, members in players.items()}


def chosen_players(
    players: dict[str, Player], groups: Groups, table: Table, options: Options
) -> dict[str, Player]:
    """Those that `only` names, in the model's order."""
    if options.only is None:
        return players
    # Nobody knows the automatic groups beforehand, so a member's name stands for its group.
    found = groups if options.groups == "auto" else {}
    group_of = {column: group for group, columns in found.items() for column in columns}
    wanted = {
        group_of.get(column, column)
        for name in options.only
        for column in ([name] if name in players else columns_named(table, [name], "only"))
    }
    if unknown := sorted(wanted - players.keys()):
        raise RefusalError(
            "unknown_feature",
            f"`only` names {listing(unknown)}, but the features and groups are {listing(players)}.",
        )
    return {name: player for name, player in players.items() if name in wanted}


def _invalid(detail: str) -> RefusalError:
    return RefusalError("invalid_groups", detail)
