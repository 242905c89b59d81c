"""The rows under audit: the model's inputs, and the columns that other request fields name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.data.table import Block, Column, Table
from hingeon.core.errors import RefusalError, listing
from hingeon.core.model.frame import Frame, Rows
from hingeon.core.model.inputs import Feed, columns_named, wire_inputs
from hingeon.core.model.model import Model
from hingeon.core.model.prediction import Reading
from hingeon.core.options import Label, Options, as_list
from hingeon.core.results import Source
from hingeon.core.scoring.base import Truth

COLUMN_FIELDS = ("target", "sample_weight", "cluster", "reference_prediction")
"""The request fields that name columns which are not features."""


@dataclass(frozen=True)
class Sample:
    table: Table
    feeds: Mapping[str, Feed]
    feeds_source: Source
    frame: Frame
    named: Mapping[str, list[Column]]
    """The columns of each of `COLUMN_FIELDS`, and those that methods shuffle `within`, whole."""
    rows: Rows
    """The rows of the table that `frame` holds."""
    whole: Frame
    """All the table's rows, whatever `max_rows` says."""
    categories: Mapping[str, list[Label]]
    """The request's levels of coded columns, under the table's own names."""

    @property
    def row_numbers(self) -> Array:
        return np.arange(len(self.whole))[self.rows]

    def at(self, rows: Array) -> "Sample":
        """These rows of the table, in this order."""
        return replace(self, frame=self.whole.take(rows), rows=rows)

    def place(self, row: int) -> str:
        """Where the user finds a row of the frame."""
        return self.table.place(row if isinstance(self.rows, slice) else int(self.rows[row]))

    def numbers(self, column: Column, role: str) -> Floats:
        values = column.numbers()[self.rows]
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            raise self._gaps_error(column, role, bad)
        return values

    def truth(self, reading: Reading, positive_class: Label | None) -> Truth | None:
        targets = self.named["target"]
        if not targets:
            return None
        if reading.task == "regression":
            y = np.column_stack([self.numbers(column, "target") for column in targets])
            return Truth(y, self.weights())
        y = self._class_positions(targets[0], reading.classes)
        return Truth(
            y, self.weights(), reading.classes, positive_position(reading.classes, positive_class)
        )

    def shares(self) -> Floats:
        """The weights, scaled to sum to 1."""
        return (weights := self.weights()) / float(weights.sum())

    def weights(self) -> Floats:
        """As given, or ones."""
        if not self.named["sample_weight"]:
            return np.ones(len(self.frame))
        column = self.named["sample_weight"][0]
        weights = self.numbers(column, "weight")
        if weights.min() < 0 or not weights.any():
            lowest = int(weights.argmin())
            raise RefusalError(
                "invalid_weight",
                f"Column {column.name!r} holds {weights[lowest]:g} at {self.place(lowest)}. "
                "Weights may not be negative, nor all zero.",
            )
        return weights

    def clusters(self) -> Array:
        """Each row's cluster, numbered from 0. Without `cluster`, each row is its own."""
        if not self.named["cluster"]:
            return np.arange(len(self.frame))
        column = self.named["cluster"][0]
        codes = column.levels()[0][self.rows]
        if len(gaps := np.flatnonzero(codes < 0)):
            raise self._gaps_error(column, "cluster", gaps)
        if not np.ptp(codes):
            raise RefusalError(
                "invalid_cluster",
                f"Column {column.name!r} puts all rows in one cluster, which leaves nothing to "
                "base an interval on. `cluster` names the unit that was sampled, such as customer.",
            )
        return np.unique(codes, return_inverse=True)[1]

    def _class_positions(self, column: Column, classes: tuple[Label, ...]) -> Array:
        positions = column.positions(classes)[self.rows].astype(np.int64)
        if not len(bad := np.flatnonzero(positions < 0)):
            return positions
        codes, levels = column.levels()
        codes = codes[self.rows][bad]
        if (codes < 0).any():
            raise self._gaps_error(column, "target", bad[codes < 0])
        raise RefusalError(
            "unknown_label",
            f"The target {column.name!r} holds {listing(levels[c] for c in np.unique(codes))}, "
            f"first at {self.place(bad[0])}, but the model's classes are {listing(classes)}. If "
            "those stand for your labels, list the labels in that order with `classes`.",
        )

    def _gaps_error(self, column: Column, role: str, rows: Array) -> RefusalError:
        others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        return RefusalError(
            f"invalid_{role}",
            f"The {role} {column.name!r} is empty or not finite at {self.place(rows[0])}{others}. "
            "Fill in or remove such rows.",
        )


def read_sample(model: Model, table: Table, options: Options) -> Sample:
    named = {f: columns_named(table, as_list(getattr(options, f)), f) for f in COLUMN_FIELDS}
    named["within"] = columns_named(table, options.strata(), "within")
    reserved = list(dict.fromkeys(column for columns in named.values() for column in columns))
    feeds, source = _wire(model, table, options, named)
    features = {column for feed in feeds.values() for column in feed.columns}
    if leaked := [column for column in named["target"] if column in features]:
        raise RefusalError(
            "target_is_feature",
            f"The target {listing(leaked)} is also one of the model's inputs. Check `target`.",
        )
    categories = {
        table.resolve(name, "categories"): levels
        for name, levels in (options.categories or {}).items()
    }
    if unused := [column for column in categories if column not in features]:
        raise RefusalError(
            "unknown_feature",
            f"`categories` names {listing(unused)}, which the model does not take.",
        )
    blocks = [
        Block(
            feed.columns,
            model.inputs[name].dtype,
            {column: categories[column] for column in feed.columns if column in categories},
        )
        for name, feed in feeds.items()
    ]

    def read() -> tuple[Frame, dict[str, Column]]:
        arrays, extras = table.read(blocks, reserved)
        return Frame.of(dict(zip(feeds, arrays, strict=True))), extras

    key = (table, *feeds.values(), repr(categories), *reserved)
    frame, extras = model.last_read.get(key, read)
    columns = {field: [extras[name] for name in names] for field, names in named.items()}
    sample = Sample(table, feeds, source, frame, columns, slice(None), frame, categories)
    if options.max_rows is not None and options.max_rows < len(frame):
        random = np.random.RandomState(options.seed)  # Its stream never changes between versions.
        return sample.at(np.sort(random.choice(len(frame), options.max_rows, replace=False)))
    return sample


def _wire(
    model: Model, table: Table, options: Options, named: Mapping[str, list[str]]
) -> tuple[dict[str, Feed], Source]:
    """A column of clusters or strata is a feature too if the model's width needs it."""
    refusals = []
    for kept in ((), ("within",), ("cluster",), ("within", "cluster")):
        reserved = {name for field, names in named.items() if field not in kept for name in names}
        try:
            return wire_inputs(model.inputs, table, options, reserved)
        except RefusalError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def positive_position(classes: tuple[Label, ...], given: Label | None) -> int | None:
    """Where the positive class is among the classes, if that is given or plain."""
    values = [_by_value(label) for label in classes]
    if given is None:
        return values.index(1) if set(values) == {0, 1} else None
    if given in classes:
        return classes.index(given)
    if _by_value(given) not in values:
        raise RefusalError(
            "unknown_label",
            f"`positive_class` is {given!r}, but the model's classes are {listing(classes)}.",
        )
    return values.index(_by_value(given))


def _by_value(label: Label) -> Label:
    """1, 1.0, "1" and "true" alike."""
    if not isinstance(label, str):
        return label
    try:
        return float({"true": "1", "false": "0"}.get(label.strip().lower(), label))
    except ValueError:
        return label
