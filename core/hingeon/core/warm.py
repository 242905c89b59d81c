"""Get a process ready before its first job. Most kernels load by auditing a tiny model."""

from contextlib import suppress
from importlib.util import find_spec

import numpy as np
import onnx.parser
import pyarrow
from threadpoolctl import threadpool_limits

from hingeon.core.arrays import aligned_copy
from hingeon.core.engines.boxes import Boxes
from hingeon.core.engines.judging import close_calls
from hingeon.core.engines.trees.median import medians
from hingeon.core.gradients import direct, windows, winograd
from hingeon.core.library import explain

_HEADER = """
    <ir_version: 8, opset_import: ["": 13, "ai.onnx.ml": 1, "com.microsoft": 1]>
    tiny (float[N, 2] x) => (y)
"""
_TREE = """
    y = ai.onnx.ml.TreeEnsembleRegressor <
        n_targets = 1, nodes_treeids = [0, 0, 0, 0, 0], nodes_nodeids = [0, 1, 2, 3, 4],
        nodes_modes = ["BRANCH_LT", "LEAF", "BRANCH_LT", "LEAF", "LEAF"],
        nodes_featureids = [0, 0, 1, 0, 0], nodes_values = [0.0, 0.0, 0.0, 0.0, 0.0],
        nodes_truenodeids = [1, 0, 3, 0, 0], nodes_falsenodeids = [2, 0, 4, 0, 0],
        target_treeids = [0, 0, 0], target_nodeids = [1, 3, 4], target_ids = [0, 0, 0],
        target_weights = [-1.0, 0.0, 1.0]
    > (x)
"""
_NETWORK = """
    w = Constant <value = float[2, 2] {1, 2, 3, 4}> ()
    v = Constant <value = float[2, 1] {1, -1}> ()
    sums = MatMul(x, w)  units = Relu(sums)  y = MatMul(units, v)
"""
_LINEAR = "y = ai.onnx.ml.LinearRegressor <coefficients = [1.0, 2.0]> (x)"
_CLASSES = "w = Constant <value = float[2, 3] {1, 2, 3, 6, 5, 4}> ()  y = MatMul(x, w)"
_DOUBLE = "w = Constant <value = double[2, 1] {1, 2}> ()  z = Cast <to = 11> (x)  y = MatMul(z, w)"
_DOUBLE_CLASSES = _DOUBLE.replace("[2, 1] {1, 2}", "[2, 3] {1, 2, 3, 6, 5, 4}")
_SQUARE = """
    twice = Constant <value = int64[2] {0, 0}> ()
    factors = ai.onnx.ml.ArrayFeatureExtractor(x, twice)
    square = ReduceProd <axes = [1]> (factors)  terms = Concat <axis = 1> (square)
    y = ai.onnx.ml.LinearRegressor <coefficients = [1.0]> (terms)
"""
_SVM = """
    y = ai.onnx.ml.SVMRegressor <
        kernel_type = "RBF", kernel_params = [1.0, 0.0, 3.0], n_supports = 1,
        support_vectors = [0.0, 1.0], coefficients = [1.0], rho = [0.0]
    > (x)
"""
_NEIGHBOURS = """
    points = Constant <value = float[2, 2] {0, 1, 1, 0}> ()
    k = Constant <value = int64[1] {1}> ()
    distances = com.microsoft.CDist <metric = "sqeuclidean"> (x, points)
    least, nearest = TopK <largest = 0> (distances, k)
    y = Cast <to = 1> (nearest)
"""
_DISTANCES = """
    points = Constant <value = float[2, 2] {0, 1, 1, 0}> ()
    same, each = Scan <num_scan_inputs = 1, body = one (rows, point) => (kept, sums) {
        kept = Identity(rows)  gaps = Sub(rows, point)
        sums = ReduceSumSquare <axes = [1], keepdims = 0> (gaps)
    }> (x, points)
    distances = Transpose(each)  y = ReduceMin <axes = [1]> (distances)
"""
_PROJECTED = f"""
    whole = Round(x)
    codes = ai.onnx.ml.OneHotEncoder <cats_int64s = {[*range(-8, 8)]}> (whole)
    wide = Flatten(codes)
    w = Constant <value = float[32, 2] {{ {", ".join("1" * 64)} }}> ()  narrow = MatMul(wide, w)
    {_TREE.replace("(x)", "(narrow)")}
"""
_MIXED = f"shares = Softmax(x)  {_TREE.replace('(x)', '(shares)')}"
_RANKED = {
    "task": "classification",
    "output_kind": "logit",
    "scoring": ["roc_auc", "average_precision", "f1"],
}
_AUDITS: list[tuple[str, dict[str, object]]] = [
    *((body, {}) for body in (_TREE, _LINEAR, _DOUBLE, _SQUARE, _NETWORK, _SVM, _NEIGHBOURS)),
    *((body, {}) for body in (_DISTANCES, _PROJECTED, _MIXED)),
    (_CLASSES, {"scoring": "accuracy"}),
    (_DOUBLE_CLASSES, {"scoring": "accuracy"}),
    (_TREE, {"methods": ["impurity", {"method": "impurity", "measure": "loss_change"}]}),
    (_TREE, {"methods": ["shap_interactions", {"method": "shap", "algorithm": "kernel"}, "shap"]}),
    (_TREE, {"methods": [{"method": "shap", "perturbation": "path_dependent"}]}),
    (_LINEAR, {"methods": [{"method": "drop_column", "cv": 2}]}),
    (_TREE, {**_RANKED, "groups": {"both": ["x"]}}),
]


def one_thread() -> None:
    """Keep libraries to one thread from now on: shards are the only parallelism."""
    pyarrow.set_cpu_count(1)
    threadpool_limits(1)


def load_libraries() -> None:
    """Those that only some methods need, and that each runner would wait a second for."""
    import sklearn.ensemble  # noqa: F401

    with suppress(Exception):  # No other method may fail for a JAX that is missing or broken.
        # JAX is only imported: once it has run, its threads would not survive a fork.
        import hingeon.core.gradients.paths  # noqa: F401


def load_kernels() -> None:
    """From numba's cache. Those that are not there yet are compiled."""
    x = np.random.default_rng(0).normal(size=(16, 2))
    for body, fields in _AUDITS:
        model = onnx.parser.parse_model(f"{_HEADER} {{ {body} }}")
        explain(model, x, x[:, 0] > 0 if "task" in fields else np.arange(len(x)) % 3, **fields)  # type: ignore[arg-type]
    Boxes.of(x, 2.0, np.arange(len(x))).nearest(x, 1)
    close_calls(np.zeros((1, 3)), 1.0)
    medians(np.zeros((1, 1)), np.zeros((0, 1, 1)), np.ones(1))
    if find_spec("jax"):
        image = np.zeros((1, 1, 1, winograd.LANES), np.float32)
        weights = aligned_copy(direct.blocked(np.zeros((3, 3, image.size, image.size), np.float32)))
        winograd.convolve(image, weights, image.copy())
        axes = [
            windows.Axis(length=1, size=3, stride=1, dilation=1, before=1, after=1, count=1)
        ] * 2
        direct.convolve(direct.max_pool(image, axes), weights, axes)
        direct.finish(image[0, 0], image.ravel(), image.max())
