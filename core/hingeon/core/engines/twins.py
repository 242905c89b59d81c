"""Running only the swapped rows that differ from their original and from each other."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import reduce

import numpy as np

from hingeon.core.arrays import Array, Arrays, spans

MOST_DRAWS = 32  # Each is compared with all the others.


def run_distinct(
    run: Callable[[Arrays], Arrays],
    batch: int,
    rows: Arrays,
    own: Mapping[str, Array],
    donors: Array,
    offers: Mapping[str, tuple[Array, Array]],
) -> Arrays:
    """(draws, rows, width) outputs, for rows whose `own` outputs are known.

    `offers` has, for some inputs, the table of the donors and the columns to take from it.
    """
    draws, count = donors.shape
    # (1 + draws, rows, those columns): a row's own values, and then those that it is given.
    held = {
        name: np.concatenate([rows[name][None, :, place], _taken(source, donors, place)])
        for name, (source, place) in offers.items()
    }
    twins = _first_twins(list(held.values()))
    cells = count + np.flatnonzero(twins == np.arange(1, draws + 1, dtype=np.int8)[:, None])
    known = {name: np.tile(values, (1 + draws, 1)) for name, values in own.items()}
    for span in spans(len(cells), batch):
        some = cells[span]
        tensors = {name: values.take(some % count, axis=0) for name, values in rows.items()}
        for name, (_, place) in offers.items():
            tensors[name][:, place] = held[name].reshape(-1, len(place)).take(some, axis=0)
        for name, values in run(tensors).items():
            known[name][some] = values
    picks = twins * np.intp(count) + np.arange(count)
    return {name: values.take(picks, axis=0) for name, values in known.items()}


def bits(values: Array) -> Array:
    """Floats as integers, so that NaN equals itself."""
    return values.view(f"u{values.itemsize}") if values.dtype.kind == "f" else values


def _taken(source: Array, rows: Array, place: Array) -> Array:
    """(*rows.shape, place)."""
    if len(place) == 1:  # Several times sooner than with two indices.
        return np.asarray(source[:, place[0]][rows][..., None])
    return np.asarray(source[rows[..., None], place])


def _first_twins(stacks: list[Array]) -> Array:
    """(draws, rows): the first draw, counted from 1, that gives a row the same values as this
    one does, or 0 where they are its own."""
    stacks = [bits(stack) for stack in stacks]
    draws, count = len(stacks[0]) - 1, stacks[0].shape[1]

    def same_as(draw: int) -> Array:
        alike = (stack[draw + 1 :] == stack[draw] for stack in stacks)
        whole = (each[..., 0] if each.shape[-1] == 1 else each.all(axis=-1) for each in alike)
        return np.asarray(reduce(np.logical_and, whole))

    twins = np.repeat(np.arange(1, draws + 1, dtype=np.int8)[:, None], count, axis=1)
    unchanged = same_as(0)
    if np.count_nonzero(unchanged) > 0.02 * unchanged.size:  # Else the values hardly ever recur.
        for draw in range(draws - 1, 0, -1):
            np.copyto(twins[draw:], draw, where=same_as(draw))
    np.copyto(twins, 0, where=unchanged)
    return twins


def copies(rows: Iterable[Hashable]) -> Array:
    """How often each distinct row occurs."""
    return np.fromiter(Counter(rows).values(), int)
