"""The process that draws charts, and what is kept of its work."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import Any

from nextpoint.compute.pool import LocalRunner, Pool
from nextpoint.compute.process import NICENESS
from nextpoint.errors import Conflict

JOB_SECONDS = 120
MOST_WAITING_JOBS = 256
MOST_READINGS = 32
_STEP_BACK = f"{__name__}:step_back"


def step_back() -> None:
    if sys.platform != "win32":
        os.nice(NICENESS)


class ViewLane:
    def __init__(self, database_url: str) -> None:
        self._database_url = database_url
        self._pool = Pool([LocalRunner(_STEP_BACK)], seconds=JOB_SECONDS, most_waiting=MOST_WAITING_JOBS)
        self._readings: dict[Hashable, Any] = {}
        self._reading = asyncio.Lock()
        self._bundle: bytes | None = None
        self._bundling = asyncio.Lock()

    async def run(self, job: str, *arguments: Any) -> Any:
        """Calls `job(database_url, *arguments)`, a function of this package, in the lane's process."""
        return await self._pool.run(f"{__package__}.{job}", self._database_url, *arguments)

    async def reading(self, key: Hashable, read: Callable[[], Awaitable[Any]]) -> Any:
        """A reading of a model, made once however many are watching.

        They are made one at a time, so a worker's own `predict` or `best` never waits for more than one.
        """
        if key not in self._readings:
            async with self._reading:
                if key not in self._readings:
                    self._readings[key] = await read()
                    if len(self._readings) > MOST_READINGS:
                        del self._readings[next(iter(self._readings))]
        return self._readings[key]

    async def vega_bundle(self) -> bytes:
        """Gzipped. It is made in a process of its own, so that no chart waits for it and its memory is given back."""
        async with self._bundling:
            if self._bundle is None:
                runner = LocalRunner(_STEP_BACK)
                try:
                    self._bundle = await runner.run("nextpoint.charts.bundle:vega_bundle", seconds=JOB_SECONDS)
                finally:
                    await runner.stop()
            return self._bundle

    async def warm_up(self) -> None:
        await self.run("drawing:warm_up")
        with suppress(Conflict):  # The page that asks for it is told why.
            await self.vega_bundle()

    async def stop(self) -> None:
        await self._pool.stop()
