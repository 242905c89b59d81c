"""Shuffles within strata."""

import numpy as np
import pandas as pd
import pytest

from hingeon.core import explain
from hingeon.core.errors import RefusalError
from hingeon.core.methods.shuffles import shuffles, within_strata
from tests.graphs import graph, linear

MODEL = linear([1, 1, 1])


def sample(rows=1000, seed=0):
    """`copy` is nearly `a`, and `free` is independent of both."""
    a, blur, free, noise = np.random.default_rng(seed).normal(size=(4, rows)).astype(np.float32)
    table = pd.DataFrame({"a": a, "copy": a + blur / 20, "free": free})
    return table.assign(y=table.sum(axis=1) + noise)


def both(table, model=MODEL, options=None, **fields):
    methods = ["permutation", {"method": "conditional_permutation", **(options or {})}]
    results = explain(model, table, target="y", methods=methods, **fields).results
    return [{each.feature: each for each in result.importances} for result in results]


@pytest.mark.parametrize("engine", ["auto", "onnxruntime"])
@pytest.mark.parametrize("scoring", ["r2", "explained_variance"])
def test_a_near_copy_drops_and_an_independent_feature_stays(engine, scoring):
    plain, conditional = both(sample(), engine=engine, scoring=scoring)
    for name in ("a", "copy"):
        assert abs(conditional[name].mean) < 0.05 * plain[name].mean
    for figure in ("repeats", "ci_low", "ci_high"):
        expected = getattr(plain["free"], figure)
        assert getattr(conditional["free"], figure) == pytest.approx(expected)
    assert [each.movable_share for each in conditional.values()] == [1, 1, 1]


def test_a_group_is_conditioned_on_what_lies_outside_it():
    plain, conditional = both(sample(), groups={"pair": ["a", "copy"]}, only=["pair"])
    assert conditional.keys() == {"pair"}
    assert conditional["pair"].repeats == pytest.approx(plain["pair"].repeats)


def test_a_deeper_tree_conditions_more_closely():
    shallow, deep = (both(sample(), options={"max_depth": depth})[1]["a"] for depth in (1, 4))
    assert shallow.mean > 5 * abs(deep.mean)


def test_text_and_missing_values_predict_and_are_predicted():
    model = graph(
        "(string[N, 1] town, float[N, 1] level, float[N, 1] gaps) => (y)",
        """t = ai.onnx.ml.LabelEncoder <
               keys_strings = ["a", "b", "c"], values_floats = [0.0, 5.0, 2.0]> (town)
           g = ai.onnx.ml.Imputer <imputed_value_floats = [9.0], replaced_value_float = nan> (gaps)
           y = Sum(t, level, g)""",
    )
    random = np.random.default_rng(0)
    codes = random.integers(3, size=600)
    level, gaps = np.array([0, 5, 2.0])[codes], np.where(codes == 1, np.nan, random.random(600))
    table = pd.DataFrame({"town": np.array(list("abc"))[codes], "level": level, "gaps": gaps})
    plain, conditional = both(table.assign(y=2 * level + np.nan_to_num(gaps, nan=9)), model)
    for name in ("town", "level"):
        assert (conditional[name].mean, conditional[name].movable_share) == (0, 0)
    assert conditional["gaps"].movable_share == pytest.approx(np.mean(codes != 1))
    assert 0 < conditional["gaps"].mean < plain["gaps"].mean / 100


def test_within_a_given_column_against_a_direct_loop():
    table = sample(200).assign(w=np.arange(200) % 3)
    strata = np.r_[np.arange(20), np.arange(180) % 6 + 20]
    given = table.assign(region=[f"r{stratum:02}" for stratum in strata])
    _, found = both(given, options={"within": "Region"}, sample_weight="w", n_repeats=3)
    errors = (table.iloc[:, :3].sum(axis=1) - table.y).to_numpy(float)
    for name, each in found.items():
        x = table[name].to_numpy(float)
        expected = [
            np.average((errors + x[donors] - x) ** 2 - errors**2, weights=table.w)
            for donors in within_strata(shuffles(200, 3, 0), strata)
        ]
        assert each.repeats == pytest.approx(expected, abs=1e-5)
        assert each.movable_share == 0.9


def test_within_a_feature():
    table = sample(200)
    _, found = both(table.assign(a=table.a.round()), options={"within": "a"})
    assert (found["a"].mean, found["a"].movable_share) == (0, 0)
    assert found["free"].mean > 1


@pytest.mark.parametrize(("column", "code"), [("id", "invalid_strata"), ("nil", "unknown_column")])
def test_strata_that_cannot_be_used_are_refused(column, code):
    with pytest.raises(RefusalError) as refusal:
        both(sample(20).assign(id=range(20)), options={"within": column})
    assert refusal.value.code == code
