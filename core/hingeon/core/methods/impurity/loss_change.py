"""CatBoost's loss change: how the loss grows once a feature's SHAP value is taken from each row."""

from collections.abc import Sequence

import numpy as np

from hingeon.core.arrays import Arrays, Floats, spans
from hingeon.core.engines.treeshap import TreeGame
from hingeon.core.errors import RefusalError
from hingeon.core.methods.base import Piece, Progress
from hingeon.core.methods.impurity.ensembles import Ensemble
from hingeon.core.methods.impurity.training import Booster, targets, tree_sums
from hingeon.core.methods.pieces import cut, piece_count
from hingeon.core.study import Study

_BLOCK_VALUES = 2**21


def plan(study: Study, booster: Booster) -> list[Piece]:
    a_row = sum(_game(study, each).cost(None) for each in booster.ensembles)
    return [
        Piece(seconds=a_row * (stop - start), spans={"rows": (start, stop)})
        for start, stop in cut(study.rows, piece_count(a_row * study.rows))
    ]


def run(study: Study, booster: Booster, piece: Piece, progress: Progress) -> Arrays:
    """Weighted sums of the loss without each player, and last of the loss as it is."""
    y, weights, own = targets(study), study.sample.weights(), piece.span("rows")
    losses = np.zeros(len(study.players) + 1)
    for rows in spans(own.stop, _BLOCK_VALUES // (len(losses) * len(booster.start)), own.start):
        sums = booster.start + tree_sums(booster.ensembles, np.arange(rows.start, rows.stop))
        margins = np.tile(sums, (len(losses), 1, 1))
        for ensemble in booster.ensembles:
            game, ratios = _game(study, ensemble), _ratios(study, ensemble)
            for some, shares in game.path_dependent(ensemble.codes[rows], ratios):
                margins[:-1, some] -= shares.values[:-1].swapaxes(1, 2)
        losses += booster.losses(margins, y[rows]) @ weights[rows]
        progress((rows.stop - own.start) / (own.stop - own.start))
    return {"losses": losses}


def changes(study: Study, booster: Booster, parts: Sequence[Arrays]) -> Floats:
    """(players,). As in CatBoost, squared error is reported by its root."""
    means = np.sum([part["losses"] for part in parts], axis=0) / study.sample.weights().sum()
    means = np.sqrt(means) if booster.loss == "squared error" else means
    return np.asarray(means[:-1] - means[-1])


def _game(study: Study, ensemble: Ensemble) -> TreeGame:
    """The players to score each have a place, and all others share a last one."""

    def make() -> TreeGame:
        players = np.full(len(study.features) + 1, len(study.all_players))
        for at, features in enumerate(study.all_players.values()):
            players[list(features)] = at
        scored = {name: at for at, name in enumerate(study.players)}
        places = np.array([*(scored.get(n, len(scored)) for n in study.all_players), len(scored)])
        game = TreeGame.of(ensemble.forest, players[ensemble.owners], places, interactions=False)
        if game is None:
            raise RefusalError(
                "unsupported_model", "The trees have too many paths. Choose another `measure`."
            )
        return game

    return study.memo.get((_game, ensemble), make)


def _ratios(study: Study, ensemble: Ensemble) -> Floats:
    game, weights = _game(study, ensemble), study.sample.weights()
    return study.memo.get(game, lambda: game.ratios(ensemble.codes, weights))
