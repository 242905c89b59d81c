"""The worker of `hingeon serve`: a process of its own, restarted if it dies, and never orphaned."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from hingeon.worker.logs import log
from hingeon.worker.settings import Settings


@contextmanager
def supervised_worker(settings: Settings) -> Iterator[None]:
    stopping = threading.Event()
    starting = threading.Lock()
    flags = ["--data-dir", str(settings.data_dir), "--workers", str(settings.workers), "--embedded"]

    def start() -> subprocess.Popen[bytes]:
        command = [sys.executable, "-Pm", "hingeon.service.cli", "worker", *flags]
        return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)

    def supervise() -> None:
        nonlocal worker
        while True:
            exit_code = worker.wait()
            if stopping.wait(0.5):
                return
            log.warning("restarting the worker", exit_code=exit_code)
            with starting, worker:
                if not stopping.is_set():
                    worker = start()

    worker = start()
    threading.Thread(target=supervise, daemon=True).start()
    try:
        yield
    finally:
        with starting:
            stopping.set()
        worker.terminate()
        try:
            worker.wait(settings.drain_seconds + 5)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            worker.kill()


def die_with_parent() -> None:
    """For the worker: its stdin closes when `hingeon serve` ends, even by `kill -9`."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
