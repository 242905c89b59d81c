"""What is scored as one: single features, and the request's groups."""

from collections.abc import Sequence

from hingeon.core.data.table import Table
from hingeon.core.engines.base import Player
from hingeon.core.errors import RefusalError, listing
from hingeon.core.model.inputs import columns_named
from hingeon.core.options import Options


def all_players(features: Sequence[str], table: Table, options: Options) -> dict[str, Player]:
    """Each feature is in exactly one player. A group stands where its first feature does."""
    numbers = {name: at for at, name in enumerate(features)}
    group_of: dict[str, str] = {}
    for group, names in (options.groups or {}).items():
        for column in columns_named(table, names, "groups"):
            if column not in numbers:
                raise _invalid(f"Group {group!r} holds {column!r}, which the model does not take.")
            if group_of.setdefault(column, group) != group:
                raise _invalid(
                    f"{column!r} is in groups {group_of[column]!r} and {group!r}. "
                    "Put it in one, or run two jobs."
                )
    if clashes := [name for name in options.groups or {} if name in numbers.keys() - group_of]:
        raise _invalid(f"Group {listing(clashes)} has the name of a feature outside it. Rename it.")
    players: dict[str, list[int]] = {}
    for column, number in numbers.items():
        players.setdefault(group_of.get(column, column), []).append(number)
    return {name: tuple(members) for name, members in players.items()}


def chosen_players(players: dict[str, Player], table: Table, options: Options) -> dict[str, Player]:
    """Those that `only` names, in the model's order."""
    if options.only is None:
        return players
    wanted = {
        column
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
