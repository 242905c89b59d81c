"""What the core raises when it will not give a number."""

from collections.abc import Iterable


class RefusalError(ValueError):
    """The model, the data or the request is at fault.

    `code` is stable, for programs. `detail` names the cause and the fix, and is safe to show to
    the caller: it never holds a path or a traceback.
    """

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


def listing(items: Iterable[object], most: int = 12) -> str:
    """Quote items for a message, cutting a long list short."""
    quoted = [repr(item) for item in items]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
