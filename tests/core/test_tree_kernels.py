"""On random ensembles and data, the trees engine equals onnxruntime."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper

from hingeon.core import as_model, explain
from hingeon.core.data import as_table
from hingeon.core.engines.base import Demand, Swap
from hingeon.core.engines.part import predict
from hingeon.core.engines.trees.operators import Mode, read_ensemble
from hingeon.core.limits import Limits
from hingeon.core.model.frame import Columns
from hingeon.core.options import Options
from hingeon.core.study import Study
from tests.graphs import single_node

COLUMNS = 5
LEVELS = np.float32([-1.5, 0, 0.1, 1, 2, 3, 1e6])  # Thresholds and data both, so they often meet.
GROUPINGS = [[(0,), (1,), (2,), (3,), (4,)], [(0, 3), (1,), (2, 4)], [(4,)], [(0, 1, 2, 3, 4)]]


def random_tree(random, depth, modes, share):
    """Nodes as (mode, column, threshold, missing, true child, false child), the root first."""
    nodes = []

    def grow(left):
        at = len(nodes)
        nodes.append((Mode.LEAF, 0, 0.0, 0, 0, 0))
        if left and (not at or random.random() < 0.85):
            test = Mode(random.choice(modes)), random.integers(COLUMNS), random.choice(LEVELS)
            missing, true = random.integers(2), grow(left - 1)
            false = len(nodes)
            if share and random.random() < 0.3:  # As LightGBM writes a split on several categories.
                nodes.append(None)
                also = Mode.BRANCH_EQ, test[1], random.choice(LEVELS), 0
                nodes[false] = (*also, true, grow(left - 1))
                test = (Mode.BRANCH_EQ, *test[1:])
                missing = 0
            else:
                grow(left - 1)
            nodes[at] = (*test, missing, true, false)
        return at

    grow(depth)
    return nodes


def classic(random, trees, kind):
    width = {"regressor": 1, "outputs": 2, "votes": 1, "margin": 1}.get(kind, 3)
    prefix = "target" if kind in ("regressor", "outputs") else "class"
    rows = [(tree, at, *node) for tree, nodes in enumerate(trees) for at, node in enumerate(nodes)]
    names = (
        "treeids nodeids modes featureids values missing_value_tracks_true truenodeids falsenodeids"
    )
    fields = dict(
        zip((f"nodes_{name}" for name in names.split()), zip(*rows, strict=True), strict=True)
    )
    fields["nodes_modes"] = [mode.name for mode in fields["nodes_modes"]]
    fields["nodes_values"] = [float(value) for value in fields["nodes_values"]]
    leaves = [
        (tree, at, output, random.integers(2) / len(trees) if kind == "votes" else random.normal())
        for tree, at, mode, *_ in rows
        if mode == Mode.LEAF
        for output in ([tree % width] if kind == "boosted classes" else range(width))
    ]
    for name, values in zip(
        ("treeids", "nodeids", "ids", "weights"), zip(*leaves, strict=True), strict=True
    ):
        fields[f"{prefix}_{name}"] = values
    if kind != "votes":
        fields["base_values"] = random.normal(size=width).tolist()
    if prefix == "target":
        fields |= {"n_targets": width, "aggregate_function": random.choice(["SUM", "AVERAGE"])}
        return helper.make_node(
            "TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml", **fields
        )
    fields["classlabels_strings"] = list("abc")[: max(width, 2)]
    fields["post_transform"] = {"votes": "NONE", "margin": "LOGISTIC"}.get(kind, "SOFTMAX")
    return helper.make_node(
        "TreeEnsembleClassifier", ["x"], ["label", "y"], domain="ai.onnx.ml", **fields
    )


def opset_5(random, trees, dtype):
    branches, targets, members, roots = [], [], [], []
    for tree, nodes in enumerate(trees):
        is_leaf = np.array([node[0] == Mode.LEAF for node in nodes])
        number = (
            np.where(is_leaf, len(targets) + is_leaf.cumsum(), len(branches) + (~is_leaf).cumsum())
            - 1
        )
        roots.append(len(branches))
        targets += [tree % 2] * is_leaf.sum()
        for mode, column, threshold, missing, true, false in nodes:
            if mode != Mode.LEAF:
                sides = number[true], int(is_leaf[true]), number[false], int(is_leaf[false])
                branches.append((mode, column, threshold, missing, *sides))
            if mode == Mode.BRANCH_MEMBER:
                members += [
                    *random.choice([0, 1, 2, 3, 1e6], random.integers(1, 4), replace=False),
                    np.nan,
                ]
    modes, columns, splits, missing, *sides = zip(*branches, strict=True)
    names = ["nodes_truenodeids", "nodes_trueleafs", "nodes_falsenodeids", "nodes_falseleafs"]
    tensors = {
        "nodes_modes": np.array(modes, np.uint8),
        "nodes_splits": np.array(splits, dtype),
        "leaf_weights": random.normal(size=len(targets)).astype(dtype),
    } | ({"membership_values": np.array(members, dtype)} if members else {})
    return helper.make_node(
        "TreeEnsemble",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=2,
        tree_roots=roots,
        leaf_targetids=targets,
        nodes_featureids=columns,
        nodes_missing_value_tracks_true=missing,
        **dict(zip(names, sides, strict=True)),
        **{name: numpy_helper.from_array(values) for name, values in tensors.items()},
    )


def random_rows(random, count, dtype, missing):
    exact = LEVELS.astype(dtype)
    near = [np.nextafter(exact, dtype(side)) for side in (-np.inf, np.inf)]
    pool = np.concatenate([exact, exact, *near, [np.inf, -np.inf], [np.nan] * 4 * missing])
    return random.choice(pool, (count, COLUMNS)).astype(dtype)


@settings(max_examples=250, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32 - 1),
    kind=st.sampled_from(
        ["regressor", "outputs", "votes", "margin", "classes", "boosted classes", "opset 5"]
    ),
    depth=st.sampled_from([1, 3, 6, 10]),
    share=st.booleans(),
    missing=st.booleans(),
    dtype=st.sampled_from([np.float32, np.float64]),
    players=st.sampled_from(GROUPINGS),
    draws=st.sampled_from([1, 5, 9, 32]),
)
def test_trees_equal_onnxruntime(seed, kind, depth, share, missing, dtype, players, draws):
    random = np.random.default_rng(seed)
    share = share and kind != "opset 5"  # onnxruntime refuses that.
    modes = random.choice(7 if kind == "opset 5" else 6, random.integers(1, 4))
    trees = [random_tree(random, depth, modes, share) for _ in range(random.integers(3, 7))]
    node = opset_5(random, trees, dtype) if kind == "opset 5" else classic(random, trees, kind)
    model = as_model(single_node(node, COLUMNS, dtype, 5 if kind == "opset 5" else 3))
    whole = np.trunc if Mode.BRANCH_MEMBER in modes else np.asarray  # Sets hold integers only.
    table = as_table(whole(random_rows(random, 45, dtype, missing)))
    study = Study(model, table, Options(), Limits(), {})
    assume(not read_ensemble(node).chains_disagree())
    assert study.choose_engine().name == "trees", study.engine_choice.note

    source = study.frame.of({"x": whole(random_rows(random, 20, dtype, missing=True))})
    donors = random.integers(20, size=(draws, 40), dtype=np.int32)
    swap = Swap(study.frame, slice(5, 45), players, source, donors)
    ours, theirs = (answers(engine, swap) for engine in (study.engine, study.runtime))
    for name, expected in theirs.items():
        np.testing.assert_allclose(ours[name], expected, rtol=0, atol=5e-6)

    if dtype == np.float32:
        [part] = study.engine.parts
        rows = np.r_[source.tensors()["x"], np.full((1, COLUMNS), -0.0, dtype)]
        by_bits, by_ranges = (
            predict(p, Columns.unowned(rows)) for p in (part.for_single_use(), part)
        )
        np.testing.assert_array_equal(by_bits, by_ranges)


def answers(engine, swap):
    own, stacks = engine.swap(swap, Demand(labels=True))
    stacks = [stack.outputs for _, stack in stacks]
    return {
        name: np.concatenate([values.ravel(), *(stack[name].ravel() for stack in stacks)])
        for name, values in own.outputs.items()
    }


@pytest.mark.parametrize(
    "odd", [{"aggregate_function": "MAX"}, {"post_transform": "PROBIT"}], ids=str
)
def test_trees_that_do_more_than_add_up_are_left_to_onnxruntime(odd):
    random = np.random.default_rng(0)
    node = classic(random, [random_tree(random, 3, [0], False)], "regressor")
    kept = [
        each for each in node.attribute if each.name not in (*odd, "target_weights", "base_values")
    ]
    leaves = len(next(each.ints for each in kept if each.name == "target_ids"))
    changed = odd | {"target_weights": np.linspace(0.1, 0.9, leaves).tolist()}
    del node.attribute[:]
    node.attribute.extend([*kept, *(helper.make_attribute(*item) for item in changed.items())])
    x = random.normal(size=(30, COLUMNS))
    assert explain(single_node(node, COLUMNS), x, x[:, 0]).results[0].engine == "onnxruntime"


def test_one_fraction_among_a_sets_values_is_left_to_onnxruntime():
    random = np.random.default_rng(0)
    node = opset_5(random, [random_tree(random, 3, [Mode.BRANCH_MEMBER], False)], np.float32)
    model, x = (
        single_node(node, COLUMNS, ml_opset=5),
        random.integers(4, size=(5000, COLUMNS)) * 1.0,
    )
    assert explain(model, x, x[:, :2], n_repeats=1).results[0].engine == "trees"
    x[1234] = 1.5
    assert explain(model, x, x[:, :2], n_repeats=1).results[0].engine == "onnxruntime"
