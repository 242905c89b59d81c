"""Each interpreted operator against onnxruntime, and its gradient against finite differences."""

import numpy as np
import onnx
import pytest

from hingeon.core.gradients import kinds, paths, rules
from hingeon.core.gradients.network import Draw, Network
from hingeon.core.gradients.operators import OPERATORS
from hingeon.core.gradients.route import route_between, spelled_out
from hingeon.core.model.model import load_model
from tests.graphs import graph

RANDOM = np.random.default_rng(0)
CONSTANTS = {
    **{f"i{n}".replace("-", "_"): np.array([n]) for n in (-2, -1, 0, 1, 2, 3, 99)},
    **{f"f{n}": np.array(n, np.float32) for n in (0, 1, 2)},
    "half": np.array(0.5, np.float32),
    "at1": np.array(1),
    "picks": np.array([[2, -1], [0, 0]]),
    "shape": np.array([0, -1, 2]),
    "grown": np.array([2, 1, 1, 1]),
    "sizes": np.array([1, 3]),
    "pads": np.array([0, 1, 2, 0, 2, 1]),
    "crops": np.array([0, 1, -1, 0, 0, 2]),
    "thrice": np.array([1, 3, 2]),
    "places": RANDOM.integers(-4, 4, (1, 3, 6)),
    "c": RANDOM.uniform(0.5, 2, 4),
    "v": RANDOM.normal(size=6),
    "w": RANDOM.normal(size=(6, 5)),
    "b": RANDOM.normal(size=5),
    "k1": RANDOM.normal(size=(6, 2, 3)),
    "k2": RANDOM.normal(size=(4, 4, 3, 2)),
    "k3": RANDOM.normal(size=(32, 32, 3, 3)) / 10,
    "depthwise": RANDOM.normal(size=(8, 1, 3, 3)),
}
ROW, SEQUENCE, IMAGE = (1, 6), (1, 4, 6), (1, 4, 7, 6)
UNARY = """Abs Celu Cos Elu Erf Exp Gelu HardSigmoid HardSwish Identity LeakyRelu LogSoftmax Mish
Neg Relu Selu Sigmoid Sin Softmax Softplus Softsign Tanh Transpose Dropout Flatten Squeeze"""
POSITIVE = "e = Exp(x)"


def each(template, operators):
    return " ".join(f"y{at} = {template.format(op)}" for at, op in enumerate(operators.split()))


# Each graph's tensors y0, y1, ... are all compared. Few graphs, because compiling takes the time.
GRAPHS = {
    "unary": (SEQUENCE, 21, each("{}(x)", UNARY)),
    "positive": (SEQUENCE, 21, f"{POSITIVE} " + each("{}(e)", "Log Reciprocal Sqrt")),
    "binary": (
        SEQUENCE,
        21,
        f"{POSITIVE} {each('{}(x, e)', 'Add Div Mul Sub Sum Mean CastLike')} "
        "y7 = Max(x, v) y8 = Min(x, v, f0) y9 = PRelu(x, v) y10 = Pow(x, f2) y11 = Pow(e, v) "
        'y12 = Clip(x, f0, f1) y13 = Clip(x, "", half) y14 = Gelu<approximate="tanh">(x) '
        "y15 = LeakyRelu<alpha=0.3>(x) y16 = Elu<alpha=2.0>(x) y17 = Cast<to=11>(x)",
    ),
    "tests": (
        SEQUENCE,
        21,
        "p = Greater(x, v) q = Less(x, half) r = And(p, q) s = Or(p, q) t = Not(s) u = IsNaN(x) "
        "m = IsInf(x) n = Equal(x, x) g = GreaterOrEqual(x, f0) l = LessOrEqual(x, f0) "
        + each("Where({}, x, v)", "r t u m n g l"),
    ),
    "reductions": (
        SEQUENCE,
        21,
        each("{}<keepdims=0>(x, i1)", "ReduceL2 ReduceMax ReduceMean ReduceSum")
        + " y4 = ReduceSum(x) y5 = ReduceSum<noop_with_empty_axes=1>(x) y6 = CumSum(x, at1) "
        "y7 = CumSum<reverse=1, exclusive=1>(x, at1) y8 = Softmax<axis=1>(x)",
    ),
    "norms": (
        SEQUENCE,
        23,
        "y0 = LayerNormalization(x, v, v) y1 = LayerNormalization<axis=1, epsilon=0.1>(x, v) "
        "y2 = InstanceNormalization(x, c, c) y3 = GroupNormalization<num_groups=2>(x, c, c) "
        "y4 = BatchNormalization(x, c, c, c, c) y5 = RMSNormalization(x, v)",
    ),
    "movement": (
        SEQUENCE,
        21,
        "y0 = Reshape(x, shape) y1 = Expand(x, grown) y2 = Gather<axis=1>(x, picks) "
        "y3 = Slice(x, i1, i99, i_1) y4 = Slice(x, i_1, i0, i2, i_2) y5 = Concat<axis=-1>(x, x) "
        "y6, y7 = Split<axis=1>(x, sizes) y8, y9 = Split<axis=2, num_outputs=2>(x) "
        'y10 = Pad(x, crops, half) y11 = Pad<mode="reflect">(x, pads) y12 = Tile(x, thrice) '
        "y13 = Unsqueeze(x, i_1) y14 = Squeeze(x, i0) y15 = GatherElements<axis=1>(x, places) "
        "y16 = GatherND(y14, picks) y17 = Transpose<perm=[1, 2, 0]>(x) y18 = Flatten<axis=-1>(x)",
    ),
    "old opset": (
        SEQUENCE,
        9,
        "y0 = Softmax(x) y1 = Slice<starts=[1], ends=[3], axes=[2]>(x) y2 = Squeeze<axes=[0]>(x) "
        "y3 = Clip<min=-0.5>(x) y4 = Pad<pads=[0, 1, 0, 0, 0, 2], value=2.0>(x) "
        "y5 = ReduceMean<axes=[1]>(x) y6, y7 = Split<axis=1, split=[1, 3]>(x)",
    ),
    "products": (
        ROW,
        21,
        "y0 = MatMul(x, w) y1 = Gemm<alpha=2.0, beta=0.5>(x, w, b) y2 = Gemm<transA=1>(x, x) "
        'y3 = Gemm<transB=1>(y0, w) y4 = Einsum<equation="ni,ij,nj->nj">(x, w, y0)',
    ),
    "classical": (
        ROW,
        21,
        "s = ai.onnx.ml.Scaler<offset=[0.5], scale=[2.0]>(x) y0 = Exp(s) "
        + " ".join(
            f'y{at} = ai.onnx.ml.Normalizer<norm="{norm}">({of})'
            for at, (norm, of) in enumerate([("L1", "x"), ("L2", "x"), ("MAX", "x")], 1)
        )
        + " y4 = ai.onnx.ml.ArrayFeatureExtractor(x, sizes) "
        "y5 = ai.onnx.ml.FeatureVectorizer<inputdimensions=[6, 2]>(x, y4) "
        "y6 = ai.onnx.ml.LinearRegressor<coefficients=[1.0, 2.0, 3.0, 4.0], targets=2>(y4)",
    ),
    "one axis": (
        SEQUENCE,
        21,
        "y0 = Conv<group=2, strides=[2], pads=[2, 1]>(x, k1, v) "
        "y1 = MaxPool<kernel_shape=[2], dilations=[2]>(x) y2 = GlobalMaxPool(x)",
    ),
    "images": (
        IMAGE,
        21,
        "y0 = Conv<strides=[2, 3], dilations=[2, 1], pads=[1, 0, 2, 3]>(x, k2, c) "
        'y1 = Conv<auto_pad="SAME_LOWER", strides=[2, 2]>(x, k2) y2 = Conv<group=4>(x, depthwise) '
        "y3 = MaxPool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]>(x) "
        "y4 = MaxPool<kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1>(x) "
        "y5 = AveragePool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1>(x) "
        "y6 = AveragePool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1, "
        "count_include_pad=1>(x) y7 = GlobalAveragePool(x) y8 = Mul(y1, half)",
    ),
    "winograd": ((1, 32, 6, 5), 21, "y0 = Conv<pads=[1, 1, 1, 1]>(x, k3)"),
    "one token": (
        SEQUENCE,
        21,
        "m = MatMul(x, w) s = Add(m, b) t = Tanh(s) p = Softmax<axis=1>(t) r = Add(t, p) "
        "n = LayerNormalization(r, b) y0 = Gather<axis=1>(n, at1)",
    ),
}


def built(name):
    """A graph whose one output is all its y tensors in a row, with its interpreter."""
    shape, opset, body = GRAPHS[name]
    ys = [
        word.strip(",") for word in body.split() if word[0] == "y" and word.strip(",")[1:].isdigit()
    ]
    ys = list(dict.fromkeys(ys))
    body += "".join(f" z{y} = Cast<to=1>({y}) r{y} = Reshape(z{y}, i_1)" for y in ys)
    body += f" out = Concat<axis=0>({', '.join('r' + y for y in ys)})"
    model = load_model(graph(f"(float{list(shape)} x) => (out)", body, opset, **CONSTANTS))
    route = route_between(spelled_out(model.graph), ["x"], "out")
    example = {name: route.graph.constant(name) for name in route.constants}
    network = Network(route, example | {"x": np.zeros(shape, np.float32)}, 1, kinds.PEAKS)
    return lambda x: model.session.run({"x": x.reshape(shape).astype(np.float32)})["out"], network


@pytest.mark.parametrize("name", GRAPHS)
def test_values_and_slopes_match_onnxruntime(name):
    run, network = built(name)
    random = np.random.default_rng(1)
    x, direction = random.normal(size=(2, 1, sum(network.sizes))).astype(np.float32)
    np.testing.assert_allclose(network.forward(x, {})[0], run(x), rtol=2e-5, atol=2e-5)

    seed = random.normal(size=(1, len(run(x)))).astype(np.float32)
    slopes = network.call(paths.gradient, Draw(x, {}, seed), None, 1)
    step = 1e-3 * direction
    rise = seed[0] @ (run(x + step) - run(x - step)).astype(float) / 2
    tolerance = 1e-3 * float(np.linalg.norm(slopes * step))
    assert (slopes * step).sum() == pytest.approx(rise, abs=tolerance)


@pytest.mark.parametrize("name", ["unary", "norms", "images"])
def test_rescale_adds_up_through_every_sort_of_node(name):
    run, network = built(name)
    random = np.random.default_rng(2)
    x, reference = random.normal(size=(2, 1, sum(network.sizes))).astype(np.float32)
    reference[0, :3] = x[0, :3]
    seed = random.normal(size=(1, len(run(x)))).astype(np.float32)
    values = network.call(rules.rescale, Draw(x, {}, seed, reference), None, 1)
    assert values.sum() == pytest.approx(seed[0] @ (run(x) - run(reference)), rel=1e-4)


def test_every_operator_is_sorted_and_tested():
    bodies = (graph("(float[1] x) => (y0)", body, opset) for _, opset, body in GRAPHS.values())
    tested = {n.op_type for body in bodies for n in onnx.load_from_string(body).graph.node}
    assert OPERATORS.keys() == kinds.KNOWN <= tested


def test_the_shortcuts_are_taken():
    assert any(weights.ndim == 5 for weights in built("winograd")[1]._weights.values())
    nodes = built("one token")[1].route.nodes
    assert [n.op_type for n in nodes if n.output[0].endswith("/one")].count(
        "LayerNormalization"
    ) == 1
