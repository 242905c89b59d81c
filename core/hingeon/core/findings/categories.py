"""Categories that the model does not know, and levels sent where it wants codes."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.errors import RefusalError, listing
from hingeon.core.findings.views import names, nodes_fed_by_columns, tree_parts, whole
from hingeon.core.model.graph import attribute
from hingeon.core.results import Finding
from hingeon.core.study import Study

_KNOWN_LEVELS = ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s", "keys_floats")
_BINNING = ("ArgMax", "Binarizer", "Ceil", "Floor", "Round", "Sign")
_MAPPED_TO = ("values_int64s", "values_floats", "values_strings")


def unknown_category(study: Study) -> Iterator[Finding]:
    reported: set[int] = set()
    for tensor, known in _look_ups(study):
        columns = whole(study, tensor)
        for feature, values in zip(columns.owners.tolist(), columns.values.T, strict=True):
            if feature < 0 or feature in reported or not (unknown := _unknown(values, known)).any():
                continue
            reported.add(feature)
            name = study.features[feature]
            counts = Counter(map(str, study.frame.feature(feature)[unknown].tolist()))
            if unknown.all():
                raise RefusalError(
                    "unknown_category",
                    f"The model knows no value of {name!r}: the column holds {listing(counts)}, "
                    f"and the model knows {listing(known.tolist())}. Spell them as in training.",
                )
            commonest = ", ".join(
                f"{repr(level) if level else 'an empty cell'} ({count:,})"
                for level, count in counts.most_common(8)
            )
            yield Finding(
                code="unknown_category",
                severity="warning",
                features=[name],
                message=f"In {unknown.sum():,} of {study.rows:,} rows, {name!r} holds a value that "
                f"the model does not know: {commonest}. It knows {listing(known.tolist())}, and "
                "gives any other no meaning or a wrong one. Check the spelling.",
            )


def categorical(study: Study) -> set[int]:
    """The features that have levels: text, flags, and what the model looks up or tests for."""
    found = {at for at, name in enumerate(study.features) if name in study.sample.categories}
    for columns in study.frame.inputs.values():
        found.update(columns.owners.tolist() if columns.given.dtype.kind in "bO" else ())
    for tensor, _ in _look_ups(study):
        found |= {*study.lineage.owners[tensor].ravel().tolist()} - _binned(study, tensor)
    for node, part in tree_parts(study):
        tested = study.lineage.owners[part.input].ravel()[list(part.tested_levels)]
        found |= {*tested.tolist()} - _binned(study, node.input[0])
    return found - {-1}


def _binned(study: Study, tensor: str) -> set[int]:
    """The features that reach a tensor as a bin's number. The bins are levels, but they are not."""
    graph, owners = study.model.graph, study.lineage.owners
    steps = graph.upstream([tensor]) & graph.producers.keys() & owners.keys()
    bins = (name for name in steps if graph.producers[name].op_type in _BINNING)
    return {feature for name in bins for feature in owners[name].ravel().tolist()}


def _look_ups(study: Study) -> Iterator[tuple[str, Array]]:
    """Each tensor that is looked up in a table, with the table's keys."""
    for node in nodes_fed_by_columns(study, {"CategoryMapper", "LabelEncoder", "OneHotEncoder"}):
        results = [found for name in _MAPPED_TO if (found := attribute(node, name)) is not None]
        if results and len(set(results[0])) == 1:
            continue  # It only asks whether a value is among the keys, as imputers do.
        if node.op_type == "CategoryMapper" and whole(study, node.input[0]).values.dtype != object:
            continue
        stated = (attribute(node, name) for name in _KNOWN_LEVELS)
        if (known := next((levels for levels in stated if levels is not None), None)) is not None:
            yield node.input[0], known
    for node in study.model.graph.nodes:  # An embedding counts a negative index from its end.
        embeds = node.op_type == "Gather" and node.input[1] in study.lineage.owners
        if embeds and (shape := study.model.graph.constant_shape(node.input[0])):
            yield node.input[1], np.arange(shape[attribute(node, "axis", 0)])


def _unknown(values: Array, known: Array) -> Array:
    if values.dtype == object:
        strange = set(values) - set(known)
        return np.array([value in strange for value in values] if strange else [False])
    return np.asarray(~np.isin(values, known) & ~(np.isnan(values) & np.isnan(known).any()))


def category_codes_suspect(study: Study) -> Iterator[Finding]:
    """Trees trained on a data frame's categories test for codes, which start at 0."""
    suspects = []
    for _, part in tree_parts(study):
        for column, tested in part.tested_levels.items():
            columns = whole(study, part.input)
            found = np.isin(tested, columns.values[:, column])
            if study.rows >= 50 and (found.mean() < 0.5 or (tested[0] == 0 and not found[0])):
                suspects.append(columns.owners[column])
    if features := [n for n in names(study, suspects) if n not in study.sample.categories]:
        yield Finding(
            code="category_codes_suspect",
            severity="warning",
            features=features,
            message=f"The trees test {listing(features)} for category codes that the data does not "
            "hold. If the model was trained on pandas categories, list the levels of every such "
            "column, in their order, with `categories`.",
        )
