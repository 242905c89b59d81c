"""The `onnxruntime` engine: any graph, run whole."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from hingeon.core.arrays import Array, Arrays, grouped, spans
from hingeon.core.engines.base import Demand, Player, Stacks, Swap
from hingeon.core.engines.twins import MOST_DRAWS, bits, run_distinct
from hingeon.core.model.frame import Frame
from hingeon.core.model.prediction import Prediction, Reading
from hingeon.core.model.runner import Runner

OVERHEAD = 3e-8  # Seconds to assemble and score one row.
_LONG_ENOUGH = 0.01

Rerun = Callable[[Arrays, Array], Arrays]
"""The outputs for some inputs, which stand for these rows of a frame."""


class RuntimeEngine:
    """Runs only the swapped rows that differ from their original and from each other."""

    name = "onnxruntime"
    steady_costs = False
    most_draws = MOST_DRAWS

    def __init__(self, runner: Runner, reading: Reading, frame: Frame) -> None:
        self.runner = runner
        self.reading = reading
        self._frame = frame

    @property
    def predict_cost(self) -> float:
        return self._frame.memo.get((RuntimeEngine, self.runner.model), self._timed)

    def _timed(self) -> float:
        """Seconds a row, from more and more rows, until they take long enough to tell."""
        for most in (4, 32, 256):
            rows = self._frame.sample(most)
            tensors, started = self._frame.tensors(rows), time.thread_time()
            self.runner.run(tensors)
            if (seconds := time.thread_time() - started) > _LONG_ENOUGH:
                break
        return seconds / len(rows) + OVERHEAD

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
        every = self.runner.run(tensors)
        return {name: every[name] for name in self.reading.outputs(labels=demand.labels)}

    def rerun(self, demand: Demand) -> Rerun:
        return lambda tensors, _: self.run(tensors, demand)

    def run_cells(self, swap: Swap, cells: Array, own: Prediction, rerun: Rerun) -> Arrays:
        """The outputs at these flat positions of the swap's (players, draws, rows).

        A row that keeps its values is not run: it gets those of `own`, to the last digit.
        """
        players, cells = np.divmod(cells, swap.donors.size)
        rows, donors = cells % swap.donors.shape[1], swap.donors.ravel()[cells]
        outputs = {name: values[rows] for name, values in own.outputs.items()}
        player_of = np.full(swap.frame.width, -1)
        for at, player in enumerate(swap.players):
            player_of[list(player)] = at
        owned = {
            name: grouped(player_of[columns.owners], len(swap.players))
            for name, columns in swap.source.inputs.items()
        }
        for batch in spans(len(cells), self.runner.best_batch):
            receivers = swap.rows.start + rows[batch]
            tensors, changed = swap.frame.tensors(receivers), np.zeros(len(receivers), bool)
            for name, columns in swap.source.inputs.items():
                place = cell, column = _columns_of(players[batch], *owned[name])
                given = columns.values[donors[batch][cell], column]
                changed[cell[bits(tensors[name][place]) != bits(given)]] = True
                tensors[name][place] = given
            if changed.any():
                needed = tensors if changed.all() else {n: v[changed] for n, v in tensors.items()}
                for name, values in rerun(needed, receivers[changed]).items():
                    outputs[name][batch.start + np.flatnonzero(changed)] = values
        return outputs

    def _swap_one(self, swap: Swap, player: Player, own: Prediction, demand: Demand) -> Prediction:
        offers = {
            name: (columns.values, place)
            for name, columns in swap.source.inputs.items()
            if len(place := columns.of(player))
        }
        rows, run = swap.frame.tensors(swap.rows), partial(self.run, demand=demand)
        outputs = run_distinct(run, self.runner.best_batch, rows, own.outputs, swap.donors, offers)
        return Prediction(self.reading, outputs)


def _columns_of(players: Array, order: Array, starts: Array) -> tuple[Array, Array]:
    """Each column of each of these players, from `grouped`: its player's position, and itself."""
    ends = np.cumsum(widths := starts[players + 1] - starts[players])
    whose = np.repeat(np.arange(len(players)), widths)
    return whose, order[np.arange(ends[-1]) + (starts[players + 1] - ends)[whose]]
