"""The worker's handle on the process that forks its runners.

`multiprocessing` has a fork server too, but that one inherits the worker's environment, and with it
the passwords of the database, the broker and the bucket.
"""

import os
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

import psutil

NUMBER = struct.Struct("q")
FORK, WARM_UP = 0, -1
_BUFFER_BYTES = 4 * 2**20

_INHERITED = (
    *("PATH", "HOME", "TMPDIR", "XDG_CACHE_HOME", "LANG", "LC_ALL", "TZ"),
    *("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME"),
    *("NUMBA_CACHE_DIR", "OPENBLAS_CORETYPE"),
)
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def new_line() -> tuple[Connection, socket.socket]:
    """The worker's end, and the one to give to a runner."""
    ours, theirs = socket.socketpair()
    for end in (ours, theirs):  # A runner then makes its next chunk while one is stored.
        with suppress(OSError):  # Linux caps the size, where others refuse it.
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
    return Connection(ours.detach()), theirs


class ForkServer:
    """Starts loading at once. Its methods raise `ConnectionError` if it has died.

    Until it is `warm`, each runner loads or compiles the kernels that it needs. That is quicker for
    a single job, so only a `lasting` one ever warms up.
    """

    def __init__(self, *, lasting: bool = True) -> None:
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment |= dict.fromkeys((*_ONE_THREAD, "ORT_DISABLE_TELEMETRY"), "1")
        environment["JE_ARROW_MALLOC_CONF"] = "background_thread:false"  # No thread at a fork.
        environment["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # A rehearsal readies its pages.
        command = [sys.executable, "-Pm", f"{__package__}.preload"]
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [*command, str(theirs.fileno()), *["lasting"] * lasting],
                env=environment,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the worker, which drains first.
            )
        self.warm = False
        self._lock = threading.Lock()
        self._build: str | None = None

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def build(self) -> str:
        """Wait until runners can be forked, and name the code that was loaded."""
        with self._lock:
            self._build = self._build or f"{self._answer():x}"
            return self._build

    def warm_up(self) -> bool:
        """Have the kernels loaded, if they are all compiled by now."""
        self.warm = self.warm or bool(self._ask(WARM_UP))
        return self.warm

    def fork(self) -> tuple[int, Connection]:
        """A new runner's pid, and the line to it."""
        line, theirs = new_line()
        with theirs:
            return self._ask(FORK, [theirs.fileno()]), line

    def has_child(self, pid: int) -> bool:
        return psutil.Process(pid).ppid() == self._process.pid

    def end(self, pid: int) -> int:
        """Kill a runner, and return its exit code. Until then its pid cannot be reused."""
        return self._ask(pid)

    def close(self) -> None:
        if self._build is None:
            self._process.kill()  # It is still loading, and would not see the socket close.
        self._socket.close()
        self._process.wait()

    def _ask(self, number: int, descriptors: Sequence[int] = ()) -> int:
        self.build()
        with self._lock:
            socket.send_fds(self._socket, [NUMBER.pack(number)], descriptors)
            return self._answer()

    def _answer(self) -> int:
        if answer := self._socket.recv(NUMBER.size, socket.MSG_WAITALL):
            return int(NUMBER.unpack(answer)[0])
        raise ConnectionError("The fork server has died.")
