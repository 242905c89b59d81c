"""Exact Shapley values and interactions of a forest's sums, for trees of any depth."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from hingeon.core.arrays import Array, Floats, aligned_copy, aligned_zeros, even_spans
from hingeon.core.engines.trees.cover import cover
from hingeon.core.engines.trees.forest import LEAF, Forest
from hingeon.core.engines.treeshap import pairs, quadrature, tables
from hingeon.core.engines.treeshap.paths import Paths, build_paths
from hingeon.core.engines.treeshap.ratios import add_expected, by_cover, by_row

_share_table, _gauss_rules = cache(pairs.share_table), cache(quadrature.gauss_rules)
_BLOCK_VALUES = 2**22
_TABLE_ROWS, _PAIR_ROWS = 8192, 2560

# Seconds for one row, fitted roughly to the benchmark's models.
_LOOK_UP = 8e-10
_MEETING = 4e-9
_BRANCH_POINT = 4e-10


@dataclass(frozen=True)
class Sums:
    """A block of rows' values: (places, outputs, rows), and each interaction once in (places,
    places, outputs, rows), which is empty unless asked for."""

    values: Floats
    crossed: Floats


@dataclass(frozen=True, eq=False)
class TreeGame:
    """A forest whose columns belong to players. Several players may be summed in one place."""

    forest: Forest
    paths: Paths
    places: int
    interactions: bool

    @classmethod
    def of(
        cls, forest: Forest, players: Array, places: Array, *, interactions: bool
    ) -> "TreeGame | None":
        """See `build_paths`."""
        paths = build_paths(forest, players.astype(np.int64), places.astype(np.int64))
        return paths and cls(forest, paths, int(places.max()) + 1, interactions)

    def ratios(self, codes: Array, weights: Floats | None) -> Floats:
        """How these (rows, columns) codes divide at each branch."""
        return by_cover(self.paths.steps, cover(self.forest, codes, weights))

    def expected(self, ratios: Floats) -> Floats:
        """(outputs,): the sums when every player is absent and the branches have these ratios."""
        sums = self.forest.base.copy()
        add_expected(self.paths, ratios, sums)
        return sums

    def path_dependent(self, codes: Array, ratios: Floats) -> Iterator[tuple[slice, Sums]]:
        for rows in self._blocks(len(codes), 1024):
            yield rows, self._integrated(self.paths, codes[rows], [(ratios, 1.0)])

    def interventional(
        self, codes: Array, donors: Array, weights: Floats
    ) -> Iterator[tuple[slice, Sums]]:
        """Each leaf goes to the quickest kernel that can take its count of players."""
        paths, shares = self.paths, _share_table()
        most = paths.steps["most"][paths.roots]
        narrow, wide = (_some(paths, which) for which in (most <= pairs.SLOTS, most > pairs.SLOTS))
        done = 0 if self.interactions else tables.SLOTS
        for rows in self._blocks(len(codes), _TABLE_ROWS if self._tabled else _PAIR_ROWS):
            own = codes[rows]
            # One background row is a set of ratios too, each 0 or 1.
            alone = zip(self._followed(donors), weights, strict=True) if len(wide.roots) else ()
            sums = self._integrated(wide, own, alone)
            for value in range(paths.values.shape[1] if done else 0):
                both = _by_column(own, donors)
                tables.add_by_tables(narrow, both, weights, shares, value, sums.values)
            for some in even_spans(len(donors), pairs.DONORS) if most.max() > done else ():
                both = _by_column(own, donors[some])
                pairs.add_by_pairs(
                    narrow, both, weights[some], shares, done, sums.values, sums.crossed
                )
            yield rows, sums

    def cost(self, donors: int | None) -> float:
        """Expected CPU seconds for one row against so many background rows, or path-dependent."""
        steps, values = self.paths.steps, self.paths.values.shape[1]
        players = steps["above"][steps["column"] == LEAF].astype(float)
        crossing = players / 3 if self.interactions else 1
        integrated = _BRANCH_POINT * (players + 4) * crossing * values
        if donors is None:
            return float(integrated.sum())
        # A pair of rows agrees at about two tests in three.
        met = _MEETING * donors * 0.72**players * (1 + values) * crossing**2
        tabled = (players <= tables.SLOTS) & (not self.interactions)
        costs = np.where(players > pairs.SLOTS, integrated * donors, met)
        return float(np.where(tabled, _LOOK_UP * values, costs).sum())

    def best_rows(self, donors: int | None) -> int:
        """How many rows it takes to outweigh the work that each block of them repeats."""
        return _TABLE_ROWS // 2 if donors and self._tabled else 4 * quadrature.ROWS

    @property
    def _tabled(self) -> bool:
        return bool(self.paths.steps["most"].max() <= tables.SLOTS and not self.interactions)

    def _blocks(self, count: int, most: int) -> Iterator[slice]:
        a_row = self.places ** (1 + self.interactions) * len(self.forest.base) + self.paths.depth
        return even_spans(count, min(most, max(_BLOCK_VALUES // a_row, quadrature.ROWS)))

    def _integrated(
        self, paths: Paths, codes: Array, mixtures: Iterable[tuple[Floats, float]]
    ) -> Sums:
        count, spare = len(codes), -len(codes) % quadrature.ROWS
        shape = (self.places, len(self.forest.base), count + spare)
        values = aligned_zeros(shape)
        crossed = aligned_zeros((self.places * self.interactions, *shape))
        for ratios, weight in mixtures:
            rules = _gauss_rules(int(paths.steps["most"].max()))
            padded = _by_column(codes, np.zeros((spare, codes.shape[1]), codes.dtype))
            quadrature.add_by_quadrature(paths, ratios, rules, padded, weight, values, crossed)
        return Sums(*(aligned_copy(each[..., :count]) for each in (values, crossed)))

    def _followed(self, donors: Array) -> Iterator[Floats]:
        for donor in donors:
            yield by_row(self.paths, donor[:, None].copy())


def _some(paths: Paths, trees: Array) -> Paths:
    return paths._replace(roots=paths.roots[trees], first_output=paths.first_output[trees])


def _by_column(*codes: Array) -> Array:
    return np.ascontiguousarray(np.concatenate(codes).T)
