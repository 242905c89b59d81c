"""Totals kept in SQL, so that the API can report what every worker has done."""

import math

from hingeon.worker.store.database import Transaction

BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800, 7200, math.inf)

Count = tuple[str, str, float]
"""A counter's name, its label, and how much to add."""


def add(tx: Transaction, *counts: Count) -> None:
    tx.insert(
        "counters",
        *({"name": name, "label": label, "total": amount} for name, label, amount in counts),
        conflict="(name, label) DO UPDATE SET total = counters.total + excluded.total",
    )


def duration(name: str, seconds: float) -> list[Count]:
    """One observation of a histogram: its own bucket, and the sum."""
    bucket = next(bound for bound in BUCKETS if seconds <= bound)
    return [(name, str(bucket), 1), (name, "sum", seconds)]


def totals(tx: Transaction, name: str) -> dict[str, float]:
    rows = tx.all("SELECT label, total FROM counters WHERE name = :name", name=name)
    return {row.label: row.total for row in rows}
