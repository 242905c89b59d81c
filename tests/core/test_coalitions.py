"""Predicting without some players, against mixtures written out by hand."""

import math
from functools import cache

import numpy as np
import pytest

from hingeon.core.data import open_table
from hingeon.core.engines.base import Demand
from hingeon.core.engines.coalitions import Coalitions
from hingeon.core.library import as_model
from hingeon.core.limits import Limits
from hingeon.core.methods import sampling
from hingeon.core.model.frame import Frame
from hingeon.core.request import Request
from hingeon.core.scales import scale_of
from hingeon.core.study import Study
from tests.exports import CASES

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@cache
def study_of(case, engine="auto"):
    request, limits = Request.model_validate(case.request | {"engine": engine}), Limits()
    study = Study(as_model(case.model), open_table(case.data, limits=limits), request, limits, {})
    study.choose_engine()
    return study


def players_of(study):
    """A group, single features, and a last feature that is nobody's."""
    return [(0, 1), *((feature,) for feature in range(2, study.frame.width - 1))]


def written_out(scale, row, present, background):
    study = scale.study
    absent = [f for player, kept in zip(players_of(study), present) if not kept for f in player]  # noqa: B905
    tensors = study.frame.tensors(np.full(len(background), row))
    for name, columns in study.frame.inputs.items():
        taken = np.isin(columns.owners, absent)
        tensors[name][:, taken] = background.inputs[name].values[:, taken]
    return scale.read(study.runtime.predict(Frame.of(tensors), slice(0, len(background)), Demand()))


@each_case
@pytest.mark.parametrize(
    ("engine", "wanted"), [("auto", None), ("auto", "output"), ("onnxruntime", "output")]
)
def test_every_engine_gives_the_weighted_mean_over_the_background(case, engine, wanted):
    study, random = study_of(case, engine), np.random.default_rng(0)
    scale, players, rows = scale_of(study, wanted), players_of(study), np.array([5, 0, 77])
    background, weights = study.frame.take(np.arange(20, 31)), random.random(11)
    present = sampling.coin_flips(len(players), 6, random)
    sums = [[weights @ written_out(scale, r, kept, background) for kept in present] for r in rows]
    expected = np.array(sums) / weights.sum()
    values = Coalitions(scale, study.frame, players, background, weights).values(rows, present)
    np.testing.assert_allclose(values, expected, atol=2e-5 * abs(expected).max())


@each_case
def test_a_rows_answer_does_not_depend_on_the_other_rows(case):
    study = study_of(case)
    players = players_of(study)
    game = Coalitions(scale_of(study), study.frame, players, study.frame.take(np.arange(7)))
    present = sampling.coin_flips(len(players), 5, np.random.default_rng(0))
    together = game.values(np.arange(40), present)
    np.testing.assert_allclose(game.values(np.array([33]), present)[0], together[33], atol=1e-12)


@pytest.mark.parametrize(("players", "budget"), [(2, 2), (5, 30), (6, 100), (12, 600), (90, 400)])
def test_a_kernel_design_weighs_each_size_as_the_shapley_kernel_does(players, budget):
    design = sampling.kernel_design(players, budget, sampling.generator(0))
    assert len(design.present) == min(budget, 2**players - 2)
    assert (design.present[::2] != design.present[1::2]).all()
    listed = design.present[: design.listed]
    assert len(np.unique(listed, axis=0)) == len(listed)
    assert design.weights.sum() == pytest.approx(1)
    total = sum(1 / (size * (players - size)) for size in range(1, players))
    for size, weight in zip(listed.sum(axis=1).tolist(), design.weights, strict=False):
        assert weight * total == pytest.approx(
            1 / size / (players - size) / math.comb(players, size)
        )


def test_an_order_and_its_reverse_share_out_a_pairwise_game_exactly():
    def worth(present):
        return (present @ [1.0, 2, 3, 0] + 10 * present[:, 0] * present[:, 2])[None, :, None]

    turns = sampling.orders(4, 1, sampling.generator(3, 7))
    ends = worth(sampling.every_coalition(4)[[0, -1]])
    gains = sampling.gains(turns, ends[:, 0], worth(sampling.joined(turns)), ends[:, 1])
    assert gains.mean(axis=1).ravel().tolist() == [6, 2, 8, 0]
