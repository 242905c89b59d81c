"""Permutation importance where a table or a model has an awkward shape for an ONNX file.

python -m benchmarks.shapes [WORD]...    only the jobs whose names hold every word

scikit-learn keeps wide codes sparse, and has k-d trees. The exported files have neither, so
onnxruntime is far slower on them than the native model, which is then the only peer that is tried.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import AdaBoostRegressor, GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    KBinsDiscretizer,
    MaxAbsScaler,
    OneHotEncoder,
    QuantileTransformer,
    StandardScaler,
)

from benchmarks import tables
from benchmarks.families import Fitted, fitted, scaled
from benchmarks.harness import cached
from benchmarks.race import Race, run_races

_REPEATS = 10
_SCORERS = {"accuracy": "accuracy", "AUC": "roc_auc_ovr"}
_FLOORS = {"classes, logistic": 15, "one against the rest": 15, "Neighbours": 3}


def _levels(*steps: Any) -> Fitted:
    """Whether a flight is late, from four numbers and four columns of some 3,000 levels in all."""
    x, delay = tables.flights(text=True)
    x["flight"] = x["flight"].astype(int).astype(str).astype(object)
    numbers = ["dep_delay", "distance", "month", "sched_dep_time"]
    words = ["flight", "dest", "carrier", "origin"]
    columns = make_column_transformer(
        (StandardScaler(), numbers), (OneHotEncoder(handle_unknown="ignore"), words)
    )
    table = x[numbers + words], (delay > 15).astype(int)
    return fitted(make_pipeline(columns, *steps), lambda: table, 50_000)


def _texts(model: Any) -> Fitted:
    """Five numbers, and a text of 25 words out of 8,000 by Zipf's law."""
    random, rows, shares = np.random.default_rng(0), 60_000, 1 / np.arange(1, 8_001)
    words = random.choice(len(shares), (rows, 25), p=shares / shares.sum())
    x = pd.DataFrame(random.normal(size=(rows, 5)).astype(np.float32)).add_prefix("f")
    y = (random.normal(size=len(shares))[words].sum(axis=1) / 3 + x["f0"] > 0).to_numpy(int)
    columns = make_column_transformer((SimpleImputer(), list(x)), (TfidfVectorizer(), "text"))
    x["text"] = np.array([" ".join(f"w{word}" for word in row) for row in words], object)
    return fitted(make_pipeline(columns, model), lambda: (x, y), 6_000)


def _classes(model: Any, count: int = 60, rows: int = 40_000) -> Fitted:
    """The rows take the classes in turn, so that the peer finds them all among any first rows."""
    x, y = tables.synthetic(rows, 40, count)
    order = pd.Series(y).groupby(y).cumcount().argsort(kind="stable").to_numpy()
    return fitted(model, lambda: (x.iloc[order].reset_index(drop=True), y[order]), 4_200)


def _gaps() -> Fitted:
    x, y = tables.synthetic(40_000, 20)
    x = x.mask(np.random.default_rng(0).random(x.shape) < 0.005)
    return fitted(make_pipeline(KNNImputer(), LogisticRegression()), lambda: (x, y), 1_000)


def _rounded() -> Fitted:
    """With one decimal, many points are equal, and many more are equally far."""
    x, y = tables.synthetic(200_000, 4)
    model = make_pipeline(StandardScaler(), KNeighborsClassifier())
    return fitted(model, lambda: (x.round(1), y), 30_000)


def _binned(model: Any, encode: str) -> Fitted:
    return _classes(make_pipeline(KBinsDiscretizer(10, encode=encode), model), 2, 100_000)


def _boosted() -> GradientBoostingClassifier:
    return GradientBoostingClassifier(random_state=0)


def _forest() -> RandomForestClassifier:
    return RandomForestClassifier(50, max_depth=12, random_state=0)


_JOBS: dict[str, Callable[[], Fitted]] = {
    "Many levels into logistic": partial(_levels, LogisticRegression()),
    "Many levels, scaler, logistic": partial(_levels, MaxAbsScaler(), LogisticRegression()),
    "Many levels into boosted trees": partial(_levels, _boosted()),
    "Many levels into a forest": partial(_levels, _forest()),
    "Many levels into an MLP": partial(_levels, MLPClassifier((32,), max_iter=3, random_state=0)),
    "Many levels, SVD, boosted trees": partial(
        _levels, TruncatedSVD(20, random_state=0), _boosted()
    ),
    "TF-IDF into logistic": partial(_texts, LogisticRegression()),
    "TF-IDF into a forest": partial(_texts, _forest()),
    "60 classes, logistic": partial(_classes, LogisticRegression(), 60, 120_000),
    "60 classes, logistic, accuracy": partial(_classes, LogisticRegression(), 60, 120_000),
    "10 classes, logistic": partial(_classes, LogisticRegression(), 10, 200_000),
    "10 classes, logistic, accuracy": partial(_classes, LogisticRegression(), 10, 300_000),
    "20 classes, one against the rest": partial(
        _classes, OneVsRestClassifier(LogisticRegression()), 20, 100_000
    ),
    "10 classes, logistic, AUC": partial(_classes, LogisticRegression(), 10),
    "10 classes, one against the rest, AUC": partial(
        _classes, OneVsRestClassifier(LogisticRegression()), 10
    ),
    "10 classes, Gaussian naive Bayes": partial(_classes, GaussianNB(), 10, 100_000),
    "60 classes, forest": partial(_classes, _forest()),
    "Neighbours by 4 features": partial(scaled, KNeighborsRegressor(), 200_000, 4, 30_000),
    "Neighbours by 4 rounded features": _rounded,
    "Gaussian process": partial(
        scaled, GaussianProcessRegressor(RBF(5.0), alpha=0.1, optimizer=None), 30_000, 15, 1_000
    ),
    "AdaBoost regressor": partial(scaled, AdaBoostRegressor(random_state=0), 60_000, 20, 4_000),
    "Quantiles into ridge": partial(
        scaled, make_pipeline(QuantileTransformer(), Ridge()), 60_000, 20, 4_000
    ),
    "Bins into logistic": partial(_binned, LogisticRegression(), "onehot-dense"),
    "Bins into boosted trees": partial(_binned, _boosted(), "ordinal"),
    "Isotonic calibration of a forest": partial(
        _classes, CalibratedClassifierCV(_forest(), method="isotonic"), 2
    ),
    "KNNImputer into logistic": _gaps,
}


def races(words: list[str]) -> Iterator[Race]:
    for name, make in _JOBS.items():
        if all(word in name for word in words):
            native, exported, x, y = cached(name, make)
            scoring = "r2" if y.dtype.kind == "f" else "neg_brier_score"
            scoring = _SCORERS.get(name.split()[-1], scoring)
            floor = next((floor for part, floor in _FLOORS.items() if part in name), 1)
            yield Race(name, native, exported, x, y, scoring, _REPEATS, floor, native_only=True)


if __name__ == "__main__":
    run_races(races(sys.argv[1:]))
