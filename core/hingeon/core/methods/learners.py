"""The scikit-learn estimators that a request may name, since an ONNX file cannot be retrained.

The list is fixed and so are the settings: nothing from a request reaches a constructor but a seed.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from threadpoolctl import ThreadpoolController

from hingeon.core.arrays import Array, Floats
from hingeon.core.errors import RefusalError
from hingeon.core.methods.base import Piece
from hingeon.core.methods.design import Design, design
from hingeon.core.methods.pieces import cut, piece_count
from hingeon.core.model.prediction import Reading
from hingeon.core.scoring.base import Truth
from hingeon.core.study import Study

WithImportances = Literal["random_forest", "extra_trees", "decision_tree", "linear"]
LearnerName = Literal["hist_gradient_boosting", WithImportances]

_COSTS: dict[LearnerName, tuple[float, float]] = {  # Seconds for a fit, and for each value in it.
    "hist_gradient_boosting": (0.025, 2.5e-7),
    "random_forest": (0.1, 3e-5),
    "extra_trees": (0.1, 1.5e-5),
    "decision_tree": (0.002, 1e-6),
    "linear": (0.004, 3e-8),
}
_WORTH_A_PIECE = 0.15  # Seconds.
_MOST_ALONE = 128


@cache
def _thread_pools() -> ThreadpoolController:
    import sklearn.ensemble  # noqa: F401  (Only the pools that are loaded are found.)

    return ThreadpoolController()


@dataclass(frozen=True)
class Learner:
    """One named estimator, for one study's task."""

    name: LearnerName
    study: Study

    @property
    def truth(self) -> Truth:
        assert self.study.truth is not None
        return self.study.truth

    @property
    def design(self) -> Design:
        return design(self.study, filled=self.name == "linear")

    @property
    def x(self) -> Floats:
        return self.study.memo.get(self.design, self.design.matrix)

    def pieces(self, fits: int) -> list[Piece]:
        """Cut along the axis `fits`. Refuses a table too large to fit."""
        rows, width, limits = self.study.rows, self.design.width, self.study.limits
        limits.enforce("max_fitted_values", rows * width, "Rows × columns to fit")
        fixed, a_value = _COSTS[self.name]
        classes = len(self.truth.classes)
        if classes and self.name in ("random_forest", "extra_trees"):
            a_value *= 2 / math.sqrt(width)  # A classifier's splits try only some columns.
        boosters = classes if classes > 2 and self.name == "hist_gradient_boosting" else 1
        seconds = (fixed + a_value * rows * width) * boosters
        # Fits that are worth a piece each get one, so that no core waits long for the last.
        count = max(piece_count(seconds * fits), _MOST_ALONE * (seconds > _WORTH_A_PIECE))
        return [
            Piece(seconds=seconds * (stop - start), spans={"fits": (start, stop)})
            for start, stop in cut(fits, count)
        ]

    @contextmanager
    def fitting(self) -> Iterator[None]:
        """For fitting: one thread, and scikit-learn's complaints as refusals."""
        from sklearn import config_context

        try:
            with (
                _thread_pools().limit(limits=1),
                warnings.catch_warnings(),
                config_context(skip_parameter_validation=True),  # Ours are fixed.
            ):
                warnings.resetwarnings()  # A forest sets every filter again for each of its trees.
                warnings.simplefilter("ignore")
                yield
        except RefusalError:
            raise
        except ValueError as error:
            raise RefusalError(
                "learner_failed",
                f"The {self.name} learner cannot be fitted to these rows: "
                f"{str(error).splitlines()[0].rstrip('.')}. Post more rows, or name another.",
            ) from error

    def labels(self, rows: Array) -> Array:
        y = self.truth.y[rows]
        return y[:, 0] if y.shape[1:] == (1,) else y

    def weights(self, rows: Array) -> Floats | None:
        given = self.truth.given_weights
        return given[rows] if given is not None and self.truth.weighted else None

    def fit(self, x: Floats, rows: Array) -> Any:
        """Fit `x` to the labels of these rows, which bring their weights."""
        from sklearn.multioutput import MultiOutputRegressor

        y, estimator = self.labels(rows), self.estimator(x.shape[1])
        if y.ndim > 1 and self.name == "hist_gradient_boosting":
            estimator = MultiOutputRegressor(estimator)
        steps = [f"{step}__" for step in getattr(estimator, "named_steps", ())] or [""]
        return estimator.fit(x, y, **{f"{step}sample_weight": self.weights(rows) for step in steps})

    @property
    def reading(self) -> Reading:
        """How scorers read a fit's predictions."""
        if classes := self.truth.classes:
            return Reading("classification", "probability", "fit", len(classes), classes)
        return Reading("regression", "value", "fit", self.truth.y.shape[1])

    def estimator(self, width: int) -> Any:
        from sklearn import dummy, ensemble, linear_model, tree
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        classifier = bool(self.truth.classes)
        if not width:
            return dummy.DummyClassifier() if classifier else dummy.DummyRegressor()
        if self.name == "linear":
            last = linear_model.LogisticRegression if classifier else linear_model.Ridge
            return make_pipeline(StandardScaler(), last(max_iter=1000))
        family = self.name.title().replace("_", "") + ("Classifier" if classifier else "Regressor")
        module = tree if self.name == "decision_tree" else ensemble
        return getattr(module, family)(random_state=self.study.options.seed)
