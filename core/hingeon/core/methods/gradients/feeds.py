"""Which of a model's inputs are attributed, and where in the graph. Nothing here needs JAX."""

from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import find_spec

import numpy as np

from hingeon.core.arrays import Arrays
from hingeon.core.errors import RefusalError, listing
from hingeon.core.gradients.route import (
    Route,
    find_sites,
    route_between,
    spelled_out,
)
from hingeon.core.media import companions
from hingeon.core.model.graph import Graph
from hingeon.core.study import Study

_OLDEST_JAX = [0, 10]
_INSTALL = "It needs a recent JAX. From a clone of Hingeon, run `pip install '.[neural]'`."


@dataclass(frozen=True, eq=False)
class Sites:
    route: Route
    features: Arrays
    """Each site's features, in its order."""
    held: list[str]
    """The inputs that the output depends on and that get no attribution."""


def plain_graph(study: Study) -> Graph:
    return study.model.memo.get(spelled_out, lambda: spelled_out(study.model.graph))


def sites_of(study: Study, hold: list[str] | None = None) -> Sites:
    """Refuses a model that has no gradient to give."""
    output = study.reading.output
    if output is None:
        raise RefusalError("unsupported_model", "It gives only labels, which have no gradient.")
    hold = companions(study) if hold is None else hold
    if unknown := [name for name in hold if name not in study.model.inputs]:
        raise RefusalError(
            "unknown_input",
            f"`hold` names {listing(unknown)}, but the model's inputs are "
            f"{listing(study.model.inputs)}.",
        )

    def make() -> Sites:
        graph = plain_graph(study)
        inputs = {name: columns.owners for name, columns in study.frame.inputs.items()}
        features = find_sites(graph, output, study.lineage.owners | inputs, hold)
        route = route_between(graph, features, output)
        require_operators(route)
        covered = np.concatenate([np.empty(0, int), *features.values()])
        used = [name for name in inputs if name in graph.upstream([output])]
        held = [name for name in used if not np.isin(inputs[name], covered).any()]
        if held == used:
            raise RefusalError("unsupported_model", "No gradient reaches an input that may move.")
        return Sites(route, features, held)

    return study.model.memo.get((sites_of, study.lineage, output, *hold), make)


def require_operators(route: Route) -> None:
    if unknown := route.unknown_operators:
        detail = f"There is no gradient here for the operator {listing(unknown)}."
        raise RefusalError("unsupported_operator", detail)


@cache
def without_jax() -> str | None:
    release = metadata.version("jax").split(".")[:2] if find_spec("jax") else []
    return None if [*map(int, release)] >= _OLDEST_JAX else _INSTALL


def no_gradient(study: Study) -> str | None:
    """Why the inputs cannot be given gradients, for `Method.suits`."""
    try:
        sites_of(study)
    except RefusalError as refusal:
        return refusal.detail
    return without_jax()
