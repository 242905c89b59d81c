"""Requests that are sent again until the service answers them, with problems as exceptions."""

import random
import time
from typing import IO, Any

import httpx

from hingeon.client.records import ProblemError

_PASSING = {429, 502, 503, 504}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_FIRST_CONTACT = 2.0  # Seconds. An address that has never answered is more often wrong than away.


class Connection:
    """Only for requests that do no harm when sent twice."""

    def __init__(self, url: str, api_key: str, patience: float) -> None:
        if not (api_key.isascii() and api_key.isprintable()):
            raise ProblemError("unauthorized", "An API key is one line of ASCII characters.")
        try:
            self._http = httpx.Client(
                base_url=url if "://" in url else f"http://{url}",
                headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
                timeout=httpx.Timeout(300, connect=10),
            )
        except httpx.InvalidURL as error:
            raise ProblemError("unreachable", f"The service's URL is not one: {error}") from None
        self._patience = patience
        self._heard = False

    def close(self) -> None:
        self._http.close()

    def json(self, method: str, path: str, **options: Any) -> Any:
        response = self.send(method, path, **options)
        if not response.headers.get("content-type", "").startswith("application/json"):
            raise _foreign(response)
        return response.json()

    def send(
        self,
        method: str,
        path: str,
        *,
        patience: float | None = None,
        into: IO[bytes] | None = None,
        **options: Any,
    ) -> httpx.Response:
        """A successful response. Patience runs from the first failure, however long that took.

        Its body goes `into` a file, if one is given.
        """
        patience = self._patience if patience is None else patience
        pause, failing_since = _FIRST_PAUSE, None
        while True:
            asked, allowed = 0.0, patience
            try:
                response = self._exchange(method, path, into, options)
            except httpx.TransportError as error:
                problem = ProblemError("unreachable", f"Could not reach the service: {error}")
                if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout) and not self._heard:
                    allowed = min(patience, _FIRST_CONTACT)
                elif isinstance(error, httpx.UnsupportedProtocol | httpx.LocalProtocolError):
                    raise problem from None
            else:
                self._heard = True
                if response.is_success:
                    return response
                problem = _problem(response)
                if response.status_code not in _PASSING:
                    raise problem
                seconds = response.headers.get("retry-after", "")
                asked = float(seconds) if seconds.isdecimal() else 0
            failing_since = failing_since or time.monotonic()
            wait = asked + pause * random.uniform(0.5, 1)  # So that callers do not return together.
            if time.monotonic() + wait > failing_since + allowed:
                raise problem
            time.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _exchange(
        self, method: str, path: str, into: IO[bytes] | None, options: dict[str, Any]
    ) -> httpx.Response:
        with self._http.stream(method, path, **options) as response:
            if into and response.is_success:
                into.truncate(into.seek(0))
                into.writelines(response.iter_bytes())
            else:
                response.read()
        return response


def _problem(response: httpx.Response) -> ProblemError:
    if not response.headers.get("content-type", "").startswith("application/problem+json"):
        return _foreign(response)
    body = response.json()
    if not {"code", "detail"} <= body.keys():
        return _foreign(response)
    hint = " Put the key in HINGEON_API_KEY." if response.status_code == 401 else ""
    return ProblemError(body["code"], body["detail"] + hint, response.status_code)


def _foreign(response: httpx.Response) -> ProblemError:
    status = f"{response.status_code} {response.reason_phrase}"
    detail = f"The answer ({status}) is not Hingeon's. Check the URL, and any proxy on the way."
    return ProblemError("unreachable", detail, response.status_code)
