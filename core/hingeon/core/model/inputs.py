"""Which columns fill which model input."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from hingeon.core.data.table import Table
from hingeon.core.errors import RefusalError, listing
from hingeon.core.model.graph import Port
from hingeon.core.options import Options
from hingeon.core.results import Source


@dataclass(frozen=True)
class Feed:
    """How one model input is filled."""

    columns: tuple[str, ...]
    shape: tuple[int, ...]
    """The shape to feed, with -1 along the rows. Without a -1, the input takes a single row."""


def wire_inputs(
    ports: Mapping[str, Port], table: Table, options: Options, reserved: Collection[str]
) -> tuple[dict[str, Feed], Source]:
    """Map columns to inputs: as the request says, else by name, else in the table's order.

    `reserved` are the columns that other request fields name.
    """
    filled = _supplied(ports, table, options)
    stated = [table.resolve(name, "features") for name in options.features or []]
    source: Source = "supplied" if filled or stated else "read"
    if not stated:
        filled |= {n: table.arrays[n] for n in ports if n in table.arrays and n not in filled}
    taken = {column for columns in filled.values() for column in columns}
    free = [column for column in stated or table.names if column not in taken]
    single = [name for name, port in ports.items() if name not in filled and _is_single(port)]
    named = _match_names(single, free)
    if len(ports) == 1 and any(column in reserved for column in named.values()):
        named = {}  # A lone input called `y` or `weight` is a coincidence.
    filled |= {name: (column,) for name, column in named.items()}

    if open_ports := {name: port for name, port in ports.items() if name not in filled}:
        taken = {*named.values(), *(() if stated else reserved)}
        rest = [column for column in free if column not in taken]
        if not stated:
            _check_order_may_be_used(open_ports, rest, lone=len(ports) == 1)
            source = "inferred"
        filled |= _in_order(open_ports, rest)
    feeds = {name: _feed(name, port, filled[name], table) for name, port in ports.items()}
    _check_each_used_once(feeds, stated)
    return feeds, source


def _supplied(
    ports: Mapping[str, Port], table: Table, options: Options
) -> dict[str, tuple[str, ...]]:
    given = options.inputs or {}
    if unknown := [name for name in given if name not in ports]:
        raise RefusalError(
            "unknown_input",
            f"`inputs` names {listing(unknown)}, but the model's inputs are {listing(ports)}.",
        )
    return {name: tuple(columns_named(table, names, "inputs")) for name, names in given.items()}


def columns_named(table: Table, names: list[str], field: str) -> list[str]:
    """The table's columns for the names in a request field. An array's name means all of it."""
    return [
        column
        for name in names
        for column in table.arrays.get(name) or [table.resolve(name, field)]
    ]


def _width(port: Port) -> int | None:
    """How many values one row holds, if the file says."""
    if port.shape is None or None in port.shape[1:]:
        return None
    return math.prod(size or 1 for size in port.shape[1:])


def _is_single(port: Port) -> bool:
    return _width(port) == 1


def _match_names(inputs: list[str], columns: list[str]) -> dict[str, str]:
    """Exporters rewrite a column's name into an identifier, so compare both in that form."""
    if not inputs:
        return {}
    by_identifier: dict[str, list[str]] = {}
    for column in columns:
        by_identifier.setdefault(_identifier(column).casefold(), []).append(column)
    matched = {}
    for name in inputs:
        alike = by_identifier.get(_identifier(name).casefold(), [])
        alike = [column for column in alike if _identifier(column) == _identifier(name)] or alike
        if len(alike) > 1 and not set(alike) <= set(inputs):
            raise RefusalError(
                "ambiguous_inputs",
                f"Columns {listing(alike)} all match the model's input {name!r}. "
                "Say which one fills it with `inputs`.",
            )
        if alike:
            matched[name] = name if name in alike else alike[0]
    return matched


def _identifier(name: str) -> str:
    return re.sub(r"^_(?=\d)", "", re.sub(r"\W", "_", name))


def _check_order_may_be_used(ports: Mapping[str, Port], rest: list[str], *, lone: bool) -> None:
    if not lone and (missing := [name for name, port in ports.items() if _is_single(port)]):
        raise RefusalError(
            "missing_columns",
            f"No column matches the model's input {listing(missing)}. Unused columns: "
            f"{listing(rest) or 'none'}. Rename them, or map them with `inputs`.",
        )
    if len(ports) > 1:
        raise RefusalError(
            "ambiguous_inputs",
            f"The model has several wide inputs, {listing(ports)}, and names no columns. "
            'Say which columns fill each with `inputs`, as {"input name": [columns]}.',
        )


def _in_order(ports: Mapping[str, Port], columns: list[str]) -> dict[str, tuple[str, ...]]:
    """Deal the columns out. The last input gets all that remain, and its width is checked later."""
    filled, first = {}, 0
    *leading, last = ports
    for name in leading:
        width = _width(ports[name])
        if width is None:
            raise RefusalError(
                "ambiguous_inputs",
                f"The model does not state the width of {name!r}. Give its columns with `inputs`.",
            )
        filled[name] = tuple(columns[first : first + width])
        first += width
    return filled | {last: tuple(columns[first:])}


def _feed(name: str, port: Port, columns: tuple[str, ...], table: Table) -> Feed:
    count = len(columns)
    declared: tuple[int | None, ...]
    rows: tuple[int, ...]
    if port.shape == () or (port.shape == (count,) and count > 1):
        declared, rows = port.shape, ()
    else:
        declared, rows = (None,) if port.shape is None else port.shape[1:], (-1,)
    known = math.prod(size for size in declared if size)
    unknown = declared.count(None)
    if not count or (count % known if unknown else count != known):
        raise RefusalError(
            "wrong_width",
            f"Input {name!r} takes {'a multiple of ' if unknown else ''}{known:,} columns, but "
            f"{count:,} would fill it: {listing(columns, 40) or 'none'}. "
            "List the model's columns, in its order, with `features`; or, if a label is among "
            "them, name it as `target`.",
        )
    stored = next((table.shapes[a] for a, held in table.arrays.items() if held == columns), None)
    if stored and len(stored) == len(declared):
        if any(size not in (None, given) for size, given in zip(declared, stored, strict=True)):
            raise RefusalError(
                "wrong_shape",
                f"Input {name!r} takes rows of shape {declared}, but the array's are {stored}. "
                "Transpose the array to the model's order of axes.",
            )
        return Feed(columns, (*rows, *stored))
    if unknown > 1:
        raise RefusalError(
            "ambiguous_inputs",
            f"Input {name!r} has several axes of unstated size. Send its rows as an array of "
            f"{len(declared) + 1} axes, in a .npz file.",
        )
    return Feed(columns, (*rows, *(size or count // known for size in declared)))


def _check_each_used_once(feeds: Mapping[str, Feed], stated: list[str]) -> None:
    used: set[str] = set()
    for column in (column for feed in feeds.values() for column in feed.columns):
        if column in used:
            raise RefusalError(
                "ambiguous_inputs",
                f"Column {column!r} would fill the model's inputs twice. Give each input its own "
                "columns with `inputs`.",
            )
        used.add(column)
    if spare := [column for column in stated if column not in used]:
        raise RefusalError(
            "wrong_width",
            f"The model takes {len(used):,} columns, and none of its inputs is left for "
            f"{listing(spare)}. Remove them from `features`.",
        )
