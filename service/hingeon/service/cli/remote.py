"""An audit on a running service."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import httpx

from hingeon.core.errors import RefusalError
from hingeon.service.problems import MEDIA_TYPE
from hingeon.service.schemas import JobRequest

_PATIENCE = 60  # Seconds for which the service may be away once it has the job.


def audit_remotely(
    url: str,
    request: JobRequest,
    model: Path,
    parts: Mapping[str, Path],
    data: Path,
    show: Callable[[float], None],
) -> dict[str, Any]:
    key = os.environ.get("HINGEON_API_KEY", "").strip()
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    sent = [("model", model.name, model), ("data", data.name, data)]
    sent += [("model_data", name, path) for name, path in parts.items()]
    try:
        with ExitStack() as stack:
            base_url = url if "://" in url else f"http://{url}"
            timeout = httpx.Timeout(300, connect=10)
            client = stack.enter_context(
                httpx.Client(base_url=base_url, headers=headers, timeout=timeout)
            )
            files = [
                (part, (name, stack.enter_context(path.open("rb")))) for part, name, path in sent
            ]
            spec = {"spec": request.model_dump_json(exclude_none=True)}
            return _follow(client, _body(client.post("/v1/jobs", files=files, data=spec)), show)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise RefusalError("unreachable", f"Could not reach the service: {error}") from None


def _follow(
    client: httpx.Client, job: dict[str, Any], show: Callable[[float], None]
) -> dict[str, Any]:
    address = f"/v1/jobs/{job['id']}"
    heard = time.monotonic()
    try:
        while job["finished_at"] is None:
            show(job["progress"])
            try:
                response = client.get(address, headers={"Prefer": "wait=1"})
                if response.is_server_error:
                    response.raise_for_status()
            except httpx.HTTPError as error:
                if time.monotonic() - heard > _PATIENCE:
                    detail = f"Lost the service ({error}). The job goes on at {address}."
                    raise RefusalError("unreachable", detail) from None
                time.sleep(1)
            else:
                job, heard = _body(response), time.monotonic()
    except KeyboardInterrupt:
        with suppress(httpx.HTTPError):
            client.post(f"{address}/cancel", timeout=5)
        raise
    return job


def _body(response: httpx.Response) -> dict[str, Any]:
    media_type = response.headers.get("content-type", "")
    if media_type.startswith(MEDIA_TYPE):
        hint = " Put the key in HINGEON_API_KEY." if response.status_code == 401 else ""
        raise RefusalError(response.json()["code"], response.json()["detail"] + hint)
    if not response.is_success or not media_type.startswith("application/json"):
        detail = f"The answer ({response.status_code}) is not Hingeon's. Check --url."
        raise RefusalError("unreachable", detail)
    body: dict[str, Any] = response.json()
    return body
