"""The client."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any, Self
from urllib.parse import quote

from hingeon.client.connection import Connection
from hingeon.client.progress import Show, progress_bar
from hingeon.client.records import Job, JobBrief, ProblemError, Status
from hingeon.client.uploads import ModelLike, PathName, Upload, data_upload, model_upload

if TYPE_CHECKING:
    from pandas import DataFrame

    from hingeon.core.arrays import Arrays

JobLike = JobBrief | str
"""A job, or its id."""

_LOCAL_URL = "http://127.0.0.1:8000"


class Client:
    """Audits on a Hingeon service. Whatever is refused or fails raises `ProblemError`.

    `url` and `api_key` default to HINGEON_URL (else http://127.0.0.1:8000) and HINGEON_API_KEY.
    A request that meets a lost connection, a full queue or an unavailable service is sent again
    for up to `patience` seconds.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, patience: float = 60
    ) -> None:
        url = (os.environ.get("HINGEON_URL") or _LOCAL_URL) if url is None else url
        api_key = os.environ.get("HINGEON_API_KEY", "") if api_key is None else api_key
        self._service = Connection(url, api_key.strip(), patience)

    def close(self) -> None:
        self._service.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def run(
        self,
        model: ModelLike,
        data: Any,
        y: Any = None,
        *,
        progress: Show | bool = True,
        **job: Any,
    ) -> Job:
        """`submit` a job and `wait` for it to succeed. Ctrl-C cancels it."""
        submitted = self.submit(model, data, y, **job)
        try:
            return self.wait(submitted, progress=progress)
        except KeyboardInterrupt:
            with suppress(ProblemError):
                self._service.send("POST", f"{_address(submitted)}/cancel", patience=0, timeout=5)
            raise

    def submit(
        self,
        model: ModelLike,
        data: Any,
        y: Any = None,
        *,
        model_data: Sequence[PathName] = (),
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> Job:
        """Start a job, sending only the files that the service lacks.

        `model` is a path, bytes or an ONNX proto. Its external weights are `model_data`, or are
        looked for beside a path. `data` is a table's path, an array, a data frame or a mapping of
        named arrays. The labels are `y`, or the column that `target` names. `fields` are those of
        a job request. An `idempotency_key` of your own gives the same job to a rerun of your code.
        """
        headers = {"Idempotency-Key": idempotency_key or secrets.token_hex(16)}
        with model_upload(model, model_data) as network, data_upload(data, y) as table:
            ids = {"model_id": network.id, "dataset_id": table.id}
            request = {"target": table.target} | ids | fields
            spec = ("spec", (None, json.dumps(request, default=_plain)))
            unsent = {each.id: each for each in (network, table)}
            parts: list[Any] = [spec]
            while True:
                try:
                    body = self._service.json("POST", "/v1/jobs", files=parts, headers=headers)
                    return Job.model_validate(body)
                except ProblemError as problem:
                    if problem.code not in ("model_not_found", "dataset_not_found"):
                        raise
                    missing = [id_ for id_, each in unsent.items() if not self._has(each)]
                    if not missing:
                        raise
                parts += [part for id_ in missing for part in unsent.pop(id_).parts()]

    def wait(self, job: JobLike, *, progress: Show | bool = True) -> Job:
        """The job, once it has succeeded.

        `progress` is called with the share that is done. True draws a bar on a terminal.
        """
        with ExitStack() as stack:
            show = stack.enter_context(progress_bar()) if progress is True else progress
            while True:
                body = self._service.json("GET", _address(job), headers={"Prefer": "wait=1"})
                if show:
                    show(body["progress"])
                if body["finished_at"]:
                    break
        ended = Job.model_validate(body)
        if ended.error:
            raise ProblemError(ended.error.code, ended.error.detail, body["error"]["status"], ended)
        if ended.status == "canceled":
            raise ProblemError("canceled", "The job was canceled.", job=ended)
        return ended

    def job(self, job: JobLike) -> Job:
        """The job as it stands now."""
        return Job.model_validate(self.job_json(job))

    def job_json(self, job: JobLike) -> dict[str, Any]:
        """The same, exactly as the API gives it."""
        return dict(self._service.json("GET", _address(job)))

    def jobs(self, status: Status | None = None) -> Iterator[JobBrief]:
        """Your jobs, newest first."""
        query = {"status": status} if status else {}
        while True:
            page = self._service.json("GET", "/v1/jobs", params=query)
            yield from map(JobBrief.model_validate, page["items"])
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    def cancel(self, job: JobLike) -> Job:
        return Job.model_validate(self._service.json("POST", f"{_address(job)}/cancel"))

    def delete(self, job: JobLike) -> None:
        """Remove a job, with its results and the files that only it holds."""
        self._service.send("DELETE", _address(job))

    def result(self, job: JobLike, n: int = 0) -> dict[str, Any]:
        """Result `n` in full: with each repeat's value, each row's values, or the curves."""
        return dict(self._service.json("GET", f"{_address(job)}/results/{n:d}"))

    def frame(self, job: JobLike, n: int = 0) -> "DataFrame":
        """The same as a long table: a line for each feature, local value or point of a curve."""
        import pandas as pd

        with self._export(job, n, "parquet") as file:
            return pd.read_parquet(file)

    def arrays(self, job: JobLike, n: int = 0) -> "Arrays":
        """The same as NumPy arrays by name: the quickest way to a large result."""
        import numpy as np

        with self._export(job, n, "npz") as file:
            return dict(np.load(file))

    def save_result(self, job: JobLike, path: PathName, n: int = 0) -> None:
        """Write result `n` in the format that the path ends in: json, csv, parquet, npz, svg."""
        target = Path(path)
        with self._export(job, n, target.suffix[1:].lower()) as file, target.open("wb") as saved:
            shutil.copyfileobj(file, saved)

    def report(self, job: JobLike) -> str:
        """A final job as one self-contained HTML document."""
        return self._service.send("GET", f"{_address(job)}/report").text

    def save_report(self, job: JobLike, path: PathName) -> None:
        Path(path).write_text(self.report(job), "utf-8")

    def upload_model(self, model: ModelLike, *, model_data: Sequence[PathName] = ()) -> str:
        """Store a model until it is deleted, and return its id, for options such as `refits`."""
        with model_upload(model, model_data) as upload:
            return self._store(upload)

    def upload_dataset(self, data: Any, y: Any = None) -> str:
        """Store a table until it is deleted, and return its id, for options like `background`."""
        with data_upload(data, y) as upload:
            return self._store(upload)

    def _store(self, upload: Upload) -> str:
        """Always sent: a copy that came with a job would otherwise go with that job."""
        return str(self._service.json("POST", f"/v1/{upload.kind}s", files=upload.parts())["id"])

    def _has(self, upload: Upload) -> bool:
        try:
            self._service.send("GET", f"/v1/{upload.kind}s/{upload.id}")
        except ProblemError as problem:
            if problem.status == 404:
                return False
            raise
        return True

    @contextmanager
    def _export(self, job: JobLike, n: int, format: str) -> Iterator[IO[bytes]]:
        """By way of a file, so that a large result is in memory only once."""
        with TemporaryFile() as file:
            address = f"{_address(job)}/results/{n:d}"
            self._service.send("GET", address, params={"format": format}, into=file)
            file.seek(0)
            yield file


def _address(job: JobLike) -> str:
    return f"/v1/jobs/{quote(job if isinstance(job, str) else job.id, safe='')}"


def _plain(value: Any) -> Any:
    """Fields often come from NumPy or pandas, as `classes=model.classes_` does."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"A job's field cannot be a {type(value).__name__}.")
    return value.tolist()
