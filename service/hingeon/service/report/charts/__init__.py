"""Which charts a result gets. That follows its kind and its arrays, and never its method's name."""

from collections.abc import Iterator

from hingeon.core.bulk import Bulk
from hingeon.service.report.canvas import Figure, spread
from hingeon.service.report.charts import curves, images, rankings, rows, tokens
from hingeon.service.views import Body

_MOST_ROWS = 400


def figures(
    result: Body, bulk: Bulk | None, wiring: Body, page: slice | None = None
) -> Iterator[Figure]:
    """With a `page`, only its features are drawn, or only the rows or curves that `bulk` holds."""
    if bulk and "rows" in bulk and len(bulk["rows"]) > _MOST_ROWS:
        bulk = bulk.take(spread(len(bulk["rows"]), _MOST_ROWS))
    layout, local = images.layout(result, bulk, wiring), result["kind"] == "local"
    if bulk and local and len(bulk["rows"]):
        if layout is not None:
            yield images.of_rows(result, bulk)
        elif "shape" in bulk:
            yield tokens.shaded(result, bulk)
        else:
            yield from rows.figures(result, bulk, wiring["groups"])
    elif bulk and bulk.curves:
        yield from curves.figures(result, bulk)
    if page and bulk:
        return
    if layout is not None and not page:
        yield images.of_importances(result, layout)
    if result["importances"][page or slice(None)] and not (local and layout is not None):
        yield rankings.bars(result, page or slice(None))
    if result["strongest_pairs"]:
        yield rankings.pairs(result["strongest_pairs"])
