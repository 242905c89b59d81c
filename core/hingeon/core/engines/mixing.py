"""Predicting for mixtures: rows whose absent players hold a background row's values."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.engines.base import Demand, Engine
from hingeon.core.engines.cut import CutEngine
from hingeon.core.engines.dense import DensePart
from hingeon.core.engines.dense_mix import TILE, Stack
from hingeon.core.engines.linear import LinearPart
from hingeon.core.engines.part import Part, predict
from hingeon.core.engines.trees import mix as leaves
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.engines.twins import bits
from hingeon.core.model.frame import Columns, Frame
from hingeon.core.model.prediction import Prediction

Mix = Callable[[Array, Array, slice], Array]
"""From row numbers, (coalitions, players + 1) presence and some background rows, a tensor of
shape (rows, coalitions, background rows, columns). The extra player is always present."""

_BLOCK_VALUES = 2**17  # So that a block of mixtures stays in the cache.
SHARING_ROWS = 16
_MOST_TABLE_BYTES = 2**28
# Seconds a mixture.
_COPY_COST = 5e-10
_WORD_COST = 5e-10
_PRODUCT_COST = 1.5e-11
_TAIL_COST = 1e-8


@dataclass(frozen=True)
class Mixing:
    """How one engine predicts for mixtures."""

    predict: Callable[[Array, Array, slice], Prediction]
    """As a `Mix`, for the model's outputs."""
    cost: float
    """Expected CPU seconds for one mixture."""
    best_size: int
    """Mixtures a call."""
    batch_shows: bool = True
    """Whether last digits may depend on the batch, as those of onnxruntime's sums do."""


@dataclass(frozen=True)
class _Feed:
    """How one of the tail's inputs is made."""

    mix: Mix
    cost: float
    width: int
    """The most values a mixture takes on the way."""
    shares_work: bool = False


def mixing_for(engine: Engine, frame: Frame, background: Frame, owners: Array) -> Mixing:
    """`owners` holds each feature's player."""
    whole = _whole_mixing(engine, frame, background, owners)
    if isinstance(engine, CutEngine) and engine.smooth:
        return _cut_mixing(engine, frame, background, owners, whole)
    return whole


def _whole_mixing(engine: Engine, frame: Frame, background: Frame, owners: Array) -> Mixing:
    inputs = {n: _copied(own, background.inputs[n], owners) for n, own in frame.inputs.items()}

    def answer(rows: Array, present: Array, donors: slice) -> Prediction:
        mixed = {name: each.mix(rows, present, donors) for name, each in inputs.items()}
        stack = next(iter(mixed.values())).shape[:-1]
        flat = Frame.of({n: values.reshape(-1, values.shape[-1]) for n, values in mixed.items()})
        whole = engine.predict(flat, slice(0, len(flat)), Demand())
        outputs = {name: values.reshape(*stack, -1) for name, values in whole.outputs.items()}
        return Prediction(whole.reading, outputs)

    cost = engine.predict_cost + _COPY_COST * frame.width
    return Mixing(answer, cost, max(_BLOCK_VALUES // frame.width, 1))


def _cut_mixing(
    engine: CutEngine, frame: Frame, background: Frame, owners: Array, whole: Mixing
) -> Mixing:
    """Run the prefix once, mix in its columns or inside the parts, and run the tail.

    `whole` answers for a block with a mixture that a part declines.
    """

    def columns(tensor: str) -> tuple[Columns, Columns, Array]:
        own, source = (engine.lineage.columns(each, tensor) for each in (frame, background))
        return own, source, owners

    feeds = {name: _copied(*columns(name)) for name in engine.carried}
    feeds |= {part.output: _through(part, *columns(part.input)) for part in engine.parts}

    def answer(rows: Array, present: Array, donors: slice) -> Prediction:
        mixed = {name: each.mix(rows, present, donors) for name, each in feeds.items()}
        if any(np.isnan(mixed[part.output].min()) for part in engine.parts):
            return whole.predict(rows, present, donors)
        return engine.tail(mixed, Demand())

    return Mixing(
        answer,
        cost=_TAIL_COST + engine.tail.cost + sum(feed.cost for feed in feeds.values()),
        best_size=max(_BLOCK_VALUES // sum(feed.width for feed in feeds.values()), 1),
        batch_shows=not all(feed.shares_work for feed in feeds.values()),
    )


def _copied(own: Columns, source: Columns, owners: Array) -> _Feed:
    players = owners[own.owners]

    def mix(rows: Array, present: Array, donors: slice) -> Array:
        kept = present[:, players][:, None]
        ours, theirs = own.values[rows][:, None, None], source.values[donors]
        if ours.dtype.kind != "f" or ours.dtype != theirs.dtype:
            return np.where(kept, ours, theirs)
        mask = -kept.astype(bits(ours).dtype)  # `np.where` branches, and takes ten times as long.
        return np.asarray(bits(ours) & mask | bits(theirs) & ~mask).view(ours.dtype)

    return _Feed(mix, _COPY_COST * len(players), len(players))


def _through(part: Part, own: Columns, source: Columns, owners: Array) -> _Feed:
    """Any part can predict for mixtures that are written out, if it has no quicker way."""
    if isinstance(part, TreePart) and (feed := _by_leaf_words(part, own, source, owners)):
        return feed
    if isinstance(part, LinearPart):
        return _by_sums(part, own, source, owners)
    if isinstance(part, DensePart) and len(source.values) >= TILE:
        return _by_halves(part, own, source, owners)
    copied = _copied(own, source, owners)

    def mix(rows: Array, present: Array, donors: slice) -> Array:
        mixed = copied.mix(rows, present, donors)
        columns = Columns(mixed.reshape(-1, copied.width), own.owners)
        return predict(part, columns).astype(part.dtype).reshape(*mixed.shape[:-1], -1)

    return _Feed(mix, copied.cost + part.cost([], 0), max(copied.width, part.width))


def _by_sums(part: LinearPart, own: Columns, source: Columns, owners: Array) -> _Feed:
    """What the row's present columns add, plus what the background's absent ones do."""
    constant = np.all([(each.values == own.values[0]).all(axis=0) for each in (own, source)], 0)
    players = np.where(constant, -1, owners[own.owners])  # Always present, so it gets exactly 0.

    @np.errstate(all="ignore")  # A value that is not finite gives NaN, and so is declined.
    def mix(rows: Array, present: Array, donors: slice) -> Array:
        kept = present[:, players, None]
        ours = own.values[rows] @ (kept * part.weights) + part.bias
        theirs = source.values[donors] @ (~kept * part.weights)
        return np.add(ours.swapaxes(0, 1)[:, :, None], theirs, dtype=float).astype(part.dtype)

    cost = _COPY_COST * (part.width + part.weights.size / SHARING_ROWS / 4)
    return _Feed(mix, cost, max(part.width, part.weights.size // len(source.values)))


def _by_halves(part: DensePart, own: Columns, source: Columns, owners: Array) -> _Feed:
    stack, players = Stack.of(part.layers), owners[own.owners]

    def mix(rows: Array, present: Array, donors: slice) -> Array:
        return stack.mix(own.values[rows], source.values[donors], present[:, players])

    return _Feed(mix, _PRODUCT_COST * stack.products(SHARING_ROWS), part.width, shares_work=True)


def _by_leaf_words(part: TreePart, own: Columns, source: Columns, owners: Array) -> _Feed | None:
    forest = part.forest
    if not (words := leaves.leaf_words(forest)):
        return None
    cost = _WORD_COST * words.values[..., 0].size
    table_bytes = 8 * len(words.columns) * (len(source.values) + SHARING_ROWS)
    if cost > 2 * part.cost([], 0) or table_bytes > _MOST_TABLE_BYTES:
        return None
    players = owners[own.owners]

    def mix(rows: Array, present: Array, donors: slice) -> Array:
        given = source.memo.get(
            (words, donors.start), lambda: words.allowed(forest.encode(source.values[donors]))
        )
        ours = words.allowed(forest.encode(own.values[rows]))
        return words.mix(ours, given, present[:, players]).astype(part.dtype, order="C")

    return _Feed(mix, cost, part.width, shares_work=True)
