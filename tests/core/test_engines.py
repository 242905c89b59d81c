"""Each model of the table must reach its engine, and that must answer as onnxruntime does."""

import warnings
from functools import cache

import numpy as np
import pytest
import skl2onnx
from onnx import numpy_helper
from sklearn.ensemble import AdaBoostRegressor
from sklearn.impute import KNNImputer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

from hingeon.core import explain
from hingeon.core.data import as_table
from hingeon.core.engines import cut
from hingeon.core.engines.base import Demand, Swap
from hingeon.core.engines.boxed import BoxPart
from hingeon.core.engines.briefs import brief_engine
from hingeon.core.library import as_model
from hingeon.core.limits import Limits
from hingeon.core.model.frame import Frame
from hingeon.core.model.prediction import Prediction
from hingeon.core.request import Request
from hingeon.core.study import Study
from tests.families import ROWS, TABLE, counts, graph, logistic, mlp, numbers, svc, target
from tests.graphs import export

every_row = pytest.mark.parametrize("name", TABLE)


def study_of(model, table, fields):
    return Study(as_model(model), table, Request.model_validate(fields), Limits(), {})


@cache
def study_for(name):
    study = study_of(*TABLE[name].make())
    study.choose_engine()
    return study


def answers(engine, swap, demand):
    """Each output as (1 + players, draws, rows, width), with the rows' own first."""
    own, stacks = engine.swap(swap, demand)
    stacks = [stack.outputs for _, stack in stacks]
    return {
        name: np.concatenate(
            [np.tile(values, (1, len(swap.donors), 1, 1)), *(stack[name] for stack in stacks)]
        )
        for name, values in own.outputs.items()
    }


def assert_agrees(study, swap):
    demand = Demand(labels=study.reading.task == "classification")
    ours, theirs = (answers(engine, swap, demand) for engine in (study.engine, study.runtime))
    assert ours.keys() == theirs.keys()
    for name, expected in theirs.items():
        if name == study.reading.output:
            scale = np.nanmedian(np.abs(expected).max(axis=-1))
            np.testing.assert_allclose(ours[name], expected, rtol=2e-5, atol=2e-5 * scale)
        else:
            np.testing.assert_array_equal(ours[name], expected)
    if len(study.reading.classes) > 2 and study.engine is not study.runtime:
        assert_briefs_agree(study, swap, Prediction(study.reading, theirs))
    return ours


def assert_briefs_agree(study, swap, whole):
    truth, sound = study.truth.y[swap.rows], np.isfinite(whole.raw).all(axis=-1)
    for labels, classes in ((True, None), (False, study.truth.y), (True, study.truth.y)):
        if engine := brief_engine(study.engine, Demand(labels), classes):
            brief = Prediction(study.reading.brief, answers(engine, swap, Demand(labels)))
            np.testing.assert_array_equal(brief.labels >= 0, sound)
            if labels:
                np.testing.assert_array_equal(brief.labels[sound], whole.labels[sound])
            if classes is not None:
                for read in (Prediction.of_classes, Prediction.squares_of_others):
                    np.testing.assert_allclose(read(brief, truth), read(whole, truth), 2e-5, 2e-5)


def swap_of(study, players=None, source=None, draws=7):
    source, rows = source or study.frame, slice(3, min(study.rows, ROWS))
    donors = np.random.default_rng(0).integers(len(source), size=(draws, rows.stop - 3))
    players = players or [(feature,) for feature in range(study.frame.width)]
    return Swap(study.frame, rows, players, source, donors.astype(np.int32))


@every_row
def test_the_expected_engine_is_chosen(name):
    choice = study_for(name).engine_choice
    assert (choice.name, choice.note) == (TABLE[name].engine, None)


@every_row
def test_single_features(name):
    assert_agrees(study_for(name), swap_of(study_for(name)))


@every_row
def test_groups_with_values_from_another_frame(name):
    study = study_for(name)
    width = study.frame.width
    source = Frame.of(
        {
            name: values[::-9] * (1.25 if values.dtype.kind == "f" and name != "input" else 1)
            for name, values in study.frame.tensors().items()
        }
    )
    assert_agrees(study, swap_of(study, [(width - 1, 0), (1,), tuple(range(2, width - 1))], source))


@every_row
def test_unchanged_rows_keep_every_digit(name):
    study = study_for(name)
    swap = swap_of(study)
    swap.donors[2] = np.arange(swap.rows.start, swap.rows.stop)
    demand = Demand(labels=study.reading.task == "classification", logged=study.demand.logged)
    for values in answers(study.engine, swap, demand).values():
        np.testing.assert_array_equal(
            values[1:, 2], np.broadcast_to(values[0, 2], values[1:, 2].shape)
        )


@every_row
def test_a_wrong_part_gives_way_and_says_so(name, monkeypatch):
    if TABLE[name].engine == "onnxruntime":
        return
    study = study_for(name)
    for part in study.fast_engine.parts:

        def crossed(swap, right=part.swap):
            own, swapped = right(swap)
            return own, np.roll(swapped, 1, axis=2)

        monkeypatch.setattr(part, "swap", crossed)
    monkeypatch.setattr(study, "engine", study.engine)
    monkeypatch.setattr(study, "engine_choice", study.engine_choice)
    choice = study.choose_engine()
    assert (choice.name, study.engine) == ("onnxruntime", study.runtime)
    assert choice.note.startswith(
        f"The {TABLE[name].engine} engine gave way to onnxruntime. On shu"
    )


@pytest.mark.parametrize("name", ["mlp, tanh", "stacked tree", "knn, rounded ties"])
def test_strips_of_rows_give_the_same_digits(name, monkeypatch):
    study = study_for(name)
    whole = assert_agrees(study, swap_of(study))
    monkeypatch.setattr(cut, "PART_VALUES", 1)
    for output, values in assert_agrees(study, swap_of(study)).items():
        np.testing.assert_array_equal(values, whole[output])


@pytest.mark.parametrize("odd", [1e6, -1e15, 3e38, np.inf, np.nan])
@pytest.mark.parametrize(
    "name",
    [
        "logistic, 4 classes",
        "mlp",
        "mlp, tanh",
        "svr",
        "svc, 4 classes",
        "knn, minkowski",
        "knn, boxes",
        "gaussian process",
        "adaboost",
        "polynomial",
        "pca, forest",
        "normalizer, logistic",
    ],
)
def test_an_outlier_leaves_no_trace_once_it_is_swapped_out(name, odd):
    study = study_for(name)
    values = numbers(1)
    values[10:20, 1] = odd
    frame, swap = Frame.of(dict.fromkeys(study.frame.inputs, values)), swap_of(study, [(1,), (2,)])
    with np.errstate(all="ignore"):
        assert_agrees(study, Swap(frame, swap.rows, swap.players, frame, swap.donors))


@pytest.mark.parametrize(
    "name",
    [
        "logistic",
        "logistic, 4 classes",
        "mlp, two layers",
        "svc, probabilities",
        "svc, 4 classes",
        "hard voting",
        "pca, svc",
        "normalizer, logistic",
        "isotonic",
    ],
)
def test_labels_tip_exactly_where_onnxruntime_tips_them(name):
    """Bisect to the boundary between two classes, then offer the nearest values on either side."""
    study, x = study_for(name), numbers(1)
    [port] = study.frame.inputs

    def labels(first):
        frame = Frame.of({port: np.c_[first, x[:, 1:]]})
        return study.runtime.predict(frame, slice(0, ROWS), Demand(labels=True)).labels

    low, high = np.full((2, ROWS), [[-2], [2]], np.float32)
    at_low = labels(low)
    assert (at_low != labels(high)).sum() > 30
    for _ in range(28):
        middle = (low + high) / 2
        same = labels(middle) == at_low
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    source = Frame.of({port: np.r_[low, high][:, None].repeat(6, axis=1)})
    donors = np.arange(2 * ROWS, dtype=np.int32).reshape(2, ROWS)
    assert_agrees(study, Swap(study.frame, slice(0, ROWS), [(0,)], source, donors))


@pytest.mark.parametrize(
    ("estimator", "dtype", "engine"),
    [
        (logistic(), np.float32, "linear"),
        (logistic(), np.float64, "linear"),
        (svc(), np.float32, "onnxruntime"),
        (mlp(MLPClassifier, 20), np.float32, "onnxruntime"),
    ],
)
def test_equal_rows_stay_tied_under_auc(estimator, dtype, engine):
    x = (counts(1)[:, :4] * 0.7).astype(dtype)
    y = target(x, 2)
    with warnings.catch_warnings(action="ignore"):
        model = skl2onnx.to_onnx(estimator.fit(x, y), x[:1])
    ours, theirs = (
        explain(model, x, y, scoring="roc_auc", engine=name).results[0]
        for name in ("auto", "onnxruntime")
    )
    assert ours.engine == engine
    for got, expected in zip(ours.importances, theirs.importances, strict=True):
        assert got.repeats == pytest.approx(expected.repeats, abs=1e-12)


@pytest.mark.parametrize(
    ("fields", "engine"),
    [
        ({"scoring": "roc_auc"}, "onnxruntime"),  # Multiples of a row must stay tied.
        ({"methods": [{"method": "shap", "rows": 9}]}, "linear"),  # Some mixtures are all zeros.
        ({"methods": [{"method": "occlusion", "baseline": "zeros"}]}, "linear"),
    ],
)
def test_sparse_rows_that_are_normalized(fields, engine):
    x = np.where(numbers(1) > 0.5, numbers(2), 0)
    x = x[x.any(axis=1)]
    y = np.random.default_rng(0).random(len(x)) < 0.3 + 0.4 * (x[:, 0] > 0)
    model = export(make_pipeline(Normalizer(), logistic()).fit(x, y * 1), x)
    ours, theirs = (
        explain(model, x, y * 1, engine=name, **fields).results[0]
        for name in ("auto", "onnxruntime")
    )
    assert ours.engine == engine
    means = [[each.mean for each in result.importances] for result in (ours, theirs)]
    np.testing.assert_allclose(*means, atol=1e-6)


def test_a_heavy_tail_on_features_with_few_values_stays_with_onnxruntime():
    body = "a = MatMul(x, w)  b = Tanh(a)  c = MatMul(b, v)  d = Tanh(c)  y = MatMul(d, u)"
    model = graph(body, w=(6, 200), v=(200, 200), u=(200, 1))
    model.graph.initializer[1].CopyFrom(numpy_helper.from_array(np.eye(200, dtype=np.float32), "v"))
    choices = [
        study_of(model, as_table(np.tile(data(1), (50, 1))), {}).choose_engine()
        for data in (counts, numbers)
    ]
    assert [(each.name, each.note) for each in choices] == [("onnxruntime", None), ("dense", None)]


@pytest.mark.parametrize("name", [name for name in TABLE if "boxes" in name])
def test_many_points_of_few_columns_go_into_boxes(name):
    assert isinstance(study_for(name).engine.parts[0], BoxPart)


def test_a_median_that_rounding_picks_is_onnxruntimes():
    x = numbers(0)
    boosted = AdaBoostRegressor(n_estimators=6, random_state=0).fit(x, target(x, 0))
    boosted.estimator_weights_[:] = 0.1  # Half of the weight then lies just at a tree.
    study = study_of(export(boosted, x), as_table(numbers(1)), {})
    assert study.choose_engine().name == "trees"
    assert_agrees(study, swap_of(study))


@pytest.mark.parametrize("share", [0, 0.03, 0.9])
@pytest.mark.parametrize("first", [StandardScaler(), FunctionTransformer()])
def test_a_neighbours_imputer_is_passed_by_only_for_whole_rows(share, first):
    train, random = numbers(1), np.random.default_rng(0)
    native = make_pipeline(first, KNNImputer(), Ridge()).fit(train, target(train, 0))
    x = np.where(random.random(train.shape) < share * np.arange(6) / 5, np.nan, numbers(2))
    model, y, options = (
        export(native, train),
        target(numbers(2), 0),
        {"scoring": "r2", "n_repeats": 2},
    )
    assert study_of(model, as_table(x), {}).runtime.runner.gapless
    expected = permutation_importance(native, x, y, random_state=0, **options).importances_mean
    found = [each.mean for each in explain(model, x, y, **options).results[0].importances]
    assert sorted(found) == pytest.approx(sorted(expected), abs=1e-5)
