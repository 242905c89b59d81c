"""How often the 95% intervals hold the truth, over many samples from a known population.

python -m benchmarks.coverage [TRIALS] [WORD]...    only the settings whose names hold every word

The model is linear in a strong feature, a weak one, two that correlate at 0.9, one that the label
does not depend on, and one so faint that a shuffle of 200 rows changes about one label. Trials
drive the product's tallies on arrays. The truth is scikit-learn's score on very large samples,
less its score there with the feature shuffled.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from benchmarks.harness import cached, print_row
from hingeon.core.engines.blocks import Block
from hingeon.core.methods.shuffles import shuffles, within_strata
from hingeon.core.model.prediction import Prediction, Reading
from hingeon.core.scoring import make_scorer
from hingeon.core.scoring.base import RowMetric, Truth
from hingeon.core.scoring.buckets import Buckets
from hingeon.core.scoring.intervals import Intervals, intervals
from hingeon.core.scoring.tally import Shuffles, Tally

FEATURES = ("strong", "weak", "correlated", "unrelated", "faint")
_TRUE = np.array([1.5, 0.25, 0.5, 0.0, 0.2, 0.5])  # The last is the correlated feature's partner.
_FITTED = np.array([1.4, 0.3, 0.6, 0.2, 0.02, 0.4])
_OFFSET = -0.8  # About a third of the labels are positive.
_CLUSTER_ROWS = 4
_FEW_CHANGES = 10
"""Fewer rows than this changing their label in a shuffle counts as hardly any."""

REGRESSION = ("neg_mean_squared_error", "neg_mean_absolute_error", "r2")
REGRESSION += ("neg_root_mean_squared_error", "neg_mean_squared_error ratio")
CLASSIFICATION = ("neg_brier_score", "neg_log_loss", "neg_log_loss ratio", "accuracy")
CLASSIFICATION += ("balanced_accuracy", "f1", "roc_auc", "average_precision")


@dataclass(frozen=True)
class Setting:
    classifies: bool
    rows: int
    repeats: int
    """0 for all pairs of rows."""
    design: str = "plain"
    """Or weighted, clustered, stratified, or nested: clustered, with the clusters as strata."""

    @property
    def name(self) -> str:
        task = "classification" if self.classifies else "regression"
        return f"{task} {self.design} rows={self.rows}, repeats={self.repeats or 'all'},"

    @property
    def cluster_rows(self) -> int:
        return _CLUSTER_ROWS if self.design in ("clustered", "nested") else 1

    def strata(self, parts: np.ndarray) -> np.ndarray | None:
        if self.design == "stratified":
            return np.unique(np.digitize(parts[0] + parts[-1], [-1, 0, 1]), return_inverse=True)[1]
        return np.arange(parts.shape[1]) // _CLUSTER_ROWS if self.design == "nested" else None

    @property
    def scorers(self) -> tuple[str, ...]:
        return CLASSIFICATION if self.classifies else REGRESSION


def sample(setting: Setting, rows: int, random: np.random.Generator) -> tuple[np.ndarray, Truth]:
    """Each feature's (6, rows) part of the model's margin, and the truth."""
    normal = random.normal(size=(7, rows))
    if setting.cluster_rows > 1:  # Rows of a cluster share most of their features and noise.
        shared = random.normal(size=(7, rows // _CLUSTER_ROWS)).repeat(_CLUSTER_ROWS, axis=1)
        normal = 0.6 * normal + 0.8 * shared
    x, noise = normal[:6], normal[6]
    x[5] = 0.9 * x[2] + np.sqrt(1 - 0.9**2) * x[5]
    weights = None
    if setting.design == "weighted":  # They depend on a feature, and differ tenfold.
        weights = random.uniform(0.4, 2, rows) * (1 + (x[0] > 0))
    signal, parts = _TRUE @ x + _OFFSET, _FITTED[:, None] * x
    if setting.classifies:
        return parts, Truth((signal + 1.7 * noise > 0).astype(np.int64), weights, (0, 1), 1)
    return parts, Truth((signal + noise)[:, None], weights)


class _Regressor(RegressorMixin, BaseEstimator):
    def predict(self, margin: np.ndarray) -> np.ndarray:
        return margin


class _Classifier(ClassifierMixin, BaseEstimator):
    classes_ = np.arange(2)

    def predict(self, margin: np.ndarray) -> np.ndarray:
        return (margin > 0).astype(int)

    def predict_proba(self, margin: np.ndarray) -> np.ndarray:
        return np.column_stack([expit(-margin), expit(margin)])


def true_importances(setting: Setting, rows: int, samples: int = 1) -> np.ndarray:
    """(scorers, features), averaged over samples."""
    random = np.random.default_rng(12345)
    estimator = _Classifier() if setting.classifies else _Regressor()
    scores = np.zeros((len(setting.scorers), 1 + len(FEATURES)))

    def donors() -> np.ndarray:
        drawn = random.permutation(rows)
        return drawn if strata is None else within_strata(drawn[None], strata)[0]

    for _ in range(samples):
        parts, truth = sample(setting, rows, random)
        strata = setting.strata(parts)
        own = parts.sum(axis=0) + _OFFSET
        margins = [own, *(own - part + part[donors()] for part in parts[:-1])]
        for (at, name), (column, margin) in product(enumerate(setting.scorers), enumerate(margins)):
            scores[at, column] += get_scorer(name.split()[0])(
                estimator, margin, truth.y.ravel(), sample_weight=truth.given_weights
            )
    before, after = scores[:, :1] / samples, scores[:, 1:] / samples
    ratio = np.array([name.endswith("ratio") for name in setting.scorers])
    importances = np.where(ratio[:, None], after / before, before - after)
    importances[:, FEATURES.index("unrelated")] = ratio  # Exactly.
    return importances


def trial(setting: Setting, seed: int) -> tuple[list[Intervals], np.ndarray]:
    """Each scorer's intervals on one sample, and how many labels each feature's shuffle changes."""
    rows, players = setting.rows, len(FEATURES)
    parts, truth = sample(setting, rows, np.random.default_rng(seed))
    clusters = np.arange(rows) // setting.cluster_rows
    buckets = Buckets.deal(clusters, features=100)
    everyone = np.arange(rows)[:, None].repeat(rows * (not setting.repeats), axis=1)
    donors = shuffles(rows, setting.repeats, seed) if setting.repeats else everyone
    if (strata := setting.strata(parts)) is not None:
        donors = within_strata(donors, strata)
    own = parts.sum(axis=0) + _OFFSET
    swapped = own + (parts[:players, donors] - parts[:players, None])
    if truth.classes:
        reading = Reading("classification", "probability", "out", 1, truth.classes)
    else:
        reading = Reading("regression", "value", "out", 1)
    link = expit if truth.classes else np.positive
    before, after = (Prediction(reading, {"out": link(m)[..., None]}) for m in (own, swapped))
    draws, every_row = slice(0, len(donors)), slice(0, rows)
    blocks = [
        Block(slice(at, at + 1), draws, every_row, before, after[at : at + 1])
        for at in range(players)
    ]
    drawn, found, tallies = Shuffles(donors, buckets, strata), [], {}
    for name, *ratio in map(str.split, setting.scorers):
        scorer = make_scorer(name, reading, truth)
        if not setting.repeats and not isinstance(scorer.metric, RowMetric):
            found.append(Intervals(*np.full((3, players), np.nan)))
            continue
        if name not in tallies:
            tallies[name] = Tally.empty(scorer, players, setting.repeats or 1, buckets)
            for block in blocks:
                _add(tallies[name], block, drawn, all_pairs=not setting.repeats)
        first, second = tallies[name].scores()
        means = (second / first if ratio else first - second).mean(axis=1)
        options = {"ratio": bool(ratio), "shuffled": bool(setting.repeats)}
        found.append(intervals(tallies[name], means, np.zeros(players, bool), **options))
    return found, ((swapped > 0) != (own > 0)).sum(axis=2).mean(axis=1)


def _add(tally: Tally, block: Block, drawn: Shuffles, all_pairs: bool) -> None:
    if not all_pairs:
        tally.add(block, drawn)
        return
    others = len(drawn.donors) - 1
    caused = tally.add_shared(block, np.full((1, others + 1), 1 / others))
    tally.credit_donors(block.players.start, caused[0] / others)


def simulate(setting: Setting, truths: np.ndarray, trials: int) -> tuple[np.ndarray, ...]:
    """(scorers, features) coverage, each scorer's false rejections, and the labels changed."""
    first = 10**6 * (setting.repeats + 1)
    found, changed = zip(*(trial(setting, first + at) for at in range(trials)), strict=True)
    low, high, p_value = np.moveaxis(np.array(found), 2, 0)
    covered = ((low <= truths) & (truths <= high)).mean(axis=0)
    rejected = (p_value[..., FEATURES.index("unrelated")] < 0.05).mean(axis=0)
    return np.where(np.isnan(low).all(axis=0), np.nan, covered), rejected, np.mean(changed, axis=0)


def settings(words: Sequence[str]) -> Iterator[Setting]:
    grid = [*product((200, 2000), (5, 30))]
    designs = {"plain": [*grid, (200, 0)], "weighted": grid, "clustered": grid[::2]}
    designs |= {"stratified": grid[:1], "nested": grid[:1]}
    for design, classifies in product(designs, (False, True)):
        for size in designs[design]:
            setting = Setting(classifies, *size, design)
            if all(word in setting.name for word in words):
                yield setting


def _truths(setting: Setting) -> np.ndarray:
    # Clusters alone change no row's distribution.
    like = Setting(setting.classifies, 0, 0, setting.design.replace("clustered", "plain"))
    return cached(f"coverage {like.name}", lambda: true_importances(like, 500_000, samples=2))


def main(trials: int, words: Sequence[str]) -> None:
    print_row(["Setting", "Scorer", *FEATURES, "False rejections", "Verdict"], header=True)
    for setting in settings(words):
        coverage, rejections, changed = simulate(setting, _truths(setting), trials)
        for name, covered, rejected in zip(setting.scorers, coverage, rejections, strict=True):
            if np.isnan(covered).all():
                continue
            excused = (changed < _FEW_CHANGES) & (name in ("accuracy", "balanced_accuracy", "f1"))
            fine = ((covered >= 0.92) & ((covered <= 0.98) | excused)).all() and rejected <= 0.07
            cells = [f"{c:.1%}" + " (few)" * bool(e) for c, e in zip(covered, excused, strict=True)]
            print_row(
                [setting.name[:-1], name, *cells, f"{rejected:.1%}", "" if fine else "MISSED"]
            )


if __name__ == "__main__":
    given = sys.argv[1:]
    main(int(given.pop(0)) if given and given[0].isdigit() else 1000, given)
