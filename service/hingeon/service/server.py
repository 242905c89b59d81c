"""The API's process."""

import gc
import socket
from types import FrameType

import uvicorn

from hingeon.service.app import create_app
from hingeon.service.routes.common import Backend
from hingeon.worker.broker import Broker
from hingeon.worker.logs import log
from hingeon.worker.settings import Settings
from hingeon.worker.store.blobs import open_blobs
from hingeon.worker.store.database import Database


def run_api(settings: Settings, db: Database, listener: socket.socket) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the requests in hand."""
    backend = Backend(settings, db, open_blobs(settings), Broker(settings))

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            backend.waiter.closing = True
            self.force_exit, self.should_exit = self.should_exit, True

    config = uvicorn.Config(
        create_app(backend),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=75,  # Longer than clients and load balancers keep a connection.
        timeout_graceful_shutdown=round(settings.drain_seconds) or 1,
    )
    host, port = listener.getsockname()[:2]
    log.info("listening", url=f"http://{f'[{host}]' if ':' in host else host}:{port}")
    gc.freeze()  # A full collection over all that is imported would stall every request for 0.2 s.
    Server(config).run([listener])
