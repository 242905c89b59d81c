"""One JSON object a line on stderr, or readable lines where that is a terminal."""

import logging
import sys
import traceback

import structlog
from structlog.stdlib import ProcessorFormatter
from structlog.typing import EventDict, Processor

log = structlog.stdlib.get_logger("hingeon")


def trace(error: BaseException) -> list[str]:
    """Where an error came from, without its message, which may quote a user's data."""
    frames = traceback.extract_tb(error.__traceback__)
    return [*(f"{at.filename}:{at.lineno} {at.name}" for at in frames), type(error).__qualname__]


def _trace_only(_logger: object, _level: str, event: EventDict) -> EventDict:
    raised = event.pop("exc_info", None)
    error = raised[1] if isinstance(raised, tuple) else sys.exception()
    if raised and error:
        event["trace"] = trace(error)
    return event


def configure(level: str) -> None:
    """Send our own events, and the libraries' warnings, through one renderer."""
    steps: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        _trace_only,
    ]
    render: Processor = (
        structlog.dev.ConsoleRenderer()
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    # Through `logging`, which drops a line that a full disk refuses, and raises nothing.
    structlog.configure(
        processors=[*steps, ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(ProcessorFormatter(render, foreign_pre_chain=steps))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("hingeon").setLevel(level.upper())
    logging.captureWarnings(True)
    logging.raiseExceptions = False
