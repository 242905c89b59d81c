"""Small ONNX graphs and exports for tests."""

import numpy as np
import onnx.parser
import skl2onnx
from onnx import helper, numpy_helper
from skl2onnx.common import data_types


def graph(signature, body, opset=17, **weights):
    """A model from ONNX's text syntax, with `weights` as float32 initializers."""
    header = f'<ir_version: 9, opset_import: ["": {opset}, "ai.onnx.ml": 3]>'
    model = onnx.parser.parse_model(f"{header} test {signature} {{ {body} }}")
    for name, values in weights.items():
        values = values if isinstance(values, np.ndarray) else np.array(values, float)
        values = values.astype(np.float32) if values.dtype == np.float64 else values
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model.SerializeToString()


def linear(weights, then=""):
    """x @ weights, and `then` one more operator."""
    weights = np.array(weights, float).reshape(len(weights), -1)
    body = f"z = MatMul(x, w) y = {then or 'Identity'}(z)"
    return graph(f"(float[N, {len(weights)}] x) => (y)", body, w=weights)


def single_node(node, columns, dtype=np.float32, ml_opset=3):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ports = [helper.make_tensor_value_info(node.input[0], element, [None, columns])]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
    opsets = [helper.make_opsetid("ai.onnx.ml", ml_opset)]
    body = helper.make_graph([node], "test", ports, outputs)
    return helper.make_model(body, opset_imports=opsets, ir_version=10).SerializeToString()


def export(estimator, x, **options):
    """skl2onnx's export. An array is one wide input, and a frame gives one input per column."""
    if isinstance(x, np.ndarray):
        return skl2onnx.to_onnx(estimator, x[:1].astype(np.float32), **options).SerializeToString()
    kinds = {"f": data_types.FloatTensorType, "i": data_types.Int64TensorType}
    ports = [
        (name, kinds.get(dtype.kind, data_types.StringTensorType)([None, 1]))
        for name, dtype in x.dtypes.items()
    ]
    return skl2onnx.convert_sklearn(estimator, initial_types=ports, **options).SerializeToString()
