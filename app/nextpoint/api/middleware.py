"""What happens around every request: where it came from, its route's method and path, its id, log line and metrics."""

import random
import re
import time
from http import HTTPMethod
from urllib.parse import urlsplit

import structlog
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextpoint.api.problems import problem
from nextpoint.service import metrics
from nextpoint.settings import Settings, is_loopback

log = structlog.get_logger()

_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_POLLED = {"/healthz", "/readyz", "/metrics"}


class SameSite:
    """Keeps web pages from using a visitor's browser against the server, directly or by DNS rebinding."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.settings = app, settings
        self.checks_host = is_loopback(settings.host) and not settings.needs_token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (problem(403, refusal) if refusal else self.app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        try:
            hostname, source = urlsplit(f"//{host}").hostname or "", urlsplit((origin or "").lower())
        except ValueError:
            return "The Host or Origin header is malformed."
        allowed = self.settings.allowed_hosts
        if self.checks_host and not (is_loopback(hostname) or hostname in allowed):
            return f"The Host {host!r} is not this server's. Use localhost, or add it to NEXTPOINT_ALLOWED_HOSTS."
        if origin is not None and source.netloc != host and source.hostname not in allowed:
            return f"Requests from pages at {origin!r} are refused. Behind a proxy, add it to NEXTPOINT_ALLOWED_HOSTS."
        return None


class HeadAsGet:
    """FastAPI's routes answer no HEAD. The HTTP server, which still knows the method, leaves the body out."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "HEAD":
            return await self.app(scope, receive, send)
        as_get = {**scope, "method": "GET"}
        try:
            return await self.app(as_get, receive, send)
        finally:
            scope["route"] = as_get.get("route")


class UnderPrefix:
    """Takes a request with the prefix or without, since some proxies strip it and probes never knew it."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self.app, self.prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["root_path"] = self.prefix
            if not is_under(scope["path"], self.prefix):
                scope["path"] = self.prefix + scope["path"]
        await self.app(scope, receive, send)


def is_under(path: str, prefix: str) -> bool:
    return f"{path}/".startswith(f"{prefix}/")


class Observed:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else random.randbytes(8).hex()
        status, started = 0, time.perf_counter()

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                marks = (b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")
                message["headers"] = [*message.get("headers", ()), *marks]
            await send(message)

        with structlog.contextvars.bound_contextvars(request_id=request_id):
            try:
                await self.app(scope, receive, send_marked)
            except Exception:
                log.exception("request failed")
                if status:
                    raise
                detail = f"The server failed. Its log has the cause, under request id {request_id}."
                await problem(500, detail)(scope, receive, send_marked)
            finally:
                _record(scope, status, time.perf_counter() - started)
        return None


def _record(scope: Scope, status: int, seconds: float) -> None:
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    metrics.REQUESTS.labels(method, route, status).inc()
    metrics.REQUEST_SECONDS.labels(method, route).observe(seconds)
    write = log.debug if route in _POLLED else log.info
    write("request", method=method, path=scope["path"], status=status, ms=round(seconds * 1000, 1))
