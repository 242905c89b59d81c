"""Gradient attributions over HTTP, against captum on the PyTorch source model.

python -m benchmarks.gradients --peers PYTHON [WORD]...    only the jobs whose names hold every word

`--peers` names an interpreter that has torch, captum, transformers, onnxscript, scikit-learn and
pillow. The two real models are downloaded from Hugging Face. Our times include the download of
every value; the first is that of a model that the service has just stored, and so has to compile.
The peer's script loads its libraries, its model and its data, and then does the job once.
"""

import io
import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import CORES
from benchmarks.harness import CACHE, Hingeon, hingeon, print_row, timed, with_peers

_PEER = Path(__file__).with_name("networks.py")
# Units whose sums round to the other side of 0 change a gradient. On the ResNet, that alone sets
# captum in float32 apart from captum in float64 by 0.0015 of the attributions' norm.
_ALIKE = 1e-2


@dataclass(frozen=True)
class Contest:
    network: str
    method: str
    rows: int
    ways: list[dict[str, int]]
    """How captum may batch the work. The quickest on a quarter of the rows is the peer."""
    floor: int
    alike: float = _ALIKE
    """More for a sampled method, where each side has an error of its own."""

    @property
    def folder(self) -> Path:
        return CACHE / f"network {self.network}"

    @property
    def options(self) -> dict[str, object]:
        return {"method": self.method, **_OPTIONS.get(self.method, {})}


def _ways(*sizes: tuple[int, int]) -> list[dict[str, int]]:
    return [{"chunk": chunk, "batch": batch} for chunk, batch in sizes]


_DENSE = _ways((40, 2_000), (200, 10_000))
_PATH = "integrated_gradients"
_ONE_PASS = ("saliency", "deeplift", "lrp")
_OPTIONS: dict[str, dict[str, object]] = {
    _PATH: {"baseline": "zeros"},
    "deeplift": {"baseline": "zeros"},
    "smoothgrad": {"noise": 0.1},
    "gradient_shap": {"background": list(range(100))},
    "deep_shap": {"background": list(range(100))},
    "lrp": {"rule": "zero"},
}
CONTESTS = [
    Contest("narrow", _PATH, 20_000, _DENSE, 2),
    Contest("wide", _PATH, 15_000, _DENSE, 2),
    Contest("digits", _PATH, 8_000, _DENSE, 2),
    Contest("narrow", "smoothgrad", 20_000, _DENSE, 2, alike=0.2),
    Contest("narrow", "gradient_shap", 5_000, _ways((10, 0), (50, 0)), 2, alike=0.3),
    Contest("narrow", "deep_shap", 4_000, _ways((10, 0), (50, 0)), 2),
    # One pass a row: captum needs well under 5 s, so these have no floor.
    *(Contest("wide", each, 36_000, _ways((500, 0), (4_000, 0)), 0) for each in _ONE_PASS),
    Contest("resnet", "grad_cam", 448, _ways((4, 4), (16, 16)), 1),
    Contest("resnet", _PATH, 4, _ways((1, 5), (1, 17)), 1),
    Contest("distilbert", _PATH, 4, _ways((1, 25), (1, 50)), 1),
    Contest("distilbert", "attention_rollout", 384, _ways((8, 8), (32, 32)), 1),
]


def _theirs(python: str, contest: Contest) -> tuple[float, float, np.ndarray]:
    """The seconds of a new script and of a running one, and the answer."""

    def run(way: dict[str, float], rows: int) -> tuple[float, np.ndarray]:
        job = way | contest.options | {"rows": rows, "threads": CORES}
        command = [python, _PEER, "explain", contest.network, contest.folder, json.dumps(job)]
        subprocess.run(command, check=True, capture_output=True)
        answer = np.load(contest.folder / "answer.npz")
        return float(answer["seconds"]), answer["values"].reshape(rows, -1)

    best = min(contest.ways, key=lambda way: run(way, contest.rows // 4)[0])
    return run(best | {"launched": time.time()}, contest.rows)[0], *run(best, contest.rows)


def _ours(service: Hingeon, ids: dict[str, str], contest: Contest) -> np.ndarray:
    job = service.run(**ids, methods=[contest.options | {"rows": "all"}])
    return service.arrays(job)["values"].reshape(contest.rows, -1)


def _line(python: str, contest: Contest) -> list[str]:
    if not (contest.folder / "model.onnx").exists():
        contest.folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(
            [python, _PEER, "export", contest.network, contest.folder],
            check=True,
            capture_output=True,
        )
    script, peer_seconds, theirs = _theirs(python, contest)
    data, arrays = io.BytesIO(), np.load(contest.folder / "data.npz")
    np.savez(data, **{name: values[: contest.rows] for name, values in arrays.items()})
    with hingeon() as service:
        files = (contest.folder / "model.onnx").read_bytes(), data.getvalue()
        upload, ids = timed(lambda: service.store(*files))
        (first, _), (seconds, ours) = (timed(lambda: _ours(service, ids, contest)) for _ in "12")
    gap, ratio = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs), peer_seconds / seconds
    return [
        f"{contest.network}, {contest.method}, {contest.rows:,} rows",
        f"{peer_seconds:.1f} s",
        f"{seconds:.2f} s",
        f"**{ratio:.1f}×**",
        f"{contest.floor}×" + " MISSED" * (ratio < contest.floor),
        *(f"{each:.2f} s" for each in (upload, first, script)),
        f"{gap:.0e}" + " TOO MUCH" * int(gap > contest.alike),
    ]


def main() -> None:
    given = with_peers(__doc__, "captum")
    titles = ["Job", "Peer", "Hingeon", "Ratio", "Floor", "Upload", "First job", "Peer's script"]
    print_row([*titles, "Relative gap"], header=True)
    for contest in CONTESTS:
        if all(word in f"{contest.network} {contest.method}" for word in given.words):
            print_row(_line(given.peers, contest))


if __name__ == "__main__":
    main()
