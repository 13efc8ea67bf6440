"""A pool of compute processes on this machine."""

import asyncio
import os
import pickle
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Protocol

from nextpoint.compute.process import LENGTH, ComputeError, frame
from nextpoint.errors import Busy

START_SECONDS = 180
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


class Runner(Protocol):
    """Somewhere to run one job at a time."""

    async def start(self) -> None: ...

    async def run(self, job: str, *arguments: Any, seconds: float) -> Any:
        """Calls `module:function`. Raises ComputeError, or the NextpointError that the job raised."""

    async def stop(self) -> None: ...


class LocalRunner:
    """One child process, started on first use and again after it has been lost."""

    def __init__(self, warm_up: str | None = None) -> None:
        self._warm_up = warm_up
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> None:
        if self._process and self._process.returncode is None:
            return
        self._process = await asyncio.create_subprocess_exec(
            # -P keeps files in the working folder from shadowing libraries.
            *(sys.executable, "-P", "-c", "from nextpoint.compute.process import main; main()", "nextpoint-compute"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | ONE_THREAD,
        )
        if self._warm_up:
            await self._call(self._warm_up, (), START_SECONDS)

    async def run(self, job: str, *arguments: Any, seconds: float) -> Any:
        await self.start()
        return await self._call(job, arguments, seconds)

    async def _call(self, job: str, arguments: tuple[Any, ...], seconds: float) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout
        try:
            async with asyncio.timeout(seconds):
                process.stdin.write(frame((job, arguments)))
                (length,) = LENGTH.unpack(await process.stdout.readexactly(LENGTH.size))
                result, error = pickle.loads(await process.stdout.readexactly(length))
        except BaseException as cause:
            await self.stop()
            if isinstance(cause, TimeoutError):
                raise ComputeError(f"the job was ended after {seconds:g} s") from None
            if isinstance(cause, Exception):
                raise ComputeError(f"the compute process died with code {process.returncode}") from cause
            raise
        if error:
            raise error
        return result

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()


class Pool:
    """Lends runners in order of arrival."""

    def __init__(self, runners: Sequence[Runner], *, seconds: float, most_waiting: int | None = None) -> None:
        self.seconds = seconds
        self._runners = runners
        self._idle = list(runners)
        self._turns = asyncio.Semaphore(len(runners))
        self._most_waiting = most_waiting
        self._users = 0

    @property
    def has_spare(self) -> bool:
        """Whether one more job would still leave a runner for the next."""
        return self._users == 0 or self._users + 2 <= len(self._runners)

    @asynccontextmanager
    async def runner(self) -> AsyncIterator[Runner]:
        if self._most_waiting is not None and self._users >= len(self._runners) + self._most_waiting:
            raise Busy(f"{self._most_waiting} requests are already waiting for a compute process. Try again shortly.")
        self._users += 1
        try:
            async with self._turns:
                runner = self._idle.pop()  # The last one used has the warmest caches.
                try:
                    yield runner
                finally:
                    self._idle.append(runner)
        finally:
            self._users -= 1

    async def run(self, job: str, *arguments: Any, seconds: float | None = None) -> Any:
        async with self.runner() as runner:
            return await runner.run(job, *arguments, seconds=seconds or self.seconds)

    async def warm_up(self) -> None:
        """Starts the runners one after another, so that the first is ready soonest."""
        for runner in reversed(self._runners):
            async with self._turns:
                if runner in self._idle:
                    self._idle.remove(runner)
                    try:
                        await runner.start()
                    finally:
                        self._idle.insert(len(self._idle) if runner is self._runners[-1] else 0, runner)

    async def stop(self) -> None:
        await asyncio.gather(*(runner.stop() for runner in self._runners))
