"""Thousands of workers on one event loop. A request costs them a tenth of what it costs the server."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from benchmarks.load.worker import EXPERIMENTS, Json


class Refused(Exception):
    """Any reply but a success."""


class Link:
    """A kept-alive connection with no retries. Like the Python client, it sends a token and an Idempotency-Key."""

    def __init__(self, port: int, token: str) -> None:
        self._port, self._token = port, token
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def post(self, path: str, body: Json) -> Json:
        return from_json(await self.send(path, to_json(body)))

    async def send(self, path: str, body: bytes) -> bytes:
        self._streams = self._streams or await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = self._streams
        head = (
            f"POST {EXPERIMENTS}{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {self._token}\r\n"
            f"Idempotency-Key: {secrets.token_hex(16)}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        writer.write(head.encode() + body)
        headers = (await reader.readuntil(b"\r\n\r\n")).lower()
        reply = await reader.readexactly(int(headers.partition(b"content-length:")[2].partition(b"\r")[0]))
        if not headers.startswith(b"http/1.1 2"):
            raise Refused(headers[9:12].decode())
        return reply

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()


class Request(NamedTuple):
    began: float
    seconds: float
    trial: Json


@dataclass
class Tally:
    asks: list[Request] = field(default_factory=list)
    tells: list[Request] = field(default_factory=list)
    errors: Counter[str] = field(default_factory=Counter)


async def work(
    link: Link,
    definition: Json,
    measure: Callable[[Json], float],
    pause: Callable[[], float],
    tally: Tally,
    *,
    until: float = float("inf"),
    **ask: object,
) -> None:
    """Creates or gets the experiment, and starts trials until it is done or one would end after `until`."""
    path = f"/{definition['name']}"

    async def timed(route: str, body: Json) -> Request:
        began = time.monotonic()
        reply = await link.post(path + route, body)
        return Request(began, time.monotonic() - began, reply)

    with closing(link):
        try:
            await link.post("", definition)
            while time.monotonic() < until:
                asked = await timed("/ask", dict(ask))
                if not asked.trial["trials"]:
                    break
                (trial,) = asked.trial["trials"]
                tally.asks.append(asked._replace(trial=trial))
                if time.monotonic() + (seconds := pause()) > until:
                    break
                await asyncio.sleep(seconds)
                tally.tells.append(await timed(f"/trials/{trial['id']}/tell", {"value": measure(trial["parameters"])}))
        except (Refused, OSError, asyncio.IncompleteReadError) as error:
            tally.errors[f"{type(error).__name__} {error}"] += 1


def milliseconds(requests: list[Request], *levels: float) -> str:
    seconds = [request.seconds for request in requests]
    return " / ".join(f"{1000 * np.percentile(seconds, level):,.0f}" for level in levels) if seconds else "none"


def fallback_share(asks: list[Request]) -> str:
    return f"{np.mean([ask.trial['source'] == 'fallback' for ask in asks]):.1%}" if asks else "none"
