"""Model reliance against brute force and the closed form."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import get_scorer

from hingeon.core import explain
from hingeon.core.errors import RefusalError
from hingeon.core.limits import Limits
from hingeon.core.methods import pieces
from tests.exports import Case
from tests.graphs import export, linear
from tests.oracle import ExportedClassifier, ExportedRegressor

ROWS = 90
_random = np.random.default_rng(0)
X = pd.DataFrame(_random.normal(size=(ROWS, 4)).astype(np.float32), columns=list("abcd"))
X["c"] = X.c.round()
Y = (X.a * 2 + X.b * X.c + _random.normal(size=ROWS)).to_numpy(float)
W = _random.integers(0, 4, ROWS).astype(float)
FIGURES = ["mean", "ci_low", "ci_high", "p_value"]


def reliance(model, table, y=None, compare="difference", **fields):
    methods = [{"method": "model_reliance", "compare": compare}]
    return explain(model, table, y, methods=methods, **fields).results


def frame(result):
    return pd.DataFrame(map(dict, result.importances)).set_index("feature").sort_index()


def brute_force(estimator, x, y, columns, scoring, weights=None):
    """scikit-learn's score on the rows, and on a table of all their pairs."""
    receivers, donors = np.nonzero(~np.eye(len(x), dtype=bool))
    pairs = x.iloc[receivers].assign(**{name: x[name].to_numpy()[donors] for name in columns})
    scorer, weights = get_scorer(scoring), np.ones(len(x)) if weights is None else weights
    before = scorer(estimator, x, y, sample_weight=weights)
    return before - scorer(estimator, pairs, y[receivers], sample_weight=weights[receivers])


def check(estimator, model, y, scoring, **fields):
    groups = {"bc": ["b", "c"]} if fields.pop("grouped") else {}
    fields |= {"scoring": scoring, "sample_weight": "w", "groups": groups or None}
    results = reliance(model, X.assign(y=y, w=W), target="y", **fields)
    for name, result in zip(scoring, results, strict=True):
        for each in result.importances:
            columns = groups.get(each.feature, [each.feature])
            expected = brute_force(estimator, X, y, columns, name, W)
            assert each.mean == pytest.approx(expected, abs=2e-5), (name, each.feature)
            assert each.std is None and each.repeats is None
    return results[0]


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("engine", ["auto", "onnxruntime"])
def test_trees(engine, grouped):
    x, fields = X.to_numpy(), {"engine": engine, "grouped": grouped}
    forest = export(RandomForestRegressor(8, random_state=0).fit(x, Y), x)
    scoring = ["r2", "neg_root_mean_squared_error", "neg_mean_absolute_error"]
    result = check(ExportedRegressor(forest), forest, Y, scoring, **fields)
    assert result.engine == ("trees" if engine == "auto" else engine)

    labels = (Y > 0.5).astype(int)
    boosted = GradientBoostingClassifier(n_estimators=15, random_state=0).fit(x, labels)
    boosted = export(boosted, x, options={"zipmap": False})
    scoring = ["neg_log_loss", "neg_brier_score", "balanced_accuracy"]
    check(ExportedClassifier(boosted, [0, 1]), boosted, labels, scoring, **fields)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("then", "scoring", "closed"),
    [("", "r2", True), ("Relu", "r2", False), ("", "neg_mean_absolute_error", False)],
)
def test_the_closed_form_is_used_only_where_it_holds(then, scoring, closed, grouped):
    model = linear([2, -1, 0.5, 0], then)
    result = check(ExportedRegressor(model), model, Y, [scoring], grouped=grouped)
    assert ("closed form" in result.measured) == closed


def test_a_linear_model_under_squared_error():
    fitted = LinearRegression().fit(X.to_numpy()[:30], Y[:30])
    residuals, model = Y - fitted.predict(X.to_numpy()), export(fitted, X.to_numpy())
    expected = [
        2 * w**2 * X[name].var() + 2 * w * np.cov(X[name], residuals)[0, 1]
        for name, w in zip(X, fitted.coef_, strict=True)
    ]
    (result,) = reliance(model, X, Y)
    assert "closed form" in result.measured
    assert list(frame(result)["mean"]) == pytest.approx(expected, abs=1e-5)

    shuffled = frame(explain(model, X, Y, n_repeats=4000).results[0])
    gaps = shuffled["mean"] - np.array(expected) * (ROWS - 1) / ROWS
    assert (gaps.abs() < 4 * shuffled["std"] / np.sqrt(4000)).all()
    for name in ("ci_low", "ci_high"):
        assert list(shuffled[name]) == pytest.approx(list(frame(result)[name]), rel=0.1, abs=0.02)


@pytest.mark.parametrize(
    ("scoring", "compare"), [("r2", "difference"), ("neg_mean_squared_error", "ratio")]
)
def test_the_closed_form_gives_the_intervals_of_all_pairs(monkeypatch, scoring, compare):
    monkeypatch.setattr(pieces, "_SHORTEST", 1e-6)
    model = linear([[2, 0], [-1, 3], [0.5, 1], [0, 0]])
    table = X.assign(y=Y, z=3 * X.b + Y, w=W, k=np.arange(ROWS) // 2)
    fields = {"target": ["y", "z"], "sample_weight": "w", "cluster": "k", "scoring": scoring}
    closed, paired = (
        frame(reliance(model, table, compare=compare, engine=engine, **fields)[0])[FIGURES]
        for engine in ("auto", "onnxruntime")
    )
    assert closed.to_numpy() == pytest.approx(paired.to_numpy(), abs=1e-4)


@pytest.mark.parametrize("name", ["skl_column_transformer", "xgb_nan", "lgbm_categorical"])
def test_text_missing_values_and_categories(name):
    case = Case(name)
    fields = case.request | {"scoring": None, "max_rows": 70}
    fields.pop("methods", None)
    fast, plain = (
        frame(reliance(case.model, case.data, **fields, engine=engine)[0])[FIGURES[:3]]
        for engine in ("auto", "onnxruntime")
    )
    assert fast.to_numpy() == pytest.approx(plain.to_numpy(), rel=1e-4, abs=1e-5)
    assert fast["mean"].max() > 0


def test_the_seed_plays_no_part_and_only_selects():
    model = linear([2, -1, 0.5, 0], "Tanh")
    every, some = reliance(model, X, Y)[0], reliance(model, X, Y, seed=5, only=["c"])[0]
    assert frame(some)[FIGURES].to_numpy() == pytest.approx(frame(every)[FIGURES][2:3].to_numpy())


def test_refusals():
    model = linear([2, -1, 0.5, 0], "Tanh")
    with pytest.raises(RefusalError, match="a loss for each row"):
        reliance(model, X, Y, scoring="neg_median_absolute_error")
    with pytest.raises(RefusalError, match=r"max_rows.*HINGEON_MAX_RELIANCE_PAIRS"):
        reliance(model, X, Y, limits=Limits(max_reliance_pairs=ROWS * ROWS))
