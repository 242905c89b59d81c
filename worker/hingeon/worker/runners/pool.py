"""Warm runners. They are the only cache of parsed uploads, so deletion must reach here."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hingeon.worker.logs import log
from hingeon.worker.runners.forkserver import ForkServer
from hingeon.worker.runners.runner import Runner
from hingeon.worker.settings import Settings

_MOST_SEEN = 500  # Uploads that one runner may open before it is retired.
_QUIET_SECONDS = 1.0


class Pool:
    """Idle runners are bounded in number, in age, and together by one runner's memory limit."""

    def __init__(self, settings: Settings, server: ForkServer) -> None:
        self._settings = settings
        self._server = server
        self._lock = threading.Lock()
        self._forking = threading.Lock()
        self._idle: list[Runner] = []  # The longest idle first.
        self._busy: set[Runner] = set()
        self._spare: Runner | None = None
        self._last_used = -math.inf
        self._readied: ForkServer | None = None

    @property
    def warm(self) -> bool:
        """Whether new runners start with every kernel loaded, and the first has rehearsed."""
        return self._readied is self._server

    def build(self) -> str:
        """Wait until runners can be made, and name their code."""
        with self._forking:
            if not self._server.alive:
                log.warning("restarting the fork server")
                self._server.close()
                self._server = ForkServer()
            return self._server.build()

    @contextmanager
    def runner(self, model: str, job_id: str, folders: set[str]) -> Iterator[Runner]:
        """Lend the runner that has most of this job in memory already."""
        runner = self._warmest(model, job_id, folders) or self._fork()
        with self._lock:
            runner.folders = folders
            runner.seen |= folders
            self._busy.add(runner)
        try:
            yield runner
        finally:
            runner.job_id = job_id
            runner.idle_since = self._last_used = time.monotonic()
            reusable = runner.model and runner.alive and len(runner.seen) < _MOST_SEEN
            with self._lock:
                self._busy.remove(runner)
                if reusable:
                    self._idle.append(runner)
                crowded = self._idle[: -(2 * self._settings.workers + 2)]
            if not reusable:
                runner.kill()
            if crowded:
                self.evict(crowded.__contains__)

    def clone(self, runner: Runner, job_id: str, most: int) -> None:
        """Have up to `most` more runners ready for a job, as far as slots are free."""
        with self._lock:
            ready = sum(each.model == runner.model for each in self._idle)
            wanted = min(most, self._settings.workers - len(self._busy)) - ready
        for _ in range(wanted):
            if not (twin := runner.clone()):
                return
            log.debug("runner cloned")
            twin.job_id = job_id
            with self._lock:
                self._idle.append(twin)

    def in_use(self, folder: str) -> bool:
        with self._lock:
            return any(folder in runner.folders for runner in (*self._idle, *self._busy))

    def seen(self) -> set[str]:
        """Every upload that a runner may still hold in memory."""
        with self._lock:
            return {folder for runner in (*self._idle, *self._busy) for folder in runner.seen}

    def evict(self, unwanted: Callable[[Runner], bool]) -> None:
        """Kill the idle runners that are `unwanted`, asking of the latest used first."""
        with self._lock:
            doomed = [runner for runner in reversed(self._idle) if unwanted(runner)]
            self._idle = [runner for runner in self._idle if runner not in doomed]
        for runner in doomed:
            runner.kill()

    def tend(self) -> None:
        """Hold idle runners to their bounds, and fork a spare for the next new model."""
        oldest = time.monotonic() - self._settings.idle_runner_seconds
        held = 0

        def surplus(runner: Runner) -> bool:
            nonlocal held
            held += runner.memory()
            too_large = held > self._settings.max_memory_bytes
            return too_large or runner.idle_since < oldest or not runner.alive

        self.evict(surplus)
        self.build()
        cold, server = not self.warm, self._server
        if not (server.warm or server.warm_up()):
            return
        spare = self._fork()
        quiet = not self._busy and time.monotonic() > self._last_used + _QUIET_SECONDS
        if quiet and not spare.rehearsed:
            spare.rehearse()
        with self._lock:
            self._spare, self._readied = spare, server
        if cold:
            log.info("worker ready", slots=self._settings.workers)

    def close(self) -> None:
        self.evict(lambda _: True)
        if self._spare:
            self._spare.kill()
        self._server.close()

    def _warmest(self, model: str, job_id: str, folders: set[str]) -> Runner | None:
        with self._lock:
            suitable = [each for each in reversed(self._idle) if each.model == model and each.alive]
            if not suitable:
                return None
            runner = max(
                suitable, key=lambda each: (each.job_id == job_id, each.folders == folders)
            )
            self._idle.remove(runner)
            self._busy.add(runner)
            return runner

    def _fork(self) -> Runner:
        """The spare if there is one, else a new runner."""
        with self._lock:
            spare, self._spare = self._spare, None
        if spare and spare.alive:
            return spare
        if spare:
            spare.kill()
        self.build()
        return Runner(self._server, self._settings.max_memory_bytes, *self._server.fork())
