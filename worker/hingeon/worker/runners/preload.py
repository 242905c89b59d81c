"""The fork server's own process: load the libraries and kernels once, then fork runners.

It reads numbers from the worker. Zero, with a socket attached, asks for a runner and is answered
by its pid. A pid asks for that runner's end and is answered by its exit code.
"""

import ctypes
import gc
import hashlib
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

import hingeon.core
from hingeon.worker.runners import family
from hingeon.worker.runners.forkserver import NUMBER

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def build(versions: dict[str, str]) -> int:
    """Names the code that makes plans and shard outputs, whatever its version number says."""
    digest = hashlib.sha256(repr(versions).encode())
    for source in sorted(Path(hingeon.core.__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return int.from_bytes(digest.digest()[:7])


def main(worker: socket.socket, *, warm: bool) -> None:
    gc.disable()  # Loading makes millions of objects, and hardly any garbage.
    from hingeon.core.warm import one_thread, warm_up
    from hingeon.worker.runners import child

    if warm:
        warm_up()
    one_thread()
    gc.freeze()  # A collection in a runner would otherwise copy every page that it shares.
    gc.enable()
    family.adopt_orphans()
    try:
        worker.sendall(NUMBER.pack(build(child.versions())))
        while (asked := socket.recv_fds(worker, NUMBER.size, 1))[0]:
            (pid,), attached = NUMBER.unpack(asked[0]), asked[1]
            if pid:
                os.kill(pid, signal.SIGKILL)
                answer = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            elif answer := os.fork():
                os.close(attached[0])
            else:
                worker.close()
                _be_runner(child.serve, attached[0])
            worker.sendall(NUMBER.pack(answer))
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)  # The worker is gone, so all its runners go.


def _be_runner(serve: Callable[[Connection], None], descriptor: int) -> NoReturn:
    try:
        # Libraries print what they choke on, and a core file holds the whole table.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        family.die_with_parent()
        if sys.platform == "linux":
            libc = ctypes.CDLL(None)
            # A block's arrays then reuse the last one's memory, and do not fault in their own.
            libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
            libc.mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)
            with suppress(OSError):  # When the machine runs out of memory, runners go first.
                Path("/proc/self/oom_score_adj").write_text("1000")
        serve(Connection(descriptor))
    finally:
        os._exit(1)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), warm="warm" in sys.argv)
