"""The algorithms `exact`, `kernel`, `permutation` and `partition`, which only ask the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hingeon.core.arrays import Array, Arrays, Floats, even_spans
from hingeon.core.engines.base import Player
from hingeon.core.engines.coalitions import Coalitions
from hingeon.core.errors import RefusalError
from hingeon.core.findings.correlated import associated
from hingeon.core.findings.unused import unused_features
from hingeon.core.methods.base import Progress
from hingeon.core.methods.local import background, expected, explained
from hingeon.core.methods.sampling import generator
from hingeon.core.methods.shap import estimators
from hingeon.core.methods.shap.estimators import Estimator
from hingeon.core.methods.shap.options import GameOptions
from hingeon.core.scales import Scale
from hingeon.core.study import Study

_MOST_EXACT = 20
_MOST_KERNEL = 512  # Under `auto`. Past this the fit itself costs seconds.
_SPARE_SAMPLES = 2048
_LEAST_SAMPLES = 4  # For each player: two orders and their reverses, the fewest with a spread.
_BLOCK_VALUES = 2**22
_BLOCK_ROWS = 64


@dataclass(frozen=True, eq=False)
class Agnostic:
    """Explains by coalitions. Players that the graph proves unused are left out, and get zero."""

    study: Study
    options: GameOptions
    scale: Scale
    name: str
    players: dict[str, Player]
    budget: int
    best_rows = 16

    @property
    def cost(self) -> float:
        """Expected CPU seconds for one row."""
        return self._coalitions.cost * min(self.budget, 2 ** len(self.players))

    @cached_property
    def base(self) -> Floats:
        """(outputs,): the value with every player absent."""
        return expected(self.scale, background(self.study, self.options))

    @property
    def clusters(self) -> Array:
        """For `partition`, (clusters, 2): the halves of each, as players' names or "#2" for the
        cluster at position 2."""
        names = [*self.players, *(f"#{at}" for at in range(len(self.players)))]
        return np.array(names, object)[self._merges]

    def explain(self, rows: slice, own: Floats, progress: Progress) -> Arrays:
        """For rows with these predictions: the `values` of `study.players`, the sum of the
        `others`' values, `base_values` and, if they were sampled, `standard_errors`."""
        study, estimator = self.study, self._estimator
        places = [at for at, name in enumerate(study.all_players) if name in self.players]
        values, errors = np.zeros((2, len(own), len(study.all_players), own.shape[1]))
        base, sampled = np.broadcast_to(self.base, own.shape), None
        step = min(_BLOCK_VALUES // (self.budget * own.shape[1]), _BLOCK_ROWS)
        for some in even_spans(len(own), step) if places else ():
            numbers = rows.start + np.arange(some.start, some.stop)
            between = self._coalitions.values(numbers, estimator.present)
            values[some, places], sampled = estimator.solve(base[some], between, own[some])
            errors[some, places] = 0 if sampled is None else sampled
            progress(some.stop / len(own))
        kept = np.array([name in study.players for name in study.all_players])
        arrays = {"values": values[:, kept], "others": values[:, ~kept].sum(axis=1)}
        arrays["base_values"] = base
        return arrays | ({} if sampled is None else {"standard_errors": errors[:, kept]})

    @cached_property
    def _merges(self) -> Array:
        """The players' hierarchy: average linkage, by how strongly their features go together."""
        from scipy.cluster.hierarchy import linkage

        players = list(self.players.values())
        if len(players) < 2:
            return np.empty((0, 2), int)
        owners = {feature: at for at, player in enumerate(players) for feature in player}
        self.study.limits.enforce("max_clustered_features", len(owners), "Features to cluster")
        matrix, order = associated(self.study, np.array(list(owners)))
        members = np.arange(len(players))[:, None] == [owners[feature] for feature in order]
        members = members / members.sum(axis=1, keepdims=True)
        distances = (1 - members @ matrix @ members.T)[np.triu_indices(len(players), 1)]
        return np.asarray(linkage(distances.clip(0), "average")[:, :2], int)

    @cached_property
    def _coalitions(self) -> Coalitions:
        frame, donors = (
            explained(self.study, self.options).frame,
            background(self.study, self.options),
        )
        players = list(self.players.values())
        return Coalitions(self.scale, frame, players, donors.frame, donors.weights)

    @cached_property
    def _estimator(self) -> Estimator:
        count, random = len(self.players), generator(self.study.options.seed)
        if self.name == "exact" or count < 2:
            return estimators.exact(count)
        if self.name == "partition":
            return estimators.partition(self._merges, self.budget, random)
        sampler = estimators.kernel if self.name == "kernel" else estimators.permutation
        return sampler(count, self.budget, random)


def agnostic(
    study: Study, options: GameOptions, scale: Scale, algorithm: str, n_samples: int | None
) -> Agnostic:
    """Under `auto`: exact if every coalition fits the budget, and else the better sampler."""
    unused = unused_features(study)
    players = {n: each for n, each in study.all_players.items() if not unused.issuperset(each)}
    count = len(players)
    study.limits.enforce("max_shapley_players", count, "Features and groups (see `groups`)")
    budget = n_samples or max(2 * count + _SPARE_SAMPLES, _LEAST_SAMPLES * count)
    if algorithm == "auto":
        sampler = "kernel" if count <= _MOST_KERNEL else "permutation"
        algorithm = "exact" if count <= _MOST_EXACT and 2**count - 2 <= budget else sampler
    if algorithm == "exact":
        if count > _MOST_EXACT:
            raise RefusalError(
                "unsuited_algorithm",
                f"exact asks about every coalition, so it takes {_MOST_EXACT} features at most, "
                f"and this model uses {count:,}. Use kernel, or make fewer with `groups`.",
            )
        budget = 2**count
    elif budget < _LEAST_SAMPLES * count:
        raise RefusalError(
            "too_few_samples",
            f"{count:,} features need an `n_samples` of {_LEAST_SAMPLES * count:,} at least.",
        )
    study.limits.enforce("max_result_values", budget * count, "`n_samples` × features")
    return Agnostic(study, options, scale, algorithm, players, budget)
