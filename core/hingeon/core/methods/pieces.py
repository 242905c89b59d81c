"""Cutting a method's work into pieces of players × rows."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

from hingeon.core.engines.base import Engine, Player
from hingeon.core.methods.base import Piece

_SHORTEST = 0.025  # Seconds: a piece is worth a few times what handing it out costs.
_LONGEST = 3.0  # So a short job never waits long behind a large one.
_MOST_PIECES = 4096
_STRIP_ROWS = 65_536
_FEW_VALUES = 32


def piece_count(seconds: float) -> int:
    """Longer work gets both more and longer pieces. An even count shares out well."""
    if seconds < 2 * _SHORTEST:
        return 1
    count = max(math.sqrt(seconds / _SHORTEST), seconds / _LONGEST)
    return min(2 * round(count / 2), _MOST_PIECES)


def cut(count: int, parts: int) -> list[tuple[int, int]]:
    """`range(count)` as at most `parts` runs of nearly equal length."""
    parts = min(parts, count)
    return list(pairwise(count * at // parts for at in range(parts + 1)))


def tiers(counts: Iterable[int], engine: Engine) -> list[slice]:
    """Runs of draws for players with so many values each. A player is swapped for the whole of
    any run in which it has a value left, so those with few get a short run."""
    steps = {count: _FEW_VALUES if count <= _FEW_VALUES else engine.most_draws for count in counts}
    ends = {min(math.ceil(count / step) * step, max(steps)) for count, step in steps.items()}
    return [slice(*run) for run in pairwise([0, *sorted(ends)])]


def swap_pieces(
    engine: Engine, players: Sequence[Player], draws: int, rows: int, *, by_row: bool
) -> list[Piece]:
    """Cut along the axis that repeats least work. `by_row` says whether rows may be cut at all.

    Cutting rows changes the order of sums, so it never follows a measured time.
    """
    passes = math.ceil(draws / engine.most_draws)

    def seconds(some: Sequence[Player]) -> float:
        return engine.swap_cost(some, math.ceil(draws / passes)) * passes * rows

    total = seconds(players)
    count = piece_count(total)
    strips = 1
    if by_row:
        strips = min(count, rows // 64 + 1) if engine.steady_costs else rows // _STRIP_ROWS + 1
    groups = math.ceil(count / strips)

    def with_groups(groups: int) -> float:
        return seconds(players[: math.ceil(len(players) / groups)]) * groups

    # Each group of players repeats the work on the unswapped rows.
    while groups > max(2, total / strips / _LONGEST) and with_groups(groups) > 1.2 * total:
        groups = 2 * math.ceil(groups / 4)
    costs = {group: seconds(players[slice(*group)]) for group in cut(len(players), groups)}
    return [
        Piece(seconds=cost * (stop - start) / rows, spans={"players": group, "rows": (start, stop)})
        for group, cost in costs.items()
        for start, stop in cut(rows, strips)
    ]
