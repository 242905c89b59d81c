"""The search for neighbours, above all where points are equally far."""

import numpy as np
import onnx
import pytest
from sklearn.inspection import permutation_importance
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hingeon.core import explain
from hingeon.core.data import as_table
from hingeon.core.engines.base import Demand
from hingeon.core.engines.boxes import Boxes
from tests.core.test_engines import answers, assert_agrees, study_of, swap_of
from tests.graphs import export


@pytest.mark.parametrize(
    ("count", "power"), [(7, 2), (64, 1), (65, 2), (1000, 1), (1000, 2), (17_000, 2)]
)
def test_boxes_hold_the_nearest_points(count, power):
    points, rows = np.split(np.random.default_rng(count).normal(size=(count + 50, 3)) ** 3, [count])
    sums, found, _ = Boxes.of(points, float(power), np.arange(count)).nearest(rows, 6)
    every = (abs(rows[:, None] - points) ** power).sum(axis=2)
    np.testing.assert_array_equal(found, every.argsort(axis=1)[:, :6])
    np.testing.assert_allclose(sums, np.sort(every, axis=1)[:, :6], rtol=1e-12)


def repaired(estimator, x):
    """skl2onnx 1.20 negates the distances before it weighs by them, so all weights are equal."""
    model = onnx.load_from_string(export(estimator, x))
    nearest = next(node for node in model.graph.node if node.op_type == "TopK")
    for node in model.graph.node:
        if node.op_type == "Mul" and node.input[0] == nearest.output[0]:
            node.op_type, node.input[:] = "Identity", node.input[:1]
    return model


def rounded_study(points, columns, decimals, **options):
    random = np.random.default_rng(points + columns)
    x = random.normal(size=(points + 80, columns)).round(decimals).astype(np.float32)
    model = make_pipeline(StandardScaler(), KNeighborsRegressor(**options))
    model.fit(x[:points], random.normal(size=points))
    study = study_of(repaired(model, x), as_table(x[points - 20 :]), {})
    assert study.choose_engine().name == "kernel"
    return study


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    ("points", "columns", "decimals", "power"),
    [
        (9, 2, 0, 2),
        (300, 3, 0, 2),
        (300, 14, 0, 2),
        (3000, 2, 0, 1),
        (3000, 2, 1, 2),
        (3000, 5, 0, 2),
    ],
)
def test_ties_fall_as_in_onnxruntime_without_running_the_model(
    points, columns, decimals, power, weights, monkeypatch
):
    study = rounded_study(points, columns, decimals, p=power, weights=weights)
    assert_agrees(study, swap_of(study))
    monkeypatch.setattr(study.runtime, "run", lambda *_: pytest.fail("The whole model ran."))
    answers(study.engine, swap_of(study), Demand())


def test_a_near_point_keeps_its_weight_beside_a_far_one():
    x = np.random.default_rng(0).normal(size=(120, 3)).astype(np.float32) / 50
    x[0] = 3e6
    model = KNeighborsRegressor(weights="distance").fit(x[:60], np.arange(60.0))
    study = study_of(repaired(model, x), as_table(x[50:]), {})
    assert study.choose_engine().name == "kernel"
    assert_agrees(study, swap_of(study))


@pytest.mark.parametrize(("points", "columns"), [(200, 4), (3000, 3), (60, 40)])
def test_weights_by_distance_give_scikit_learns_numbers(points, columns):
    x = np.random.default_rng(0).normal(size=(points + 100, columns)).astype(np.float32)
    model = KNeighborsRegressor(weights="distance").fit(x[:points], x[:points, 0])
    given, options = (x[points:], x[points:, 0]), {"scoring": "r2", "n_repeats": 2}
    expected = permutation_importance(model, *given, random_state=0, **options).importances_mean
    [result] = explain(repaired(model, x), *given, **options).results
    assert result.engine == "kernel"
    assert sorted(each.mean for each in result.importances) == pytest.approx(
        sorted(expected), abs=1e-5
    )
