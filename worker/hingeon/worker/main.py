"""The worker's process: Celery's thread pool around a `Worker`."""

import gc
import os
import signal
import warnings

from celery import signals
from celery.exceptions import SecurityWarning
from celery.worker import state

from hingeon.worker.broker import TASK, Broker
from hingeon.worker.logs import log
from hingeon.worker.runners.forkserver import ForkServer
from hingeon.worker.runners.pool import Pool
from hingeon.worker.settings import Settings
from hingeon.worker.store.blobs import open_blobs
from hingeon.worker.store.database import Database
from hingeon.worker.upkeep import upkeep
from hingeon.worker.worker import Worker


def run_worker(settings: Settings, server: ForkServer) -> None:
    """Work until SIGTERM or Ctrl-C, then drain. A second signal cuts the drain short."""
    db = Database(settings, flush=False)
    db.migrate()
    broker = Broker(settings)
    worker = Worker(settings, db, open_blobs(settings), Pool(settings, server), broker.wake)

    @broker.celery.task(name=TASK, shared=False)  # type: ignore[untyped-decorator]
    def work() -> None:
        worker.work()

    def stop(*_: object) -> None:
        worker.drain(0 if worker.draining else settings.drain_seconds)
        state.should_stop = os.EX_OK

    class Consumer(broker.celery.Worker):  # type: ignore[name-defined, misc]
        def install_platform_tweaks(self, _: object) -> None:
            """Celery's own handlers print among the logs, and restart the process on SIGHUP."""
            signal.signal(signal.SIGTERM, stop)
            signal.signal(signal.SIGINT, stop)

    signals.setup_logging.connect(lambda **_: None, weak=False)  # Celery then leaves ours alone.
    warnings.simplefilter("ignore", SecurityWarning)  # About running as root, at every start.
    consumer = Consumer(
        pool="threads",
        concurrency=settings.workers,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    log.info("worker loading; jobs are slower while a first start compiles the kernels")
    gc.freeze()  # Keeps later collections short.
    worker.pool.tend()
    with upkeep(worker, broker.trim):
        consumer.start()
    log.info("worker stopped")
