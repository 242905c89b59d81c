"""The whole report, and one result by itself."""

import hashlib
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable
from importlib.resources import files
from itertools import chain
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hingeon.core.arrays import Array
from hingeon.core.bulk import Bulk
from hingeon.service.phrases import task_is_unknown
from hingeon.service.report import charts, text, wording
from hingeon.service.report.canvas import Canvas, Figure
from hingeon.service.report.charts import images, rankings
from hingeon.service.report.colours import MUTED, PAPER
from hingeon.service.views import Body

_STYLE = (files(__package__) / "templates" / "report.css").read_text("utf-8")
STYLE_HASH = f"'sha256-{b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()}'"
POLICY = (
    f"default-src 'none'; style-src {STYLE_HASH}; img-src data:; base-uri 'none'; "
    "form-action 'none'"
)
"""The Content-Security-Policy. The report repeats it inside, so that it holds on disk too."""

_MARGIN = 24
_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=lambda value: value if isinstance(value, Markup) else text.visible(value),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {
    "wording": wording,
    "counted": text.counted,
    "task_is_unknown": task_is_unknown,
}
_TEMPLATES.filters |= {"number": text.number}
_REPORT = _TEMPLATES.get_template("report.html")


class Section(NamedTuple):
    result: Body
    figures: list[Figure]
    layout: Array | None
    """For pixels: the importances in the image's shape."""


def html_report(job: Body, bulks: Iterable[Bulk | None]) -> str:
    """A job's body, and the bulk of each of its results in order, as an HTML document."""
    sections = [
        Section(result, [], None)
        if result["error"]
        else Section(
            result,
            list(charts.figures(result, bulk, job["wiring"])),
            images.layout(result, bulk, job["wiring"]),
        )
        for result, bulk in zip(job["results"], bulks, strict=True)
    ]
    return _REPORT.render(
        job=job,
        sections=sections,
        comparisons=_comparisons(sections),
        policy=POLICY,
        style=Markup(_STYLE),
    )


def svg_result(result: Body, bulk: Bulk | None, wiring: Body, page: slice | None = None) -> str:
    """All of a result's charts, with their captions. `bulk` is cut to any `page` already."""
    title = ", ".join(filter(None, [result["method"], result["scoring"]]))
    body = Canvas()
    body.paragraph(title, 18, font_weight=600)
    body.paragraph(result["measured"] or "", fill=MUTED)
    for figure in charts.figures(result, bulk, wiring, page):
        body.height += 20
        body.paragraph(figure.title, 14, font_weight=600)
        body.height += 4
        body.append(figure.canvas)
        body.height += 6
        body.paragraph(figure.caption, fill=MUTED)
    sheet = Canvas()
    sheet.mark("rect", x=-_MARGIN, y=-_MARGIN, width="100%", height="100%", fill=PAPER)
    sheet.append(body)
    return f"{sheet.svg(title, _MARGIN)}\n"


def _comparisons(sections: list[Section]) -> list[Figure]:
    results = {n: each.result for n, each in enumerate(sections) if each.result["importances"]}
    layouts = {n: each.layout for n, each in enumerate(sections) if each.layout is not None}
    if len(layouts) > 1:
        return [images.side_by_side(results, layouts)]
    names = {n: {each["feature"] for each in it["importances"]} for n, it in results.items()}
    mentions = Counter(chain.from_iterable(names.values()))
    related = {n: results[n] for n in names if any(mentions[name] > 1 for name in names[n])}
    return list(rankings.side_by_side(related)) if related else []
