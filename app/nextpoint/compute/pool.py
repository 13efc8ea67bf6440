"""A pool of compute processes on this machine."""

import asyncio
import contextvars
import os
import pickle
import sys
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Protocol

import structlog

from nextpoint.compute.process import LENGTH, JobLost, frame
from nextpoint.errors import Busy

log = structlog.get_logger()

WARM_UP = "nextpoint.engine.jobs:warm_up"
START_SECONDS = 180
# Starting a process takes seconds and hundreds of megabytes, so a job first waits this long for a busy one.
PATIENCE_SECONDS = 0.5
# -P keeps files in the working folder from shadowing libraries. The last one is for `ps`.
ARGUMENTS = ("-P", "-c", "from nextpoint.compute.process import main; main()", "nextpoint-compute")
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


class Runner(Protocol):
    """Somewhere to run one job at a time."""

    @property
    def is_started(self) -> bool: ...

    async def start(self) -> None: ...

    async def run(self, job: str, *arguments: Any, seconds: float) -> Any:
        """Calls `module:function`. Raises ComputeError, or the NextpointError that the job raised."""

    async def stop(self) -> None: ...


class LocalRunner:
    """One child process, started on first use and again after it has been lost."""

    def __init__(self, warm_up: str | None = None) -> None:
        self._warm_up = warm_up
        self._process: asyncio.subprocess.Process | None = None

    @property
    def is_started(self) -> bool:
        return self._process is not None and self._process.returncode is None

    async def start(self) -> None:
        if self.is_started:
            return
        pipe = asyncio.subprocess.PIPE
        try:
            self._process = await asyncio.create_subprocess_exec(
                sys.executable, *ARGUMENTS, stdin=pipe, stdout=pipe, stderr=pipe, env=os.environ | ONE_THREAD
            )
        except OSError as error:
            raise JobLost(f"no compute process could be started: {error.strerror}") from error
        self._logging = asyncio.create_task(_log_output(self._process), context=contextvars.Context())
        if self._warm_up:
            await self._call("nextpoint.compute.process:prepare", (self._warm_up,), START_SECONDS)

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
                raise JobLost(f"the job was ended after {seconds:g} s") from None
            if isinstance(cause, Exception):
                raise JobLost(f"the compute process died with code {process.returncode}") from cause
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


async def _log_output(process: asyncio.subprocess.Process) -> None:
    """Libraries' warnings and tracebacks, which would otherwise break up a log of JSON lines."""
    assert process.stderr
    while output := await process.stderr.read(2**16):
        log.warning("a compute process wrote", pid=process.pid, text=output.decode(errors="replace").rstrip())


class Pool:
    """Lends runners in order of arrival. It starts another, in the background, when jobs have to wait."""

    def __init__(self, runners: Sequence[Runner], *, seconds: float, most_waiting: int | None = None) -> None:
        self.seconds = seconds
        self.size = len(runners)
        self._runners = runners
        self._most_waiting = most_waiting
        self._cold = list(runners)
        self._idle: list[Runner] = []
        self._line: deque[asyncio.Future[Runner]] = deque()
        self._starting: asyncio.Task[None] | None = None

    @property
    def has_spare(self) -> bool:
        """Whether a job could start now, ahead of no other."""
        return bool(self._idle) or len(self._cold) == self.size

    def count_waiting(self) -> int:
        return len(self._line)

    @asynccontextmanager
    async def runner(self) -> AsyncIterator[Runner]:
        runner = await self._take()
        try:
            yield runner
        finally:
            if runner.is_started:
                self._lend(runner)
            else:
                self._cold.append(runner)

    async def run(self, job: str, *arguments: Any, seconds: float | None = None) -> Any:
        async with self.runner() as runner:
            return await runner.run(job, *arguments, seconds=seconds or self.seconds)

    async def warm_up(self, count: int) -> None:
        """Starts runners one after another, so that the first is ready soonest."""
        for _ in range(count):
            if self.size - len(self._cold) < count:
                self._start_another()
            if self._starting:
                await asyncio.wait([self._starting])

    async def stop(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        await asyncio.gather(*(runner.stop() for runner in self._runners))

    async def _take(self) -> Runner:
        while self._idle:
            runner = self._idle.pop()  # The last one used has the warmest caches.
            if runner.is_started:
                return runner
            self._cold.append(runner)
        if self._most_waiting is not None and len(self._line) >= self._most_waiting:
            raise Busy(f"{self._most_waiting} requests are already waiting for a compute process. Try again shortly.")
        turn: asyncio.Future[Runner] = asyncio.get_running_loop().create_future()
        self._line.append(turn)
        overdue = len(self._cold) == self.size
        try:
            while not turn.done():
                if overdue:
                    self._start_another()
                overdue = self._starting is None
                await asyncio.wait([turn], timeout=PATIENCE_SECONDS)
        except asyncio.CancelledError:
            if turn.done():
                self._lend(turn.result())
            else:
                self._line.remove(turn)
            raise
        return turn.result()

    def _lend(self, runner: Runner) -> None:
        if self._line:
            self._line.popleft().set_result(runner)
        else:
            self._idle.append(runner)

    def _start_another(self) -> None:
        if self._cold and not self._starting:
            self._starting = asyncio.create_task(self._start(self._cold.pop()))

    async def _start(self, runner: Runner) -> None:
        try:
            await runner.start()
        except Exception as error:  # Its job tries once more, and so meets the error itself.
            await runner.stop()
            log.warning("a compute process could not start", cause=str(error))
        self._starting = None
        self._lend(runner)
