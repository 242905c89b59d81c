"""Rows gathered into independent buckets, so that an interval needs few sums however many rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hingeon.core.arrays import Array, Floats

_SUMS = 2**16  # Buckets × features: what a shard may hand back for each scorer.
_FEWEST, _MOST = 128, 1024


@dataclass(frozen=True, eq=False)
class Buckets:
    """No cluster is split between buckets. Without clusters, each row is one."""

    of_row: Array
    count: int
    clusters: int

    @classmethod
    def deal(cls, clusters: Array, features: int) -> "Buckets":
        """From each row's cluster, numbered from 0. Few clusters each get a bucket of their own.

        More are dealt at random: in turn, a sorted table would give buckets that are too alike.
        """
        total = int(clusters.max()) + 1
        count = min(max(_SUMS // features, _FEWEST), _MOST)
        if total <= 2 * count:
            return cls(clusters.astype(np.uint16), total, total)
        dealt = np.random.RandomState(0).permutation(total).astype(np.uint32) % np.uint32(count)
        return cls(dealt.astype(np.uint16).take(clusters), count, total)

    def sums(self, values: Floats) -> Floats:
        """Add up a value for each row."""
        return np.asarray(np.bincount(self.of_row, values, self.count), float)

    @cached_property
    def shares(self) -> Floats:
        """Each bucket's share of the rows."""
        return np.bincount(self.of_row, minlength=self.count) / len(self.of_row)
