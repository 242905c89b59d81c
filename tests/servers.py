"""Real Hingeon processes on loopback, for the tests and the benchmarks."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

HINGEON = [sys.executable, "-m", "hingeon.service.cli"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def until(condition, seconds=60, every=0.02):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still false after {seconds} s: {condition}")
        time.sleep(every)
    return value


def environment(settings=None):
    """This process's environment, without any settings or credentials of the developer's own."""
    foreign = ("HINGEON_", "AWS_", "PG")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    return kept | {name: str(value) for name, value in (settings or {}).items()}


class Daemon:
    """A process that can be killed and started again, with its output in one log file."""

    def __init__(self, command, log, env=None, stop_with=signal.SIGTERM, **options):
        self.command = [str(word) for word in command]
        self.log = Path(log)
        self.options = {"env": environment(env), **options}
        self.stop_with = stop_with
        self.process = None

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.options
            )
        return self

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(self.stop_with)
        try:
            self.process.wait(30)
        finally:
            self.kill()

    def until(self, condition, seconds=300):
        """Wait for `condition`, and show the log if the process dies first."""

        def met():
            assert self.process.poll() is None, self.log.read_text()
            return condition()

        return until(met, seconds, every=0.05)

    __enter__ = start

    def __exit__(self, *error):
        self.stop()


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, verify=False).is_success
    return False


@dataclass
class Service:
    url: str
    daemon: Daemon
    data_dir: Path

    @property
    def process(self):
        return self.daemon.process

    def wait_until_ready(self):
        self.daemon.until(lambda: answers(f"{self.url}/readyz"))

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)


@contextmanager
def serve(workers=2, env=None, data_dir=None, probe="readyz"):
    """Run `hingeon serve` on a free port, and yield its `Service` once `probe` answers.

    `env` adds variables, such as {"HINGEON_MAX_COLUMNS": 5}.
    """
    with TemporaryDirectory(prefix="hingeon-") as scratch:
        data_dir, port = Path(data_dir or Path(scratch, "data")), free_port()
        flags = ["--port", port, "--data-dir", data_dir, "--workers", workers]
        with Daemon([*HINGEON, "serve", *flags], Path(scratch, "serve.log"), env) as daemon:
            service = Service(f"http://127.0.0.1:{port}", daemon, data_dir)
            daemon.until(lambda: answers(f"{service.url}/{probe}"))
            yield service
