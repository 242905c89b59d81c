"""Which rows are explained, and which stand in for absent features."""

from dataclasses import dataclass

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.data.table import Table
from hingeon.core.errors import RefusalError
from hingeon.core.findings.categories import categorical
from hingeon.core.media import input_shape
from hingeon.core.methods.local.options import BackgroundOptions, BaselineOptions, LocalOptions
from hingeon.core.model.frame import Frame
from hingeon.core.options import Options
from hingeon.core.sample import Sample, read_sample
from hingeon.core.study import Study

_STREAMS = {"rows": 1, "background": 2}  # So that the two samples are drawn independently.


@dataclass(frozen=True, eq=False)
class Background:
    """Rows to average over."""

    frame: Frame
    weights: Floats
    """They sum to 1."""
    wording: str
    """For `Result.measured`: "100 rows sampled from 5,000"."""
    sample: Sample | None = None
    """Where the rows are from, unless they were made up."""

    def __len__(self) -> int:
        return len(self.frame)


def explained(study: Study, options: LocalOptions) -> Sample:
    """The rows to explain, in request order."""
    wanted = options.rows or options.default_rows
    return study.memo.get((explained, repr(wanted)), lambda: _chosen(study, wanted, "rows"))


def background(study: Study, options: BackgroundOptions) -> Background:
    return _background(study, options.background or options.default_background, "background")


def baseline(study: Study, options: BaselineOptions) -> Background:
    """The reference rows. Answers against several are to be averaged by their weights."""
    wanted = options.baseline
    if wanted is None:
        wanted = "zeros" if input_shape(study) else "mean"
    if wanted not in ("zeros", "mean"):
        return _background(study, [wanted] if isinstance(wanted, int) else wanted, "baseline")
    make = _zeros if wanted == "zeros" else _means
    return study.memo.get(make, lambda: make(study))


def _background(study: Study, wanted: list[int] | int | str, field: str) -> Background:
    def make() -> Background:
        uploaded = isinstance(wanted, str) and wanted != "all"
        sample = _uploaded(study, str(wanted), field) if uploaded else _chosen(study, wanted, field)
        count, weighted = len(sample.frame), bool(sample.named["sample_weight"])
        wording = f"{count:,} {'weighted ' * weighted}row{'s' * (count > 1)}"
        if uploaded:
            wording += " of another dataset"
        elif isinstance(wanted, int) and count < study.rows:
            wording += f" sampled from {study.rows:,}"
        return Background(sample.frame, sample.shares(), wording, sample)

    return study.memo.get((_background, field, repr(wanted)), make)


def _chosen(study: Study, wanted: list[int] | int | str, field: str) -> Sample:
    """Listed rows are the table's. A sample is drawn from those that `max_rows` left."""
    sample = study.sample
    if isinstance(wanted, list):
        if max(wanted) >= len(sample.whole):
            raise RefusalError(
                "unknown_row",
                f"`{field}` names row {max(wanted):,}, but the table's rows are numbered from 0 "
                f"to {len(sample.whole) - 1:,}.",
            )
        return sample.at(np.array(wanted))
    if isinstance(wanted, str) or wanted >= study.rows:
        return sample
    random = np.random.RandomState([study.options.seed, _STREAMS[field]])
    return sample.at(sample.row_numbers[np.sort(random.choice(study.rows, wanted, replace=False))])


def _uploaded(study: Study, id_: str, field: str) -> Sample:
    """Another dataset, by the names of the columns that feed the model."""
    table = study.uploads.get(id_)
    if not isinstance(table, Table):
        raise RefusalError("dataset_not_found", f"`{field}` names {id_!r}, which is not uploaded.")
    weight = [column.name for column in study.sample.named["sample_weight"]]
    options = Options(
        inputs={name: list(feed.columns) for name, feed in study.sample.feeds.items()},
        categories=study.options.categories,
        sample_weight=next((name for name in weight if name in table.column_index), None),
    )
    try:
        return read_sample(study.model, table, options)
    except RefusalError as refusal:
        detail = f"The `{field}` dataset needs the same feature columns as the table. {refusal}"
        raise RefusalError(refusal.code, detail) from None


def _zeros(study: Study) -> Background:
    tensors = {
        name: np.full_like(values, "" if values.dtype == object else 0)
        for name, values in study.frame.tensors(slice(1)).items()
    }
    return Background(Frame.of(tensors), np.ones(1), "zeros")


def _means(study: Study) -> Background:
    levelled, weights = categorical(study), study.sample.weights()
    tensors = {name: values.copy() for name, values in study.frame.tensors(slice(1)).items()}
    for name, columns in study.frame.inputs.items():
        for at, (feature, values) in enumerate(zip(columns.owners, columns.values.T, strict=True)):
            typical = _mode if feature in levelled else _mean
            tensors[name][0, at] = typical(values, weights)
    wording = "each column's mean" + ", or its mode for categories" * bool(levelled)
    return Background(Frame.of(tensors), np.ones(1), wording)


def _mode(values: Array, weights: Floats) -> object:
    levels, codes = np.unique(values, return_inverse=True)
    return levels[np.bincount(codes, weights).argmax()]


def _mean(values: Array, weights: Floats) -> float:
    """Of the values that are there; missing if none is."""
    there = np.isfinite(values) & (weights > 0)
    mean = float(np.average(values[there], weights=weights[there])) if there.any() else np.nan
    return mean if values.dtype.kind == "f" else round(mean)
