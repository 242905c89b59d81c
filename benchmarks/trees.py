"""Permutation importance of tree ensembles.

python -m benchmarks.trees [WORD]...    only the jobs whose names hold every word
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble

from benchmarks import CORES, tables
from benchmarks.harness import cached
from benchmarks.race import Race, run_races

_TRAINING_ROWS = 20_000
_TABLES: dict[str, Callable[[], tables.Table]] = {
    "flights": tables.flights,
    "caravan": tables.caravan,
    "synthetic 50": partial(tables.synthetic, 120_000, 50),
    "synthetic 200": partial(tables.synthetic, 60_000, 200),
    "5 classes": partial(tables.synthetic, 80_000, 50, 5),
}
FAMILIES = ("XGBoost", "LightGBM", "Random forest")


def fit(family: str, x: np.ndarray, y: np.ndarray) -> tuple[Any, bytes]:
    """300 boosted trees (depth 6, or 31 leaves), or 100 fully grown ones; and their export."""
    kind = "Regressor" if y.dtype.kind == "f" else "Classifier"
    wide = [("x", FloatTensorType([None, x.shape[1]]))]
    if family == "XGBoost":
        model = getattr(xgboost, f"XGB{kind}")(n_estimators=300, learning_rate=0.1).fit(x, y)
        exported = onnxmltools.convert_xgboost(model, initial_types=wide)
    elif family == "LightGBM":
        model = getattr(lightgbm, f"LGBM{kind}")(n_estimators=300, verbose=-1).fit(x, y)
        exported = onnxmltools.convert_lightgbm(model, initial_types=wide, zipmap=False)
    else:
        forest = getattr(ensemble, f"RandomForest{kind}")
        model = forest(max_features="sqrt", n_jobs=CORES, random_state=0).fit(x, y)
        options = {"zipmap": False} if kind == "Classifier" else None
        exported = skl2onnx.to_onnx(model.set_params(n_jobs=None), x[:1], options=options)
    return model, exported.SerializeToString()


def _fitted(family: str, table: str) -> tuple[Any, bytes, Any, np.ndarray]:
    x, y = _TABLES[table]()
    if family == "Random forest":
        x = x.fillna(-1)  # Its exporter loses the way that missing values go.
    split = min(_TRAINING_ROWS, len(x) // 3)
    return *fit(family, x[:split].to_numpy(), y[:split]), x[split:], y[split:]


def races(words: list[str]) -> Iterator[Race]:
    plain = [(table, False, 5, 10) for table in list(_TABLES)[:4]]
    plain += [(table, False, 30, 30) for table in list(_TABLES)[:4]]
    for family in FAMILIES:
        for table, grouped, repeats, floor in [
            *plain,
            ("5 classes", False, 5, 8),
            ("synthetic 200", True, 5, 8),
        ]:
            name = f"{family}, {table}" + (", groups of 5" if grouped else "")
            if not all(word in f"{name} repeats={repeats}" for word in words):
                continue
            native, onnx, x, y = cached(f"{family} {table}", partial(_fitted, family, table))
            scoring = "r2" if y.dtype.kind == "f" else "neg_brier_score"
            groups = {f"g{at}": list(x.columns[at : at + 5]) for at in range(0, x.shape[1], 5)}
            yield Race(name, native, onnx, x, y, scoring, repeats, floor, groups if grouped else {})


if __name__ == "__main__":
    run_races(races(sys.argv[1:]))
