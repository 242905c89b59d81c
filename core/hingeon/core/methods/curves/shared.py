"""What both kinds of curve do alike: ask the engine, and make a result."""

from collections.abc import Iterator, Sequence

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.bulk import Bulk
from hingeon.core.engines.base import Demand
from hingeon.core.engines.blocks import Block
from hingeon.core.errors import RefusalError
from hingeon.core.methods.base import MethodOptions
from hingeon.core.methods.curves.grids import Grid
from hingeon.core.model.frame import Frame
from hingeon.core.results import Importance, Result
from hingeon.core.scales import Scale, ScaleName


class CurveOptions(MethodOptions):
    """For a method that draws curves."""

    scale: ScaleName = "output"
    """output draws values and probabilities; margin, what goes into the link, such as log-odds."""


def moved(
    scale: Scale, grids: Sequence[Grid], rows: slice, source: Frame, donors: Array
) -> Iterator[Block]:
    """The rows' predictions as each grid's feature takes its donors' values."""
    study = scale.study
    players = [grid.player for grid in grids]
    for block in study.swapper(Demand()).blocks(players, rows, donors, source):
        if where := block.swapped.first_not_finite():
            study.require_finite(block.own, block.rows)
            raise RefusalError(
                "non_finite_prediction",
                f"The model has no finite prediction for "
                f"{study.sample.place(block.rows.start + where[2])} once "
                f"{grids[block.players][where[0]].name!r} is moved along its grid. Name the other "
                "features with `only`.",
            )
        yield block


def curve_result(
    options: CurveOptions, scale: Scale, curves: Sequence[Bulk], measured: str, *, ice: bool = False
) -> Result:
    """Each curve has a `feature`, a `mean` at each point, and the `shares` of the rows there."""
    study = scale.study
    spreads = {str(curve["feature"]): _spread(curve["mean"], curve["shares"]) for curve in curves}
    weighted = "weighted " * (study.options.sample_weight is not None)
    return Result(
        method=options.method,
        kind="curve",
        engine=study.engine_choice.name,
        engine_note=study.engine_choice.note,
        measured=f"{measured}, for {scale.wording}, over {study.rows:,} {weighted}rows. An "
        "importance is its curve's standard deviation over the rows.",
        scale=scale.name,
        row_count=study.rows,
        importances=[
            Importance(feature=name, mean=spreads[name])
            for name in sorted(spreads, key=lambda name: -spreads[name])
        ],
        bulk=Bulk.of(
            curves,
            rows=("row", study.sample.row_numbers if ice else None),
            outputs=("output", scale.outputs),
        ),
    )


def _spread(mean: Floats, shares: Floats) -> float:
    """Greenwell's flatness measure, with points weighted by their rows; averaged over outputs."""
    if not shares.any():
        return 0.0
    heights, weights = mean.reshape(shares.size, -1), shares.ravel() / shares.sum()
    heights = heights - heights[0]  # So that a flat curve gives exactly 0.
    return float(np.sqrt(weights @ np.square(heights - weights @ heights)).mean())
