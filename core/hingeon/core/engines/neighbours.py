"""The `kernel` engine for nearest neighbours.

A row's distances without the swapped columns bound its new distances from below, and its old
neighbours bound the new k-th from above. Only the few points between the two are looked at again.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import register_jitable
from onnx import NodeProto

from hingeon.core.arrays import Array, Floats, aligned_zeros, spans
from hingeon.core.engines.base import MOST_DRAWS
from hingeon.core.engines.jit import inlined, kernel
from hingeon.core.engines.lanes import above, load, magnitude, multiply_add, store, to_bits
from hingeon.core.engines.part import ROUNDING, ColumnSwap, Packed
from hingeon.core.engines.searches import Search, largest_value, read_search
from hingeon.core.engines.ties import UNDERFLOW, Ties
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph

_STEP = 16
SCAN = 64
_OVERFLOW = 1e37  # Near the end of float32.
_FLOAT64 = np.dtype(np.float64)
_RESIDUE = 1e-14  # What taking a term out of a float64 sum may leave of it.
_MOST_VALUES = 2**19
_EXACT = 2.0**21  # Whole distances below this stay exact, and distinct under a float32 root.

# Seconds.
_POINT = 2.5e-10
_CANDIDATE_SHARE = 0.15
_NEIGHBOUR, _MEASURED = 3e-8, 3e-9


class Points(NamedTuple):
    columns: Floats
    """(columns, points)."""
    twins: Array
    """A number that equal points share."""
    k: int
    power: float
    relative: float
    absolute: float
    """With `relative`, the terms of the `rounding_gap`."""
    whole: bool = False
    """Whether all values are whole numbers, so that onnxruntime's sums are exact."""


class NeighbourPart:
    """The k nearest points' numbers, plus a half; then their distances, if the graph uses them."""

    engine = "kernel"
    keeps_ties = True
    most_draws = MOST_DRAWS

    def __init__(self, graph: Graph, search: Search) -> None:
        stated = search.distances
        self.input, self.output, self.head = stated.input, search.output, search.head
        self.dtype, self.width = stated.points.dtype, search.width
        points = stated.points.astype(np.float64)
        relative = float(np.finfo(self.dtype).eps) * (2 * stated.power + math.sqrt(points.shape[1]))
        absolute = 4 * relative * np.square(points).sum(axis=1).max() * stated.expanded + UNDERFLOW
        twins = np.unique(points, axis=0, return_inverse=True)[1].ravel()
        whole = stated.power in (1, 2) and not stated.expanded and _is_whole(points)
        self.points = Points(
            points.T.copy(), twins, search.k, stated.power, relative, float(absolute), whole
        )
        self.ties = Ties(graph, search, relative, twins)

    def slack(self, columns: Columns) -> float:
        return ROUNDING * (self.width > self.points.k and not self.ties.measures)

    def cost(self, places: Sequence[Array], draws: int) -> float:
        columns, count = self.points.columns.shape
        passes = columns + (sum(map(len, places)) + len(places)) * (1 + draws * _CANDIDATE_SHARE)
        slowness = 1 if self.points.power in (1, 2) else 50
        neighbours = self.points.k * (1 + len(places) * draws)
        each = _NEIGHBOUR + _MEASURED * columns * self.ties.measures
        return float(_POINT * slowness * count * passes + each * neighbours)

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        packed = swap.packed(_FLOAT64, len(self.points.columns))
        whole = self.points.whole and all(
            each.memo.get(_is_whole, lambda: _is_whole(each.values))  # noqa: B023
            for each in (swap.columns, swap.source)
        )
        own, swapped = np.zeros((len(packed.values), self.width)), swap.stack(self.width, float)
        columns, count = self.points.columns.shape
        length = (max(count, len(swap.donors)) // SCAN + 1) * SCAN
        room = aligned_zeros((6 + max(map(len, swap.places), default=0), length))
        lists = np.tile(np.arange(length), (5, 1))
        _swap_neighbours(packed, self.points._replace(whole=whole), room, lists, own, swapped)
        if self.ties.exact:
            self._settle(packed, own, swapped)
        packed.decline_beyond(largest_value(columns, self.points.power), own, swapped)
        return own, swapped

    def _settle(self, swap: Packed, own: Floats, swapped: Floats) -> None:
        own[:] = self.ties.settled(swap.values, own)
        unsettled = self.ties.unsettled(swapped)
        for player in np.flatnonzero(unsettled.any(axis=(1, 2))):
            place = swap.places[swap.starts[player] : swap.starts[player + 1]]
            for draws, rows in _in_runs(unsettled[player], _MOST_VALUES // swap.values.shape[1]):
                values, cells = swap.values[rows], own[rows]
                values[:, place] = swap.source[swap.donors[draws, rows, None], place]
                new = (values != swap.values[rows]).any(axis=1)
                cells[new] = self.ties.settled(values[new], swapped[player, draws[new], rows[new]])
                swapped[player, draws, rows] = cells


def _in_runs(mask: Array, most: int) -> Iterator[Array]:
    places = np.argwhere(mask)
    return (places[some].T for some in spans(len(places), most))


def recognise(graph: Graph, node: NodeProto) -> NeighbourPart | None:
    search = read_search(graph, node)
    return NeighbourPart(graph, search) if search else None


def _is_whole(values: Array) -> bool:
    return bool((values == np.rint(values)).all())


@kernel
def _swap_neighbours(
    swap: Packed, points: Points, room: Floats, lists: Array, own: Floats, swapped: Floats
) -> None:
    """Distances are sums of powers here; the root is left to the head."""
    values, source, donors, places, starts = swap
    (columns, count), k, power = points.columns.shape, points.k, points.power
    zeros, distances, rest, near_rest, moved = room[0], room[1], room[2], room[3], room[4]
    limits, near_columns = room[5], room[6:]
    everyone, near, found, seeds, best = lists[0], lists[1], lists[2], lists[3], lists[4]
    for row in range(len(values)):
        for column in range(columns):
            base = distances if column else zeros
            add_terms(
                distances, base, points.columns[column], count, values[row, column], power, 1.0
            )
        residue = 0.0
        for point in range(count):
            residue = max(residue, _RESIDUE * distances[point])
        _choose(points, distances, everyone, count, everyone, 0.0, seeds, own[row])

        for player in range(len(starts) - 1):
            place = places[starts[player] : starts[player + 1]]
            for at in range(len(place)):
                base, value = rest if at else distances, values[row, place[at]]
                add_terms(rest, base, points.columns[place[at]], count, value, power, -1.0)
            widest = -1.0  # As a draw's limit, this says that it changes nothing.
            for draw in range(len(donors)):
                donor, changed, farthest = source[donors[draw, row]], False, 0.0
                for at in range(len(place)):
                    changed |= donor[place[at]] != values[row, place[at]]
                for seed in range(k * changed):
                    distance = rest[seeds[seed]]
                    for at in range(len(place)):
                        distance += _term(
                            points.columns[place[at], seeds[seed]] - donor[place[at]], power
                        )
                    farthest = max(farthest, distance if distance < _OVERFLOW else np.inf)
                limits[draw] = (
                    farthest + 2 * rounding_gap(points, farthest, residue) if changed else -1
                )
                widest = max(widest, limits[draw])
            kept = no_farther(rest, count, widest, near) if widest >= 0 else 0
            for point in range(kept):
                near_rest[point] = rest[near[point]]
            for at in range(len(place)):
                for point in range(kept):
                    near_columns[at, point] = points.columns[place[at], near[point]]

            for draw in range(len(donors)):
                cell = swapped[player, draw, row]
                if not 0 <= limits[draw] < np.inf:
                    for at in range(len(cell)):
                        cell[at] = own[row, at] if limits[draw] < 0 else np.nan
                    continue
                for at in range(len(place)):
                    base, value = moved if at else near_rest, source[donors[draw, row], place[at]]
                    add_terms(moved, base, near_columns[at], kept, value, power, 1.0)
                within = no_farther(moved, kept, limits[draw], found)
                _choose(points, moved, found, within, near, residue, best, cell)


@inlined
def _term(difference: float, power: float) -> float:
    if power == 2:
        return difference * difference
    return abs(difference) if power == 1 else math.pow(abs(difference), power)


@inlined
def add_terms(
    into: Floats, base: Floats, column: Floats, count: int, value: float, power: float, sign: float
) -> None:
    whole = count // _STEP * _STEP if power == 1 or power == 2 else 0
    for at in range(0, whole, _STEP):
        terms = magnitude(load(column, at, _STEP) - value)
        terms = terms * terms if power == 2 else terms
        store(into, at, multiply_add(terms, sign, load(base, at, _STEP)))
    for at in range(whole, count):
        into[at] = base[at] + sign * _term(column[at] - value, power)


@inlined
def no_farther(distances: Floats, count: int, limit: float, found: Array) -> int:
    """List the positions up to `count` whose distance is within the limit, and say how many."""
    kept = 0
    for first in range(0, count, SCAN):
        bits = ~to_bits(above(load(distances, first, SCAN), limit))
        bits &= -1 if count - first >= SCAN else (1 << (count - first)) - 1
        while bits:
            found[kept] = first + trailing_zeros(bits)
            kept += 1
            bits &= bits - 1
    return kept


@register_jitable  # type: ignore[untyped-decorator]  # So that arrays may be given, too.
def rounding_gap(points: Points, distance: Any, residue: float) -> Any:
    """Within this of a distance, onnxruntime may put another on the other side of it."""
    return points.relative * distance + points.absolute + residue


@kernel
def _choose(
    points: Points,
    distances: Floats,
    among: Array,
    count: int,
    numbers: Array,
    residue: float,
    best: Array,
    cell: Floats,
) -> None:
    """Write the k nearest of the positions `among[:count]`; of equals the earlier, as TopK does.

    `best` gets the positions. Where rounding may decide who is the last, the cell gets a NaN.
    """
    k, held, worst = points.k, 0, np.inf
    for each in range(count):
        distance = distances[among[each]]
        if distance < worst:
            at = min(held, k)
            while at and distances[best[at - 1]] > distance:
                best[at] = best[at - 1]
                at -= 1
            best[at], held = among[each], held + 1
            worst = distances[best[k]] if held > k else worst
    if held < k:
        cell[0] = np.nan
        return
    for at in range(k):
        cell[at] = numbers[best[at]] + 0.5
    for at in range(len(cell) - k):
        cell[k + at] = distances[best[at]] if distances[best[at]] > residue else 0
    last = distances[best[k - 1]]
    gap = rounding_gap(points, last, residue)
    if worst - last > gap or (points.whole and last < _EXACT and residue < 1):
        return
    for each in range(count):
        twin = points.twins[numbers[among[each]]] == points.twins[numbers[best[k - 1]]]
        if abs(distances[among[each]] - last) <= gap and not twin:
            cell[0] = np.nan
