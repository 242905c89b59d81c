"""A prediction as a weighted sum of forests and linear terms, where the graph proves it one.

Shapley values are linear in the model, so each term can then be explained exactly by itself.
"""

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto, TensorProto

from hingeon.core.arrays import Floats
from hingeon.core.engines.base import Demand
from hingeon.core.engines.cut import CutEngine
from hingeon.core.engines.linear import LinearPart
from hingeon.core.engines.trees.part import TreePart
from hingeon.core.model.graph import CARRIERS, attribute
from hingeon.core.scales import Scale

_LINEAR_IN_ALL = frozenset({"Add", "Concat", "Mean", "Sub", "Sum"})
_LINEAR_IN_EACH = frozenset({"Gemm", "MatMul", "Mul"})
_LINEAR_IN_FIRST = CARRIERS | frozenset(
    """ArrayFeatureExtractor Div Gather LinearRegressor Neg ReduceMean ReduceSum Scaler Slice Split
    Transpose""".split()  # noqa: SIM905
)
_PROBE = 2.0**50  # So large that the constant term is lost in its rounding.


@dataclass(frozen=True)
class Terms:
    """The scale's values are `constant` plus each part's output times its (width, outputs) mix."""

    trees: list[tuple[TreePart, Floats]]
    linear: list[tuple[LinearPart, Floats]]
    constant: Floats


def terms_of(scale: Scale) -> Terms | None:
    """None unless the engine has only such parts, and nothing but sums and multiples follows."""
    return scale.study.memo.get((terms_of, scale), lambda: _terms(scale))


def _terms(scale: Scale) -> Terms | None:
    engine = scale.study.engine
    if scale.mix is None or not isinstance(engine, CutEngine) or not _tail_is_affine(scale, engine):
        return None
    ends = np.cumsum([1, *(part.width for part in engine.parts)])
    units = np.eye(ends[-1]) * _PROBE
    feeds = {p.output: units[:, ends[at] : ends[at + 1]] for at, p in enumerate(engine.parts)}
    feeds = {part.output: feeds[part.output].astype(part.dtype) for part in engine.parts}
    answers = engine.tail(feeds, Demand()).raw.astype(np.float64) @ scale.mix
    terms = Terms([], [], answers[0])
    for part, mix in zip(engine.parts, np.split(answers - answers[0], ends)[1:], strict=False):
        if isinstance(part, TreePart):
            terms.trees.append((part, mix / _PROBE))
        elif isinstance(part, LinearPart):
            terms.linear.append((part, mix / _PROBE))
        else:
            return None
    return terms if np.isfinite(answers).all() else None


def _tail_is_affine(scale: Scale, engine: CutEngine) -> bool:
    if engine.carried:
        return False
    graph = scale.study.model.graph.rewritten([n for part in engine.parts for n in part.head])
    varying = {part.output for part in engine.parts}
    needed = graph.upstream([str(scale.study.reading.output)], varying) - varying
    for node in graph.nodes:
        varies = [name in varying for name in node.input]
        if needed.isdisjoint(node.output) or node.op_type == "Shape":
            continue
        if any(varies):
            if not _is_affine(node, varies):
                return False
            varying.update(node.output)
        elif node.op_type in ("If", "Loop", "Scan"):  # Their bodies may read anything.
            return False
    return True


def _is_affine(node: NodeProto, varies: list[bool]) -> bool:
    kind = node.op_type
    if kind == "Cast" and attribute(node, "to") not in (TensorProto.FLOAT, TensorProto.DOUBLE):
        return False
    if attribute(node, "post_transform", "NONE") != "NONE":
        return False
    return (
        kind in _LINEAR_IN_ALL
        or (kind in _LINEAR_IN_EACH and not all(varies[:2]))
        or (kind in _LINEAR_IN_FIRST and not any(varies[1:]))
    )
