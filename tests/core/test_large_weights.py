"""Large weights are held once, apart from the graph, and mean what protobuf says they do."""

import pickle

import numpy as np
import onnx
import onnxruntime
import pytest
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from hingeon.core import RefusalError, as_model
from hingeon.core.model import wire
from hingeon.core.model.session import Session
from tests.graphs import graph

RANDOM = np.random.default_rng(0)
WIDTH = 520


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def model_of(body, shape=f"N, {WIDTH}", **weights):
    model = onnx.load_from_string(graph(f"(float[{shape}] x) => (y)", body))
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


def dense(dtype=np.float32):
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    weights = {"w": normal(WIDTH, WIDTH).astype(dtype), "b": normal(WIDTH).astype(dtype)}
    return model_of(f"z = Cast <to = {kind}> (x)  a = MatMul(z, w)  y = Add(a, b)", **weights)


def normalized_convolution():
    """onnxruntime folds the normalization and the product into the kernel."""
    body = "a = Conv(x, w)  b = BatchNormalization(a, s, s, s, s)  y = Mul(b, two)"
    weights = {"w": normal(96, 96, 3, 3), "s": abs(normal(96)), "two": np.float32([2])}
    return model_of(body, "N, 96, 4, 4", **weights)


def quantized():
    codes = RANDOM.integers(-128, 128, (WIDTH, WIDTH), np.int8)
    return model_of("w = DequantizeLinear(q, s)  y = MatMul(x, w)", q=codes, s=np.float32(0.1))


def in_typed_fields():
    model = dense()
    tensor = model.graph.initializer[0]
    tensor.float_data[:] = numpy_helper.to_array(tensor).ravel()
    tensor.ClearField("raw_data")
    return model


MODELS = {
    "float": dense(),
    "half": dense(np.float16),
    "double": dense(np.float64),
    "folded": normalized_convolution(),
    "quantized": quantized(),
    "typed fields": in_typed_fields(),
}


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_sessions_give_the_files_outputs_and_leave_the_weights_alone(name, external, tmp_path):
    content, path = MODELS[name].SerializeToString(), tmp_path / "model.onnx"
    onnx.save(onnx.load_from_string(content), path, save_as_external_data=external, location="w")
    loaded = as_model(path)
    x = {"x": normal(3, *loaded.inputs["x"].shape[1:])}
    [expected] = onnxruntime.InferenceSession(content).run(None, x)
    first = MODELS[name].graph.initializer[0]
    for model in (loaded, pickle.loads(pickle.dumps(loaded))):
        Session(model.graph, model.inputs, ["y"], once=True).run(x)
        np.testing.assert_allclose(model.session.run(x)["y"], expected, 0, 1e-6 * expected.max())
        assert list(model.graph.weights) == [first.name]
        stated = numpy_helper.to_array(first)
        np.testing.assert_array_equal(model.graph.constant(first.name), stated)


def test_a_loaded_model_does_not_follow_its_file(tmp_path):
    onnx.save(MODELS["float"], path := tmp_path / "model.onnx")
    model = as_model(path)
    path.write_bytes(b"")
    stated = numpy_helper.to_array(MODELS["float"].graph.initializer[0])
    np.testing.assert_array_equal(model.graph.constant("w"), stated)


@pytest.mark.parametrize("dims", [[WIDTH, WIDTH + 1], [WIDTH, WIDTH - 1], [-WIDTH, -WIDTH]])
def test_weights_that_do_not_fill_their_shape_are_refused(dims):
    model = dense()
    model.graph.initializer[0].dims[:] = dims
    with pytest.raises(RefusalError, match="cannot load"):
        as_model(model).describe()


def test_any_bytes_parse_as_protobuf_parses_them(monkeypatch):
    monkeypatch.setattr(wire, "LARGE_BYTES", 16)
    whole = model_of("y = MatMul(x, w)", w=normal(3, 4), v=normal(1), u=normal(9))
    content, random, parsed = whole.SerializeToString(), np.random.default_rng(1), 0
    for _ in range(3000):
        damaged = bytearray(content * random.integers(1, 3))  # Two messages in a row are merged.
        damaged[random.integers(len(damaged))] = random.integers(256)
        damaged = bytes(damaged[: None if random.random() < 0.9 else random.integers(len(damaged))])
        try:
            expected = onnx.ModelProto.FromString(damaged)
        except DecodeError:
            with pytest.raises(DecodeError):
                wire.parse_around_weights(memoryview(damaged))
            continue
        model, left_out = wire.parse_around_weights(memoryview(damaged))
        for at, raw in left_out.items():
            model.graph.initializer[at].raw_data = bytes(raw)
        assert model == expected
        parsed += bool(left_out)
    assert parsed > 1000
