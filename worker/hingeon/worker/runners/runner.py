"""The worker's handle on one runner: call it, watch it, kill it."""

import json
import signal
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle

import psutil

from hingeon.core.errors import RefusalError
from hingeon.core.results import Failure
from hingeon.worker.logs import log
from hingeon.worker.runners.forkserver import ForkServer, new_line
from hingeon.worker.runners.protocol import Chunk, Finished, Planned, Tag

_WATCH_SECONDS = 0.05
_CLONING_SECONDS = 10


class Listener:
    """Hears of a call while it runs. Whatever it raises kills the runner."""

    def watch(self, progress: float) -> None:
        """Called many times a second."""

    def keep(self, chunk: Chunk) -> None:
        """Called with each part of a result's bulk."""


class CrashError(RefusalError):
    """The runner died, and another might not."""


class OutOfMemoryError(RefusalError):
    """The runner was killed for its size."""


class Runner:
    """A child process that serves one stored model, and so one owner, for its whole life."""

    def __init__(self, server: ForkServer, most_bytes: int, pid: int, line: Connection) -> None:
        self._server = server
        self._most_bytes = most_bytes
        self._line = line
        self._process = psutil.Process(pid)
        self.model: str | None = None
        """The folder of the model that it has loaded."""
        self.job_id: str | None = None
        self.folders: set[str] = set()
        """The uploads of its latest job."""
        self.seen: set[str] = set()
        """Every upload that it has opened."""
        self.idle_since = time.monotonic()
        self.rehearsed = False

    @property
    def alive(self) -> bool:
        """For a runner between calls, which has nothing to say unless it hangs up."""
        return not self._line.closed and not self._line.poll()

    def memory(self) -> int:
        """Resident bytes, without mapped files. Address space that is only reserved is free."""
        try:
            usage = self._process.memory_info()
        except psutil.Error:
            return 0
        return int(usage.rss - getattr(usage, "shared", 0))

    def call(self, listener: Listener, name: str, *arguments: object) -> bytes | Planned | Finished:
        """Run a method of `child.Bench`. Raises `RefusalError` if that gives no answer."""
        try:
            self._line.send((name, arguments))
            tag, body = self._reply(listener)
        except (EOFError, OSError):
            raise _crash(self.kill()) from None
        except BaseException:
            self.kill()
            raise
        match tag:
            case Tag.PLANNED:
                return Planned.model_validate_json(body)
            case Tag.FINISHED:
                return Finished.model_validate_json(body)
            case Tag.REFUSED:
                raise RefusalError(**dict(Failure.model_validate_json(body)))
            case Tag.OUTPUT:
                return body
        self.kill()
        if tag is Tag.OUT_OF_MEMORY:
            raise OutOfMemoryError(
                "memory_exceeded",
                f"The job needs more memory than its limit of {self._most_bytes:,} bytes, or than "
                "the machine has. Lower `max_rows`, or have HINGEON_MAX_MEMORY_BYTES raised.",
            )
        log.error("runner failed", trace=json.loads(body))
        raise RefusalError(
            "internal_error", "Hingeon met a fault of its own. The worker's log shows where."
        )

    def rehearse(self) -> None:
        """For a spare. If this kills it, the pool finds that out as for any other death."""
        self.rehearsed = True
        with suppress(RefusalError):
            self.call(Listener(), "rehearse")

    def clone(self) -> "Runner | None":
        """Another with all that this one has loaded. A failure kills this one."""
        line, theirs = new_line()
        with suppress(EOFError, OSError, ValueError, psutil.Error):
            with theirs:
                self._line.send(("clone", ()))
                send_handle(self._line, theirs.fileno(), self._process.pid)
            _, pid = _said_pid(self._line), _said_pid(line)
            if self._server.has_child(pid):
                twin = Runner(self._server, self._most_bytes, pid, line)
                twin.model, twin.folders, twin.seen = self.model, self.folders, set(self.seen)
                return twin
        line.close()
        self.kill()
        return None

    def kill(self) -> int | None:
        """Returns the exit code, if that can still be known."""
        if not self._line.closed:
            self._line.close()
            with suppress(OSError):
                return self._server.end(self._process.pid)
        return None

    def _reply(self, listener: Listener) -> tuple[Tag, bytes]:
        progress = 0.0
        while True:
            message = self._line.recv_bytes() if self._line.poll(_WATCH_SECONDS) else None
            if self.memory() > self._most_bytes:
                return Tag.OUT_OF_MEMORY, b""
            if message:
                tag, body = Tag(message[:1]), message[1:]
                if tag is Tag.PROGRESS:
                    progress = float(body)
                elif tag is Tag.CHUNK:
                    listener.keep(Chunk.decode(body))
                else:
                    return tag, body
            listener.watch(progress)


def _said_pid(line: Connection) -> int:
    if not line.poll(_CLONING_SECONDS):
        raise TimeoutError
    return int(line.recv_bytes().removeprefix(Tag.OUTPUT))


def _crash(exit_code: int | None) -> RefusalError:
    if exit_code == -signal.SIGPROF:
        return RefusalError(
            "endless_loop",
            "The model has a Loop, and a trial on a few rows did not end. If it is only slow, "
            "have HINGEON_MAX_LOOP_SECONDS raised.",
        )
    cause = signal.strsignal(-exit_code) if exit_code and exit_code < 0 else "no reason given"
    advice = (
        "The machine may have run out of memory: try a lower `max_rows`."
        if exit_code == -signal.SIGKILL
        else "Check that the model runs in onnxruntime on this data."
    )
    return CrashError(
        "runner_crashed", f"The process that runs the model kept dying ({cause}). {advice}"
    )
