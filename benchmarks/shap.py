"""SHAP values, as the first job on a stored model, with the download of every value.

python -m benchmarks.shap [--peers PYTHON] [WORD]...    only the jobs whose names hold every word

The quickest XGBoost needs Python 3.12. `--peers` names an interpreter that has shap, xgboost-cpu,
woodelf-explainer and this environment's scikit-learn. A side that takes under 3 s is run five
times, each in new processes, and its middle run counts.
"""

import copy
import pickle
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import skl2onnx
from sklearn.ensemble import RandomForestRegressor
from sklearn.neural_network import MLPRegressor

from benchmarks import tables, trees
from benchmarks.harness import cached, hingeon, parquet, print_row, timed, with_peers
from hingeon.core import explain

_TRAINING_ROWS, _ROWS, _BACKGROUND, _KERNEL_ROWS = 20_000, 5_000, 100, 32
_TRUE_SAMPLES = 2**16
_ALIKE = 1e-5
_BRIEF, _BRIEF_RUNS = 3, 5


class Fitted(NamedTuple):
    native: Any
    onnx: bytes
    x: pd.DataFrame
    """The training rows, whose cover is what XGBoost keeps."""


@dataclass(frozen=True)
class Peer:
    name: str
    floor: int
    rows: int | None = None
    """A slow peer is timed on the first rows, or on the first trees, and its time is scaled."""
    trees: int | None = None


@dataclass(frozen=True)
class Contest:
    name: str
    model: str
    peers: list[Peer]
    rows: int = _ROWS
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def method(self) -> dict[str, Any]:
        after = list(range(self.rows, self.rows + _BACKGROUND))
        asked = {"method": "shap", "rows": list(range(self.rows)), "background": after}
        return asked | self.options

    def posted(self, fitted: Fitted) -> Fitted:
        """The rows to explain and then the background; or, for their cover, all of them."""
        count = self.rows + _BACKGROUND if self.method["background"] else None
        return fitted._replace(x=fitted.x[:count])


_KERNEL = {"algorithm": "kernel"}
CONTESTS = [
    Contest(
        "Interventional, boosted classifier",
        "classifier",
        [Peer("woodelf", 10), Peer("shap", 50, 500)],
    ),
    Contest(
        "Interventional, deep forest",
        "forest",
        [Peer("woodelf", 2, trees=2), Peer("shap", 2, rows=50)],
    ),
    Contest(
        "Path-dependent, boosted",
        "boosted",
        [Peer("xgboost", 2)],
        options={"perturbation": "path_dependent", "background": None},
    ),
    Contest("Kernel, boosted", "boosted", [Peer("kernel", 3)], _KERNEL_ROWS, _KERNEL),
    Contest("Kernel, MLP", "MLP", [Peer("kernel", 3)], _KERNEL_ROWS, _KERNEL),
]


def _fitted(model: str) -> Fitted:
    return Fitted(*cached(f"shap {model}", lambda: tuple(_fit(model))))


def _fit(model: str) -> Fitted:
    """Most are regressors, since XGBoost's cover counts rows only under squared error."""
    x, y = tables.synthetic(_TRAINING_ROWS, 50)
    values, y = x.to_numpy(), y if model == "classifier" else y.astype(np.float32)
    if model == "MLP":
        network = MLPRegressor(hidden_layer_sizes=(128, 64), max_iter=30, random_state=0)
        return _exported(network.fit(values, y), x)
    native, onnx = trees.fit("Random forest" if model == "forest" else "XGBoost", values, y)
    return Fitted(native if model == "forest" else native.get_booster().save_raw(), onnx, x)


def _exported(estimator: Any, x: pd.DataFrame) -> Fitted:
    return Fitted(estimator, skl2onnx.to_onnx(estimator, x[:1].to_numpy()).SerializeToString(), x)


def _first_trees(fitted: Fitted, count: int) -> Fitted:
    forest: RandomForestRegressor = copy.copy(fitted.native)
    forest.estimators_, forest.n_estimators = forest.estimators_[:count], count
    return _exported(forest, fitted.x)


def _in_process(fitted: Fitted, method: dict[str, Any]) -> np.ndarray:
    return (
        explain(fitted.onnx, fitted.x, methods=[method], seed=1).results[0].bulk["values"][..., 0]
    )


def _truth(contest: Contest, fitted: Fitted) -> np.ndarray | None:
    """What both sides estimate: exact for trees, and from 30 times the samples otherwise."""
    if contest.options != _KERNEL:
        return None
    better = {"algorithm": "tree"} if contest.model == "boosted" else {"n_samples": _TRUE_SAMPLES}
    return cached(f"shap {contest.name}", partial(_in_process, fitted, contest.method | better))


def _ours(contest: Contest, fitted: Fitted) -> tuple[float, float, np.ndarray]:
    with hingeon() as service:
        stored = service.store(fitted.onnx, parquet(fitted.x))
        running, job = timed(lambda: service.run(**stored, methods=[contest.method]))
        return running, *timed(lambda: service.arrays(job)["values"][..., 0])


def _theirs(python: str, peer: str, fitted: Fitted, rows: int) -> tuple[float, float, str, Any]:
    x = fitted.x.to_numpy()
    task = {"peer": peer, "model": fitted.native, "x": x[:rows], "background": x[-_BACKGROUND:]}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "task")
        path.write_bytes(pickle.dumps(task))
        subprocess.run([python, "-m", "benchmarks.shap_peers", path], check=True)
        return pickle.loads(path.read_bytes())


def _middle(run: Callable[[], Any]) -> Any:
    """For runs that give their two spans of time first."""
    runs = [run()]
    if sum(runs[0][:2]) < _BRIEF:
        runs += [run() for _ in range(_BRIEF_RUNS - 1)]
    return sorted(runs, key=lambda each: sum(each[:2]))[len(runs) // 2]


def _lines(contest: Contest, fitted: Fitted, python: str) -> Iterator[list[str]]:
    truth = _truth(contest, fitted)
    running, fetching, ours = _middle(partial(_ours, contest, fitted))
    for peer in contest.peers:
        part, rows = fitted, peer.rows or contest.rows
        expected, scale, note = ours[:rows], contest.rows / rows, f"{rows} rows" * bool(peer.rows)
        if peer.trees:
            part, note = _first_trees(fitted, peer.trees), f"{peer.trees} trees"
            expected = _in_process(part, contest.method)
            scale = fitted.native.n_estimators / peer.trees
        setup, work, name, values = _middle(partial(_theirs, python, peer.name, part, rows))
        seconds, cost = setup + work * scale, running + fetching
        if truth is None:
            gap = np.abs(expected - values).max() / np.abs(expected).max()
            answers = f"differ by {gap:.0e}" + " (TOO MUCH)" * int(gap > _ALIKE)
        else:  # The error falls with the root of the time spent. A smaller one earns nothing.
            own, other = (np.sqrt(np.mean((each - truth) ** 2)) for each in (ours, values))
            cost *= max(own / other, 1) ** 2
            answers = f"RMS error {own:.2g}, peer's {other:.2g}"
        yield [
            f"{contest.name}, {contest.rows:,} rows",
            f"{running:.2f} + {fetching:.2f}",
            name,
            f"{seconds:.1f}" + f" (scaled from {note})" * bool(note),
            f"{seconds / cost:.1f}×" + " (MISSED)" * int(seconds / cost < peer.floor),
            f"{peer.floor}×",
            answers,
        ]


def main() -> None:
    given = with_peers(__doc__, "woodelf")
    titles = ["Job", "Job + download, s", "Peer", "Peer, s", "Sooner", "Floor", "Answers"]
    print_row(titles, header=True)
    for contest in CONTESTS:
        if all(word in contest.name for word in given.words):
            fitted = contest.posted(_fitted(contest.model))
            for line in _lines(contest, fitted, given.peers):
                print_row(line)


if __name__ == "__main__":
    main()
