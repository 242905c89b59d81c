"""The algorithms `tree` and `linear`: exact values from the model's structure."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hingeon.core.arrays import Array, Arrays, Floats, spans
from hingeon.core.engines.linear import LinearPart
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.engines.treeshap import Sums, TreeGame
from hingeon.core.methods.base import Progress
from hingeon.core.methods.local import background, expected, explained
from hingeon.core.methods.shap.options import GameOptions
from hingeon.core.methods.shap.terms import Terms, terms_of
from hingeon.core.model.frame import Columns, Frame
from hingeon.core.scales import Scale
from hingeon.core.study import Study

_PRODUCT_COST = 3e-9
_BLOCK_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class Structural:
    """Explains a sum of terms. Each of `study.players` has a place, and all others share a last
    one, so that `only` saves memory without changing the game."""

    study: Study
    options: GameOptions
    scale: Scale
    terms: Terms
    games: list[TreeGame]
    feature_places: Array
    interactions: bool

    @property
    def best_rows(self) -> int:
        """The fewest rows that are worth a piece: they share the work on the background."""
        return max((game.best_rows(self._donors) for game in self.games), default=1)

    @property
    def name(self) -> str:
        return "tree" if self.games else "linear"

    @property
    def cost(self) -> float:
        """Expected CPU seconds for one row."""
        linear = sum(part.weights.size for part, _ in self.terms.linear) * _PRODUCT_COST
        return linear + sum(game.cost(self._donors) for game in self.games)

    @cached_property
    def base(self) -> Floats:
        """(outputs,): the value with every player absent."""
        if not self._by_path:
            return expected(self.scale, background(self.study, self.options))
        base = self.terms.constant.copy()
        for (_, mix), game, ratios in zip(self.terms.trees, self.games, self._ratios, strict=True):
            base += game.expected(ratios) @ mix
        for (part, mix), means in zip(self.terms.linear, self._means, strict=True):
            base += (means @ part.weights + part.bias) @ mix
        return base

    def explain(self, rows: slice, own: Floats, progress: Progress) -> Arrays:
        """For rows with these predictions: the `values` of `study.players`, the sum of the
        `others`' values, `base_values` and, if asked for, `interactions`."""
        whole = explained(self.study, self.options).frame
        frame = whole if len(own) == len(whole) else whole.take(rows)  # It holds the trees' codes.
        places, outputs = len(self.study.players) + 1, len(self.scale.outputs)
        values = np.zeros((len(frame), places, outputs))
        crossed = np.zeros((len(frame), places * self.interactions, places, outputs))
        for at, (_, mix) in enumerate(self.terms.trees):
            for some, sums in self._tree_sums(at, frame):
                values[some] += np.einsum("pwr,wo->rpo", sums.values, mix)
                crossed[some] += np.einsum("pqwr,wo->rpqo", sums.crossed, mix)
                progress((at + some.stop / len(frame)) / len(self.games))
        for (part, mix), means in zip(self.terms.linear, self._means, strict=True):
            columns, weights = self._columns(part, frame), part.weights @ mix
            for some in spans(len(frame), _BLOCK_VALUES // weights.size):
                terms = (columns.values[some] - means).T[..., None] * weights[:, None]
                np.add.at(values[some].swapaxes(0, 1), self.feature_places[columns.owners], terms)
        arrays = {
            "values": values[:, :-1],
            "others": values[:, -1],
            "base_values": np.broadcast_to(self.base, own.shape),
        }
        return arrays | ({"interactions": _shared(values, crossed)} if self.interactions else {})

    @property
    def _by_path(self) -> bool:
        return self.options.perturbation == "path_dependent"

    @property
    def _donors(self) -> int | None:
        return None if self._by_path else len(background(self.study, self.options))

    def _columns(self, part: TreePart | LinearPart, frame: Frame) -> Columns:
        return self.scale.study.lineage.columns(frame, part.input)

    def _codes(self, part: TreePart, frame: Frame) -> Array:
        return part.coded(self._columns(part, frame))[0]

    def _tree_sums(self, at: int, frame: Frame) -> Iterator[tuple[slice, Sums]]:
        part, game = self.terms.trees[at][0], self.games[at]
        if self._by_path:
            return game.path_dependent(self._codes(part, frame), self._ratios[at])
        donors = background(self.study, self.options)
        codes = self._codes(part, frame), self._codes(part, donors.frame)
        return game.interventional(*codes, donors.weights)

    @cached_property
    def _ratios(self) -> list[Floats]:
        donors = background(self.study, self.options)
        return [
            game.ratios(self._codes(part, donors.frame), donors.weights)
            for (part, _), game in zip(self.terms.trees, self.games, strict=True)
        ]

    @cached_property
    def _means(self) -> list[Floats]:
        donors = background(self.study, self.options)
        return [
            donors.weights @ self._columns(p, donors.frame).values for p, _ in self.terms.linear
        ]


def _shared(values: Floats, crossed: Floats) -> Floats:
    """Each interaction halved between its two players, and what is left on the diagonal."""
    halves = (crossed + crossed.swapaxes(1, 2))[:, :-1] / 2
    each = np.arange(halves.shape[1])
    halves[:, each, each] = values[:, :-1] - halves.sum(axis=2)
    return halves[:, :, :-1]


def structural(
    study: Study, options: GameOptions, scale: Scale, *, interactions: bool = False
) -> Structural | None:
    """None unless the scale's values are a sum of forests and linear terms."""
    if (terms := terms_of(scale)) is None:
        return None
    places = {name: at for at, name in enumerate(study.players)}
    # The last entry of each is looked up by constant columns.
    player_places = np.array(
        [*(places.get(n, len(places)) for n in study.all_players), len(places)]
    )
    players = np.full(study.frame.width + 1, len(study.all_players))
    for at, features in enumerate(study.all_players.values()):
        players[list(features)] = at
    games = []
    for part, _ in terms.trees:
        owners = scale.study.lineage.owners[part.input].ravel()
        game = TreeGame.of(part.forest, players[owners], player_places, interactions=interactions)
        if game is None:
            return None
        games.append(game)
    return Structural(study, options, scale, terms, games, player_places[players], interactions)


def why_not_structural(study: Study, scale: Scale) -> str:
    """A sentence for a refusal."""
    if study.options.engine != "auto":
        return "`engine: onnxruntime` rules out using the model's structure."
    return (
        scale.study.engine_choice.note
        or f"On the {scale.name} scale, this model is not such a sum."
    )
