"""The question that Shapley methods, LIME and occlusion ask, of any engine.

What does the model predict for these rows without these players? An absent player takes its
values from each background row in turn, and the predictions are averaged. Which coalitions to ask
about is a separate matter: see methods/sampling.py.
"""

from collections.abc import Sequence

import numpy as np

from hingeon.core.arrays import Array, Floats, spans
from hingeon.core.engines.base import Player
from hingeon.core.engines.mixing import SHARING_ROWS, mixing_for
from hingeon.core.errors import RefusalError
from hingeon.core.model.frame import Frame
from hingeon.core.scales import Scale


class Coalitions:
    """One scale, frame and background. Keep it: it remembers what it works out.

    Features that belong to no player always keep the row's own values. `weights` are those of
    the background's rows, and need not sum to 1.
    """

    def __init__(
        self,
        scale: Scale,
        frame: Frame,
        players: Sequence[Player],
        background: Frame,
        weights: Floats | None = None,
    ) -> None:
        self.players, self.width = len(players), len(scale.outputs)
        self._read = scale.read
        given = np.ones(len(background)) if weights is None else weights
        self._weights = given / given.sum()
        # Each feature's player. The last entry is looked up by constant columns.
        owners = np.full(frame.width + 1, self.players)
        for at, player in enumerate(players):
            owners[list(player)] = at
        self._mixing = mixing_for(scale.study.engine, frame, background, owners)

    @property
    def cost(self) -> float:
        """Expected CPU seconds for one row and one coalition."""
        return self._mixing.cost * len(self._weights)

    def values(self, rows: Array, present: Array, *, apart: bool = True) -> Floats:
        """(rows, coalitions, width) for row numbers and a (coalitions, players) boolean array.

        Rows share work, so ask about 16 or more at once where you can. Memory beyond the answer
        is small and fixed. A row's answer does not depend on the other rows, down to its last
        digits; a caller whose rows are the same however a job is cut needs no `apart` for that.
        """
        mixing, weights = self._mixing, self._weights
        present = np.column_stack([present, np.ones(len(present), bool)])
        donors = min(len(weights), mixing.best_size)
        together = min(len(rows), SHARING_ROWS, mixing.best_size // donors)
        together = 1 if apart and mixing.batch_shows else together
        means = np.zeros((len(rows), len(present), self.width))
        for some in spans(len(rows), together):
            for asked in spans(len(present), mixing.best_size // (donors * together)):
                for given in spans(len(weights), donors):
                    mixed = self._read(mixing.predict(rows[some], present[asked], given))
                    means[some, asked] += np.einsum("rcbw,b->rcw", mixed, weights[given])
        if not np.isfinite(means).all():
            raise RefusalError(
                "non_finite_prediction",
                "The model has no finite prediction for some rows once features take the "
                "background's values. Nothing is imputed here: fill in missing values, or put "
                "features that must agree with each other in one group.",
            )
        return means
