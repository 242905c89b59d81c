"""Who is calling, and whether they may. This runs before a byte of the body is read."""

import hashlib
import hmac
import ipaddress
import re

from starlette.datastructures import Headers

from hingeon.core.errors import RefusalError
from hingeon.worker.settings import Settings

LOCAL_OWNER = "local"
"""Owns everything on a service without keys."""

_OPEN_PATHS = {"/", "/docs", "/openapi.json", "/livez", "/readyz"}
_READS = {"GET", "HEAD", "OPTIONS"}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Access:
    def __init__(self, settings: Settings) -> None:
        self._keys = [(_digest(key.get_secret_value()), owner) for owner, key in settings.api_keys]

    def owner(self, method: str, path: str, headers: Headers) -> str | None:
        """The caller, or None on a path that is open to all. Raises `RefusalError`."""
        if not self._keys:
            _require_this_machine(method, headers)
            return LOCAL_OWNER
        if path in _OPEN_PATHS or path.startswith("/static/"):
            return None
        scheme, _, key = headers.get("authorization", "").partition(" ")
        given = _digest(key.strip())
        owners = [owner for known, owner in self._keys if hmac.compare_digest(known, given)]
        if scheme.lower() != "bearer" or not owners:
            raise RefusalError(
                "unauthorized", "Send a valid API key as `Authorization: Bearer KEY`."
            )
        return owners[0]


def _digest(key: str) -> bytes:
    """Of one length whatever the key's, so that comparing tells nothing."""
    return hashlib.sha256(key.encode()).digest()


def _require_this_machine(method: str, headers: Headers) -> None:
    """A web page open on this machine can reach loopback, by its own name or by ours."""
    host = headers.get("host", "")
    if not is_loopback(re.sub(r":[0-9]*$", "", host)):
        raise RefusalError(
            "foreign_host",
            "Without API keys this service answers only as localhost. Set HINGEON_API_KEYS to "
            "serve it under another name.",
        )
    own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
    own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    if method not in _READS and not (own_origin and own_site):
        raise RefusalError(
            "cross_site_request",
            "Without API keys this service takes no writes from another site's pages.",
        )
