"""Faults of the service's own servers, as opposed to faults of a request."""

from typing import Literal


class UnavailableError(Exception):
    """A server or disk did not do its part. Trying again later is safe.

    The message is for the operator's log. Callers are told only which `part` it was.
    """

    def __init__(self, part: Literal["database", "storage", "broker"], cause: object) -> None:
        super().__init__(f"The {part} is unavailable: {cause}")
        self.part = part
