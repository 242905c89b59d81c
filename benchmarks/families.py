"""Permutation importance of linear models, pipelines, SVMs, neighbours and networks.

python -m benchmarks.families [WORD]...    only the jobs whose names hold every word
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import onnx.parser
import pandas as pd
import skl2onnx
from onnx import numpy_helper
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC, SVR

from benchmarks import tables
from benchmarks.harness import cached
from benchmarks.race import Race, run_races
from tests.oracle import ExportedRegressor

Fitted = tuple[Any, bytes, pd.DataFrame, np.ndarray]
_REPEATS = 10
_CNN = """
    <ir_version: 8, opset_import: ["": 17]> cnn (float[N, 64] x) => (float[N, 10] logits) {
        shape = Constant <value_ints = [-1, 1, 8, 8]> ()
        image = Reshape(x, shape)
        first = Conv <pads = [1, 1, 1, 1]> (image, first_filters)
        edges = Relu(first)
        second = Conv <pads = [1, 1, 1, 1]> (edges, second_filters)
        shapes = Relu(second)
        pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (shapes)
        flat = Flatten(pooled)
        logits = Gemm <transB = 1> (flat, weights, bias)
    }
"""


def fitted(model: Any, table: Callable[[], tables.Table], training_rows: int) -> Fitted:
    x, y = table()
    train = x[:training_rows]
    if all(kind.kind == "f" for kind in x.dtypes):
        train = train.to_numpy()
    with warnings.catch_warnings(action="ignore"):
        model.fit(train, y[:training_rows])
    options = {"zipmap": False} if is_classifier(model) else None
    exported = skl2onnx.to_onnx(model, train[:1], options=options)
    return model, exported.SerializeToString(), x[training_rows:], y[training_rows:]


def scaled(model: Any, rows: int, features: int, training_rows: int) -> Fitted:
    def table() -> tables.Table:
        x, y = tables.synthetic(rows, features)
        return x, y if is_classifier(model) else y + x["f0"].to_numpy(float) / x["f0"].std()

    return fitted(make_pipeline(StandardScaler(), model), table, training_rows)


def _with_strings(model: Any) -> Fitted:
    """Whether a flight is late, from 17 numbers with gaps and three columns of text."""
    x, delay = tables.flights(text=True)
    words = [name for name in x.columns if x[name].dtype.kind != "f"]
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), list(x.columns.drop(words))),
        (OneHotEncoder(handle_unknown="ignore"), words),
        sparse_threshold=0,
    )
    return fitted(make_pipeline(steps, model), lambda: (x, (delay > 15).astype(int)), 20_000)


def _cnn() -> Fitted:
    """Random filters under a fitted last layer, on the UCI digits (Alpaydin and Kaynak)."""
    x, y = load_digits(return_X_y=True, as_frame=True)
    x, y, random = (x / 16).astype(np.float32), y.to_numpy(), np.random.default_rng(0)
    filters = {
        "first_filters": random.normal(size=(16, 1, 3, 3)) / 3,
        "second_filters": random.normal(size=(32, 16, 3, 3)) / 12,
    }

    def exported(weights: np.ndarray, bias: np.ndarray) -> bytes:
        model = onnx.parser.parse_model(_CNN.replace("N, 10", f"N, {len(bias)}"))
        for name, values in (filters | {"weights": weights, "bias": bias}).items():
            model.graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
        return model.SerializeToString()

    pooled = ExportedRegressor(exported(np.eye(512), np.zeros(512))).predict(x.to_numpy())
    last = LogisticRegression(max_iter=500).fit(pooled[:300], y[:300])
    return None, exported(last.coef_, last.intercept_), x[300:], y[300:]


def _mlp(*layers: int) -> MLPClassifier:
    return MLPClassifier(layers, max_iter=30, random_state=0)


_BRIER = "neg_brier_score"
_JOBS: dict[str, tuple[Callable[[], Fitted], str, float]] = {
    "Ridge with a scaler": (partial(scaled, Ridge(), 220_000, 100, 20_000), "r2", 15),
    "Logistic with a scaler": (
        partial(scaled, LogisticRegression(), 220_000, 100, 20_000),
        _BRIER,
        15,
    ),
    "Strings into logistic, AUC": (partial(_with_strings, LogisticRegression()), "roc_auc", 10),
    "Strings into boosted trees, AUC": (
        partial(_with_strings, GradientBoostingClassifier(max_depth=5, random_state=0)),
        "roc_auc",
        10,
    ),
    "RBF SVR": (partial(scaled, SVR(), 20_000, 30, 4_000), "r2", 10),
    "RBF SVC with probabilities": (
        partial(scaled, SVC(probability=True, random_state=0), 20_000, 30, 4_000),
        _BRIER,
        10,
    ),
    "Nearest neighbours": (partial(scaled, KNeighborsClassifier(), 30_000, 30, 5_000), _BRIER, 3),
    "MLP 100→100": (partial(scaled, _mlp(100), 120_000, 100, 20_000), _BRIER, 4),
    "MLP 100→128→64": (partial(scaled, _mlp(128, 64), 120_000, 100, 20_000), _BRIER, 2),
    "Polynomial ridge": (
        partial(scaled, make_pipeline(PolynomialFeatures(), Ridge()), 120_000, 20, 20_000),
        "r2",
        1.1,
    ),
    "PCA into logistic": (
        partial(scaled, make_pipeline(PCA(20), LogisticRegression()), 220_000, 100, 20_000),
        _BRIER,
        1.1,
    ),
    "PCA into boosted trees": (
        partial(
            scaled,
            make_pipeline(PCA(10), GradientBoostingClassifier(random_state=0)),
            120_000,
            30,
            10_000,
        ),
        _BRIER,
        1.1,
    ),
    "PCA into a forest": (
        partial(
            scaled,
            make_pipeline(PCA(10), RandomForestClassifier(random_state=0)),
            60_000,
            30,
            10_000,
        ),
        _BRIER,
        1.1,
    ),
    "Normalizer into logistic": (
        partial(scaled, make_pipeline(Normalizer(), LogisticRegression()), 220_000, 50, 20_000),
        _BRIER,
        1.1,
    ),
    "CNN on digits": (_cnn, _BRIER, 1.1),
}


def races(words: list[str]) -> Iterator[Race]:
    for name, (make, scoring, floor) in _JOBS.items():
        if all(word in name for word in words):
            native, exported, x, y = cached(name, make)
            yield Race(
                name, native, exported, x, y, scoring, _REPEATS, floor, logits=native is None
            )


if __name__ == "__main__":
    run_races(races(sys.argv[1:]))
