"""The `kernel` engine for support vector machines.

Every kernel is a function of one number for each support vector, a dot product or a squared
distance. A swap changes that by `shift + slopes · vector`, over the swapped columns alone.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto, helper

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.base import MOST_DRAWS
from hingeon.core.engines.exponential import exp
from hingeon.core.engines.jit import inlined, kernel
from hingeon.core.engines.lanes import (
    above,
    load,
    magnitude,
    multiply_add,
    narrow,
    splat,
    store,
    total,
    where,
    widen,
)
from hingeon.core.engines.linear import LinearPart
from hingeon.core.engines.links import sums_of
from hingeon.core.engines.part import FLOAT32, ROUNDING, ColumnSwap, Packed, typical_sizes
from hingeon.core.model.frame import Columns
from hingeon.core.model.graph import Graph, attribute

_KINDS = ("RBF", "POLY", "SIGMOID")
_RBF, _POLY = 0, 1
_STEP = 16
_MOST_PAIRS = 2**11  # The head holds the square of this.
_LARGEST_CHANGE = 2.0**24  # Beyond it, float64 has too few digits left for the kernel's argument.

# Seconds for each support vector.
_KERNEL = 3e-10
_PRODUCT = 1e-10


class _Machine(NamedTuple):
    vectors: Array
    """(columns, vectors) in float32. Zeros pad each class's vectors to a whole step."""
    coefficients: Array
    """(classes − 1, vectors), as libsvm lays them out."""
    runs: Array
    """(runs, 4): an output, its row of coefficients, and the span of vectors that this covers."""
    rho: Floats
    reach: Floats
    """Each column's largest magnitude among the vectors."""
    kind: int
    gamma: float
    offset: float
    degree: int


class SvmPart:
    """The decision values of one SVM: one for each pair of classes."""

    engine = "kernel"
    dtype = FLOAT32
    keeps_ties = False  # Rows on the margin all score ±1, and rounding alone orders them.
    most_draws = MOST_DRAWS

    def __init__(self, node: NodeProto, machine: _Machine, head: list[NodeProto]) -> None:
        self.input, self.output, self.width = node.input[0], sums_of(node), len(machine.rho)
        self.head, self._machine = head, machine
        self._spread = np.sqrt(np.square(machine.vectors, dtype=np.float64).mean(axis=1))
        self._weight = float(np.linalg.norm(machine.coefficients, axis=1).max())

    def slack(self, columns: Columns) -> float:
        machine, size = self._machine, 1.0
        if machine.kind == _POLY:
            argument = abs(machine.gamma) * float(typical_sizes(columns) @ self._spread)
            size = machine.degree * (argument + abs(machine.offset)) ** machine.degree
        summed = self._weight * size * (2 + math.sqrt(len(machine.vectors))) / 8
        return float(ROUNDING * (summed + 2 * np.abs(machine.rho).max()))

    def cost(self, places: Sequence[Array], draws: int) -> float:
        columns, count = self._machine.vectors.shape
        cell = _KERNEL + _PRODUCT * len(self._machine.coefficients)
        products = 2 * columns + draws * sum(map(len, places))
        return float(count * (_PRODUCT * products + cell * (1 + len(places) * draws)))

    def swap(self, swap: ColumnSwap) -> tuple[Array, Array]:
        packed = swap.packed(FLOAT32, len(self._machine.vectors))
        own, swapped = np.empty((len(packed.values), self.width)), swap.stack(self.width, float)
        _swap_decisions(packed, self._machine, own, swapped)
        packed.decline_beyond(1e17, own, swapped)
        return own, swapped


def recognise(_: Graph, node: NodeProto) -> SvmPart | LinearPart | None:
    if node.op_type not in ("SVMClassifier", "SVMRegressor"):
        return None
    try:
        return _part(node)
    except (ValueError, TypeError):
        return None  # Its attributes do not fit together, or it has no support vectors.


def _part(node: NodeProto) -> SvmPart | LinearPart | None:
    if node.op_type == "SVMRegressor":
        if attribute(node, "one_class") or attribute(node, "post_transform", "NONE") != "NONE":
            return None
        counts, shares = np.array([attribute(node, "n_supports", 0)]), [(0, 0, 0)]
        head = [helper.make_node("Identity", [sums_of(node)], node.output)]
    else:
        counts = attribute(node, "vectors_per_class", np.zeros(0, int))
        if not 0 < math.comb(len(counts), 2) <= _MOST_PAIRS:
            return None
        pairs = list(combinations(range(len(counts)), 2))
        shares = [s for at, (i, j) in enumerate(pairs) for s in ((at, j - 1, i), (at, i, j))]
        head = [_voting_node(node, pairs)]
    vectors = np.reshape(attribute(node, "support_vectors"), (counts.sum(), -1))
    coefficients = np.reshape(
        attribute(node, "coefficients"), (max(len(counts) - 1, 1), len(vectors))
    )
    rho = np.reshape(attribute(node, "rho"), shares[-1][0] + 1).astype(np.float64)

    bounds = np.r_[0, np.cumsum(-(-counts // _STEP) * _STEP)]
    positions = np.concatenate(
        [start + np.arange(n) for start, n in zip(bounds, counts, strict=False)]
    )
    points, weights = (np.zeros((len(a), bounds[-1]), FLOAT32) for a in (vectors.T, coefficients))
    points[:, positions], weights[:, positions] = vectors.T, coefficients
    runs = np.array([(at, row, *bounds[whose : whose + 2]) for at, row, whose in shares])
    kind = attribute(node, "kernel_type", "LINEAR")
    if kind == "LINEAR":
        return _collapsed(node, points, weights, runs, rho, head)
    gamma, offset, degree = attribute(node, "kernel_params", np.zeros(3)).tolist()
    if kind == "POLY" and degree not in range(1, 64):
        return None
    reach = np.abs(vectors).max(axis=0).astype(np.float64)
    shape = _KINDS.index(kind), gamma, offset, int(degree)
    return SvmPart(node, _Machine(points, weights, runs, rho, reach, *shape), head)


def _collapsed(
    node: NodeProto,
    vectors: Array,
    coefficients: Array,
    runs: Array,
    rho: Floats,
    head: list[NodeProto],
) -> LinearPart:
    """Under a linear kernel, the support vectors add up to plain weights."""
    weights, squares = np.zeros((2, len(vectors), len(rho)))
    for output, row, start, stop in runs:
        terms = vectors[:, start:stop] * coefficients[row, start:stop].astype(np.float64)
        weights[:, output] += terms.sum(axis=1)
        squares[:, output] += np.square(terms).sum(axis=1)
    cancelled = np.sqrt(squares.max(axis=1))
    return LinearPart(
        node.input[0], sums_of(node), weights, rho, FLOAT32, head, cancelled=cancelled
    )


def _voting_node(node: NodeProto, pairs: Sequence[tuple[int, int]]) -> NodeProto:
    """The classifier again, as a linear machine whose decision values are its inputs.

    Votes, Platt scaling and the coupling of probabilities thus stay onnxruntime's own.
    """
    first, second = np.transpose(pairs)
    coefficients = np.zeros((second.max(), len(pairs)))
    coefficients[second - 1, np.arange(len(pairs))] = 1
    replaced = {
        "kernel_type": "LINEAR",
        "support_vectors": np.eye(len(pairs)).ravel().tolist(),
        "vectors_per_class": np.bincount(first, minlength=second.max() + 1).tolist(),
        "coefficients": coefficients.ravel().tolist(),
        "rho": [0.0] * len(pairs),
    }
    voting = helper.make_node(node.op_type, [sums_of(node)], node.output, domain=node.domain)
    voting.attribute.extend(stated for stated in node.attribute if stated.name not in replaced)
    voting.attribute.extend(helper.make_attribute(*each) for each in replaced.items())
    return voting


@kernel
def _swap_decisions(swap: Packed, machine: _Machine, own: Floats, swapped: Floats) -> None:
    values, source, donors, places, starts = swap
    vectors, gamma, rbf = machine.vectors, machine.gamma, machine.kind == _RBF
    columns, count = vectors.shape
    arguments, kernels = np.empty(count), np.empty(count, np.float32)
    picks, slopes = np.empty(columns, np.int64), np.empty(columns)
    for row in range(len(values)):
        for at in range(count):
            arguments[at] = 0 if rbf else machine.offset
        for column in range(columns):
            value = np.float64(values[row, column])
            for at in range(0, count, _STEP):
                term = widen(load(vectors, column * count + at, _STEP))
                factor = (term - value) * -gamma if rbf else splat(gamma * value, _STEP)
                term = term - value if rbf else term
                store(arguments, at, multiply_add(term, factor, load(arguments, at, _STEP)))
        _decide(machine, arguments, 0.0, picks, slopes, np.int64(0), kernels, own[row])

        for player in range(len(starts) - 1):
            for draw in range(len(donors)):
                changed, shift, size = 0, 0.0, 0.0
                for at in range(starts[player], starts[player + 1]):
                    column = places[at]
                    old = np.float64(values[row, column])
                    new = np.float64(source[donors[draw, row], column])
                    if new != old:
                        slope = gamma * (new - old)
                        picks[changed], slopes[changed] = column, slope * (1 + rbf)
                        shift -= slope * (new + old) * rbf
                        size += abs(slope) * (machine.reach[column] + abs(new + old) * rbf)
                        changed += 1
                cell = swapped[player, draw, row]
                if changed and size < _LARGEST_CHANGE:
                    _decide(machine, arguments, shift, picks, slopes, changed, kernels, cell)
                else:
                    for output in range(len(cell)):
                        cell[output] = np.nan if changed else own[row, output]


@inlined
def _decide(
    machine: _Machine,
    arguments: Floats,
    shift: float,
    picks: Array,
    slopes: Floats,
    changed: int | np.int64,
    kernels: Array,
    decisions: Floats,
) -> None:
    """As in onnxruntime, kernels are float32 and their sums float64."""
    vectors, coefficients, runs = machine.vectors, machine.coefficients, machine.runs
    count = len(arguments)
    for at in range(0, count, _STEP):
        moved = load(arguments, at, _STEP) + shift
        for each in range(changed):
            column = widen(load(vectors, picks[each] * count + at, _STEP))
            moved = multiply_add(column, slopes[each], moved)
        store(kernels, at, narrow(moved, kernels))
    if machine.kind == _RBF:
        for at in range(0, count, _STEP):
            store(kernels, at, exp(load(kernels, at, _STEP)))
    elif machine.kind == _POLY:
        for at in range(0, count, _STEP):
            power = base = load(kernels, at, _STEP)
            for _ in range(machine.degree - 1):
                power = power * base
            store(kernels, at, power)
    else:
        for at in range(0, count, _STEP):
            store(kernels, at, _tanh(load(kernels, at, _STEP)))
    for output in range(len(decisions)):
        decisions[output] = machine.rho[output]
    for run in range(len(runs)):
        sums = splat(0.0, _STEP)
        for at in range(runs[run, 2], runs[run, 3], _STEP):
            weights = load(coefficients, runs[run, 1] * count + at, _STEP)
            sums = sums + widen(weights * load(kernels, at, _STEP))
        decisions[runs[run, 0]] += total(sums)


@inlined
def _tanh(lanes: Any) -> Any:
    fall = exp(magnitude(lanes) * -2)
    negative = (fall - 1) / (fall + 1)
    return where(above(lanes, 0), negative * -1, negative)
