"""Signs that the model is not getting the values that it was trained on."""

from collections.abc import Iterator

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.engines import trees
from hingeon.core.engines.trees.forest import Forest
from hingeon.core.errors import listing
from hingeon.core.findings.views import names, nodes_fed_by_columns, sampled, tree_parts, whole
from hingeon.core.model.graph import attribute, reads
from hingeon.core.results import Finding
from hingeon.core.study import Study

# NaN cannot pass through these and mean anything, even where a later ReLU hides it.
_ARITHMETIC = frozenset(
    {
        "Conv",
        "Gemm",
        "MatMul",
        "LinearClassifier",
        "LinearRegressor",
        "SVMClassifier",
        "SVMRegressor",
    }
)
_FAR_FROM_CENTRE = 5  # In the scaler's units, for half of the rows.
_FEWEST_ROWS = 20


def missing_values_not_routed(study: Study) -> Iterator[Finding]:
    inputs = [each for each in study.frame.inputs.values() if each.given.dtype.kind == "f"]
    if not any(np.isnan(each.given.min()) for each in inputs):
        return
    gapped = np.concatenate([each.owners[np.isnan(each.given.min(axis=0))] for each in inputs])
    owners, graph = study.lineage.owners, study.model.graph
    routed = {node.output[0]: part.routes_missing for node, part in tree_parts(study)}
    suspects: set[int] = set()
    for node in graph.nodes:
        if node.op_type == "Shape" or not owners.keys().isdisjoint(node.output):
            continue
        if node.op_type in trees.OPERATORS and routed.get(node.output[0], True):
            continue
        for tensor in owners.keys() & reads(node):
            for row, reached in _missing(study, tensor, gapped):
                if node.op_type in _ARITHMETIC:
                    raise study.not_finite_error(row)
                suspects.update(reached)
    if features := names(study, suspects):
        yield Finding(
            code="missing_values_not_routed",
            severity="warning",
            features=features,
            message=f"{listing(features)} has missing values, and the file says nothing of where "
            "they go. Exporters often lose that, so these numbers describe the file and maybe not "
            "the original model. Check with `reference_prediction`, or export with an imputer.",
        )


def _missing(study: Study, tensor: str, gapped: Array) -> Iterator[tuple[int, Array]]:
    """Where the gaps of these features last into a tensor: a first row, and the features.

    Only its sources that hold them are worked out, since the others may be far wider.
    """
    sources = study.lineage.sources(tensor)
    for name, cells in sources.tensors.items():
        owners = study.lineage.owners[name].ravel()
        taken = np.isin(np.arange(cells.start, cells.stop), sources.cells) & np.isin(owners, gapped)
        if taken.any() and (values := whole(study, name).values).dtype.kind == "f":
            missing = np.isnan(values) & taken
            if missing.any():
                yield int(missing.any(axis=1).argmax()), owners[missing.any(axis=0)]


def column_order_suspect(study: Study) -> Iterator[Finding]:
    if study.rows < _FEWEST_ROWS:
        return
    suspects = [*_far_from_scalers(study)]
    for _, part in tree_parts(study):
        columns = sampled(study, part.input)
        suspects += columns.owners[_beside_thresholds(part.forest, columns.values)].tolist()
    if features := names(study, suspects):
        yield Finding(
            code="column_order_suspect",
            severity="warning",
            features=features,
            message=f"The values of {listing(features)} lie far from those that the model was "
            "built for. Check the units, and compare `wiring.features` with the order of the "
            "training columns; `features` sets it.",
        )


def _far_from_scalers(study: Study) -> Iterator[int]:
    """A scaler that both centres and scales leaves typical values near 0."""
    graph = study.model.graph
    for node in nodes_fed_by_columns(study, {"Scaler", "Div"}):
        if node.op_type == "Scaler":
            centre, scale = attribute(node, "offset"), attribute(node, "scale")
        elif (before := graph.origin(node.input[0])) and before.op_type == "Sub":
            centre, scale = graph.constant(before.input[1]), graph.constant(node.input[1])
        else:
            continue
        if centre is None or scale is None or node.output[0] not in study.lineage.owners:
            continue
        scaled = sampled(study, node.output[0])
        shape = (1, *study.lineage.owners[node.output[0]].shape)
        standardised = np.broadcast_to((centre != 0) & (scale != 1), shape).ravel()
        far = (np.abs(scaled.values) > _FAR_FROM_CENTRE).mean(axis=0) > 0.5
        yield from scaled.owners[far & standardised]


def _beside_thresholds(forest: Forest, values: Array) -> Array:
    """The columns that vary freely, yet lie almost wholly to one side of all their thresholds."""
    counts = np.diff(forest.edge_starts)
    columns = np.flatnonzero(counts >= 4)
    values = np.sort(values[:, columns], axis=0)
    known = (~np.isnan(values)).sum(axis=0)
    below = (values < forest.edges[forest.edge_starts[columns]]).sum(axis=0)
    above = (values > forest.edges[forest.edge_starts[columns + 1] - 1]).sum(axis=0)
    changes = (values[1:] > values[:-1]).sum(axis=0)
    # A mostly constant column, such as a rare count, may well miss its thresholds.
    varied = (changes >= 4) & ((values == values[0]).sum(axis=0) < known / 2)
    return np.asarray(columns[varied & (np.maximum(below, above) >= 0.98 * known)])
