"""Features that a graph spreads over many columns: one-hot codes, and the words of a text."""

import tracemalloc
import warnings
from functools import cache

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import helper
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.inspection import permutation_importance
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from hingeon.core import RefusalError, explain
from hingeon.core.data import as_table
from hingeon.core.engines import compact
from hingeon.core.engines.trees.projected import ProjectedPart
from hingeon.core.model.session import Session
from tests.core.test_engines import assert_agrees, study_of, swap_of
from tests.families import forest, logistic, mlp
from tests.graphs import export, graph


def table(seed, rows=300, levels=40):
    random = np.random.default_rng(seed)
    town, shop = random.integers(levels, size=(2, rows))
    words = random.integers(levels, size=(rows, 4))
    x = pd.DataFrame(random.normal(size=(rows, 2)).astype(np.float32), columns=["a", "b"])
    y = (x["a"] + town % 3 + (words % 5 == 0).sum(axis=1) > 2).to_numpy(int)
    texts = [" ".join(f"Word{n}" for n in row[: at % 5]) for at, row in enumerate(words)]
    strings = {"town": [f"t{n}" for n in town], "text": texts}
    x = x.assign(b=x["b"].mask(x["a"] > 1), shop=shop)
    return x.assign(**{name: np.array(cells, object) for name, cells in strings.items()}), y


def one_hot(**options):
    return OneHotEncoder(handle_unknown="ignore", **options)


ENCODERS = {
    "one-hot": lambda: [(one_hot(), ["town"]), (one_hot(), ["shop"])],
    "first dropped": lambda: [(one_hot(drop="first"), ["town"])],
    "twice": lambda: [(one_hot(), ["town"]), (one_hot(), ["town"])],
    "centred": lambda: [(make_pipeline(one_hot(sparse_output=False), StandardScaler()), ["town"])],
    "scaled": lambda: [(make_pipeline(one_hot(), MaxAbsScaler()), ["town"])],
    "tf-idf": lambda: [(TfidfVectorizer(), "text"), (one_hot(), ["town"])],
    "counts": lambda: [(CountVectorizer(ngram_range=(1, 2)), "text")],
}
ESTIMATORS = {
    "linear": logistic,
    "forest": lambda: forest().set_params(max_depth=None),
    "boosted": lambda: GradientBoostingClassifier(n_estimators=15, max_depth=5, random_state=0),
    "dense": lambda: mlp(MLPClassifier, 8, 5),
    "scaled, linear": lambda: make_pipeline(MaxAbsScaler(), logistic()),
    "scaled, dense": lambda: make_pipeline(StandardScaler(with_mean=False), mlp(MLPClassifier, 8)),
    "projected, linear": lambda: make_pipeline(TruncatedSVD(5, random_state=0), logistic()),
    "projected": lambda: make_pipeline(TruncatedSVD(2, random_state=0), forest()),
}
every_encoder = pytest.mark.parametrize("encoder", ENCODERS)


@cache
def fitted(encoder, estimator, rows=300, levels=40):
    x, y = table(0, rows, levels)
    steps = make_column_transformer((SimpleImputer(), ["a", "b"]), *ENCODERS[encoder]())
    with warnings.catch_warnings(action="ignore"):
        native = make_pipeline(steps, ESTIMATORS[estimator]()).fit(x, y)
        return native, export(native, x)


@every_encoder
@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.filterwarnings("ignore:Found unknown categories")
def test_the_numbers_are_scikit_learns(encoder, estimator):
    (native, model), (x, y) = fitted(encoder, estimator), table(1, levels=44)
    study = study_of(model, as_table(x, y), {"target": "y"})
    assert study.choose_engine().note is None
    assert study.engine.parts[0].input.endswith("compact input")
    assert (estimator == "projected") == isinstance(study.engine.parts[0], ProjectedPart)
    assert_agrees(study, swap_of(study, [(0, study.frame.width - 1), (1,)]))
    options = {"scoring": "neg_brier_score", "n_repeats": 3}
    expected = permutation_importance(native, x, y, random_state=0, **options).importances_mean
    for each in explain(model, x, y, **options).results[0].importances:
        assert each.mean == pytest.approx(expected[x.columns.get_loc(each.feature)], abs=1e-6)


@every_encoder
@pytest.mark.parametrize("estimator", ["linear", "forest", "boosted"])
def test_other_methods_give_what_the_wide_columns_give(encoder, estimator, monkeypatch):
    (_, model), (x, y) = fitted(encoder, estimator), table(1, 80, 44)
    methods = ["shap", {"method": "shap", "algorithm": "exact", "rows": 3}, "model_reliance"]
    if estimator != "linear":
        methods += [{"method": "shap", "perturbation": "path_dependent"}, "shap_interactions"]
        methods += ["impurity", {"method": "impurity", "measure": "loss_change"}]
    ours = explain(model, x, y, methods=methods)
    monkeypatch.setattr(compact, "_WIDE", 10**6)
    wide = explain(model, x, y, methods=methods)
    assert [each.code for each in ours.findings] == [each.code for each in wide.findings]
    for one, other in zip(ours.results, wide.results, strict=True):
        means = [{each.feature: each.mean for each in r.importances} for r in (one, other)]
        assert means[0] == pytest.approx(means[1], rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_any_test_of_a_flag_goes_the_same_way(seed):
    """Also those that always hold, on a code that the graph lays down twice."""
    random, inner = np.random.default_rng(seed), 31
    body = f"""
        code = ai.onnx.ml.OneHotEncoder <cats_int64s = {[*range(9)]}> (x)
        flat = Flatten(code)  wide = Concat <axis = 1> (flat, x, flat)
    """
    model = onnx.load_from_string(graph("(float[N, 2] x) => (y)", body))
    nodes, leaves = np.arange(2 * inner + 1), np.arange(inner, 2 * inner + 1)
    kinds = random.choice(["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"], len(nodes))
    attributes = {
        "nodes_treeids": 0 * nodes,
        "nodes_nodeids": nodes,
        "nodes_modes": np.where(nodes < inner, [f"BRANCH_{kind}" for kind in kinds], "LEAF"),
        "nodes_featureids": random.integers(38, size=len(nodes)),
        "nodes_values": random.choice([-1, 0, 0.5, 1, 2], len(nodes)),
        "nodes_truenodeids": (2 * nodes + 1) * (nodes < inner),
        "nodes_falsenodeids": (2 * nodes + 2) * (nodes < inner),
        "nodes_missing_value_tracks_true": (kinds != "EQ") * (seed % 2),
        "target_treeids": 0 * leaves,
        "target_nodeids": leaves,
        "target_ids": 0 * leaves,
        "target_weights": random.normal(size=len(leaves)),
    }
    attributes = {name: np.asarray(values).tolist() for name, values in attributes.items()}
    trees = helper.make_node("TreeEnsembleRegressor", ["wide"], ["y"], n_targets=1, **attributes)
    trees.domain = "ai.onnx.ml"
    model.graph.node.append(trees)
    x = random.integers(11, size=(150, 2)).astype(np.float32)
    study = study_of(model, as_table(x), {})
    assert study.choose_engine().name == "trees"
    assert study.engine.parts[0].input.endswith("compact input")
    for players in (None, [(0, 1)]):
        assert_agrees(study, swap_of(study, players))
    tree, exact = (
        explain(model, x, methods=[{"method": "shap", "rows": 20, "algorithm": way}], engine=engine)
        for way, engine in [("tree", "auto"), ("exact", "onnxruntime")]
    )
    values = (outcome.results[0].bulk["values"] for outcome in (tree, exact))
    np.testing.assert_allclose(*values, atol=1e-6)


@pytest.mark.parametrize("estimator", ["linear", "boosted"])
def test_the_wide_columns_are_never_held_for_all_rows(estimator):
    (_, model), (x, y) = fitted("one-hot", estimator, 4000, 1000), table(1, 20_000, 1000)
    explain(model, x[:50], y[:50], n_repeats=1)
    tracemalloc.start()
    try:
        explain(model, x, y, n_repeats=1)
        assert tracemalloc.get_traced_memory()[1] < len(x) * 2000  # A byte a cell.
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("estimator", ["linear", "dense"])
def test_a_scaler_of_all_columns_never_sees_the_wide_ones(estimator, monkeypatch):
    x, y = table(0)
    x["a"] += 2000  # Its offset must come off before any rounding.
    steps = make_column_transformer(
        ("passthrough", ["a"]), (one_hot(sparse_output=False), ["town"])
    )
    with warnings.catch_warnings(action="ignore"):
        native = make_pipeline(steps, StandardScaler(), ESTIMATORS[estimator]()).fit(x, y)
    study = study_of(export(native, x), as_table(x, y), {"target": "y"})
    assert study.choose_engine().name == estimator
    assert_agrees(study, swap_of(study))
    runs, blocks = [], study.lineage.blocks
    monkeypatch.setattr(study.lineage, "blocks", lambda *of: runs.append(len(of[0])) or blocks(*of))
    study.lineage.columns(study.frame.take(slice(None, 250)), study.engine.parts[0].input)
    assert sum(runs) < 250 + 45  # The narrow column's rows, and each level once.


def test_a_linear_kernel_takes_a_code():
    x, y = table(0)
    steps = make_column_transformer((one_hot(sparse_output=False), ["town"]))
    model = export(make_pipeline(steps, SVC(kernel="linear")).fit(x, y), x)
    study = study_of(model, as_table(x, y), {"target": "y"})
    assert study.choose_engine().name == "linear"
    assert_agrees(study, swap_of(study))


def test_an_embedding_is_left_as_it_is():
    body = "rows = Gather(table, x)  flat = Flatten(rows)  y = MatMul(flat, w)"
    model = graph("(int64[N, 2] x) => (y)", body, table=np.eye(32), w=np.ones((64, 1)))
    study = study_of(model, as_table(np.arange(32).reshape(16, 2)), {})
    assert study.fast_engine.parts[0].input == "flat"


def test_a_text_that_the_graph_drops_shifts_no_other_rows_counts():
    proto, (x, y) = onnx.load_from_string(fitted("counts", "linear")[1]), table(1, 3000)
    [lower] = (node for node in proto.graph.node if node.op_type == "StringNormalizer")
    lower.attribute.append(helper.make_attribute("stopwords", ["none"]))
    x.loc[1501, "text"] = "none"
    with pytest.raises(RefusalError):
        explain(proto, x, y)


def test_a_projection_that_lands_on_a_threshold_goes_onnxruntimes_way():
    """Each threshold is a value that onnxruntime's own sums give, and ours may miss by a digit."""
    _, model = fitted("tf-idf", "projected")
    x, proto = table(1)[0], onnx.load_from_string(model)
    study = study_of(model, as_table(x), {})
    [trees] = (node for node in proto.graph.node if node.op_type.startswith("Tree"))
    session = Session(study.model.graph, study.model.inputs, trees.input)
    [sums] = session.run(study.runtime.runner.shaped(study.frame.tensors())).values()
    stated = {each.name: each for each in trees.attribute}
    columns = stated["nodes_featureids"].ints
    stated["nodes_values"].floats[:] = sums[np.arange(len(columns)) % 140, columns]
    study = study_of(proto, as_table(x), {})
    assert study.choose_engine().note is None
    assert_agrees(study, swap_of(study))
