"""Where a fast engine's different rounding could show in a result.

Everywhere else it moves a prediction's last digits. Here it could tip a label, take a step the
other way, or be magnified by a logarithm, so onnxruntime runs these rows itself.
"""

from collections.abc import Iterable

import numpy as np
from onnx import NodeProto, TensorProto

from hingeon.core.arrays import Array, maxima
from hingeon.core.engines.base import Demand
from hingeon.core.engines.judging import TIE, close_calls
from hingeon.core.model.graph import CARRIERS, Graph, attribute, reads
from hingeon.core.model.prediction import FOR_LOGARITHMS, Prediction, Reading

TINY_PROBABILITY = 1e-3
_JUMP = 1e-5  # Of a row's largest output.
_NUDGES = np.array([sign * size for size in range(1, 16, 2) for sign in (1, -1)], np.float32)
_FARTHER = 1.7  # One nudge is longer, so that equal steps on both sides do not pass for a line.
_CHOICES = {"ArgMax", "Greater", "LinearClassifier"}
_CONTINUOUS = CARRIERS | frozenset(
    """Abs Add ArrayFeatureExtractor AveragePool BatchNormalization Celu Clip Concat Conv Div
    Dropout Elu Erf Exp Expand Gather Gelu Gemm HardSigmoid HardSwish LayerNormalization LeakyRelu
    LinearRegressor Log LogSoftmax MatMul Max MaxPool Mean Min Mish Mul Neg Normalizer Pow PRelu
    Reciprocal ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum
    ReduceSumSquare Relu Scaler Selu Sigmoid Slice Softmax Softplus Softsign Split Sqrt Sub Sum
    SVMRegressor Tanh Tile Transpose""".split()  # noqa: SIM905
)


class Discontinuities:
    """The first nodes behind some rounded tensors that are not known to be continuous."""

    def __init__(self, graph: Graph, rounded: Iterable[str], reading: Reading) -> None:
        rounded, found = set(rounded), []
        for node in graph.nodes:
            if node.op_type == "Shape" or rounded.isdisjoint(reads(node)):
                continue
            if node.op_type == "LinearClassifier":
                found.append((node, node.output[:1]))
                rounded.update(node.output[1:])
            elif _is_continuous(node):
                rounded.update(node.output)
            elif not _guards_division(graph, node):
                found.append((node, node.output[:]))

        def before(output: str | None) -> list[NodeProto]:
            needed = graph.upstream([output] if output else [])
            return [node for node, stepped in found if not needed.isdisjoint(stepped)]

        scores, labels = before(reading.output), before(reading.label)
        self._in_scores = reading.output is None or bool(scores)
        self._in_labels = len(labels) > 1 or any(node.op_type not in _CHOICES for node in labels)
        self.may_cancel = not all(_finds_knot(graph, node) for node in (*scores, *labels))
        """Whether two steps may hide each other, as two votes do."""

    def hidden(self, demand: Demand) -> bool:
        """Whether there are steps other than the last choice of a class, which the scores show."""
        return self._in_scores or (demand.labels and self._in_labels)


def _is_continuous(node: NodeProto) -> bool:
    kept = attribute(node, "to", TensorProto.FLOAT) in (TensorProto.FLOAT, TensorProto.DOUBLE)
    return node.op_type in _CONTINUOUS and kept


def _finds_knot(graph: Graph, node: NodeProto) -> bool:
    """Isotonic calibration takes the nearest knot's value. Its steps all differ in height."""
    origin = graph.origin(node.input[0]) if node.op_type == "ArgMin" else None
    return origin is not None and origin.op_type == "Abs"


def _guards_division(graph: Graph, node: NodeProto) -> bool:
    """Calibrated models ask if their probabilities sum to 0, which rounding does not decide."""
    origin = graph.origin(node.input[0]) if attribute(node, "to") == TensorProto.BOOL else None
    return origin is not None and origin.op_type == "ReduceSum"


def nudged(values: Array, slack: float) -> tuple[Array, Array]:
    """The values moved down and up, by more than rounding moves one or the gap between two."""
    sizes = np.abs(values) * np.finfo(values.dtype).eps + values.dtype.type(slack)
    sizes *= np.resize(_NUDGES, values.shape[-1])
    return values - sizes, values + _FARTHER * sizes


def jumps(lower: Prediction, middle: Prediction, upper: Prediction) -> Array:
    """Where nudging either way changes a label, or bends the scores more than a curve would."""
    found = []
    for name, values in middle.outputs.items():
        below, beyond = lower.outputs[name], upper.outputs[name]
        if name == middle.reading.output and values.dtype.kind == "f":
            bend = maxima(abs(_FARTHER * (below - values) + (beyond - values)))
            found.append(~(bend <= _JUMP * maxima(abs(values))))
        else:
            found.append(maxima((below != values) | (beyond != values)))
    return np.asarray(np.logical_or.reduce(found))


def near_ties(prediction: Prediction, slack: float) -> Array:
    """Where another class scores almost as high as the predicted one."""
    reading, raw, tie = prediction.reading, prediction.raw, max(TIE, slack)
    if reading.width > 2:
        return close_calls(raw, tie)
    rival = raw[..., 0] if reading.width == 2 else 0.5 * (reading.kind == "probability")
    return np.asarray(abs(raw[..., -1] - rival) <= tie)


def tiny_probabilities(prediction: Prediction, truth: Array) -> tuple[Prediction, Array]:
    """The prediction with a copy of its probabilities, and where a logarithm magnifies their error.

    Only the copy may be corrected. Which rows these are depends on their class, so correcting the
    original would untie equal rows of different classes, and move an AUC.
    """
    raw = prediction.raw
    if len(prediction.reading.classes) == 2:
        given = abs(raw[..., -1] - (truth == 0))
    else:
        given = raw[..., np.arange(len(truth)), truth]
    outputs = {**prediction.outputs, FOR_LOGARITHMS: raw.copy()}
    return Prediction(prediction.reading, outputs), given < TINY_PROBABILITY
