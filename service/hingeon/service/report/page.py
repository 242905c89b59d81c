"""The whole report."""

from collections.abc import Iterable

from jinja2 import Environment, PackageLoader

from hingeon.core.bulk import Bulk
from hingeon.service.views import Body

_TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=True)


def html_report(job: Body, bulks: Iterable[Bulk | None]) -> str:
    """A final job's body, and the bulk of each of its results in order, as an HTML document."""
    sections = list(zip(job["results"], bulks, strict=True))
    return _TEMPLATES.get_template("report.html").render(job=job, sections=sections)
