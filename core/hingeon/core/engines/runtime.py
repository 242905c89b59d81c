"""The `onnxruntime` engine: any graph, run whole."""

import time
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hingeon.core.arrays import Array, Arrays, spans
from hingeon.core.engines.base import Demand, Player, Stacks, Swap
from hingeon.core.model.frame import Frame
from hingeon.core.model.prediction import Prediction, Reading
from hingeon.core.model.runner import Runner

_OVERHEAD = 3e-8  # Seconds to assemble and score one row.


class RuntimeEngine:
    """Runs only the swapped rows that differ from their original and from each other."""

    name = "onnxruntime"
    steady_costs = False

    def __init__(self, runner: Runner, reading: Reading, frame: Frame) -> None:
        self.runner = runner
        self.reading = reading
        self._frame = frame

    @cached_property
    def predict_cost(self) -> float:
        rows = self._frame.sample(256)
        tensors = self._frame.tensors(rows)
        started = time.thread_time()
        self.runner.run(tensors)
        return (time.thread_time() - started) / len(rows) + _OVERHEAD

    def swap_cost(self, players: Sequence[Player], draws: int) -> float:
        return self.predict_cost * (1 + len(players) * draws)

    def predict(self, frame: Frame, rows: slice, demand: Demand) -> Prediction:
        return Prediction(self.reading, self.run(frame.tensors(rows), demand))

    def swap(self, swap: Swap, demand: Demand) -> tuple[Prediction, Stacks]:
        own = self.predict(swap.frame, swap.rows, demand)
        return own, (
            (slice(at, at + 1), self._swap_one(swap, player, own, demand)[None])
            for at, player in enumerate(swap.players)
        )

    def run(self, tensors: Arrays, demand: Demand) -> Arrays:
        outputs = self.runner.run(tensors)
        return {name: outputs[name] for name in self.reading.outputs(labels=demand.labels)}

    def run_cells(self, swap: Swap, player: Player, cells: Array, demand: Demand) -> Arrays:
        """One player's outputs at these flat positions of the swap's (draws, rows)."""
        rows = swap.rows.start + cells % swap.donors.shape[1]
        donors = swap.donors.ravel()[cells, None]
        places = {name: columns.of(player) for name, columns in swap.frame.inputs.items()}
        batches = []
        for batch in spans(len(cells), self.runner.best_batch):
            tensors = swap.frame.tensors(rows[batch])
            for name, place in places.items():
                if len(place):
                    tensors[name][:, place] = swap.source.inputs[name].values[donors[batch], place]
            batches.append(self.run(tensors, demand))
        return {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}

    def _swap_one(self, swap: Swap, player: Player, own: Prediction, demand: Demand) -> Prediction:
        draws, count = swap.donors.shape
        twins = _first_twins(swap, player)
        cells = np.flatnonzero(twins == np.arange(1, draws + 1)[:, None])
        fresh = self.run_cells(swap, player, cells, demand) if len(cells) else {}
        outputs = {}
        for name, values in own.outputs.items():
            known = np.empty(((draws + 1) * count, values.shape[1]), values.dtype)
            known[:count] = values
            if fresh:
                known[count + cells] = fresh[name]
            outputs[name] = known.take(twins * count + np.arange(count), axis=0)
        return Prediction(self.reading, outputs)


def _first_twins(swap: Swap, player: Player) -> Array:
    """(draws, rows): the first draw, counted from 1, that gives a row the same values as this
    one does, or 0 where they are its own."""
    draws, count = swap.donors.shape
    stacks = [
        np.concatenate(
            [
                columns.values[swap.rows][None, :, place],
                swap.source.inputs[name].values[swap.donors[..., None], place],
            ]
        )
        for name, columns in swap.frame.inputs.items()
        if len(place := columns.of(player))
    ]
    stacks = [s.view(f"u{s.itemsize}") if s.dtype.kind == "f" else s for s in stacks]  # NaN too.

    def same_as(draw: int) -> Array:
        alike = [(stack[draw + 1 :] == stack[draw]).all(axis=-1) for stack in stacks]
        return np.asarray(np.logical_and.reduce(alike))

    twins = np.repeat(np.arange(1, draws + 1)[:, None], count, axis=1)
    unchanged = same_as(0)
    if unchanged.mean() > 0.02:  # Else the values hardly ever recur.
        for draw in range(draws - 1, 0, -1):
            np.copyto(twins[draw:], draw, where=same_as(draw))
    np.copyto(twins, 0, where=unchanged)
    return twins
