"""What the routes share."""

from collections.abc import Callable, Sequence
from typing import Annotated

from fastapi import Depends, Query, Request

from hingeon.service.intake import Intake
from hingeon.service.metrics import Metrics
from hingeon.service.responses import Json
from hingeon.service.views import Body
from hingeon.service.waiting import Waiter
from hingeon.worker.broker import Broker
from hingeon.worker.settings import Settings
from hingeon.worker.store.blobs import Blobs
from hingeon.worker.store.database import Database, Row


class Backend:
    """The app's collaborators."""

    def __init__(self, settings: Settings, db: Database, blobs: Blobs, broker: Broker) -> None:
        self.settings = settings
        self.db = db
        self.blobs = blobs
        self.broker = broker
        self.intake = Intake(settings, db, blobs)
        self.waiter = Waiter(db)
        self.metrics = Metrics(db)


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


async def _owner(request: Request) -> str:
    owner: str = request.scope["owner"]
    return owner


Served = Annotated[Backend, Depends(_backend)]
Owner = Annotated[str, Depends(_owner)]
Cursor = Annotated[
    str | None, Query(pattern="^[a-z0-9_]{1,64}$", description="The previous page's `next`.")
]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items to return.")]


def page(rows: Sequence[Row], limit: int, view: Callable[[Row], Body], cursor: str) -> Json:
    """`rows` has one more than `limit` if there is a next page. `cursor` names their sort key."""
    following = getattr(rows[limit - 1], cursor) if len(rows) > limit else None
    return Json({"items": [view(row) for row in rows[:limit]], "next": following})
