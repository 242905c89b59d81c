"""Winograd's convolution against the plain sum, and Grad-CAM through it against onnxruntime."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hingeon.core import explain
from hingeon.core.errors import RefusalError
from hingeon.core.gradients import direct, layout, winograd
from hingeon.core.methods.gradients import trunk
from tests.graphs import graph

sides, channels = st.integers(1, 23), st.integers(1, 9).map(lambda n: n * winograd.LANES)


def convolved(x, weights):
    y = np.full((*x.shape[:3], weights.shape[3]), np.nan, np.float32)
    winograd.convolve(x, direct.blocked(weights).copy(), y)
    return y


@settings(deadline=None, derandomize=True)
@given(st.integers(1, 5), sides, sides, channels, channels)
def test_any_shape_gives_the_plain_sum_whatever_the_batch(batch, height, width, taken, made):
    random = np.random.default_rng(0)
    x = random.standard_normal((batch, height, width, taken), np.float32)
    weights = random.standard_normal((3, 3, taken, made), np.float32)
    padded = np.pad(x.astype(float), [(0, 0), (1, 1), (1, 1), (0, 0)])
    plain = sum(
        padded[:, row : row + height, column : column + width] @ weights[row, column]
        for row, column in np.ndindex(3, 3)
    )
    y = convolved(x, weights)
    assert abs(y - plain).max() < 1e-5 * abs(plain).max()
    np.testing.assert_array_equal(convolved(x[-1:], weights), y[-1:])


def stack(pruned):
    """No biases, so a blank region stays exactly 0 from layer to layer."""
    random = np.random.default_rng(3)
    kernels = {f"k{at}": random.normal(size=(32, 32, 3, 3)) / 10 for at in (1, 2)}
    kernels["k1"][:16, :16] *= not pruned
    body = """
        a = Conv<pads=[1, 1, 1, 1]>(x, k1)  b = Relu(a)  c = Conv<pads=[1, 1, 1, 1]>(b, k2)
        d = Relu(c)  e = GlobalAveragePool(d)  f = Flatten(e)  y = MatMul(f, w)
    """
    return graph("(float[N, 32, 14, 14] x) => (y)", body, w=random.normal(size=(32, 3)), **kernels)


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize(
    "method",
    [{"method": "saliency"}, *({"method": "grad_cam", "layer": name} for name in "bc")],
)
def test_sums_of_exactly_zero_keep_their_units_shut(monkeypatch, method, pruned):
    images = np.random.default_rng(4).standard_normal((3, 32, 14, 14), np.float32)
    images[:, 16 * pruned :, 5:] = 0

    def values():
        return explain(stack(pruned), images, methods=[method]).results[0].bulk["values"]

    quick = values()
    monkeypatch.setattr(layout, "_WINOGRAD_CHANNELS", 1000)
    np.testing.assert_allclose(quick, plain := values(), atol=1e-4 * abs(plain).max())


def network(after_stem="Relu(a)"):
    random = np.random.default_rng(1)
    shapes = {"k1": (32, 3, 3, 3), "k2": (48, 32, 3, 3), "k3": (48, 48, 3, 3), "w": (48, 5)}
    body = f"""
        a = Conv<pads=[1, 1, 1, 1]>(x, k1)  b = {after_stem}
        c = Conv<pads=[1, 1, 1, 1]>(b, k2)  d = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(c)
        e = Conv<pads=[1, 1, 1, 1]>(d, k3)  f = Add(e, d)  g = Relu(f)
        h = GlobalAveragePool(g)  i = Flatten(h)  y = MatMul(i, w)
    """
    weights = {name: random.normal(size=shape) / 10 for name, shape in shapes.items()}
    return graph("(float[N, 3, 14, 10] x) => (y)", body, **weights)


IMAGES = np.random.default_rng(2).standard_normal((11, 3, 14, 10), np.float32)


@pytest.fixture(autouse=True)
def every_job_is_long_enough(monkeypatch):
    monkeypatch.setattr(trunk, "_LEAST_VALUES", 0)


def maps(model, images=IMAGES, **fields):
    methods = [{"method": "grad_cam", "rows": "all"}]
    return explain(model, images, methods=methods, **fields).results[0].bulk


def test_grad_cam_is_the_same_through_either():
    quick, plain = maps(network()), maps(network(), engine="onnxruntime")
    assert 0 < abs(quick["values"] - plain["values"]).max() < 1e-5 * plain["values"].max()
    np.testing.assert_allclose(quick["predictions"], plain["predictions"], 1e-5)
    np.testing.assert_array_equal(quick["classes"], plain["classes"])


def test_an_operator_without_a_gradient_is_left_to_onnxruntime():
    model = network("Floor(a)")
    assert maps(model) == maps(model, engine="onnxruntime")


def test_onnxruntime_takes_over_from_a_wrong_kernel(monkeypatch):
    monkeypatch.setattr(winograd, "convolve", lambda x, weights, y: y.fill(1))
    assert maps(network()) == maps(network(), engine="onnxruntime")


def test_a_missing_pixel_is_refused_by_its_row():
    images = IMAGES.copy()
    images[6, :, 3:9, 2:8] = np.nan
    details = []
    for engine in ("auto", "onnxruntime"):
        with pytest.raises(RefusalError, match="no finite prediction") as refused:
            maps(network("Neg(a)"), images, engine=engine)
        details.append(refused.value.detail)
    assert details[0] == details[1]
