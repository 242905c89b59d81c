"""scikit-learn's histogram boosting, refitted to many sets of one table's columns.

Its own fit of a few rounds supplies the bins, the loss and the settings. The trees are grown
here, where they cost no Python for each node, and must repeat those rounds to the last digit.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hingeon.core.arrays import Array, Floats, aligned_zeros
from hingeon.core.methods.boosting.tree import TERMS, Binned, grow, tally

_PROVING_ROUNDS = 2


@dataclass(frozen=True)
class Booster:
    """Predicts some rows as the estimator would, if it were fitted to others."""

    estimator: Any
    rounds: int
    codes: Array
    """The bins of the rows that are fitted, then watched to stop early, then asked about."""
    targets: Floats
    """(targets, fitted and watched rows). Each gets a booster of its own."""
    weights: Floats | None
    fitted: int
    """The count of those rows."""

    @classmethod
    def proved(
        cls, estimator: Any, x: Floats, y: Array, weights: Floats | None, asked: Floats
    ) -> Self | None:
        """For (rows, targets) of `y`. None if the installed scikit-learn boosts in another way."""
        from sklearn.base import clone
        from sklearn.model_selection import train_test_split

        rounds, classifies = estimator.max_iter, hasattr(estimator, "predict_proba")
        estimator = clone(estimator).set_params(max_iter=_PROVING_ROUNDS).fit(x, y[:, 0], weights)
        expected = (estimator.predict_proba if classifies else estimator.predict)(asked)
        y = np.searchsorted(estimator.classes_, y) if classifies else y
        try:
            fitted, watched = np.arange(len(y)), np.arange(0)
            if estimator.do_early_stopping_:
                fitted, watched = train_test_split(
                    fitted,
                    test_size=estimator.validation_fraction,
                    stratify=y[:, 0] if classifies else None,
                    random_state=estimator._random_seed,
                )
            order, binning = np.r_[fitted, watched], estimator._bin_mapper
            codes = np.r_[binning.transform(x)[order], binning.transform(asked)]
            codes = np.minimum(codes, binning.n_bins_non_missing_.astype(np.uint8))
            targets = np.ascontiguousarray(y[order].T, float)
            weights = None if weights is None else weights[order]
            booster = cls(estimator, rounds, codes, targets, weights, len(fitted))
            found = booster._boost(targets[0], np.arange(x.shape[1]), _PROVING_ROUNDS)
        except (AttributeError, TypeError):  # Its private names have changed.
            return None
        return booster if np.array_equal(found.ravel(), expected.ravel()) else None

    def predict(self, columns: Array) -> Floats:
        """From these columns alone: (asked rows, targets) values, or each class's probability."""
        return np.hstack([self._boost(y, columns, self.rounds) for y in self.targets])

    def _boost(self, y: Floats, columns: Array, rounds: int) -> Floats:
        estimator, loss = self.estimator, self.estimator._loss
        fitted, watched = slice(self.fitted), slice(self.fitted, len(y))
        truth, held_out = (
            {"y_true": y[at], "sample_weight": None if self.weights is None else self.weights[at]}
            for at in (fitted, watched)
        )
        binned = self._binned(columns)
        margins = np.repeat(loss.fit_intercept_only(**truth).reshape(-1, 1), len(self.codes), 1)
        gradients, hessians = np.empty((2, len(margins), self.fitted), np.float32)
        terms = aligned_zeros((self.fitted, TERMS))
        terms[:, 2] = 1
        histograms = aligned_zeros((estimator.max_leaf_nodes, binned.starts[-1], TERMS))
        rows = np.arange(self.fitted, dtype=np.uint32)
        settings = estimator.min_samples_leaf, estimator.learning_rate
        scores: list[float] = []
        for _ in range(rounds):
            if estimator.do_early_stopping_:
                scores.append(-loss(raw_prediction=margins.T[watched], **held_out))
                if _stalled(scores, estimator.n_iter_no_change, estimator.tol):
                    break
            slopes = {"gradient_out": gradients.T, "hessian_out": hessians.T}
            loss.gradient_hessian(raw_prediction=margins.T[fitted], **truth, **slopes)
            for at, own in enumerate(margins):
                terms[:, 0], terms[:, 1] = gradients[at], hessians[at]
                tally(binned, terms, rows, histograms[0])
                whole = _total(histograms[0, : binned.starts[1]], estimator.max_bins)
                grow(binned, terms, histograms, whole, *settings, own)
        asked = margins.T[len(y) :]
        return np.asarray(loss.predict_proba(asked) if hasattr(loss, "predict_proba") else asked)

    def _binned(self, columns: Array) -> Binned:
        bins = self.estimator._bin_mapper.n_bins_non_missing_[columns].astype(np.int64)
        codes = self.codes.take(columns, axis=1)
        gaps = codes[: self.fitted].max(axis=0) == bins
        return Binned(codes, np.r_[0, np.cumsum(bins + 1)], gaps)


def _stalled(scores: list[float], patience: int, least_gain: float) -> bool:
    return len(scores) > patience and max(scores[-patience:]) <= scores[-patience - 1] + least_gain


def _total(bins: Floats, most: int) -> tuple[float, float, float]:
    """Of one column's bins. NumPy adds in pairs, so they are laid out as scikit-learn has them."""
    spread = np.zeros((3, most + 1))
    spread[:, : len(bins) - 1], spread[:, -1] = bins[:-1, :3].T, bins[-1, :3]
    gradient, hessian, count = spread.sum(axis=1).tolist()
    return gradient, hessian, count
