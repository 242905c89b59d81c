"""Have onnxruntime predict the cells that a fast engine cannot vouch for."""

from collections.abc import Iterator

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.engines.base import Stacks, Swap
from hingeon.core.engines.runtime import Rerun, RuntimeEngine
from hingeon.core.model.prediction import Prediction

Draft = tuple[Prediction, Array]
"""Predictions, and which of them onnxruntime must run instead."""
Drafts = Iterator[tuple[slice, Draft]]


def settled(
    runtime: RuntimeEngine,
    swap: Swap,
    first: Draft,
    drafts: Drafts,
    rerun: Rerun,
    names: dict[str, str] | None = None,
) -> tuple[Prediction, Stacks]:
    """Put each output of `rerun` in the doubtful cells of its array, or the one that `names` says.

    The swapped cells run in one call, since starting some graphs takes milliseconds. Stacks wait
    for that from the first doubt on.
    """
    own, doubtful = first
    names = names or {name: name for name in own.outputs}
    known = Prediction(own.reading, {name: own.outputs[to] for name, to in names.items()})
    if len(rows := np.flatnonzero(doubtful)):
        again = rerun(swap.frame.tensors(swap.rows.start + rows), swap.rows.start + rows)
        for name, values in known.outputs.items():
            values[rows] = again[name]

    def stacks() -> Stacks:
        waiting: list[tuple[slice, Prediction, Array]] = []
        for some, (stack, doubtful) in drafts:
            cells = np.flatnonzero(doubtful)
            if waiting or len(cells):
                waiting.append((some, stack, cells))
            else:
                yield some, stack
        if not waiting:
            return
        places = [some.start * swap.donors.size + cells for some, _, cells in waiting]
        again, done = runtime.run_cells(swap, np.concatenate(places), known, rerun), 0
        for some, stack, cells in waiting:
            at = np.unravel_index(cells, (some.stop - some.start, *swap.donors.shape))
            for name, to in names.items():
                stack.outputs[to][at] = again[name][done : done + len(cells)]
            done += len(cells)
            yield some, stack

    return own, stacks()
