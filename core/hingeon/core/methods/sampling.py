"""Which coalitions to ask about. A coalition is a row of booleans: who is present.

What the model predicts for them is a separate matter: see engines/coalitions.py.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.random import Generator

from hingeon.core.arrays import Array, Floats


def generator(seed: int, *place: int) -> Generator:
    """Random numbers for one place in a job, such as a row, whichever shard it falls in."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=place))


def every_coalition(players: int) -> Array:
    """(2**players, players). Player p is present where bit p of the position is set."""
    return np.asarray(np.arange(2**players)[:, None] >> np.arange(players) & 1, bool)


def coin_flips(players: int, count: int, random: Generator) -> Array:
    """(count, players), each present with even odds."""
    return np.asarray(random.random((count, players)) < 0.5)


def of_sizes(players: int, sizes: Array, random: Generator) -> Array:
    """(sizes, players): for each size, any coalition of that many."""
    return random.permuted(np.arange(players) < sizes[:, None], axis=1)


def orders(players: int, pairs: int, random: Generator) -> Array:
    """(2 × pairs, players): each player's turn to join, in random orders.

    Each order is followed by its reverse. Such a pair is exact where at most two players
    interact (Mitchell et al. 2022), and is the independent unit for standard errors.
    """
    turns = random.permuted(np.tile(np.arange(players), (pairs, 1)), axis=1)
    return np.stack([turns, players - 1 - turns], axis=1).reshape(-1, players)


def joined(turns: Array) -> Array:
    """(orders × (players − 1), players): the coalitions on the way from nobody to everybody."""
    players = turns.shape[1]
    return np.asarray(turns[:, None] < np.arange(1, players)[:, None]).reshape(-1, players)


def gains(turns: Array, nobody: Floats, between: Floats, everybody: Floats) -> Floats:
    """(rows, orders, players, width): what each player adds on joining.

    `between` is (rows, coalitions, width) for `joined(turns)`; both ends are (rows, width).
    """
    count, players = turns.shape
    path = np.empty((len(between), count, players + 1, between.shape[-1]))
    path[:, :, 0], path[:, :, -1] = nobody[:, None], everybody[:, None]
    path[:, :, 1:-1] = between.reshape(path[:, :, 1:-1].shape)
    return np.asarray(np.diff(path, axis=2)[:, np.arange(count)[:, None], turns])


@dataclass(frozen=True)
class Design:
    """Coalitions for Kernel SHAP, without nobody and everybody. Each precedes its complement."""

    present: Array
    weights: Floats
    """Each coalition's share of the Shapley kernel. They sum to 1."""
    listed: int
    """How many, from the start, are all there are of their sizes. The other pairs are
    independent draws, and the only source of error."""


def kernel_design(players: int, budget: int, random: Generator) -> Design:
    """At most `budget` coalitions (Lundberg and Lee 2017; paired as by Covert and Lee 2021).

    The smallest and largest sizes weigh most. Each is listed in full for as long as sampling would
    be expected to draw all of it anyway, and the rest of the budget is drawn from the other sizes.
    """
    sizes = np.arange(1, players // 2 + 1)
    # A size stands for its complement too, unless it is its own.
    shares = np.where(2 * sizes == players, 1, 2) / (sizes * (players - sizes))
    shares /= shares.sum()
    halves, weights, pairs = [np.empty((0, players), bool)], [np.empty(0)], budget // 2
    while len(sizes):
        size = int(sizes[0])
        count = math.comb(players, size) // (2 if 2 * size == players else 1)
        if budget < 2**players - 2 and count > float(pairs * shares[0] / shares.sum()):
            break
        # Of a size that is its own complement, the first half are those with player 0.
        members = np.array(list(combinations(range(players), size))[:count])
        halves.append(np.zeros((count, players), bool))
        np.put_along_axis(halves[-1], members, True, axis=1)
        weights.append(np.full(count, shares[0] / count))
        sizes, shares, pairs = sizes[1:], shares[1:], pairs - count
    listed = 2 * sum(map(len, halves))
    if len(sizes):
        drawn = random.choice(sizes, pairs, p=shares / shares.sum())
        halves.append(of_sizes(players, drawn, random))
        weights.append(np.full(pairs, shares.sum() / pairs))
    half = np.concatenate(halves)
    present = np.stack([half, ~half], axis=1).reshape(-1, players)
    return Design(present, np.repeat(np.concatenate(weights) / 2, 2), listed)
