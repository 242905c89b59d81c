"""How runners hang on their fork server, and how one becomes two. Only Linux has the means.

A runner that has taken long to load a job is cloned for the worker's free slots. The clones then
share its model and its table, where each would have loaded its own. They would also share
the position in any open file, so no table keeps one open between reads.
"""

import ctypes
import os
import signal
import sys
import time
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle

POSSIBLE = sys.platform == "linux"
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def adopt_orphans() -> None:
    """For the fork server, which must be a clone's parent to end it and learn its exit code."""
    _set(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    _set(_PR_SET_PDEATHSIG, signal.SIGKILL)


def clone(worker: Connection) -> None:
    """Return in two processes. In the new one, `worker` is the socket that the worker now sends."""
    line = recv_handle(worker)
    if between := os.fork():
        os.waitpid(between, 0)
    else:
        os.dup2(line, worker.fileno())
        between = os.getpid()
        if os.fork():
            os._exit(0)
        while os.getppid() == between:
            time.sleep(0.0005)
        die_with_parent()
    os.close(line)


def _set(option: int, value: int) -> None:
    if POSSIBLE:
        ctypes.CDLL(None).prctl(option, value)
