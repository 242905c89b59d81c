"""Inside a runner: answer the worker's calls, keeping what the next call may use again."""

import json
import math
import os
import signal
import time
from functools import cache, lru_cache
from importlib import metadata
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from hingeon.core.audit import Audit, Plan
from hingeon.core.data import open_table
from hingeon.core.data.table import Table
from hingeon.core.engines.selection import part_for
from hingeon.core.engines.trees.operators import OPERATORS as TREE_OPERATORS
from hingeon.core.errors import RefusalError
from hingeon.core.model.model import Model, load_model
from hingeon.core.request import Request
from hingeon.core.results import Failure, Outcome
from hingeon.core.warm import load_kernels
from hingeon.worker import chunks
from hingeon.worker.logs import trace
from hingeon.worker.packing import pack_arrays, unpack_arrays
from hingeon.worker.runners import family
from hingeon.worker.runners.protocol import Chunk, Finished, Planned, Tag, Work

Reply = tuple[Tag, bytes]

_NOT_IN_SUMMARY: Any = {
    "error": True,
    "results": {"__all__": {"importances": {"__all__": {"repeats"}}}},
}
_PROGRESS_SECONDS = 0.1
_NEVER_SHARDED, _ALWAYS_SHARDED = 0.05, 1.0  # CPU seconds.
_SECONDS_A_VALUE = 5e-8
_WORTH_CLONING = 0.15  # CPU seconds of loading.
_ROOM_MEGABYTES = 48


@cache
def versions() -> dict[str, str]:
    """The packages that decide the numbers."""
    names = ("hingeon", "numba", "numpy", "onnx", "onnxruntime", "pyarrow", "scikit-learn", "scipy")
    optional = ["jax"] if find_spec("jax") else []
    return {name: metadata.version(name) for name in (*names, *optional)}


def serve(worker: Connection) -> None:
    """Answer calls until the worker hangs up."""
    bench = Bench(worker)
    while True:
        name, arguments = worker.recv()
        try:
            tag, body = getattr(bench, name)(*arguments)
        except RefusalError as refusal:
            tag, body = Tag.REFUSED, to_json(Failure(code=refusal.code, detail=refusal.detail))
        except MemoryError:
            tag, body = Tag.OUT_OF_MEMORY, b""
        except Exception as error:
            tag, body = Tag.BUG, json.dumps(trace(error)).encode()
        worker.send_bytes(tag + body)
        bench.look_ahead()


class Bench:
    """One model for life, and the table and audit that it last worked on."""

    def __init__(self, worker: Connection) -> None:
        self._worker = worker
        self._reported = 0.0
        self._model: Model | None = None
        self._awaits_job = False
        self._rehearsing = 0.0
        """The CPU seconds that were not spent on loading."""
        self._has_worked = False
        """A method may start threads, which a clone would lack."""
        self._table: tuple[tuple[Path, str | None], Table] | None = None
        self._audit: tuple[str, Audit] | None = None
        self._plan = lru_cache(maxsize=1)(Plan.model_validate_json)

    def rehearse(self) -> Reply:
        """While nobody waits, take the page faults that would double a short job's time: those of
        the memory that is shared with the fork server, and those of some room to work in."""
        load_kernels()
        _ = [b"." * 2**20 for _ in range(_ROOM_MEGABYTES)]
        self._rehearsing = time.process_time()
        return Tag.OUTPUT, b""

    def describe(self, work: Work) -> Reply:
        if work.model_id.startswith("dataset"):
            return Tag.OUTPUT, to_json(_open(work, work.model_id).describe())
        description = self._the_model(work).describe()
        self._awaits_job = work.dataset_id is None
        return Tag.OUTPUT, to_json(description)

    def look_ahead(self) -> None:
        """After a model's upload, parse its trees while the caller sends the data and the job."""
        if self._awaits_job and self._model:
            self._awaits_job = False
            for node in self._model.graph.nodes:
                if node.op_type in TREE_OPERATORS:
                    part_for(self._model, node)

    def load(self, work: Work) -> Reply:
        """Get ready for a job's shards. Planning is what reads the table and builds the engine."""
        self._the_audit(work).plan()
        return Tag.OUTPUT, b""

    def prepare(self, work: Work) -> Reply:
        # The timer's signal kills this process, as nothing else interrupts onnxruntime.
        began, looping = time.process_time(), "Loop" in self._the_model(work).operators
        signal.setitimer(signal.ITIMER_PROF, work.loop_seconds if looping else 0)
        try:
            audit = self._the_audit(work)
            plan = audit.plan()
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        slow = time.process_time() - self._rehearsing > _WORTH_CLONING
        cloning = slow and family.POSSIBLE and not self._has_worked
        # A new runner would take as long to get ready, and outputs would pass through the store.
        handing_out = min(time.process_time() - began, _WORTH_CLONING if cloning else math.inf)
        handing_out += sum(shard.piece.values for shard in plan.shards) * _SECONDS_A_VALUE
        if plan.seconds < min(_NEVER_SHARDED + handing_out, _ALWAYS_SHARDED):
            return self._finished(plan, audit.complete(plan, self._report))
        planned = Planned(
            plan=plan.model_dump_json(),
            summary=_summary(plan, wiring=plan.wiring, estimate=plan.estimate),
            shards=[(shard.method, shard.piece.seconds) for shard in plan.shards],
            worth_cloning=cloning,
        )
        return Tag.PLANNED, to_json(planned)

    def clone(self) -> Reply:
        """Both answer, each with its pid and on its own line."""
        family.clone(self._worker)
        return Tag.OUTPUT, b"%d" % os.getpid()

    def shard(self, work: Work, index: int) -> Reply:
        self._has_worked = True
        arrays = self._the_audit(work).run(self._plan(work.plan), index, self._report)
        return Tag.OUTPUT, pack_arrays(arrays)

    def finish(self, work: Work, outputs: list[bytes | Failure]) -> Reply:
        plan = self._plan(work.plan)
        arrays = [each if isinstance(each, Failure) else unpack_arrays(each) for each in outputs]
        return self._finished(plan, self._the_audit(work).finish(plan, arrays))

    def _finished(self, plan: Plan, outcome: Outcome) -> Reply:
        self._has_worked = True
        for position, result in enumerate(outcome.results):
            for number, body in enumerate(chunks.pack(result.bulk) if result.bulk else ()):
                self._worker.send_bytes(Chunk(position, number, body).encode())
        finished = Finished(
            summary=_summary(plan, **outcome.model_dump(exclude=_NOT_IN_SUMMARY)),
            results=[result.model_dump_json() for result in outcome.results],
            engines=sorted({result.engine for result in outcome.results if result.engine}),
            error=outcome.error,
        )
        return Tag.FINISHED, to_json(finished)

    def _the_model(self, work: Work) -> Model:
        self._model = self._model or _load(work, work.model_id)
        return self._model

    def _the_audit(self, work: Work) -> Audit:
        if self._audit and self._audit[0] == work.job_id:
            return self._audit[1]
        self._audit = None  # Free the last job's arrays before this one's are made.
        request = Request.model_validate_json(work.request)
        source = (work.uploads[str(work.dataset_id)].path, request.encoding)
        if not self._table or self._table[0] != source:
            self._table = None
            self._table = source, _open(work, str(work.dataset_id), request.encoding)
        further = {
            id_: _load(work, id_) if id_.startswith("model") else _open(work, id_, request.encoding)
            for id_ in request.uploads()
        }
        audit = Audit(self._the_model(work), self._table[1], request, work.limits, further)
        self._audit = work.job_id, audit
        return audit

    def _report(self, share: float) -> None:
        if time.monotonic() - self._reported > _PROGRESS_SECONDS:
            self._reported = time.monotonic()
            self._worker.send_bytes(Tag.PROGRESS + b"%f" % share)


def _load(work: Work, id_: str) -> Model:
    return load_model(work.uploads[id_].path, work.uploads[id_].parts)


def _open(work: Work, id_: str, encoding: str | None = None) -> Table:
    return open_table(work.uploads[id_].path, limits=work.limits, encoding=encoding, lasting=True)


def _summary(plan: Plan, **fields: object) -> str:
    return to_json({**fields, "scoring": plan.scoring, "versions": versions()}).decode()
