"""The operators that can be interpreted, sorted by what a gradient method must know of them."""

from collections.abc import Container

from onnx import NodeProto, TensorProto

from hingeon.core.model.graph import attribute


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


JOINS = _words("Add Concat FeatureVectorizer Mean Sub Sum Where")
"""Linear in all their operands together."""

MAPS = _words(
    """ArrayFeatureExtractor AveragePool BatchNormalization Cast CastLike CumSum Dropout Expand
    Flatten Gather GatherElements GatherND GlobalAveragePool Identity Neg Pad ReduceMean ReduceSum
    Reshape Scaler Slice Split Squeeze Tile Transpose Unsqueeze"""
)
"""Linear in their first operand. The others say how."""

LAYERS = _words("Conv Gemm MatMul")
PRODUCTS = LAYERS | {"Einsum", "Mul"}
"""Linear in either operand while the other stays."""

CURVES = _words(
    """Abs Celu Clip Cos Elu Erf Exp Gelu HardSigmoid HardSwish LeakyRelu Log Max Min Mish Pow PRelu
    Reciprocal Relu Selu Sigmoid Sin Softplus Softsign Sqrt Tanh"""
)
"""Each value follows from the one in the same place."""

PLACE_BY_PLACE = CURVES | {"Add", "Div", "Identity", "Mul", "Sub", "Sum"}

PEAKS = _words("GlobalMaxPool MaxPool ReduceMax")

WINDOWS = _words("AveragePool Conv MaxPool")

MIXTURES = _words(
    """Div GroupNormalization InstanceNormalization LayerNormalization LogSoftmax Normalizer
    ReduceL2 RMSNormalization Softmax"""
)

TESTS = _words("And Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Not Or")
"""They give truth values, which have no gradient."""

KNOWN = JOINS | MAPS | PRODUCTS | CURVES | PEAKS | MIXTURES | TESTS

FLOATS = (TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)


def reads_values(node: NodeProto) -> list[str]:
    """The operands whose values matter, and not just their shapes or types."""
    if node.op_type in ("Shape", "Size"):
        return []
    return [name for name in node.input[: 1 if node.op_type == "CastLike" else None] if name]


def differentiable(node: NodeProto) -> list[str]:
    """The operands that a gradient flows back to."""
    operands = reads_values(node)
    if node.op_type in TESTS or (node.op_type == "Cast" and attribute(node, "to") not in FLOATS):
        return []
    if node.op_type == "Where":
        return operands[1:]
    return operands[:1] if node.op_type in MAPS else operands


def is_affine(node: NodeProto, moving: Container[str]) -> bool:
    """Whether a node is affine in those of its operands that are `moving`."""
    operands = [name for name in reads_values(node) if name in moving]
    if operands != [name for name in differentiable(node) if name in moving]:
        return False
    if node.op_type == "Div":
        return node.input[1] not in moving
    return node.op_type in JOINS | MAPS or (node.op_type in PRODUCTS and len(operands) == 1)


def is_curve(node: NodeProto, moving: Container[str]) -> bool:
    """Whether a node is one function of one moving value, place by place."""
    return node.op_type in CURVES and sum(name in moving for name in node.input) == 1
