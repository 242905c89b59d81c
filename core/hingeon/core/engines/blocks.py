"""Put a large swap to an engine in blocks, so that memory stays small whatever the job's size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hingeon.core.arrays import Array, Arrays, even_spans, spans
from hingeon.core.engines.base import Demand, Engine, Player, Swap, paste
from hingeon.core.model.frame import Frame
from hingeon.core.model.prediction import Prediction

_BLOCK_VALUES = 2**21
_WHOLE_VALUES = 2**26
_MOST_PLAYERS = 256
_MOST_ROWS = 8192


@dataclass(frozen=True)
class Block:
    """Predictions for some players, draws and rows."""

    players: slice
    draws: slice
    rows: slice
    own: Prediction
    """(rows,) before any swap."""
    swapped: Prediction
    """(players, draws, rows)."""

    @property
    def size(self) -> int:
        return math.prod(axis.stop - axis.start for axis in (self.players, self.draws, self.rows))


@dataclass(frozen=True)
class Swapper:
    """Asks one engine about one frame."""

    engine: Engine
    frame: Frame
    demand: Demand
    width: int
    """Output values a row."""
    player_count: int
    """In the whole job. Row blocks follow from this, so they are the same in every shard."""

    def blocks(
        self, players: Sequence[Player], rows: slice, donors: Array, source: Frame | None = None
    ) -> Iterator[Block]:
        """Cover players × draws × rows once. `donors` is (draws, all the frame's rows)."""
        source = self.frame if source is None else source
        passes = list(even_spans(len(donors), self.engine.most_draws))
        values_a_row = min(self.player_count, _MOST_PLAYERS) * passes[0].stop * self.width
        step = min(max(_BLOCK_VALUES // values_a_row // 32, 1) * 32, _MOST_ROWS)
        for group in even_spans(len(players), _MOST_PLAYERS):
            for draws in passes:
                for some_rows in spans(rows.stop, step, rows.start):
                    given = np.ascontiguousarray(donors[draws, some_rows], np.int32)
                    swap = Swap(self.frame, some_rows, players[group], source, given)
                    own, stacks = self.engine.swap(swap, self.demand)
                    for some, stack in stacks:
                        yield Block(_within(group, some), draws, some_rows, own, stack)

    def whole_columns(self, players: Sequence[Player], donors: Array) -> Iterator[Block]:
        """As `blocks`, but each holds one player and all rows, for scorers such as AUC."""
        count = len(self.frame)
        everything = slice(0, count)
        columns_a_pass = max(_WHOLE_VALUES // (count * self.width), 1)
        for draws in even_spans(len(donors), min(columns_a_pass, self.engine.most_draws)):
            given = donors[draws]
            for group in even_spans(len(players), columns_a_pass // len(given)):
                shape = (group.stop - group.start, len(given), count)
                own: Arrays = {}
                swapped: Arrays = {}
                for block in self.blocks(players[group], everything, given):
                    paste(own, shape[2:], (block.rows,), block.own)
                    paste(swapped, shape, (block.players, block.draws, block.rows), block.swapped)
                reading = block.own.reading
                before, after = Prediction(reading, own), Prediction(reading, swapped)
                for one in spans(shape[0], 1):
                    yield Block(_within(group, one), draws, everything, before, after[one])

    def own(self) -> Prediction:
        """The predictions for all rows as they are."""
        outputs: Arrays = {}
        for rows in spans(len(self.frame), _MOST_ROWS):
            prediction = self.engine.predict(self.frame, rows, self.demand)
            paste(outputs, (len(self.frame),), (rows,), prediction)
        return Prediction(prediction.reading, outputs)


def _within(outer: slice, inner: slice) -> slice:
    return slice(outer.start + inner.start, outer.start + inner.stop)
