"""A job as one self-contained HTML file, and a result as one SVG file.

`html_report` and `svg_result` need no store or HTTP. `stored_report` reads from a job store.
"""

from hingeon.service.report.page import POLICY, STYLE_HASH, html_report, svg_result
from hingeon.service.report.stored import stored_report

__all__ = ["POLICY", "STYLE_HASH", "html_report", "stored_report", "svg_result"]
