"""A job as one self-contained HTML file.

`html_report` needs no store or HTTP. `stored_report` reads what it needs from a job store.
"""

from hingeon.service.report.page import html_report
from hingeon.service.report.stored import stored_report

__all__ = ["html_report", "stored_report"]
