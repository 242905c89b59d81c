"""Taking in files and jobs. Bytes are stored first and rows second, so nothing is half made."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from hingeon.core.errors import RefusalError
from hingeon.core.request import Request
from hingeon.service.schemas import JobRequest
from hingeon.worker.errors import UnavailableError
from hingeon.worker.settings import Settings
from hingeon.worker.store import jobs, uploads
from hingeon.worker.store.blobs import Blobs
from hingeon.worker.store.database import Database, Row, Transaction
from hingeon.worker.store.uploads import Incoming, MissingUploadError

AddFiles = Callable[[], None]


@dataclass(frozen=True)
class Intake:
    settings: Settings
    db: Database
    blobs: Blobs

    def job(
        self,
        owner: str,
        request: JobRequest,
        model: Incoming | None,
        data: Incoming | None,
        idempotency_key: str | None = None,
    ) -> Row:
        """Queue a job, or find the one that the key has made."""
        timeout = request.timeout or self.settings.max_run_seconds
        self.settings.enforce("max_run_seconds", timeout, "Seconds of `timeout`")
        order = jobs.Order(
            model_id=_one_of("model", model, "model_id", request.model_id),
            dataset_id=_one_of("data", data, "dataset_id", request.dataset_id),
            request=request.model_dump_json(include=set(Request.model_fields)),
            further_ids=request.uploads(),
            timeout=timeout,
            idempotency_key=idempotency_key,
        )
        return self._queue(owner, order, [each for each in (model, data) if each])

    def inspection(self, owner: str, id_: str, *files: Incoming) -> Row:
        """Queue a job that only describes an upload, and that holds it meanwhile."""
        return self._queue(owner, jobs.Order(id_, self.settings.max_run_seconds), files)

    def dataset(self, owner: str, data: Incoming) -> Row:
        def keep(tx: Transaction, add_files: AddFiles) -> Row:
            add_files()
            return uploads.keep(tx, owner, data.id)

        return self._with_files(owner, [data], keep)

    def empty_trash(self) -> None:
        """Remove deleted bytes now if storage allows. Otherwise a worker's sweep does."""
        with suppress(UnavailableError):
            uploads.empty_trash(self.db, self.blobs)
            self.db.scrub()

    def _queue(self, owner: str, order: jobs.Order, files: Sequence[Incoming]) -> Row:
        def create(tx: Transaction, add_files: AddFiles) -> Row:
            job_id = jobs.replayed(tx, owner, order)
            if job_id is None:
                jobs.require_room(tx, owner, self.settings.max_queued_jobs)
                add_files()
                job_id = jobs.create(tx, owner, order)
            return jobs.get(tx, owner, job_id)

        return self._with_files(owner, files, create)

    def _with_files(
        self, owner: str, files: Sequence[Incoming], write: Callable[[Transaction, AddFiles], Row]
    ) -> Row:
        """Try the transaction, and store a file only when it turns out to be new to the owner.

        So a replay, a refusal and a file sent again all cost no write to storage.
        """
        unwritten = {each.id: each for each in files}
        folders: dict[str, str] = {}

        def add_files() -> None:
            for each in files:
                uploads.add(tx, owner, each, folders.get(each.id))

        try:
            while True:
                try:
                    with self.db.write() as tx:
                        return write(tx, add_files)
                except MissingUploadError as missing:
                    if missing.id not in unwritten:
                        raise
                    folders[missing.id] = uploads.write(
                        self.db, self.blobs, unwritten.pop(missing.id)
                    )
        finally:
            if folders:
                with suppress(UnavailableError), self.db.write() as tx:
                    uploads.abandon(tx, list(folders.values()))


def _one_of(part: str, file: Incoming | None, field: str, id_: str | None) -> str:
    if file and id_ in (None, file.id):
        return file.id
    if id_ and not file:
        return id_
    cause = "They name different files here." if file else "Neither was given."
    raise RefusalError(
        "invalid_request", f"Send either a `{part}` file (-F {part}=@FILE) or `{field}`. {cause}"
    )
