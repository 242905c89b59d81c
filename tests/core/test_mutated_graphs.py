"""A damaged model gives numbers or a refusal, and never another error."""

import numpy as np
import onnx
import pytest
from onnx import AttributeProto

from hingeon.core import RefusalError, explain
from tests.exports import CASES

OPERATORS = ["Add", "ArgMax", "Concat", "Gather", "Identity", "Log", "Scaler", "Softmax", "ZipMap"]


def mutate(model, random):
    def pick(items):
        return items[random.integers(len(items))]

    graph = model.graph
    node = pick(graph.node)
    match random.integers(8):
        case 0:
            graph.node.remove(node)
        case 1:
            node.op_type = pick(OPERATORS)
        case 2 if node.input:
            node.input[0] = pick([pick(graph.node).output[0], graph.input[0].name, "", "nothing"])
        case 3 if node.attribute:
            node.attribute.remove(pick(node.attribute))
        case 4:
            pick(pick(graph.input).type.tensor_type.shape.dim).dim_value = pick([-1, 0, 1, 3])
        case 5:
            pick(graph.input).type.tensor_type.elem_type = random.integers(20)
        case 6 if graph.initializer:
            pick(graph.initializer).dims.append(pick([0, 1, 2]))
        case _ if node.attribute:
            found = pick(node.attribute)
            if found.type == AttributeProto.FLOATS and found.floats:
                found.floats[random.integers(len(found.floats))] = pick([np.nan, np.inf, 0, -1e38])
            elif found.type == AttributeProto.STRINGS and found.strings:
                found.strings[0] = pick([b"", b"\xff", b"LEAF", found.strings[-1]])
            else:
                found.s, found.i = b"other", -7


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_mutated_graph(case):
    codes = set()
    for seed in range(8):
        model = onnx.load(case.model)
        mutate(model, np.random.default_rng([seed, len(case.name), case.request["seed"]]))
        try:
            outcome = explain(model, case.data, **case.request | {"n_repeats": 1, "max_rows": 40})
        except RefusalError as refusal:
            codes.add(refusal.code)
            assert "/onnxruntime" not in refusal.detail and ".cc:" not in refusal.detail
        else:
            assert np.isfinite([each.mean for each in outcome.results[0].importances]).all()
    assert codes
