"""An audit on this machine: the service's own worker and runners, with threads for a broker."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from pydantic_core import from_json

from hingeon.client.progress import Show
from hingeon.client.uploads import model_upload
from hingeon.service import views
from hingeon.service.access import LOCAL_OWNER
from hingeon.service.cli.outputs import Outputs
from hingeon.service.cli.setup import configured
from hingeon.service.intake import Intake
from hingeon.service.schemas import JobRequest
from hingeon.worker.runners.forkserver import ForkServer
from hingeon.worker.runners.pool import Pool
from hingeon.worker.store import jobs
from hingeon.worker.store.blobs import open_blobs
from hingeon.worker.store.database import Database
from hingeon.worker.store.uploads import Incoming
from hingeon.worker.upkeep import upkeep
from hingeon.worker.worker import Worker


def audit_locally(
    server: ForkServer,
    request: JobRequest,
    model: Path,
    model_data: Sequence[Path],
    data: Path,
    show: Show,
    outputs: Outputs,
) -> views.Body:
    """Give the final job, and write the `outputs`."""
    with ExitStack() as stack:
        use = stack.enter_context
        scratch = use(TemporaryDirectory(prefix="hingeon-"))
        # The operator's limits apply, and never the operator's servers.
        settings = use(configured(data_dir=scratch, log_level="error"))
        settings = settings.model_copy(update={"database_url": None, "storage_url": None})
        db = use(closing(Database(settings, flush=False)))
        db.migrate(patience=0)
        blobs = open_blobs(settings)
        sent = use(model_upload(model, model_data))
        job = Intake(settings, db, blobs).job(
            LOCAL_OWNER,
            request,
            Incoming.of("model", sent.name, sent.file, sent.weights),
            Incoming.of("dataset", data.name, use(data.open("rb"))),
        )
        slots = ThreadPoolExecutor(settings.workers)

        def wake(count: int) -> None:
            for _ in range(count):
                slots.submit(worker.work)

        server.build()
        worker = Worker(settings, db, blobs, Pool(settings, server), wake)
        use(slots)
        use(upkeep(worker))
        began = time.monotonic()
        while job.finished_at is None:
            show(job.progress)
            time.sleep(min(0.01 + (time.monotonic() - began) / 100, 0.1))  # Polls cost the job CPU.
            with db.read() as tx:
                job = jobs.get(tx, LOCAL_OWNER, job.id)
        body = views.job(job)
        if outputs.report:
            from hingeon.service.report import stored_report

            outputs.report.write_text(stored_report(db, LOCAL_OWNER, job.id), "utf-8")
        for n, file in outputs.results(body):
            _save(db, job.id, n, file)
        return body


def _save(db: Database, job_id: str, n: int, file: Path) -> None:
    from hingeon.service import exports

    with db.read() as tx:
        result = views.result(from_json(jobs.result(tx, job_id, n) or ""), job_id)
    format = cast(exports.DataFormat, file.suffix[1:].lower())
    pieces = exports.stream(format, result, jobs.bulk(db, job_id, n))
    with file.open("wb") as saved:
        saved.writelines(pieces)
