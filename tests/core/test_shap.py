"""Every SHAP algorithm, the choice among them, and the scales."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import shap
from sklearn import compose, ensemble, linear_model, pipeline, preprocessing

from hingeon.core import RefusalError
from tests.exports import CASES
from tests.graphs import export, graph, linear
from tests.oracle import ExportedRegressor
from tests.shapley import interventional_game, shap_result, shapley_values

AGNOSTIC = ["exact", "kernel", "permutation", "partition"]
FEW = {"rows": [0, 1, 2], "background": [3, 4, 5, 6, 7]}


def rows_of(columns, count=60):
    return np.random.default_rng(1).normal(size=(count, columns)).astype(np.float32)


def network(columns):
    random = np.random.default_rng(0)
    body = "h = MatMul(x, a) t = Tanh(h) y = MatMul(t, b)"
    weights = {"a": random.normal(size=(columns, 8)) / 2, "b": random.normal(size=(8, 2))}
    return graph(f"(float[N, {columns}] x) => (y)", body, **weights)


def enumerated(model, x):
    return shapley_values(interventional_game(ExportedRegressor(model).predict, x[:3], x[3:8]))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_export_is_explained_alike_by_its_structure_and_by_onnxruntime(case):
    result = shap_result(case.model, case.data, request=case.request, **FEW)
    request = case.request | {"engine": "onnxruntime"}
    plain = shap_result(case.model, case.data, request=request, **FEW)
    size = max(np.abs(result.bulk["predictions"]).max(), 1)
    assert (plain.engine, plain.scale) == ("onnxruntime", result.scale)
    assert plain.algorithm in ("exact", "kernel")
    assert result.additivity_error < 1e-5 * size
    errors = plain.bulk["standard_errors"] if plain.algorithm == "kernel" else 0
    assert (abs(result.bulk["values"] - plain.bulk["values"]) <= 5 * errors + 1e-5 * size).all()
    if case.name.startswith(("xgb", "lgbm", "catboost", "skl_random_forest")):
        assert result.algorithm == "tree"
    if case.name.startswith(("skl_linear", "skl_logistic", "skl_column")):
        assert result.algorithm == "linear"


@pytest.mark.parametrize("algorithm", ["auto", "exact", "kernel"])
@pytest.mark.parametrize("columns", [1, 2, 7])
def test_few_features_give_the_enumerated_values(algorithm, columns):
    model, x = network(columns), rows_of(columns)
    result = shap_result(model, x, algorithm=algorithm, **FEW)
    assert result.bulk["values"] == pytest.approx(enumerated(model, x), abs=1e-5)


def test_kernel_agrees_with_shap():
    model, x = network(8), rows_of(8)
    peer = shap.KernelExplainer(ExportedRegressor(model).predict, x[3:8])
    expected = peer.shap_values(x[:3], l1_reg=False, silent=True)
    bulk = shap_result(model, x, algorithm="kernel", **FEW).bulk
    assert bulk["values"] == pytest.approx(expected, abs=1e-5)
    assert bulk["base_values"][0] == pytest.approx(peer.expected_value, abs=1e-6)


@pytest.mark.parametrize("algorithm", ["kernel", "permutation"])
def test_standard_errors_are_the_size_of_the_errors(algorithm):
    model, x = network(12), rows_of(12)
    truth, scores = enumerated(model, x), []
    for seed in range(20):
        asked = {"algorithm": algorithm, "n_samples": 600, "request": {"seed": seed}}
        bulk = shap_result(model, x, **asked, **FEW).bulk
        scores.append((bulk["values"] - truth) / bulk["standard_errors"])
    assert 0.85 < np.std(scores) < 1.15
    assert 0.92 < np.mean(np.abs(scores) < 1.96) < 0.98


def test_partition_gives_the_mean_over_orders_that_keep_its_clusters_together():
    model, x = network(5), rows_of(5, 400)
    x[:, 3], x[:, 4] = x[:, 0] + 0.3 * x[:, 3], 0.6 * x[:, 4] - x[:, 1]
    bulk = shap_result(model, x, algorithm="partition", **FEW).bulk
    members = {f"x[{at}]": {at} for at in range(5)}
    for at, (one, other) in enumerate(bulk["clusters"]):
        members[f"#{at}"] = members[one] | members[other]
    assert (members["#0"], members["#1"]) == ({0, 3}, {1, 4})

    def keeps(order, cluster):
        return np.ptp([order.index(player) for player in cluster]) < len(cluster)

    worth = interventional_game(ExportedRegressor(model).predict, x[:3], x[3:8])
    orders = [o for o in permutations(range(5)) if all(keeps(o, c) for c in members.values())]
    expected = np.zeros((3, 5, 2))
    for order in orders:
        for at, player in enumerate(order):
            expected[:, player] += worth[frozenset(order[: at + 1])] - worth[frozenset(order[:at])]
    assert "standard_errors" not in bulk
    assert bulk["values"] == pytest.approx(expected / len(orders), abs=1e-5)


def test_sampled_owen_values_lie_within_their_errors_of_the_listed_ones():
    model, x = network(24), rows_of(24)
    listed = shap_result(model, x, algorithm="partition", n_samples=2**16, **FEW).bulk
    sampled = shap_result(model, x, algorithm="partition", n_samples=700, **FEW).bulk
    assert "standard_errors" not in listed
    gaps = abs(sampled["values"] - listed["values"])
    assert np.mean(gaps < 2.2 * sampled["standard_errors"]) > 0.85


@pytest.mark.parametrize("algorithm", ["linear", *AGNOSTIC])
def test_a_sum_of_15_inputs_gives_15_values_and_an_unused_one_zero(algorithm):
    weights, x = np.r_[np.arange(1, 16), 0], rows_of(16)
    result = shap_result(linear(weights), x, algorithm=algorithm, **FEW)
    expected = weights * (x[:3] - x[3:8].mean(axis=0))
    assert result.algorithm == algorithm
    assert result.bulk["values"][..., 0] == pytest.approx(expected, abs=1e-4)
    assert not result.bulk["values"][:, 15].any()


@pytest.mark.parametrize(
    "last",
    [linear_model.Ridge(), ensemble.RandomForestRegressor(4, max_depth=6, random_state=0)],
    ids=["linear", "tree"],
)
def test_a_pipeline_is_explained_in_the_tables_own_columns(last):
    numbers, random = rows_of(2, 200), np.random.default_rng(0)
    x = pd.DataFrame({"a": numbers[:, 0], "town": random.choice(list("pqrs"), 200)})
    x["b"] = numbers[:, 1]
    steps = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(sparse_output=False), ["town"]),
        (preprocessing.StandardScaler(), ["b", "a"]),
    )
    fitted = pipeline.make_pipeline(steps, last).fit(x, x.a * x.town.map(ord) % 3 + x.b)
    cells = x.to_numpy()
    worth = interventional_game(
        lambda z: fitted.predict(pd.DataFrame(z, columns=x.columns)), cells[:3], cells[3:8]
    )
    result = shap_result(export(fitted, x), x, **FEW)
    assert result.algorithm in ("linear", "tree")
    assert list(result.bulk["features"]) == ["a", "town", "b"]
    assert result.bulk["values"] == pytest.approx(shapley_values(worth), abs=1e-5)
    assert list(result.bulk["feature_texts"][0]) == [None, x.town[0], None]


@pytest.mark.parametrize("algorithm", ["linear", *AGNOSTIC])
@pytest.mark.parametrize(("link", "wording"), [("Sigmoid", "log-odds"), ("Exp", "logarithm")])
def test_the_scale_depends_on_the_model_and_not_on_the_algorithm(algorithm, link, wording):
    weights, x = np.array([30, -2, 1]), rows_of(3)  # Past 17, float32 probabilities are all 1.
    result = shap_result(linear(weights, link), x, algorithm=algorithm, **FEW)
    assert result.scale == "margin"
    assert wording in result.measured
    expected = weights * (x[:3] - x[3:8].mean(axis=0))
    assert result.bulk["values"][..., 0] == pytest.approx(expected, abs=1e-4)


def test_the_output_scale_gives_probabilities_and_says_so():
    model, x = linear([1, -2, 1], "Sigmoid"), rows_of(3)
    result = shap_result(model, x, scale="output", **FEW)
    assert "the probability of class '1'" in result.measured
    assert result.bulk["values"] == pytest.approx(enumerated(model, x), abs=1e-6)


@pytest.mark.parametrize("scale", ["margin", "output"])
def test_the_positive_class_is_the_one_explained(scale):
    model, x = linear([1, -2, 1], "Sigmoid"), rows_of(3)
    first, second = (
        shap_result(model, x, scale=scale, request={"positive_class": label}, **FEW).bulk
        for label in (0, 1)
    )
    assert (list(first["outputs"]), list(second["outputs"])) == (["0"], ["1"])
    assert first["values"] == pytest.approx(-second["values"], abs=1e-6)


@pytest.mark.parametrize("then", ["Relu", "Abs", "Round"])
def test_what_follows_a_linear_layer_is_never_skipped(then):
    model, x = linear([1, -2, 1], then), rows_of(3)
    result = shap_result(model, x, **FEW)
    assert result.algorithm == "exact"
    assert result.bulk["values"] == pytest.approx(enumerated(model, x), abs=1e-6)


@pytest.mark.parametrize("algorithm", AGNOSTIC)
def test_groups_and_only(algorithm):
    model, x = network(4), rows_of(4)
    groups = {"rest": ["x[0]", "x[2]", "x[3]"]}
    result = shap_result(model, x, groups, ["rest"], algorithm=algorithm, **FEW)
    worth = interventional_game(ExportedRegressor(model).predict, x[:3], x[3:8], [[0, 2, 3], [1]])
    assert result.bulk["values"] == pytest.approx(shapley_values(worth)[:, :1], abs=1e-5)
    assert result.additivity_error < 1e-5


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"algorithm": "tree"}, "unsuited_algorithm", "sum of trees"),
        ({"algorithm": "linear"}, "unsuited_algorithm", "linear"),
        ({"algorithm": "exact"}, "unsuited_algorithm", "uses 21"),
        ({"perturbation": "path_dependent"}, "unsuited_algorithm", "sum of trees"),
        ({"perturbation": "path_dependent", "algorithm": "kernel"}, "conflicting_options", "tree"),
        ({"algorithm": "exact", "n_samples": 99}, "conflicting_options", "n_samples"),
        ({"n_samples": 50}, "too_few_samples", "84"),
        ({"scale": "margin"}, "unsuited_scale", "no margin"),
        ({"method": "shap_interactions"}, "unsuited_method", "These methods do: .*shap"),
    ],
)
def test_refusals(options, code, words):
    with pytest.raises(RefusalError, match=words) as refusal:
        shap_result(network(21), rows_of(21), **options)
    assert refusal.value.code == code


@pytest.mark.parametrize("algorithm", ["linear", "kernel"])
@pytest.mark.parametrize("row", [1, 5], ids=["explained", "background"])
def test_a_missing_value_is_refused_by_row_and_column(algorithm, row):
    x = rows_of(3)
    x[row, 2] = np.nan
    with pytest.raises(RefusalError, match=rf"index {row}\b.*'x.2.' is missing"):
        shap_result(linear([1, 2, 3]), x, algorithm=algorithm, **FEW)
