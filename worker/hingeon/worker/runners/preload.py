"""The fork server's own process: load the libraries and kernels once, then fork runners.

It reads numbers from the worker. FORK, with a socket attached, asks for a runner and is answered
by its pid. A pid asks for that runner's end and is answered by its exit code. WARM_UP is answered
by 0 until a child has compiled every kernel; they are then loaded here, for all later runners.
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
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

import hingeon.core
from hingeon.worker.runners import family
from hingeon.worker.runners.forkserver import FORK, NUMBER, WARM_UP

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_BEHIND_JOBS = 10  # As `nice` counts.


def build(versions: dict[str, str]) -> int:
    """Names the code that makes plans and shard outputs, whatever its version number says."""
    digest = hashlib.sha256(repr(versions).encode())
    for source in sorted(Path(hingeon.core.__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return int.from_bytes(digest.digest()[:7])


def main(worker: socket.socket, *, lasting: bool) -> None:
    gc.disable()  # Loading makes millions of objects, and hardly any garbage.
    from hingeon.core import warm
    from hingeon.core.engines import jit
    from hingeon.worker.runners import child

    def fork(live: Callable[[], None]) -> int:
        if pid := os.fork():
            return pid
        worker.close()
        _be_child(live)

    def compile_kernels() -> None:
        os.nice(_BEHIND_JOBS)
        warm.load_kernels()

    def warm_up() -> bool:
        nonlocal compiler
        ended, status = os.waitpid(compiler, os.WNOHANG) if compiler else (0, 0)
        if ended and os.WIFSIGNALED(status):  # Compiling here would hold up every runner.
            compiler = fork(compile_kernels)
        elif ended:
            warm.load_kernels()
            gc.freeze()
            return True
        return False

    warm.one_thread()
    jit.start()
    compiler = fork(compile_kernels) if lasting else None
    if lasting:
        warm.load_libraries()
        warm.one_thread()
    gc.freeze()  # A collection in a runner would otherwise copy every page that it shares.
    gc.enable()
    family.adopt_orphans()
    try:
        worker.sendall(NUMBER.pack(build(child.versions())))
        while (asked := socket.recv_fds(worker, NUMBER.size, 1))[0]:
            (number,), attached = NUMBER.unpack(asked[0]), asked[1]
            if number == FORK:
                with Connection(attached[0]) as line:
                    answer = fork(partial(child.serve, line))
            elif number == WARM_UP:
                answer = warm_up()
            else:
                os.kill(number, signal.SIGKILL)
                answer = os.waitstatus_to_exitcode(os.waitpid(number, 0)[1])
            worker.sendall(NUMBER.pack(answer))
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)  # The worker is gone, so all its runners go.


def _be_child(live: Callable[[], None]) -> NoReturn:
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
        live()
    finally:
        os._exit(1)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), lasting="lasting" in sys.argv)
