"""The `onnxruntime` engine: any graph, run whole."""

import time
from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np

from hingeon.core.arrays import Array, Arrays, spans
from hingeon.core.engines.base import Demand, Player, Stacks, Swap
from hingeon.core.model.frame import Columns, Frame
from hingeon.core.model.prediction import Prediction, Reading
from hingeon.core.model.runner import Runner

OVERHEAD = 3e-8  # Seconds to assemble and score one row.
_LONG_ENOUGH = 0.01


class RuntimeEngine:
    """Runs only the swapped rows that differ from their original and from each other."""

    name = "onnxruntime"
    steady_costs = False
    most_draws = 32  # Each is compared with all the others.

    def __init__(self, runner: Runner, reading: Reading, frame: Frame) -> None:
        self.runner = runner
        self.reading = reading
        self._frame = frame

    @cached_property
    def predict_cost(self) -> float:
        """Timed on more and more rows, until that takes long enough to tell."""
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
        outputs = self.runner.run(tensors)
        return {name: outputs[name] for name in self.reading.outputs(labels=demand.labels)}

    def run_cells(self, swap: Swap, cells: Array, own: Prediction, demand: Demand) -> Arrays:
        """The outputs at these ascending flat positions of the swap's (players, draws, rows).

        A row that keeps its values is not run: it gets those of `own`, to the last digit.
        """
        players, cells = np.divmod(cells, swap.donors.size)
        rows, donors = cells % swap.donors.shape[1], swap.donors.ravel()[cells]
        outputs = {name: values[rows] for name, values in own.outputs.items()}
        for batch in spans(len(cells), self.runner.best_batch):
            tensors = swap.frame.tensors(swap.rows.start + rows[batch])
            changed = np.zeros(batch.stop - batch.start, bool)
            present, starts = np.unique(players[batch], return_index=True)
            for at, run in zip(present, map(slice, starts, [*starts[1:], None]), strict=True):
                for name, columns in swap.source.inputs.items():
                    if len(place := columns.of(swap.players[at])):
                        given = columns.values[donors[batch][run, None], place]
                        changed[run] |= (_bits(tensors[name][run, place]) != _bits(given)).any(
                            axis=1
                        )
                        tensors[name][run, place] = given
            if changed.any():
                needed = tensors if changed.all() else {n: v[changed] for n, v in tensors.items()}
                for name, values in self.run(needed, demand).items():
                    outputs[name][batch.start + np.flatnonzero(changed)] = values
        return outputs

    def _swap_one(self, swap: Swap, player: Player, own: Prediction, demand: Demand) -> Prediction:
        draws, count = swap.donors.shape
        rows = swap.frame.tensors(swap.rows)
        places = {n: p for n, each in swap.source.inputs.items() if len(p := each.of(player))}
        # (1 + draws, rows, the player's columns): its own values, and then those that it is given.
        held = {
            name: np.concatenate(
                [rows[name][None, :, place], _taken(swap.source.inputs[name], swap.donors, place)]
            )
            for name, place in places.items()
        }
        twins = _first_twins(list(held.values()))
        cells = count + np.flatnonzero(twins == np.arange(1, draws + 1, dtype=np.int8)[:, None])
        known = {name: np.tile(values, (1 + draws, 1)) for name, values in own.outputs.items()}
        for batch in spans(len(cells), self.runner.best_batch):
            some = cells[batch]
            tensors = {name: values.take(some % count, axis=0) for name, values in rows.items()}
            for name, place in places.items():
                tensors[name][:, place] = held[name].reshape(-1, len(place)).take(some, axis=0)
            for name, values in self.run(tensors, demand).items():
                known[name][some] = values
        picks = twins * np.intp(count) + np.arange(count)
        return Prediction(self.reading, {n: v.take(picks, axis=0) for n, v in known.items()})


def _taken(columns: Columns, rows: Array, place: Array) -> Array:
    """(*rows.shape, place)."""
    if len(place) == 1:  # Several times sooner than with two indices.
        return np.asarray(columns.values[:, place[0]][rows][..., None])
    return np.asarray(columns.values[rows[..., None], place])


def _bits(values: Array) -> Array:
    """Floats as integers, so that NaN equals itself."""
    return values.view(f"u{values.itemsize}") if values.dtype.kind == "f" else values


def _first_twins(stacks: list[Array]) -> Array:
    """(draws, rows): the first draw, counted from 1, that gives a row the same values as this
    one does, or 0 where they are its own."""
    stacks = [_bits(stack) for stack in stacks]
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
