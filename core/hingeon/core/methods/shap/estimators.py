"""Shapley values of any game: which coalitions to ask about, and what to make of the answers."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from hingeon.core.arrays import Array, Floats
from hingeon.core.errors import RefusalError
from hingeon.core.methods import sampling

Solve = Callable[[Floats, Floats, Floats], tuple[Floats, Floats | None]]
"""From the (rows, outputs) worth of nobody, the (rows, coalitions, outputs) worth of those asked
about, and that of everybody: (rows, players, outputs) values, and any standard errors."""


@dataclass(frozen=True)
class Estimator:
    """The same coalitions serve every row, so that all that depends on them is done once."""

    present: Array
    """(coalitions, players), without nobody and everybody."""
    solve: Solve


def exact(players: int) -> Estimator:
    everyone = sampling.every_coalition(players)
    sizes = everyone.sum(axis=1)
    shares = np.array([*(1 / (players * math.comb(players - 1, s)) for s in range(players)), 0])

    def solve(nobody: Floats, between: Floats, everybody: Floats) -> tuple[Floats, None]:
        worth = np.concatenate([nobody[:, None], between, everybody[:, None]], axis=1)
        values = np.zeros((len(worth), players, worth.shape[-1]))
        for player in range(players):
            without = np.flatnonzero(~everyone[:, player])
            gains = worth[:, without + 2**player] - worth[:, without]
            values[:, player] = shares[sizes[without]] @ gains
        return values, None

    return Estimator(everyone[1:-1], solve)


def kernel(players: int, budget: int, random: Generator) -> Estimator:
    """Weighted least squares, with every player kept and their sum held to the whole gap.

    Only the difference between a coalition and its complement bears on the values. The standard
    errors are the fit's own (HC3), over the pairs that were drawn at random.
    """
    design = sampling.kernel_design(players, budget, random)
    half, weights = design.present[::2], design.weights[::2]
    shares = half.mean(axis=1, keepdims=True)
    centred = half - shares
    weighted = centred.T * weights
    # Adding a constant fills in the one direction, the sum, that the constraint has fixed.
    normal = weighted @ centred + 1 / players
    if np.linalg.matrix_rank(normal, hermitian=True) < players:
        raise RefusalError(
            "too_few_samples",
            f"{budget:,} coalitions do not tell {players:,} features apart. Raise `n_samples`.",
        )
    fit = np.linalg.solve(normal, weighted)
    drawn = slice(design.listed // 2, None)
    leverage = np.einsum("cp,pc->c", centred[drawn], fit[:, drawn])
    influence = fit[:, drawn] / np.maximum(1 - leverage, 1e-3)

    def solve(nobody: Floats, between: Floats, everybody: Floats) -> tuple[Floats, Floats]:
        gap = (everybody - nobody)[:, None]
        odd = (between[:, ::2] - between[:, 1::2]) / 2 - (shares - 0.5) * gap
        spread = fit @ odd
        residuals = odd[:, drawn] - centred[drawn] @ spread
        variance = influence**2 @ residuals**2 - (influence @ residuals) ** 2 / max(
            len(leverage), 1
        )
        return gap / players + spread, np.sqrt(variance.clip(0))

    return Estimator(design.present, solve)


def permutation(players: int, budget: int, random: Generator) -> Estimator:
    return _by_orders(sampling.orders(players, _pairs(players, budget), random), sampled=True)


def partition(merges: Array, budget: int, random: Generator) -> Estimator:
    """Owen values: the mean over only those orders that keep each cluster together.

    Row m of the (players − 1, 2) `merges` joins two players or clusters into cluster players + m.
    A player's gain depends only on which half goes first in each cluster around it. So one choice
    for each level of the hierarchy covers every case, and is used if the budget allows.
    """
    players = len(merges) + 1
    levels = np.zeros(2 * players - 1, int)
    for merge in reversed(range(len(merges))):
        levels[merges[merge]] = levels[players + merge] + 1
    pairs, depth = _pairs(players, budget), int(levels.max())
    if 2**depth <= 2 * pairs:
        flips = sampling.every_coalition(depth)[:, levels[players:]]
        return _by_orders(_turns(merges, flips), sampled=False)
    half = sampling.coin_flips(len(merges), pairs, random)
    flips = np.stack([half, ~half], axis=1).reshape(-1, len(merges))
    return _by_orders(_turns(merges, flips), sampled=True)


def _pairs(players: int, budget: int) -> int:
    """How many orders, each with its reverse, the budget pays for."""
    return budget // (2 * (players - 1))


def _turns(merges: Array, flips: Array) -> Array:
    """(orders, players), where (orders, merges) `flips` says if a cluster's second half leads."""
    players = len(merges) + 1
    sizes = np.ones(2 * players - 1, int)
    for merge, halves in enumerate(merges):
        sizes[players + merge] = sizes[halves].sum()
    starts = np.zeros((len(flips), len(sizes)), int)
    for merge in reversed(range(len(merges))):
        (first, second), start, flipped = merges[merge], starts[:, players + merge], flips[:, merge]
        starts[:, first] = start + sizes[second] * flipped
        starts[:, second] = start + sizes[first] * ~flipped
    return starts[:, :players]


def _by_orders(turns: Array, *, sampled: bool) -> Estimator:
    """The mean gain on joining. A coalition that several orders pass through is asked once."""
    passed = sampling.joined(turns)
    packed = np.packbits(passed, axis=1)
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, positions = np.unique(keys, return_index=True, return_inverse=True)

    def solve(nobody: Floats, between: Floats, everybody: Floats) -> tuple[Floats, Floats | None]:
        gains = sampling.gains(turns, nobody, between[:, positions], everybody)
        paired = (gains[:, ::2] + gains[:, 1::2]) / 2
        errors = paired.std(axis=1, ddof=1) / math.sqrt(paired.shape[1]) if sampled else None
        return paired.mean(axis=1), errors

    return Estimator(passed[first], solve)
