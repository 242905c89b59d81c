"""What every method in the registry promises. A new method joins these tests by itself.

Each method is tried on the small problems below that it suits. An option whose type does not
suggest another value needs one in `EXAMPLES`; any exception to a promise is listed with its reason.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
import pandas as pd
import pydantic
import pytest
from sklearn.ensemble import GradientBoostingClassifier

from hingeon.core import explain
from hingeon.core.audit import Audit
from hingeon.core.data import as_table
from hingeon.core.errors import RefusalError
from hingeon.core.library import as_model
from hingeon.core.limits import Limits
from hingeon.core.methods import METHODS, pieces
from hingeon.core.request import Request
from tests.graphs import export, graph

NETWORKS = Path(__file__).parents[1] / "networks"
UNUSED = "idle"

# Smaller than the defaults, for the sake of time.
QUICK = {
    "rows": 6,
    "background": 5,
    "n_shuffles": 3,
    "noise_samples": 3,
    "n_steps": 4,
    "learner": "decision_tree",
    "tolerance": 0.2,
}
# Another value for an option, by its name.
EXAMPLES = {
    "background": [1, 2],
    "baseline": 3,
    "cv": 3,
    "epsilon": 0.5,
    "explained_class": 0,
    "grid": {"a": [0, 1]},
    "grid_resolution": 7,
    "hold": ["x"],
    "kernel_width": 9,
    "layer": "relu",
    "mask_token": 2,
    "max_depth": 1,
    "max_features": 1,
    "max_samples": 1024,
    "n_samples": 300,
    "noise": 0.7,
    "pairs": [["a", "b"]],
    "patch": 5,
    "percentiles": [0.2, 0.7],
    "position": 2,
    "refits": {"a": "model_missing"},
    "reg_alpha": 1,
    "reg_lambda": 5,
    "rows": [1, 2],
    "stride": 1,
    "tokens": "words",
    "tolerance": 0.03,
    "within": "stratum",
}
# Options that show only beside others: a limit must be reached, a penalty needs a gain.
BINDING = {
    ("impurity", "reg_alpha"): {"measure": "gain"},
    ("impurity", "reg_lambda"): {"measure": "gain"},
    ("sage", "max_samples"): {"tolerance": 0.01},
    ("shap", "n_samples"): {"algorithm": "permutation"},
}
WITHOUT_TARGET = {"impurity": {"measure": "cover"}}
NEVER_EXACTLY_ZERO = {
    "coefficients": "a fit picks up chance correlation",
    "drop_column": "it describes the data, through a learner",
    "lime": "a fit to samples has noise",
    "null_importance": "it describes the data, through a learner",
}
each_method = pytest.mark.parametrize("name", METHODS)


@dataclass(frozen=True, eq=False)
class Problem:
    file: bytes
    data: dict
    fields: dict
    """What a request needs for this model."""
    group: list
    only: list
    model: object = field(init=False)

    def __post_init__(self):
        object.__setattr__(self, "model", as_model(self.file))

    def request(self, name, options=None, **fields):
        known = METHODS[name].options.model_fields
        quick = {option: value for option, value in QUICK.items() if option in known}
        method = {"method": name} | quick | (options or {})
        return self.fields | {"n_repeats": 2, "methods": [method]} | fields

    def run(self, name, options=None, **fields):
        return explain(self.model, self.data, **self.request(name, options, **fields)).results[0]

    def tried(self, name, options=None, **fields):
        """The result, or None if it is refused."""
        with suppress(RefusalError, pydantic.ValidationError):
            return self.run(name, options, **fields)
        return None


def _beside(rows, classes):
    """The columns that are not features."""
    at = np.arange(rows)
    return {"weight": 1.0 + at % 4, "ones": np.ones(rows), "stratum": at % 2, "y": classes}


@cache
def problems():
    """Trees, a dense network, an image network and a text network, all of them classifiers."""
    random = np.random.default_rng(0)
    x = random.normal(size=(160, 5)).astype(np.float32)
    x[:, 1] += x[:, 0]
    y = (x[:, 0] * x[:, 1] * x[:, 2] + x[:, 1] + x[:, 3] + random.normal(size=len(x)) > 0) * 1
    features = ["a", "b", "c", "d", UNUSED]
    table = pd.DataFrame(x, columns=features).assign(**_beside(len(x), y))
    trees = GradientBoostingClassifier(n_estimators=8, max_depth=4, random_state=0)
    trees.fit(x * np.float32([1, 1, 1, 1, 0]), y)
    dense = graph(
        "(float[N, 5] x) => (p)",
        "z = Gemm(x, w, b) h = Relu(z) m = Gemm(h, v) p = Softmax(m)",
        w=random.normal(size=(5, 8)) * [[1], [1], [1], [1], [0]],
        b=random.normal(size=8),
        v=random.normal(size=(8, 2)) / 3,
    )
    fields = {"target": "y", "features": features}
    found = [Problem(file, table, fields, ["a", "c"], ["b"]) for file in (export(trees, x), dense)]
    for kind in ("convolutional", "transformer"):
        arrays = dict(np.load(NETWORKS / kind / "data.npz"))
        inputs, first = {name: [name] for name in arrays}, next(iter(arrays))
        if kind == "transformer":
            arrays["words"] = arrays[first].astype(str)
        arrays |= _beside(len(arrays[first]), np.arange(len(arrays[first])) % 3)
        columns = list(as_table(arrays, None).arrays[first])
        file = (NETWORKS / kind / "dynamo.onnx").read_bytes()
        found.append(
            Problem(file, arrays, {"target": "y", "inputs": inputs}, columns[:2], columns[1:2])
        )
    return found


@cache
def plain(name):
    """The method's result on each problem that it suits. Images and text are for local methods."""
    meant = problems() if METHODS[name].kind == "local" else problems()[:2]
    results = {problem: result for problem in meant if (result := problem.tried(name))}
    assert results, f"{name} runs on none of the problems here. Add one that it suits."
    return results


def first(name):
    return next(iter(plain(name).items()))


def leaves(value, path=""):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, f"{path}/{key}")
    else:
        yield path, value


def answer(result):
    """Every number and name in a result. Wording does not count as an answer."""
    said = result.model_dump(exclude={"measured", "engine_note", "strongest_pairs"})
    said["importances"] = {each["feature"]: each for each in said["importances"]}
    return dict(leaves(said | {"bulk": result.bulk.lists() if result.bulk else None}))


def nearly(answered):
    """Equal but for the order of sums."""
    close = partial(pytest.approx, rel=1e-10, abs=1e-12)
    return {key: close(v) if isinstance(v, float) else v for key, v in answered.items()}


def other_values(option, info):
    """Values to try in place of the plain run's, and how many of them may mean the same."""
    if option in EXAMPLES:
        return [EXAMPLES[option]], 0
    usual = QUICK.get(option, info.default)
    kinds = [info.annotation, *get_args(info.annotation)]
    if named := [v for kind in kinds if get_origin(kind) is Literal for v in get_args(kind)]:
        return [value for value in named if value != usual], int(usual in (None, "auto"))
    if isinstance(usual, bool):
        return [not usual], 0
    assert isinstance(usual, int | float), f"Add a value for `{option}` to EXAMPLES."
    assert usual, f"Add a value for `{option}` to EXAMPLES."
    return [usual // 2 if isinstance(usual, int) else usual / 2], 0


@each_method
def test_the_same_seed_gives_the_same_answer(name):
    problem, result = first(name)
    again = explain(problem.file, problem.data, **problem.request(name)).results[0]
    assert answer(again) == answer(result)


@each_method
def test_the_number_of_pieces_does_not_matter(name, monkeypatch):
    """Each piece runs in an audit of its own, as in a separate worker, and the last goes first."""
    answers = []
    for problem in plain(name):
        table, request = as_table(problem.data, None), Request(**problem.request(name))
        for shortest in (1e9, 1e-12):
            monkeypatch.setattr(pieces, "_SHORTEST", shortest)
            monkeypatch.setattr(pieces, "_MOST_PIECES", 4)
            plan = Audit(problem.model, table, request, Limits()).plan()
            outputs = [
                Audit(problem.model, table, request, Limits()).run(plan, at, lambda _: None)
                for at in reversed(range(len(plan.shards)))
            ]
            outcome = Audit(problem.model, table, request, Limits()).finish(plan, outputs[::-1])
            assert outcome.error is None
            answers.append(answer(outcome.results[0]))
        assert answers[-1] == nearly(answers[-2])


@pytest.mark.parametrize("name", [name for name in METHODS if name not in NEVER_EXACTLY_ZERO])
def test_an_unused_feature_gets_zero(name):
    tables = [result for problem, result in plain(name).items() if problem in problems()[:2]]
    if not tables:
        pytest.skip("It is not for tables.")
    for result in tables:
        means = {each.feature: each.mean for each in result.importances}
        assert abs(means.pop(UNUSED)) < 1e-7 * max(map(abs, means.values()))


@pytest.mark.parametrize(
    ("name", "option"),
    [(n, o) for n, method in METHODS.items() for o in method.options.model_fields if o != "method"],
)
def test_each_option_changes_the_answer_or_is_refused(name, option):
    """On the first problem that takes it; having been refused on the others."""
    values, allowed = other_values(option, METHODS[name].options.model_fields[option])
    binding, idle = BINDING.get((name, option), {}), []
    for value in values:
        for problem, before in plain(name).items():
            if after := problem.tried(name, binding | {option: value}):
                before = problem.run(name, binding) if binding else before
                idle += [value] if answer(after) == answer(before) else []
                break
    assert len(idle) <= allowed, f"{name} ignores `{option}`: {idle}"


@each_method
@pytest.mark.parametrize("shared", ["groups", "only", "sample_weight", "max_rows"])
def test_each_shared_field_changes_the_answer_or_is_refused(name, shared):
    problem, before = first(name)
    value = {
        "groups": {"pair": problem.group},
        "only": problem.only,
        "sample_weight": "weight",
        "max_rows": len(problem.data["y"]) * 5 // 8,
    }[shared]
    if (after := problem.tried(name, **{shared: value})) is None:
        return
    assert answer(after) != answer(before)
    features = {each.feature for each in after.importances}
    if shared == "groups":
        assert "pair" in features
        assert features.isdisjoint(problem.group)
    if shared == "only":
        assert features == set(problem.only)


@each_method
def test_weights_of_one_are_the_same_as_none(name):
    problem, before = first(name)
    if after := problem.tried(name, sample_weight="ones"):
        assert answer(after) == nearly(answer(before))


@each_method
def test_no_fast_engine_predicts_when_onnxruntime_is_asked_for(name):
    problem, before = first(name)
    if after := problem.tried(name, engine="onnxruntime"):
        assert after.engine in ("onnxruntime", None) or after.engine == before.engine != "trees"


@each_method
def test_a_method_runs_without_a_target_or_says_that_it_needs_one(name):
    problem, before = first(name)
    fields = {"target": None, "task": "classification"}
    if "target" in METHODS[name].needs:
        with pytest.raises(RefusalError, match="needs `target`"):
            problem.run(name, **fields)
    else:
        after = problem.run(name, WITHOUT_TARGET.get(name), **fields)
        assert len(after.importances) == len(before.importances)
