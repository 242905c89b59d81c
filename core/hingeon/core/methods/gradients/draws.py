"""Planning, running and merging a method whose values are a kernel's mean over some draws.

A draw is one reference, one sample of noise, or both. Draws of neighbouring rows share a batch.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from hingeon.core.arrays import Array, Arrays, Floats, spans
from hingeon.core.errors import listing
from hingeon.core.gradients.kinds import PEAKS
from hingeon.core.methods.base import Method, Piece, Progress
from hingeon.core.methods.gradients import feeds
from hingeon.core.methods.gradients.options import GradientOptions
from hingeon.core.methods.gradients.reader import ENGINE, Reader, Rows
from hingeon.core.methods.gradients.target import Target
from hingeon.core.methods.local import (
    Background,
    explained,
    joined,
    local_result,
    row_pieces,
    tokens,
)
from hingeon.core.results import Finding, Result
from hingeon.core.study import Study

if TYPE_CHECKING:
    from hingeon.core.gradients.network import Kernel

_BLOCK_VALUES = 2**21
_Options = TypeVar("_Options", bound=GradientOptions)


@dataclass(frozen=True)
class Recipe:
    measured: str
    target: Target
    kernel: Callable[[Reader], tuple["Kernel", Any, int]]
    """Imports the kernel. Also gives its settings, and how many passes it makes at once."""
    references: Background | Literal["zeros"] | None = None
    samples: int = 1
    """Random draws for each reference or, if `picks`, in all."""
    picks: bool = False
    """Whether each draw takes a random reference, and a random point on the way from it."""
    steps: int = 1
    """Backward passes in a draw."""
    touchy: frozenset[str] = PEAKS
    """The operators whose rule picks among equal sums, or divides by a difference of sums."""
    additive: bool = False
    """Whether the values should sum to the prediction less the base value."""
    remedy: str | None = None
    """What to do if they are far from it, where that is a fault."""

    @property
    def weights(self) -> Floats:
        return self.references.weights if isinstance(self.references, Background) else np.ones(1)

    @property
    def draws(self) -> int:
        return self.samples * (1 if self.picks else len(self.weights))


def drawn_method(
    options: type[_Options],
    recipe: Callable[[Study, _Options], Recipe],
    suits: Callable[[Study], str | None] = feeds.no_gradient,
) -> Method[_Options]:
    return Method(
        options,
        lambda study, chosen: _plan(study, chosen, recipe(study, chosen)),
        lambda study, chosen, *rest: _Work(study, chosen, recipe(study, chosen)).run(*rest),
        lambda study, chosen, parts: _merge(study, chosen, recipe(study, chosen), joined(parts)),
        kind="local",
        suits=suits,
    )


def _plan(study: Study, options: GradientOptions, recipe: Recipe) -> list[Piece]:
    sites = feeds.sites_of(recipe.target.scale.study, options.hold)
    shown = tokens.without_inputs(study, sites.held)
    tokens.token_arrays(shown, options)
    outputs = len(recipe.target.scale.outputs)
    passes = 2 + 2 * outputs * recipe.draws * recipe.steps
    passes += len(recipe.weights) * bool(sites.route.sides)
    seconds = passes * study.runtime.predict_cost
    return row_pieces(study, options, seconds, len(shown.all_players) * outputs)


class _Work:
    def __init__(self, study: Study, options: GradientOptions, recipe: Recipe) -> None:
        self.study, self.recipe, self.sample = study, recipe, explained(study, options)
        sites = feeds.sites_of(recipe.target.scale.study, options.hold)
        self.reader = Reader(recipe.target.scale.study, sites.route, recipe.touchy)
        self.network = network = self.reader.network
        self.kernel, self.shared, at_once = recipe.kernel(self.reader)
        self.size = max(network.batch // at_once, 1)
        self.slots = [len(features) for features in sites.features.values()]
        self.to_players = study.memo.get(sites, partial(_to_players, study, sites))
        self.references: Any = None
        if isinstance(given := recipe.references, Background):
            read = partial(self.reader.read, given.frame.tensors(), given.sample)
            self.references = study.memo.get((given, sites), read).x
        elif given == "zeros":
            self.references = np.zeros((1, sum(network.sizes)), network.dtype)

    def run(self, piece: Piece, progress: Progress) -> Arrays:
        span, blocks = piece.span("rows"), []
        size = _BLOCK_VALUES // max(sum(self.network.sizes), self.recipe.draws)
        for rows in spans(span.stop, size, span.start):

            def advance(share: float, rows: slice = rows) -> None:
                done = rows.start - span.start + share * (rows.stop - rows.start)
                progress(done / (span.stop - span.start))

            blocks.append((piece, self._block(rows, advance)))
        return joined(blocks)

    def _block(self, some: slice, progress: Progress) -> Arrays:
        recipe, target = self.recipe, self.recipe.target
        tensors = self.sample.frame.tensors(some)
        rows = self.reader.read(tensors, self.sample, some.start)
        choices = target.choices(tensors, rows.outputs)
        sums = np.zeros((1 + (recipe.samples > 1), choices.size, self.to_players.shape[1]))
        draws = self._draws(rows, self.sample.row_numbers[some], target.seeds(choices))
        for owners, weights, vectors in draws:
            values = (vectors @ self.to_players).astype(np.float64)
            starts = np.flatnonzero(np.diff(owners, prepend=-1))
            for power, total in enumerate(sums, 1):
                total[owners[starts]] += np.add.reduceat(weights[:, None] * values**power, starts)
            progress(owners[-1] / choices.size)
        means, *squares = sums.reshape(len(sums), *choices.shape, -1).swapaxes(2, 3)
        arrays = {
            "values": means.astype(self.network.dtype),
            "choices": choices,
            "predictions": target.read(rows.outputs[self.network.route.output], choices),
        }
        if squares:
            variance = (squares[0] - means**2).clip(0) / (recipe.draws - 1)
            arrays["standard_errors"] = np.sqrt(variance).astype(self.network.dtype)
        if self.references is not None:
            arrays["base_values"] = target.read(self._base_outputs(rows), choices)
        return arrays

    def _draws(self, rows: Rows, numbers: Array, seeds: Floats) -> Iterator[tuple[Array, ...]]:
        """Batch by batch: each draw's place among the rows × outputs, its weight and its vector."""
        from hingeon.core.gradients.network import Draw

        recipe, dtype = self.recipe, self.network.dtype
        count, outputs, _ = seeds.shape
        if recipe.picks:  # Seeded by the row, so that no answer depends on how rows are shared out.
            randoms = [np.random.default_rng([self.study.options.seed, n]) for n in numbers]
            chances = np.array([random.random((2, recipe.draws)) for random in randoms])
        for batch in spans(count * outputs * recipe.draws, self.size):
            owners, draw = np.divmod(np.arange(batch.start, batch.stop), recipe.draws)
            row, output = np.divmod(owners, outputs)
            if recipe.picks:
                alpha, weights = chances[row, 0, draw], np.full(len(row), 1 / recipe.draws)
                reference = np.searchsorted(recipe.weights.cumsum()[:-1], chances[row, 1, draw])
            else:
                alpha, reference = np.ones(len(row)), draw // recipe.samples
                weights = recipe.weights[reference] / recipe.samples
            draws = Draw(
                rows.x[row],
                {name: values[row] for name, values in rows.sides.items()},
                seeds[row, output].astype(dtype),
                None if self.references is None else self.references[reference],
                alpha.astype(dtype),
                np.column_stack([numbers[row], draw]).astype(np.uint32),
            )
            yield (
                owners,
                weights,
                self.network.call(self.kernel, draws, self.shared, self.size, self.slots),
            )

    def _base_outputs(self, rows: Rows) -> Floats:
        """(rows, width): the references' mean output, with what each row holds fixed."""

        def mean(row: int) -> Floats:
            count = len(self.references)
            sides = {
                n: np.broadcast_to(v[row], (count, *v.shape[1:])) for n, v in rows.sides.items()
            }
            return np.asarray(self.recipe.weights @ self.network.forward(self.references, sides))

        if rows.sides:
            return np.array([mean(row) for row in range(len(rows.x))])
        shared = self.study.memo.get((self.recipe.references, self.network), partial(mean, 0))
        return np.broadcast_to(shared, (len(rows.x), len(shared)))


def _to_players(study: Study, sites: feeds.Sites) -> Any:
    """A sparse matrix that sums the sites' features into the players that get attributions."""
    from scipy import sparse

    shown = tokens.without_inputs(study, sites.held)
    features = np.concatenate(list(sites.features.values()))
    slots = np.flatnonzero(features >= 0)
    places = slots, tokens.player_numbers(shown)[features[slots]]
    shape = len(features), len(shown.all_players)
    return sparse.csr_array((np.ones(len(slots), np.float32), places), shape)


def _merge(
    study: Study, options: GradientOptions, recipe: Recipe, arrays: Arrays
) -> Sequence[Result | Finding]:
    target, references = recipe.target, recipe.references
    held = feeds.sites_of(target.scale.study, options.hold).held
    shown = tokens.without_inputs(study, held)
    measured = recipe.measured
    if references is not None:
        measured += f" against {references if references == 'zeros' else references.wording}"
    if held:
        measured += f", with {listing(held)} held as in the row"
    base_values = arrays.get("base_values", np.zeros(1) if recipe.additive else None)
    result = local_result(
        shown,
        options,
        target.scale,
        arrays["values"],
        measured=measured,
        base_values=base_values,
        predictions=arrays["predictions"],
        additive=recipe.additive,
        standard_errors=arrays.get("standard_errors"),
        extras=target.arrays(arrays["choices"]) | tokens.token_arrays(shown, options),
        engine=ENGINE,
        engine_note=None,
        background_size=None if references is None else len(recipe.weights),
    )
    return [result, *_incomplete(options, recipe, arrays)]


def _incomplete(options: GradientOptions, recipe: Recipe, arrays: Arrays) -> Iterator[Finding]:
    if recipe.remedy is None:
        return
    values, predictions = arrays["values"], arrays["predictions"]
    change = predictions - arrays["base_values"]
    gaps = abs(values.sum(axis=1, dtype=np.float64) - change)
    # A change near zero is no yardstick, so the typical change counts too.
    allowed = 0.05 * np.maximum(abs(change), abs(change).mean()) + 1e-5 * abs(predictions)
    if count := int((gaps > allowed).any(axis=1).sum()):
        yield Finding(
            code="incomplete_attributions",
            severity="warning",
            message=f"For {count:,} of {len(values):,} rows, the values of {options.method} miss "
            f"the change in the prediction by more than 5%. The largest miss is "
            f"{gaps.max():.3g}, in the prediction's units. {recipe.remedy}",
        )
