"""The peers' side of benchmarks/shap.py. It needs no Hingeon, so any interpreter can run it.

It reads one pickled task from the file that it is given, and writes the answer over it. Each core
has a process that has made its imports, and a first small call, before the clock starts.
"""

import copy
import pickle
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from multiprocessing import Barrier
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shap
import xgboost
from threadpoolctl import threadpool_limits
from woodelf import WoodelfExplainer

CORES = 2
Explain = Callable[[np.ndarray], np.ndarray]
_together = Barrier(CORES, timeout=60)


def _xgboost(booster: xgboost.Booster, _: np.ndarray) -> Explain:
    return lambda x: booster.predict(xgboost.DMatrix(x, nthread=1), pred_contribs=True)[:, :-1]


def _shap(model: Any, background: np.ndarray) -> Explain:
    explainer = shap.TreeExplainer(model, background, feature_perturbation="interventional")
    return lambda x: explainer.shap_values(x, check_additivity=False)


def _woodelf(model: Any, background: np.ndarray) -> Explain:
    explainer = WoodelfExplainer(model, pd.DataFrame(background).add_prefix("f"))
    return lambda x: explainer.shap_values(pd.DataFrame(x).add_prefix("f"), verbose=False)


def _kernel(model: Any, background: np.ndarray) -> Explain:
    def margin(x: np.ndarray) -> np.ndarray:
        x = x.astype(np.float32, copy=False)
        if isinstance(model, xgboost.Booster):
            return model.inplace_predict(x, predict_type="margin")
        return model.predict(x)

    explainer = shap.KernelExplainer(margin, background)
    return lambda x: explainer.shap_values(x, l1_reg=False, silent=True)


PEERS = {
    "xgboost": ("xgboost-cpu", _xgboost),
    "shap": ("shap", _shap),
    "woodelf": ("woodelf-explainer", _woodelf),
    "kernel": ("shap", _kernel),
}


def _trees(model: Any, some: slice) -> Any:
    if isinstance(model, xgboost.Booster):
        return model[some]
    part = copy.copy(model)
    part.estimators_ = model.estimators_[some]
    part.n_estimators = len(part.estimators_)
    return part


def _share(task: dict[str, Any], core: int) -> tuple[float, float, np.ndarray]:
    """One core's seconds to set up and to explain, and its values.

    woodelf does much for each tree whatever the rows, so it is quicker split by trees.
    """
    threadpool_limits(1)
    np.random.seed(core)
    model, x, make = task["model"], task["x"], PEERS[task["peer"]][1]
    if isinstance(model, bytearray):
        model = xgboost.Booster({"nthread": 1}, model_file=model)
    if task["peer"] == "woodelf":
        make(_trees(model, slice(0, 1)), task["background"][:2])(x[:2])
        boosted = isinstance(model, xgboost.Booster)
        count = model.num_boosted_rounds() if boosted else model.n_estimators
        model = _trees(model, slice(count * core // CORES, count * (core + 1) // CORES))
    else:
        make(model, task["background"][:2])(x[:1])
        x = np.array_split(x, CORES)[core]
    _together.wait()
    started = time.perf_counter()
    explain = make(model, task["background"])
    ready = time.perf_counter()
    values = np.asarray(explain(x))
    return ready - started, time.perf_counter() - ready, values


def main(path: Path) -> None:
    task = pickle.loads(path.read_bytes())
    with ProcessPoolExecutor(CORES) as pool:
        setup, work, parts = zip(*pool.map(_share, [task] * CORES, range(CORES)), strict=True)
    if task["peer"] != "woodelf":
        values = np.concatenate(parts)
    else:  # Boosted trees add up, and a forest's are averaged.
        values = sum(parts) / (1 if isinstance(task["model"], bytearray) else CORES)
    package = PEERS[task["peer"]][0]
    name = f"{package} {metadata.version(package)}"
    path.write_bytes(pickle.dumps((max(setup), max(work), name, values.tolist())))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
