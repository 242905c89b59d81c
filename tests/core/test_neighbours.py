"""The search for neighbours, above all where points are equally far."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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


def rounded_study(points, columns, decimals, **options):
    random = np.random.default_rng(points + columns)
    x = random.normal(size=(points + 80, columns)).round(decimals).astype(np.float32)
    model = make_pipeline(StandardScaler(), KNeighborsRegressor(**options))
    model.fit(x[:points], random.normal(size=points))
    study = study_of(export(model, x), as_table(x[points - 20 :]), {})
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
    study = study_of(export(model, x), as_table(x[50:]), {})
    assert study.choose_engine().name == "kernel"
    assert_agrees(study, swap_of(study))
