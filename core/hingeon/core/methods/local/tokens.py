"""Tokens as players, with their text, and without the inputs that are held."""

from copy import copy
from typing import Any

import numpy as np

from hingeon.core.arrays import Array
from hingeon.core.data.table import Block
from hingeon.core.errors import RefusalError, listing
from hingeon.core.media import companions, token_inputs
from hingeon.core.methods.local.options import TokenOptions
from hingeon.core.methods.local.rows import explained
from hingeon.core.study import Study


def without_inputs(study: Study, held: list[str]) -> Study:
    """The study with no players in these inputs."""
    if not held:
        return study
    gone = {feature for name in held for feature in study.frame.inputs[name].owners.tolist()}
    narrowed = copy(study)
    narrowed.all_players = {n: p for n, p in study.all_players.items() if not gone.issuperset(p)}
    narrowed.players = {n: p for n, p in study.players.items() if n in narrowed.all_players}
    if not narrowed.players:
        detail = f"`only` names nothing outside {listing(held)}, which gets no attribution."
        raise RefusalError("unknown_feature", detail)
    return narrowed


def player_numbers(study: Study) -> Array:
    """For each feature, its place among `all_players`, or -1."""
    if len(study.all_players) == len(study.features):
        return np.arange(len(study.features))
    numbers = np.full(len(study.features), -1)
    for at, player in enumerate(study.all_players.values()):
        numbers[list(player)] = at
    return numbers


def token_arrays(study: Study, options: TokenOptions) -> dict[str, tuple[str, Any]]:
    """For a result whose features are tokens: their shape, and their text if it was sent."""
    table, ids = study.sample.table, [n for n in token_inputs(study) if n not in companions(study)]
    name = options.tokens or ("tokens" if ids and "tokens" in table.arrays else None)
    feed = study.sample.feeds[ids[0]] if ids else None
    arrays: dict[str, tuple[str, Any]] = {}
    if feed and tuple(study.players) == feed.columns:
        arrays["shape"] = "axis", [size for size in feed.shape if size != -1]
    if name is None:
        return arrays
    if feed is None or len(table.arrays.get(name, ())) != len(feed.columns):
        raise RefusalError(
            "invalid_tokens",
            f"`tokens` is {name!r}, which must be an array of the dataset with one string for each "
            f"of the model's token ids. The arrays are {listing(table.arrays) or 'none'}, and the "
            f"model takes {len(feed.columns) if feed else 'no'} ids a row.",
        )
    [texts], _ = table.read([Block(table.arrays[name], np.dtype(object))], [])
    by_column = dict(zip(feed.columns, texts[explained(study, options).rows].T, strict=True))
    lacking = np.full(len(explained(study, options).frame), None)
    columns = [by_column.get(player, lacking) for player in study.players]
    return arrays | {"feature_texts": ("row feature", np.stack(columns, axis=1))}
