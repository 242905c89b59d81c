"""LIME against linear models, whose answer is known, and against the `lime` package."""

import numpy as np
import pandas as pd
import pytest
from lime.lime_base import LimeBase
from lime.lime_tabular import LimeTabularExplainer
from sklearn.ensemble import GradientBoostingClassifier

from hingeon.core import explain
from hingeon.core.errors import RefusalError
from hingeon.core.methods.lime.fit import sparse_fit
from tests.exports import CASES, Case
from tests.graphs import export, graph, linear

RANDOM = np.random.default_rng(0)
X = (RANDOM.normal(size=(400, 4)) * [1, 10, 0.1, 1] + [0, 50, 0, 0]).astype(np.float32)
W = np.array([2, -0.3, 5, 0])


def lime(model, data, fields=None, **options):
    method = {"method": "lime", "rows": [0, 1, 2]} | options
    return explain(model, data, methods=[method], **fields or {}).results[0].bulk


def test_slopes_recover_a_linear_model_even_around_an_outlier():
    x = X.copy()
    x[0, 0] = 9
    bulk = lime(linear(W), x, neighbourhood="gaussian")
    np.testing.assert_allclose(bulk["values"][..., 0], [W * x.std(axis=0)] * 3, atol=0.01)
    assert bulk["r2"].min() > 0.999
    assert bulk["stability"].min() > 0.999


def test_masks_recover_a_linear_models_terms_with_groups():
    table = pd.DataFrame(X, columns=list("abcd"))
    bulk = lime(linear(W), table, {"groups": {"ac": ["a", "c"]}}, n_samples=4000)
    terms = (X[:3] - X.mean(axis=0)) * W
    expected = np.column_stack([terms[:, 0] + terms[:, 2], terms[:, 1], terms[:, 3]])
    np.testing.assert_allclose(bulk["values"][..., 0], expected, atol=0.02)
    np.testing.assert_allclose(bulk["base_values"], X.mean(axis=0) @ W, atol=0.02)


def test_only_the_largest_terms_are_kept_and_r2_says_what_that_costs():
    bulk = lime(linear(W), X, neighbourhood="gaussian", max_features=1, kernel_width=1e3)
    assert (bulk["values"][..., 0] != 0).tolist() == [[False, True, False, False]] * 3
    variances = np.square(W * X.std(axis=0))
    np.testing.assert_allclose(bulk["r2"], variances[1] / variances.sum(), atol=0.03)


def test_the_fit_is_the_lime_packages_on_the_same_samples():
    terms = (RANDOM.random((300, 12)) < 0.4).astype(float)
    terms[0] = 1
    said = np.tanh(terms @ RANDOM.normal(size=(12, 2))) + 1e4
    weights = RANDOM.random(300)
    weights /= weights.mean()
    ours = sparse_fit(terms, said, weights, 7)
    for output in range(2):
        fit = LimeBase(lambda given: given).explain_instance_with_data
        intercept, pairs, r2, _ = fit(terms, said, weights, output, 7, "highest_weights")
        expected = [dict(pairs).get(at, 0) for at in range(12)]
        np.testing.assert_allclose(ours.values[:, output], expected, atol=1e-9)
        assert (ours.base_values[output], ours.r2[output]) == pytest.approx((intercept, r2))


def test_a_fit_to_noise_is_unstable():
    terms, noise = RANDOM.random((400, 30)).round(), RANDOM.normal(size=(400, 50))
    assert abs(sparse_fit(terms, noise, np.ones(400), 5).stability.mean()) < 0.15


@pytest.mark.parametrize("neighbourhood", ["quartiles", "gaussian"])
def test_it_agrees_with_the_lime_package_within_that_packages_own_spread(neighbourhood):
    x = np.column_stack([X[:, :3], RANDOM.exponential(size=len(X))]).astype(np.float32)
    fitted = GradientBoostingClassifier(n_estimators=15, random_state=0)
    fitted.fit(x, x[:, 0] * x[:, 3] + 8 * x[:, 2] > 0)
    peer = LimeTabularExplainer(
        x, discretize_continuous=neighbourhood == "quartiles", random_state=0
    )
    runs = np.zeros((12, 3, 4))
    for run, row in np.ndindex(runs.shape[:2]):
        for feature, value in peer.explain_instance(x[row], fitted.predict_proba).local_exp[1]:
            runs[run, row, feature] = value
    ours = lime(export(fitted, x), x, neighbourhood=neighbourhood, n_samples=100_000)["values"]
    assert (abs(ours[..., 0] - runs.mean(axis=0)) < 1.2 * runs.std(axis=0, ddof=1)).all()


def test_each_value_comes_with_its_bin_and_a_common_flag_keeps_its_effect():
    x = np.column_stack([np.arange(101), np.arange(101) > 5]).astype(np.float32)
    bulk = lime(linear([0, 3]), x, rows=[3, 60])
    np.testing.assert_allclose(bulk["values"][..., 0], [[0, -3], [0, 3]], atol=0.03)
    np.testing.assert_equal(bulk["lower_edges"], [[np.nan, np.nan], [50, np.nan]])
    np.testing.assert_equal(bulk["upper_edges"], [[25, np.nan], [75, np.nan]])


def test_patches_recover_a_linear_images_terms():
    images = RANDOM.normal(size=(3, 2, 4, 4)).astype(np.float32)
    weights = RANDOM.normal(size=(32, 1))
    model = graph("(float[N, 2, 4, 4] x) => (y)", "f = Flatten(x) y = MatMul(f, w)", w=weights)
    bulk = lime(model, {"x": images}, patch=2, n_samples=4000)
    terms = (images.reshape(3, -1) * weights.T).reshape(3, 2, 2, 2, 2, 2)
    expected = np.broadcast_to(terms.sum(axis=(1, 3, 5), keepdims=True), terms.shape)
    assert bulk["shape"].tolist() == [2, 4, 4]
    np.testing.assert_allclose(bulk["values"].ravel(), expected.ravel(), atol=0.03)


def test_tokens_recover_a_bag_of_words_and_padding_gets_nothing():
    worth = RANDOM.normal(size=(9, 1))
    body = """e = Gather(w, ids) f = Flatten(e) m = Cast<to = 1>(mask) k = Mul(f, m)
              y = MatMul(k, ones)"""
    model = graph("(int64[N, 5] ids, int64[N, 5] mask) => (y)", body, w=worth, ones=np.ones((5, 1)))
    ids, mask = RANDOM.integers(9, size=(3, 5)), (np.arange(5) < [[5], [3], [0]]).astype(int)
    values = lime(model, {"ids": ids, "mask": mask}, mask_token=2)["values"][..., 0]
    np.testing.assert_allclose(values, (worth[ids, 0] - worth[2]) * mask, atol=0.03)
    assert not values[mask == 0].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"neighbourhood": "quartiles", "baseline": "zeros"}, "has no `baseline`"),
        ({"patch": 2}, "for images"),
        ({"mask_token": 1}, "for token ids"),
    ],
)
def test_options_that_do_not_fit_a_table_are_refused(options, message):
    with pytest.raises(RefusalError, match=message):
        lime(linear(W), X, **options)


def test_fewer_samples_than_the_terms_need_are_refused():
    case = Case("torch_cnn_digits")
    with pytest.raises(RefusalError, match="at least 130"):
        lime(case.model, case.data, case.request, n_samples=100)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_export_is_mimicked_in_part(case):
    bulk = lime(case.model, case.data, case.request, n_samples=400)
    assert 0.05 < bulk["r2"].mean() <= 1
