"""Networks run forward by our own kernels, against onnxruntime."""

import numpy as np
import onnxruntime
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from hingeon.core.gradients import forward
from hingeon.core.gradients.route import route_between
from hingeon.core.model.model import load_model
from tests.graphs import graph


def check(body, shape, **weights):
    random = np.random.default_rng(0)
    weights = {name: random.normal(size=size) for name, size in weights.items()}
    content = graph(f"(float[N, {str(shape)[1:-1]}] x) => (y)", body, 19, **weights)
    x = random.standard_normal((3, *shape), np.float32)
    [expected] = onnxruntime.InferenceSession(content).run(None, {"x": x})
    network = forward.Forward(route_between(load_model(content).graph, ["x"], "y"))
    x.flags.writeable = False
    y = network(x)
    np.testing.assert_allclose(y, expected, 0, 2e-5 * abs(expected).max(), strict=True)
    np.testing.assert_array_equal(network(x[-1:]), y[-1:])


@st.composite
def windows(draw):
    """The sides of a tensor, those of a window, and how it moves."""
    rank = draw(st.integers(1, 3))

    def each(low, high):
        return draw(st.lists(st.integers(low, high), min_size=rank, max_size=rank))

    sides, sizes, dilations = each(1, 9), each(1, 3), each(1, 2)
    assume(all((n - 1) * d < side for side, n, d in zip(sides, sizes, dilations, strict=True)))
    pads = [draw(st.integers(0, size - 1)) for size in sizes * 2]
    return sides, sizes, f"strides={each(1, 3)}, dilations={dilations}, pads={pads}"


@settings(deadline=None, derandomize=True)
@given(windows(), st.integers(1, 20), st.sampled_from([1, 5, 64, 70]), st.booleans())
def test_any_convolution(window, taken, made, biased):
    sides, sizes, moves = window
    body = f"y = Conv<{moves}>(x, k{', b' * biased})"
    check(body, (taken, *sides), k=(made, taken, *sizes), b=made)


@settings(deadline=None, derandomize=True)
@given(windows(), st.integers(1, 20), st.integers(0, 1))
def test_any_max_pool(window, channels, ceil):
    sides, sizes, moves = window
    check(f"y = MaxPool<kernel_shape={sizes}, {moves}, ceil_mode={ceil}>(x)", (channels, *sides))


@pytest.mark.parametrize("heavy", [0, 10**4, 10**9])
@pytest.mark.parametrize(
    "between",
    [
        "b = Relu(a)",
        "r = Relu(a)  b = Add(r, a)",
        "r = Relu(a)  b = Add(r, r)",
        "s = Sigmoid(a)  b = Mul(a, s)",
        "b = Mul(a, a)",
        "b = PRelu(a, slopes)",
        "b = Add(slopes, a)",
        'top = Constant<value=float {2.0}>()  b = Clip(a, "", top)',
        f"v = Constant<value_floats={[2.0] * 32}>()  b = BatchNormalization(a, v, each, each, v)",
        "b = AveragePool<kernel_shape=[3, 3], pads=[1, 1, 1, 1]>(a)",
        "t = Transpose<perm=[0, 1, 3, 2]>(a)  b = Sub(t, a)",
        "h = Conv(a, half)  b = Concat<axis=1>(h, h)",
    ],
)
def test_whatever_lies_between_convolutions(between, heavy, monkeypatch):
    monkeypatch.setattr(forward, "_HEAVY", heavy)
    body = f"""
        a = Conv<auto_pad="SAME_UPPER", strides=[2, 2]>(x, stem, each)  {between}
        c = Conv<pads=[1, 1, 1, 1]>(b, wide)  d = Relu(c)
        e = Conv<pads=[1, 1, 1, 1]>(d, back)  y = Add(e, a)
    """
    shapes = {"stem": (32, 3, 4, 4), "wide": (48, 32, 3, 3), "back": (32, 48, 3, 3)}
    check(body, (3, 13, 13), each=32, slopes=(32, 1, 1), half=(16, 32, 1, 1), **shapes)


def test_a_missing_value_is_not_hidden_by_a_relu_or_a_pool():
    body = "a = Conv(x, k)  b = Relu(a)  c = MaxPool<kernel_shape=[2]>(b)  y = Relu(c)"
    model = load_model(graph("(float[N, 1, 4] x) => (y)", body, k=[[[1.0]]]))
    y = forward.Forward(route_between(model.graph, ["x"], "y"))(np.float32([[[1, np.nan, 3, 2]]]))
    np.testing.assert_array_equal(y, [[[np.nan, np.nan, 3]]])
