"""HTTP for the client: retries, idempotency keys and pages."""

from __future__ import annotations

import json
import logging
import os
import ssl
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
import tenacity

from nextpoint_client import errors, refusals

DEFAULT_URL = "http://127.0.0.1:8000"
RETRY_SECONDS = 600.0
# Long enough for a server that was started just before its worker.
CONNECT_SECONDS = 3.0
# A pause shorter than this is not worth a warning.
QUIET_SECONDS = 1.5
REPLY_SECONDS = 60.0
PAGE = 1_000

log = logging.getLogger("nextpoint.client")

_GATEWAY_FAILURES = (502, 504)
_BACK_OFF = tenacity.wait_random_exponential(multiplier=0.1, min=0.05, max=5)


class Unreachable(errors.Unavailable):
    """No server answered."""


class _Passing(Exception):
    """A failure that another attempt may not meet."""

    def __init__(self, error: errors.NextpointError, retry_after: str = "") -> None:
        self.error = error
        self.retry_after = int(retry_after) if retry_after.isdecimal() else 0


def route(*segments: str | int) -> str:
    """A path under /v1. Each segment stays one segment, whatever it holds."""
    for segment in segments:
        if segment in ("", ".", ".."):
            raise errors.Invalid(f"{segment!r} is not a name")
    return "/v1/" + "/".join(quote(str(segment), safe="") for segment in segments)


def given(**fields: Any) -> dict[str, Any]:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy, pandas, torch and JAX, scalars included
        return value.tolist()
    if isinstance(value, (Decimal, Fraction)):
        return float(value)
    if hasattr(value, "isoformat"):  # As YAML and TOML read 2026-01-31.
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON; turn it into numbers, strings, lists or dicts")


def encode(body: Any) -> bytes:
    # NaN is let through: the server's refusal names the field.
    return json.dumps(body, default=_plain).encode()


def _seconds(value: float | None, variable: str, default: float) -> float:
    if value is not None:
        return value
    try:
        return float(os.environ.get(variable) or default)
    except ValueError:
        raise errors.Invalid(f"{variable} must be a number of seconds, not {os.environ[variable]!r}") from None


def _address(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text if "://" in text else f"http://{text}")
    except httpx.InvalidURL as error:
        raise errors.Invalid(f"{text!r} is not a server's address: {error}") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise errors.Invalid(f"{text!r} is not a server's address; write it like {DEFAULT_URL}")
    return url


def _certificates(scheme: str) -> ssl.SSLContext:
    if scheme == "http":  # Loading them is slow, and plain HTTP has no use for them.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise errors.Invalid(f"SSL_CERT_FILE does not name a file of PEM certificates ({error})") from None


class Transport:
    """A connection to one server. It may be shared by threads, forked and pickled."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retry_seconds: float | None = None,
        connect_seconds: float | None = None,
    ) -> None:
        self._address = _address(url or os.environ.get("NEXTPOINT_URL") or DEFAULT_URL)
        self.url = str(self._address.copy_with(userinfo=b"")).rstrip("/")
        self.token = (token or os.environ.get("NEXTPOINT_TOKEN", "")).strip()
        if not (self.token.isascii() and self.token.isprintable()):
            raise errors.Invalid("the token holds characters that no token has; copy it again")
        self.retry_seconds = _seconds(retry_seconds, "NEXTPOINT_RETRY_SECONDS", RETRY_SECONDS)
        self.connect_seconds = _seconds(connect_seconds, "NEXTPOINT_CONNECT_SECONDS", CONNECT_SECONDS)
        self._has_answered = False
        self._pools: dict[int, httpx.Client] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_pools": {}}

    def close(self) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            pool.close()

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        content: bytes | Path | None = None,
        content_type: str = "application/octet-stream",
        query: Mapping[str, Any] | None = None,
        wait: float = 0,
        keyed: bool | str = True,
        retry_seconds: float | None = None,
    ) -> httpx.Response:
        """One operation, repeated through passing failures. A refusal raises its `nextpoint_client.errors` class.

        `body` is sent as JSON, `content` as it is. `wait` is how much longer than usual the reply may take.
        `keyed=False` leaves out the Idempotency-Key, for a POST that stores nothing; a string is the key itself.
        """
        headers = {}
        if body is not None:
            content, content_type = encode(body), "application/json"
        if isinstance(content, Path) and not content.is_file():
            content = content.read_bytes()  # A pipe cannot be read again for a second attempt.
        if content is not None:
            headers["Content-Type"] = content_type
        if keyed and method in ("POST", "PATCH"):
            headers["Idempotency-Key"] = keyed if isinstance(keyed, str) else uuid.uuid4().hex
        options = {
            "params": given(**(query or {})),
            "headers": headers,
            "timeout": httpx.Timeout(REPLY_SECONDS + max(wait, 0), connect=5),
        }
        try:
            for attempt in self._attempts(retry_seconds):
                with attempt:
                    response = self._send(method, path, content, options)
        except _Passing as failure:
            raise failure.error from None
        deleted_by_lost_attempt = (
            method == "DELETE" and response.status_code == 404 and attempt.retry_state.attempt_number > 1
        )
        if not (response.is_success or deleted_by_lost_attempt):
            raise refusals.error_of(response, self.url)
        return response

    def json(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        """`request`, with the reply read as JSON."""
        response = self.request(method, path, body, **options)
        try:
            return response.json()
        except ValueError:
            raise errors.NextpointError(f"{self.url} did not answer in JSON; is it a nextpoint server?") from None

    def pages(self, path: str, things: str, **query: Any) -> Iterator[Any]:
        """Every item of a list, fetched a page at a time."""
        cursor = None
        while True:
            page = self.json("GET", path, query={"limit": PAGE, **query, "cursor": cursor})
            yield from page[things]
            if (cursor := page["next"]) is None:
                return

    def _pool(self) -> httpx.Client:
        # A forked child must not write to its parent's sockets.
        pid = os.getpid()
        if pid not in self._pools:
            pool = httpx.Client(
                # A user and password in the address would take the token's place in the header.
                base_url=self.url if self.token else self._address,
                headers={"Authorization": f"Bearer {self.token}"} if self.token else {},
                verify=_certificates(self._address.scheme),
                # A cluster's HTTP_PROXY cannot reach this machine's loopback.
                trust_env=self._address.host not in ("127.0.0.1", "localhost", "::1"),
                # Under the 5 s after which uvicorn closes an idle connection.
                limits=httpx.Limits(max_connections=None, keepalive_expiry=4),
            )
            self._pools.setdefault(pid, pool)
        return self._pools[pid]

    def _attempts(self, retry_seconds: float | None) -> tenacity.Retrying:
        first_failure: float | None = None
        announced = False

        def patience() -> float:
            if retry_seconds is not None:
                return retry_seconds
            return self.retry_seconds if self._has_answered else self.connect_seconds

        def time_left() -> float:
            nonlocal first_failure
            first_failure = first_failure or time.monotonic()
            return first_failure + patience() - time.monotonic()

        def pause(state: Any) -> float:
            return max(min(state.outcome.exception().retry_after + _BACK_OFF(state), time_left()), 0)

        def announce(state: Any) -> None:
            nonlocal announced
            waited = patience() - time_left() + state.upcoming_sleep
            if not announced and waited > QUIET_SECONDS and patience() > CONNECT_SECONDS:
                announced = True
                log.warning("%s. Trying again for %.0f s.", state.outcome.exception().error.detail, time_left())

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Passing),
            stop=lambda _: time_left() <= 0,
            wait=pause,
            before_sleep=announce,
            reraise=True,
        )

    def _send(self, method: str, path: str, content: bytes | Path | None, options: dict[str, Any]) -> httpx.Response:
        with ExitStack() as files:
            stream = files.enter_context(content.open("rb")) if isinstance(content, Path) else content
            try:
                response = self._pool().request(method, path, content=stream, **options)
            except httpx.TransportError as error:
                detail = f"no answer from {self.url} ({str(error) or type(error).__name__})"
                if "CERTIFICATE_VERIFY_FAILED" in detail:
                    detail += "; to trust your own authority, name its certificate in SSL_CERT_FILE"
                elif not self._has_answered:
                    detail += "; start a server with `nextpoint serve`, or set NEXTPOINT_URL"
                raise _Passing(Unreachable(detail)) from None
        if response.status_code in _GATEWAY_FAILURES:
            raise _Passing(Unreachable(f"no answer from the server behind {self.url} (HTTP {response.status_code})"))
        # A proxy or another program may refuse for ever, so only nextpoint's own word earns the long patience.
        self._has_answered |= response.is_success or refusals.is_nextpoints(response)
        if response.status_code in (errors.Busy.status, errors.Unavailable.status):
            raise _Passing(refusals.error_of(response, self.url), response.headers.get("Retry-After", ""))
        return response
