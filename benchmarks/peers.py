"""What a user without Hingeon would run for each method on tables, for benchmarks/interfaces.py.

Each takes the native pipeline and the table in memory, and does the work of our default options on
both cores. Where no package has the method, it is the plain loop over scikit-learn. A peer that
would take minutes does a part of the job, and returns how many such parts there are.

python -m benchmarks.peers METHOD PICKLE CSV [ROWS]    as a script, which imports only what it needs
"""

import contextlib
import io
import pickle
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

from benchmarks import CORES

Peer = Callable[[Any, pd.DataFrame, np.ndarray], float | None]
_REPEATS = 10
_ROWS = 100  # Explained, and in the background.
_SAGE_SAMPLES = 5_000  # Fewer than our default tolerance takes on either table.


def _everywhere(work: Callable[[Any], Any], items: Any) -> list[Any]:
    return Parallel(CORES)(map(delayed(work), items))


def start_processes() -> None:
    """With all imports made, so that no peer pays for those."""
    _import_all(None)
    _everywhere(_import_all, range(8 * CORES))


def _import_all(_: object) -> None:
    for package in ("lime.lime_tabular", "sage", "shap"):
        import_module(package)


def _words(x: pd.DataFrame) -> list[str]:
    return list(x.select_dtypes(exclude="number"))


def _permutation(native: Any, x: pd.DataFrame, y: np.ndarray) -> None:
    permutation_importance(native, x, y, scoring="neg_log_loss", n_repeats=_REPEATS, n_jobs=CORES)


def _reliance(native: Any, x: pd.DataFrame, y: np.ndarray) -> float:
    """All pairs of n rows are the work of n − 1 shuffles."""
    _permutation(native, x, y)
    return (len(x) - 1) / _REPEATS


def _curves(native: Any, x: pd.DataFrame, _: np.ndarray) -> float:
    words, part = _words(x), x[:4_000]
    part = part.astype(dict.fromkeys(x.columns.drop(words), float))  # Its grids do not fit float32.
    curve = partial(partial_dependence, native, part, categorical_features=words)
    _everywhere(curve, [[name] for name in x])
    return len(x) / len(part)


def _ale(native: Any, x: pd.DataFrame, _: np.ndarray) -> None:
    def rises(name: str) -> Any:
        values = x[name].dropna().to_numpy()
        edges = np.unique(values if name in _words(x) else np.quantile(values, np.arange(21) / 20))
        bins = np.searchsorted(edges, x[name].fillna(edges[0])).clip(1, len(edges) - 1)
        low, high = (native.predict_proba(x.assign(**{name: edges[bins - up]})) for up in (1, 0))
        return pd.DataFrame(high - low).groupby(bins).mean().cumsum()

    _everywhere(rises, x.columns)


def _shap(native: Any, x: pd.DataFrame, _: np.ndarray) -> None:
    import shap

    rows = native[:-1].transform(x[: 2 * _ROWS])
    explainer = shap.TreeExplainer(native[-1], rows[_ROWS:])
    halves = np.array_split(rows[:_ROWS], CORES)
    _everywhere(partial(explainer.shap_values, check_additivity=False), halves)


def _interactions(native: Any, x: pd.DataFrame, _: np.ndarray) -> float:
    """shap has only the path-dependent kind, which needs no background."""
    import shap

    rows = native[:-1].transform(x[:10])
    _everywhere(shap.TreeExplainer(native[-1]).shap_interaction_values, np.split(rows, CORES))
    return _ROWS / len(rows)


def _on_codes(native: Any, x: pd.DataFrame) -> tuple[Callable[..., Any], np.ndarray]:
    """sage and lime take only numbers."""
    levels = {name: np.unique(x[name]) for name in _words(x)}
    coded = x.assign(**{name: np.searchsorted(own, x[name]) for name, own in levels.items()})
    columns = x.columns

    def predict(rows: np.ndarray) -> np.ndarray:
        table = pd.DataFrame(rows, columns=columns)
        words = {name: own[table[name].astype(int)] for name, own in levels.items()}
        return native.predict_proba(table.assign(**words))

    return predict, coded.fillna(coded.mean()).to_numpy(np.float32)


def _sage(native: Any, x: pd.DataFrame, y: np.ndarray) -> float:
    import sage

    predict, codes = _on_codes(native, x)
    with contextlib.redirect_stdout(io.StringIO()):
        imputer = sage.MarginalImputer(predict, codes[:_ROWS])
        estimator = sage.PermutationEstimator(imputer, "cross entropy", CORES)
    classes, samples = np.unique(y, return_inverse=True)[1], 1_024
    estimator(codes, classes, 512, detect_convergence=False, n_permutations=samples, bar=False)
    return _SAGE_SAMPLES / samples


def _lime(native: Any, x: pd.DataFrame, _: np.ndarray) -> float:
    from lime.lime_tabular import LimeTabularExplainer

    predict, codes = _on_codes(native, x)
    levelled, count = x.columns.get_indexer(_words(x)).tolist(), 40
    labels = range(len(native.classes_)) if len(native.classes_) > 2 else [1]

    def explain(rows: np.ndarray) -> None:
        explainer = LimeTabularExplainer(codes[:2_000], categorical_features=levelled)
        for row in rows:
            explainer.explain_instance(row, predict, labels)

    _everywhere(explain, np.split(codes[:count], CORES))
    return _ROWS / count


def _occlusion(native: Any, x: pd.DataFrame, _: np.ndarray) -> None:
    typical = {name: x[name].mode()[0] if name in _words(x) else x[name].mean() for name in x}
    rows = x[:_ROWS]
    native.predict_proba(pd.concat([rows, *(rows.assign(**{n: typical[n]}) for n in x)]))


def _coefficients(native: Any, x: pd.DataFrame, _: np.ndarray) -> None:
    rows = native[:-1].transform(x)
    LinearRegression().fit(rows, native[-1].predict_proba(rows))


def _impurity(native: Any, x: pd.DataFrame, y: np.ndarray) -> None:
    """Most of the work: each node's count of each class, among these rows."""
    rows, classes = native[:-1].transform(x).astype(np.float32), pd.get_dummies(y).to_numpy(float)
    counts = delayed(lambda tree: classes.T @ tree.decision_path(rows))
    Parallel(CORES, prefer="threads")(map(counts, np.ravel(native[-1].estimators_)))


def _drop_column(_: Any, x: pd.DataFrame, y: np.ndarray) -> None:
    def loss(job: tuple[list[str], tuple[np.ndarray, np.ndarray]]) -> float:
        dropped, (train, test) = job
        rows = pd.get_dummies(x.drop(columns=dropped)).to_numpy(float)
        fitted = HistGradientBoostingClassifier().fit(rows[train], y[train])
        return log_loss(y[test], fitted.predict_proba(rows[test]))

    folds = list(StratifiedKFold(shuffle=True).split(x, y))
    _everywhere(loss, [(names, fold) for names in [[], *([n] for n in x)] for fold in folds])


def _null_importance(_: Any, x: pd.DataFrame, y: np.ndarray) -> None:
    rows = pd.get_dummies(x).to_numpy(float)

    def shares(seed: int) -> np.ndarray:
        shuffled = np.random.default_rng(seed).permutation(y)
        return RandomForestClassifier().fit(rows, shuffled).feature_importances_

    _everywhere(shares, range(101))


PEERS: dict[str, Peer] = {
    "permutation": _permutation,
    "model_reliance": _reliance,
    "conditional_permutation": _permutation,  # Less work than shuffles within fitted strata.
    "sage": _sage,
    "shap": _shap,
    "shap_interactions": _interactions,
    "partial_dependence": _curves,
    "ale": _ale,
    "coefficients": _coefficients,
    "impurity": _impurity,
    "drop_column": _drop_column,
    "null_importance": _null_importance,
    "lime": _lime,
    "occlusion": _occlusion,
}


if __name__ == "__main__":
    method, pickled, csv, *most = sys.argv[1:]
    table = pd.read_csv(csv, nrows=int(most[0]) if most else None)
    table = table.fillna(dict.fromkeys(table.select_dtypes(exclude="number"), ""))
    labels = table.pop("label").to_numpy()
    PEERS[method](pickle.loads(Path(pickled).read_bytes()), table, labels)
