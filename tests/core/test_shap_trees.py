"""Tree SHAP and its interactions, against enumeration, shap and XGBoost."""

import lightgbm
import numpy as np
import onnxmltools
import pandas as pd
import pytest
import shap
import xgboost
from onnx import helper
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble, linear_model, tree

from hingeon.core import RefusalError
from tests.graphs import export, single_node
from tests.oracle import ExportedRegressor
from tests.shapley import (
    interaction_values,
    interventional_game,
    path_dependent_game,
    shap_result,
    shapley_values,
)

PERTURBATIONS = ["interventional", "path_dependent"]


def table(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns)).astype(np.float32)
    return x, x[:, 0] * x[:, 1] + np.sin(x).sum(axis=1) + random.normal(size=rows)


def converted(model, columns):
    convert = getattr(onnxmltools, f"convert_{type(model).__module__.partition('.')[0]}")
    return convert(
        model, initial_types=[("x", FloatTensorType([None, columns]))]
    ).SerializeToString()


def numbers(stop, start=0):
    return list(range(start, stop))


def close(expected):
    return pytest.approx(expected, abs=2e-6 * max(1, float(np.abs(expected).max())))


@pytest.mark.parametrize(("depth", "columns"), [(1, 3), (4, 6), (None, 3), (None, 11)])
def test_interventional_values_and_interactions_equal_enumeration(depth, columns):
    x, y = table(1500, columns)
    forest = ensemble.ExtraTreesRegressor(3, max_depth=depth, random_state=0).fit(x, np.c_[y, y**2])
    model, asked = export(forest, x), {"rows": [7, 3, 7, 100], "background": numbers(80, 10)}
    worth = interventional_game(forest.predict, x[asked["rows"]], x[asked["background"]])
    result = shap_result(model, x, **asked)
    assert result.algorithm == "tree"
    assert result.bulk["values"] == close(shapley_values(worth))
    assert result.bulk["base_values"] == close(worth[frozenset()])
    crossed = shap_result(model, x, method="shap_interactions", **asked)
    assert crossed.bulk["interactions"] == close(interaction_values(worth))
    assert crossed.bulk["interactions"].sum(axis=2) == close(result.bulk["values"])


@pytest.mark.parametrize("players", [None, [[0, 3], [1], [2, 4]]])
def test_path_dependent_values_equal_enumeration_even_where_nodes_are_empty(players):
    x, y = table(400, 5)
    fitted = tree.DecisionTreeRegressor(max_depth=8, random_state=0).fit(x, y)
    posted = table(30, 5, seed=1)[0]
    groups = players and {f"g{at}": [f"x[{c}]" for c in each] for at, each in enumerate(players)}
    worth = path_dependent_game(fitted, posted[:5], posted, players)
    asked = {"rows": numbers(5), "perturbation": "path_dependent", "groups": groups}
    result = shap_result(export(fitted, x), posted, method="shap_interactions", **asked)
    assert result.bulk["values"] == close(shapley_values(worth))
    assert result.bulk["interactions"] == close(interaction_values(worth))
    assert result.bulk["base_values"] == close(worth[frozenset()])
    assert result.background_size == 30


def test_a_group_is_one_player_and_not_a_sum_of_values():
    x, _ = table(500, 4)
    fitted = tree.DecisionTreeRegressor(max_depth=7, random_state=0).fit(x, x[:, :3].min(axis=1))
    model, asked = export(fitted, x), {"rows": numbers(6), "background": numbers(40, 6)}
    grouped = shap_result(model, x, groups={"both": ["x[0]", "x[2]"]}, **asked).bulk
    worth = interventional_game(fitted.predict, x[:6], x[6:40], [[0, 2], [1], [3]])
    assert list(grouped["features"]) == ["both", "x[1]", "x[3]"]
    assert grouped["values"] == close(shapley_values(worth))
    summed = shap_result(model, x, **asked).bulk["values"][:, [0, 2]].sum(axis=1)
    assert grouped["values"][:, 0] != pytest.approx(summed, abs=1e-3)


@pytest.mark.parametrize("perturbation", PERTURBATIONS)
def test_only_shows_part_of_the_same_game(perturbation):
    x, y = table(300, 6)
    model = export(ensemble.RandomForestRegressor(3, random_state=0).fit(x, y), x)
    asked = {"method": "shap_interactions", "rows": 5, "perturbation": perturbation}
    whole, part = (shap_result(model, x, only=only, **asked) for only in (None, ["x[4]", "x[1]"]))
    assert part.bulk["interactions"] == close(whole.bulk["interactions"][:, [1, 4]][:, :, [1, 4]])
    assert part.additivity_error < 1e-5
    assert [pair.features for pair in part.strongest_pairs] == [("x[1]", "x[4]")]


@pytest.mark.parametrize("classes", [2, 3])
def test_boosted_classifiers_agree_with_shap_on_their_margin(classes):
    x, y = table(600, 12)
    labels = pd.qcut(y, classes, labels=False)
    booster = lightgbm.LGBMClassifier(
        n_estimators=8, num_leaves=60, min_child_samples=2, verbose=-1, n_jobs=1
    )
    model = converted(booster.fit(x, labels), 12)
    result = shap_result(model, x, rows=numbers(20), background=numbers(100, 20))
    expected = shap.TreeExplainer(booster, x[20:100]).shap_values(x[:20])
    assert (result.scale, len(result.bulk["outputs"])) == ("margin", classes if classes > 2 else 1)
    assert result.bulk["values"] == close(expected.reshape(20, 12, -1))
    by_path = shap_result(model, x, rows=numbers(20), perturbation="path_dependent")
    expected = shap.TreeExplainer(booster).shap_values(x[:20])
    assert by_path.bulk["values"] == close(expected.reshape(20, 12, -1))


def test_interactions_of_a_forest_classifier_agree_with_shap():
    x, y = table(300, 7)
    forest = ensemble.ExtraTreesClassifier(4, random_state=0).fit(x, pd.qcut(y, 3, labels=False))
    asked = {"method": "shap_interactions", "rows": numbers(9), "perturbation": "path_dependent"}
    result = shap_result(export(forest, x), x, **asked)
    assert result.scale == "output"
    assert result.bulk["interactions"] == close(
        shap.TreeExplainer(forest).shap_interaction_values(x[:9])
    )


def test_path_dependent_values_are_xgboosts_contributions_on_its_training_rows():
    x, y = table(800, 9)
    x[::7, 2] = np.nan
    booster = xgboost.XGBRegressor(n_estimators=15, n_jobs=1).fit(x, y)
    bulk = shap_result(converted(booster, 9), x, rows="all", perturbation="path_dependent").bulk
    expected = booster.get_booster().predict(xgboost.DMatrix(x), pred_contribs=True)
    assert np.c_[bulk["values"][..., 0], bulk["base_values"]] == close(expected)


def test_splits_on_sets_of_categories():
    x, y = table(2000, 4)
    x[:, 3] = np.random.default_rng(0).integers(20, size=len(x))
    booster = lightgbm.LGBMRegressor(n_estimators=5, min_data_per_group=5, verbose=-1, n_jobs=1)
    booster.fit(x, y + x[:, 0] * (x[:, 3] * 7 % 5), categorical_feature=[3])
    model = converted(booster, 4)
    result = shap_result(model, x, rows=numbers(9), background=numbers(40, 9), algorithm="tree")
    assert result.bulk["values"] == close(
        shapley_values(interventional_game(booster.predict, x[:9], x[9:40]))
    )
    by_path = shap_result(model, x, rows=numbers(9), perturbation="path_dependent").bulk
    assert by_path["values"][..., 0] == close(booster.predict(x[:9], pred_contrib=True)[:, :-1])


def test_a_vote_of_trees_and_a_line_is_still_exact():
    x, y = table(200, 5)
    voters = [
        ("line", linear_model.LinearRegression()),
        ("boosted", ensemble.GradientBoostingRegressor(n_estimators=5, random_state=0)),
        ("tree", tree.DecisionTreeRegressor(random_state=0)),
    ]
    vote = ensemble.VotingRegressor(voters, weights=np.array([1, 2, 4])).fit(x, y)
    result = shap_result(export(vote, x), x, rows=numbers(4), background=numbers(20, 4))
    assert result.algorithm == "tree"
    assert result.bulk["values"] == close(
        shapley_values(interventional_game(vote.predict, x[:4], x[4:20]))
    )
    by_path = shap_result(export(vote, x), x, rows=4, perturbation="path_dependent")
    assert by_path.additivity_error < 1e-5


def staircase(depth, columns):
    """Each level has one leaf, and the way on needs a value above 0."""
    count, random = 2 * depth + 1, np.random.default_rng(0)
    inner = [node % 2 == 0 and node < count - 1 for node in range(count)]
    leaves = [node for node in range(count) if not inner[node]]
    node = helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=[0] * count,
        nodes_nodeids=numbers(count),
        nodes_modes=["BRANCH_LEQ" if each else "LEAF" for each in inner],
        nodes_featureids=[node // 2 % columns for node in range(count)],
        nodes_values=[node / 1000 for node in range(count)],
        nodes_truenodeids=[(node + 1) * inner[node] for node in range(count)],
        nodes_falsenodeids=[(node + 2) * inner[node] for node in range(count)],
        target_treeids=[0] * len(leaves),
        target_nodeids=leaves,
        target_ids=[0] * len(leaves),
        target_weights=random.normal(size=len(leaves)).tolist(),
    )
    x = random.normal(2.4, 1, size=(400, columns)).astype(np.float32)
    return single_node(node, columns), x


@pytest.mark.parametrize("perturbation", PERTURBATIONS)
@pytest.mark.parametrize("columns", [40, 64, 65, 124])
def test_values_add_up_at_depth_124(columns, perturbation):
    model, x = staircase(124, columns)
    result = shap_result(model, x, rows=40, perturbation=perturbation)
    assert result.algorithm == "tree"
    assert result.additivity_error < 1e-7


@pytest.mark.parametrize("columns", [40, 124])
def test_values_at_depth_124_equal_enumeration_of_the_features_that_differ(columns):
    model, x = staircase(124, columns)
    differing = np.linspace(0, columns - 1, 7).astype(int)
    x = np.full((12, columns), 3, np.float32)
    x[:, differing] = np.random.default_rng(0).normal(1, 1, (12, 7))
    worth = interventional_game(
        ExportedRegressor(model).predict, x[:6], x[6:], differing[:, None].tolist()
    )
    asked = {"rows": numbers(6), "background": numbers(12, 6)}
    values = shap_result(model, x, **asked).bulk["values"]
    assert values[:, differing] == close(shapley_values(worth))
    assert not np.delete(values, differing, axis=1).any()
    crossed = shap_result(model, x, method="shap_interactions", **asked).bulk["interactions"]
    assert crossed[:, differing][:, :, differing] == close(interaction_values(worth))


def test_trees_are_not_explained_through_their_link():
    x, y = table(200, 4)
    booster = xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(x, y > 0)
    model, asked = (
        converted(booster, 4),
        {"rows": [0, 1], "background": [2, 3, 4], "scale": "output"},
    )
    result = shap_result(model, x, **asked)
    worth = interventional_game(lambda z: booster.predict_proba(z)[:, 1], x[:2], x[2:5])
    assert (result.algorithm, result.scale) == ("exact", "output")
    assert result.bulk["values"] == close(shapley_values(worth))
    for refused in ({"algorithm": "tree"}, {"method": "shap_interactions"}):
        with pytest.raises(RefusalError, match="On the output scale, this model is not such a sum"):
            shap_result(model, x, **asked, **refused)
