"""Compile every kernel before the first job, by auditing tiny models that use them."""

import numpy as np
import onnx.parser
import pyarrow
from threadpoolctl import threadpool_limits

from hingeon.core.library import explain

_HEADER = '<ir_version: 8, opset_import: ["": 13, "ai.onnx.ml": 1]> tiny (float[N, 2] x) => (y)'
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
_RANKED = {"task": "classification", "output_kind": "logit", "scoring": ["roc_auc", "average_precision", "f1"]}
_AUDITS: list[tuple[str, dict[str, object]]] = [
    (_TREE, {}),
    (_TREE, {"methods": ["impurity", {"method": "impurity", "measure": "loss_change"}]}),
    (_TREE, {**_RANKED, "groups": {"both": ["x"]}}),
]


def warm_up() -> None:
    """Also keeps libraries to one thread from now on: shards are the only parallelism."""
    pyarrow.set_cpu_count(1)
    x = np.random.default_rng(0).normal(size=(16, 2))
    for body, fields in _AUDITS:
        model = onnx.parser.parse_model(f"{_HEADER} {{ {body} }}")
        explain(model, x, x[:, 0] > 0 if "task" in fields else np.arange(len(x)) % 3, **fields)  # type: ignore[arg-type]
    threadpool_limits(1)
