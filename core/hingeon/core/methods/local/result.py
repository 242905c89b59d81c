"""Cutting a local method's work by row, and making a result of its values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hingeon.core.arrays import Array, Arrays, Floats, spans
from hingeon.core.bulk import Bulk
from hingeon.core.engines.base import Demand, Player
from hingeon.core.errors import RefusalError
from hingeon.core.media import input_shape
from hingeon.core.methods.base import Piece
from hingeon.core.methods.local.options import LocalOptions
from hingeon.core.methods.local.rows import Background, explained
from hingeon.core.methods.pieces import cut, piece_count
from hingeon.core.results import MOST_LISTED, Importance, Result
from hingeon.core.sample import Sample
from hingeon.core.scales import Scale
from hingeon.core.study import Study

_FIRST_OF_MANY = 100
_CACHED_VALUES = 2**17
_WORTH_HALVING = 0.2  # Seconds.


def row_pieces(
    study: Study,
    options: LocalOptions,
    seconds_a_row: float,
    values_a_row: int,
    least: int = 1,
    step: int = 1,
) -> list[Piece]:
    """Pieces along the axis "rows", which counts through `explained(...)`. `least` rows are the
    fewest that are worth a piece, where rows share work. Pieces begin at multiples of `step`."""
    count = len(explained(study, options).frame)
    study.limits.enforce("max_result_values", count * values_a_row, "Rows × values for each")
    seconds = seconds_a_row * count
    pairs = max(count // (2 * least), int(seconds / 4), seconds > _WORTH_HALVING)
    pieces = min(piece_count(seconds), 2 * pairs or 1)
    runs = [
        (step * start, min(step * stop, count)) for start, stop in cut(-(-count // step), pieces)
    ]
    return [
        Piece(
            seconds=seconds_a_row * (stop - start),
            spans={"rows": (start, stop)},
            values=values_a_row * (stop - start),
        )
        for start, stop in runs
    ]


def joined(parts: Sequence[tuple[Piece, Arrays]]) -> Arrays:
    """The pieces' arrays, whose first axis is their rows, end to end."""
    if len(parts) == 1:
        return parts[0][1]
    return {name: np.concatenate([arrays[name] for _, arrays in parts]) for name in parts[0][1]}


def predicted(scale: Scale, sample: Sample, rows: slice | None = None) -> Floats:
    """(rows, outputs) for a sample's rows as they are. Refuses one with no finite prediction."""
    study, frame = scale.study, sample.frame
    rows, step = rows or slice(0, len(frame)), study.runtime.runner.best_batch

    def block(some: slice) -> Floats:
        prediction = study.engine.predict(frame, some, Demand())
        if where := prediction.first_not_finite():
            raise study.not_finite_error(some.start + where[0], sample)
        return scale.read(prediction)

    # onnxruntime's last digits depend on the batch, so batches ignore where a piece begins.
    first = rows.start // step * step
    blocks = [
        study.memo.get((predicted, scale, frame, some.start), partial(block, some))
        for some in spans(min(-(-rows.stop // step) * step, len(frame)), step, first)
    ]
    return np.concatenate(blocks)[rows.start - first : rows.stop - first]


def expected(scale: Scale, rows: Background) -> Floats:
    """(outputs,): the mean prediction for a background or a baseline."""
    sample = rows.sample or replace(scale.study.sample, frame=rows.frame)
    return rows.weights @ predicted(scale, sample)


def local_result(
    study: Study,
    options: LocalOptions,
    scale: Scale,
    values: Array,
    *,
    measured: str,
    base_values: Array | None = None,
    predictions: Array | None = None,
    additive: bool = False,
    others: Array | float = 0.0,
    standard_errors: Array | None = None,
    features: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    extras: Mapping[str, tuple[str, ArrayLike | None]] | None = None,
    **fields: Any,
) -> Result:
    """The result for (rows, features, outputs) `values` of the `explained` rows.

    The features are `study.all_players`, of which `only` is kept here; or `study.players`; or
    anything else, such as patches or token positions, that `features` names. The outputs are the
    scale's unless `outputs` names others. `base_values` and `predictions` are (rows, outputs); if
    `additive`, the values should sum to the gap between them, and the error is reported. `others`
    is the sum of any values that were left out already.

    `measured` starts a sentence, "Shapley values against 100 rows", which is finished here.
    `extras` are further arrays for `Bulk.of`, over the axes row, feature and output. `fields` are
    further fields of the `Result`, such as `background_size` and `engine`.
    """
    sample = explained(study, options)
    means, shares = np.zeros(values.shape[1]), sample.shares() / values.shape[2]
    for rows in spans(len(values), _CACHED_VALUES // max(math.prod(values.shape[1:]), 1)):
        sizes = np.abs(values[rows])
        if len(bad := np.flatnonzero(~np.isfinite(sizes).all(axis=(1, 2)))):
            raise RefusalError(
                "non_finite_prediction",
                f"The model has no finite prediction for some of the inputs that explaining "
                f"{sample.place(rows.start + bad[0])} takes. Check that row and the background or "
                "baseline for missing values, and put features that must agree in one group.",
            )
        means += np.einsum("r,rfo->f", shares[rows], sizes)
    if base_values is not None:
        base_values = np.broadcast_to(base_values, values[:, 0].shape)
        if additive and predictions is not None:
            gaps = base_values + others + values.sum(axis=1, dtype=np.float64) - predictions
            fields["additivity_error"] = float(np.abs(gaps).max())
    numbers = texts = None
    if features is None:
        features = list(study.players)
        numbers, texts = _feature_values(study, sample, list(study.players.values()))
        if values.shape[1] != len(features):
            kept = [name in study.players for name in study.all_players]
            values, means = values[:, kept], means[kept]
            standard_errors = None if standard_errors is None else standard_errors[:, kept]
    cubes: dict[str, tuple[str, ArrayLike | None]] = {
        "rows": ("row", sample.row_numbers),
        "features": ("feature", features),
        "outputs": ("output", outputs or scale.outputs),
        "values": ("row feature output", values),
        "standard_errors": ("row feature output", standard_errors),
        "base_values": ("row output", base_values),
        "predictions": ("row output", predictions),
        "feature_values": ("row feature", numbers),
        "feature_texts": ("row feature", texts),
        "mean_sizes": ("overall", means),
        "shape": ("axis", input_shape(study) if features == study.features else None),
    }
    listed = np.argsort(-means, kind="stable")[
        : _FIRST_OF_MANY if len(means) > MOST_LISTED else None
    ]
    choice = scale.study.engine_choice
    return Result(
        **{"engine": choice.name, "engine_note": choice.note} | fields,
        method=options.method,
        kind="local",
        measured=f"{measured}, for {scale.wording}, on {_rows_wording(options, sample)}.",
        scale=scale.name,
        row_count=len(values),
        importances=[Importance(feature=features[at], mean=means[at]) for at in listed],
        bulk=Bulk.of((), **cubes | dict(extras or {})),
    )


def _rows_wording(options: LocalOptions, sample: Sample) -> str:
    count = len(sample.frame)
    sampled = not isinstance(options.rows, list) and count < len(sample.whole)
    return f"{count:,} row{'s' * (count > 1)}" + f" sampled from {len(sample.whole):,}" * sampled


def _feature_values(
    study: Study, sample: Sample, players: Sequence[Player]
) -> tuple[Array, Array | None]:
    """The rows' own (rows, players) values, as numbers and as text. A group has neither."""
    tensors = sample.frame.tensors().values()
    table = np.hstack([np.full(t.shape, np.nan) if t.dtype == object else t for t in tensors])
    numbers = table[:, [player[0] for player in players]].astype(np.result_type(table, np.float32))
    numbers[:, [len(player) > 1 for player in players]] = np.nan
    levels = {name: dict(enumerate(map(str, given))) for name, given in sample.categories.items()}
    if not levels and all(tensor.dtype != object for tensor in tensors):
        return numbers, None
    texts = np.full(numbers.shape, None)
    for at, (feature, *others) in enumerate(players):
        own, coded = sample.frame.feature(feature), levels.get(study.features[feature])
        if not others and own.dtype == object:
            texts[:, at] = own
        elif not others and coded:
            texts[:, at] = [coded.get(code) for code in own.tolist()]
    return numbers, texts
