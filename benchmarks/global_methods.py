"""coefficients, impurity, drop_column and null_importance, against the direct scikit-learn way.

Ours is a whole job over HTTP on stored files. The peer has its arrays in memory, and both cores.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.datasets import make_friedman1
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from benchmarks import CORES
from benchmarks.harness import cached, hingeon, parquet, print_row, timed
from tests.graphs import export, linear

everywhere = partial(Parallel, CORES)


def table(rows, features):
    x, y = make_friedman1(rows, features, noise=1, random_state=0)
    return x.astype(np.float32), y


def coefficients():
    x, y = table(200_000, 100)

    def peer():
        return abs(LinearRegression().fit(StandardScaler().fit_transform(x), y).coef_)

    return x, y, linear([1] * 100), {"fit_to": "target"}, peer


def impurity():
    """scikit-learn keeps the training rows' figures. For other rows, they must be routed."""
    x, y = table(50_000, 20)

    def fit():
        forest = ExtraTreesRegressor(100, max_depth=9, max_features=5, random_state=0).fit(x, y)
        return forest, export(forest, x)

    forest, model = cached("impurity-forest", fit)

    def shares(tree):
        counts, sums = np.c_[np.ones(len(y)), y].T @ tree.decision_path(x)
        scores, nodes = sums**2 / counts, tree.tree_
        gains = scores[nodes.children_left] + scores[nodes.children_right] - scores
        totals = np.bincount(nodes.feature[nodes.feature >= 0], gains[nodes.feature >= 0], 20)
        return totals / totals.sum()

    def peer():
        return np.mean(everywhere(prefer="threads")(map(delayed(shares), forest)), axis=0)

    return x, y, model, {}, peer


def drop_column():
    x, y = table(5000, 10)

    def score(columns, train, test):
        fitted = HistGradientBoostingRegressor(random_state=0).fit(x[train][:, columns], y[train])
        return -np.mean((fitted.predict(x[test][:, columns]) - y[test]) ** 2)

    def peer():
        folds = list(KFold(5, shuffle=True, random_state=0).split(x))
        kept = [np.arange(10) != dropped for dropped in range(-1, 10)]
        scores = everywhere()(delayed(score)(each, *fold) for each in kept for fold in folds)
        means = np.reshape(scores, (11, 5)).mean(axis=1)
        return means[0] - means[1:]

    return x, y, linear([1] * 10), {}, peer


def null_importance(rows, n_shuffles):
    x, y = table(rows, 10)

    def shares(at):
        order = np.random.RandomState([0, at]).permutation(len(y)) if at else slice(None)
        return RandomForestRegressor(random_state=0).fit(x, y[order]).feature_importances_

    def peer():
        observed, *null = everywhere()(map(delayed(shares), range(1 + n_shuffles)))
        return observed - np.mean(null, axis=0)

    return x, y, linear([1] * 10), {"n_shuffles": n_shuffles}, peer


CASES = [
    (coefficients,),
    (impurity,),
    (drop_column,),
    (null_importance, 500, 19),
    (null_importance, 5000, 5),
]


def main(words):
    print_row(["Method", "Rows × features", "Hingeon", "Peer", "Ratio", "Largest gap"], header=True)
    with hingeon() as service:
        for case, *sizes in CASES:
            if words and case.__name__ not in words:
                continue
            x, y, model, options, peer = case(*sizes)
            ids = service.store(model, parquet(pd.DataFrame(x).add_prefix("f").assign(y=y)))
            methods = [{"method": case.__name__, **options}]
            ours = partial(service.run, **ids, target="y", methods=methods)
            # The better of two runs, so that neither side pays for starting its processes.
            (seconds, job), (theirs, expected) = (
                min((timed(work) for _ in range(2)), key=lambda run: run[0])
                for work in (ours, peer)
            )
            means = {each["feature"]: each["mean"] for each in job["results"][0]["importances"]}
            gap = max(abs(means[f"f{at}"] - value) for at, value in enumerate(expected))
            times = [f"{seconds:.2f} s", f"{theirs:.2f} s", f"{theirs / seconds:.1f}×"]
            print_row([case.__name__, f"{len(x):,} × {x.shape[1]}", *times, f"{gap:.0e}"])


if __name__ == "__main__":
    main(sys.argv[1:])
