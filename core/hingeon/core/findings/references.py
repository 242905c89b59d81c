"""Explanations that take a handful of posted rows for what is typical."""

from collections.abc import Iterator, Sequence

from hingeon.core.errors import listing
from hingeon.core.media import input_shape, token_inputs
from hingeon.core.methods.base import MethodOptions
from hingeon.core.methods.local import BackgroundOptions, BaselineOptions
from hingeon.core.results import Finding
from hingeon.core.study import Study

_FEWEST_ROWS = 10


def few_reference_rows(study: Study, methods: Sequence[MethodOptions]) -> Iterator[Finding]:
    if study.rows >= _FEWEST_ROWS:
        return
    if names := dict.fromkeys(each.method for each in methods if _draws_on_table(study, each)):
        yield Finding(
            code="few_reference_rows",
            severity="warning",
            message=f"{listing(names)} took these {study.rows} rows for what is typical, so the "
            "values only tell them from each other. Post more rows, or name a dataset of typical "
            "ones as the `background` or `baseline`.",
        )


def _draws_on_table(study: Study, options: MethodOptions) -> bool:
    """By default, that is. Images and tokens have zeros for their baseline."""
    if isinstance(options, BackgroundOptions):
        return options.background is None
    if isinstance(options, BaselineOptions) and options.baseline is None:
        return not (input_shape(study) or token_inputs(study))
    return False
