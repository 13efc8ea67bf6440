"""Model work on a Dask cluster.

Dask cannot end a running task, and its threads share torch's global state. So a Dask worker only passes each job to a
child process of its own, which it can kill.
"""

import asyncio
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import structlog
from distributed import Client, KilledWorker, Worker, WorkerPlugin, get_worker
from distributed.comm import parse_address, parse_host_port

from nextpoint.compute.pool import WARM_UP, LocalRunner, Pool, Runner
from nextpoint.compute.process import ComputeError, JobLost
from nextpoint.errors import Invalid, NextpointError

log = structlog.get_logger()

LOOK_SECONDS = 1.0
ANSWER_SECONDS = 5.0
# Beyond a job's own deadline: for its turn, and for its worker's child to start.
QUEUE_SECONDS = 60.0
MOST_STAND_INS = 3

Outcome = tuple[Any, Exception | None]
"""A job's result, or its error."""


class Children(WorkerPlugin):
    """A Dask worker's compute processes, one for each of its threads."""

    name = "nextpoint"
    idempotent = True  # Every replica registers it.

    def __init__(self, warm_up: str | None) -> None:
        self._warm_up = warm_up

    def setup(self, worker: Worker) -> None:
        self.pool = Pool([LocalRunner(self._warm_up) for _ in range(worker.state.nthreads)], seconds=0)
        self._warming = asyncio.create_task(self.pool.warm_up(1))

    async def teardown(self, worker: Worker) -> None:
        self._warming.cancel()
        await self.pool.stop()


async def _run_on_worker(payload: bytes, seconds: float) -> bytes:
    """Bytes in and out, since Dask would search the arguments for tasks and log the job's errors as its own."""
    job, arguments = pickle.loads(payload)
    children = get_worker().plugins[Children.name]
    assert isinstance(children, Children)
    try:
        return pickle.dumps((await children.pool.run(job, *arguments, seconds=seconds), None))
    except (ComputeError, NextpointError) as error:
        return pickle.dumps((None, error))


class _Lane:
    """A Runner that takes any number of jobs at once. Those that Dask cannot finish run on this machine."""

    is_started = True

    def __init__(self, cluster: "Cluster", stand_ins: Pool) -> None:
        self._cluster, self._stand_ins = cluster, stand_ins

    async def start(self) -> None:
        await self._cluster.looked.wait()

    async def run(self, job: str, *arguments: Any, seconds: float) -> Any:
        await self.start()
        outcome = await self._cluster.try_job(pickle.dumps((job, arguments)), seconds)
        if outcome is None:
            return await self._stand_ins.run(job, *arguments, seconds=seconds)
        result, error = outcome
        if error:
            raise error
        return result

    async def stop(self) -> None:
        await self._stand_ins.stop()


class Cluster:
    """The connection to one scheduler."""

    def __init__(self, address: str, *, warm_up: str | None = WARM_UP) -> None:
        try:
            parse_host_port(parse_address(address)[1])
        except ValueError:
            raise Invalid(f"{address!r} is not a Dask scheduler's address; write it like tcp://HOST:8786.") from None
        self._address, self._warm_up = address, warm_up
        self._client: Client | None = None
        """Set while the scheduler answers and has workers."""
        self.looked = asyncio.Event()
        """Set once the first attempt to connect has ended."""
        self._jobs: set[asyncio.Timeout] = set()

    def runners(self, count: int) -> list[Runner]:
        """For one pool. `count` suits the cluster, so fewer processes stand in for it here."""
        stand_ins = [LocalRunner(self._warm_up) for _ in range(min(count, MOST_STAND_INS))]
        return [_Lane(self, Pool(stand_ins, seconds=0))] * count

    async def try_job(self, payload: bytes, seconds: float) -> Outcome | None:
        """None when no worker is in reach, or none has answered."""
        if self._client:
            try:
                return await self._submit(self._client, payload, seconds)
            except KilledWorker:  # Dask has tried it on several. It must not take this machine down too.
                raise JobLost("the job was running on several Dask workers when they died") from None
            except Exception as cause:
                log.warning("Dask did not finish a job, so it runs here", cause=repr(cause))
        return None

    async def _submit(self, client: Client, payload: bytes, seconds: float) -> Outcome:
        future = client.submit(_run_on_worker, payload, seconds, key=f"nextpoint-{uuid.uuid4().hex}")
        try:
            async with asyncio.timeout(seconds + QUEUE_SECONDS) as deadline:
                self._jobs.add(deadline)
                try:
                    return pickle.loads(await future)
                finally:
                    self._jobs.discard(deadline)
        finally:
            future.release()

    async def stay_connected(self, count_workers: Callable[[int], None]) -> None:
        """Runs until it is cancelled."""
        known: int | None = None

        def found(client: Client | None, workers: int, cause: str) -> None:
            nonlocal known
            if workers and not known:
                log.info("model work runs on Dask", scheduler=self._address, workers=workers)
            elif not workers and known != 0:
                log.warning("model work runs here until Dask can take it", scheduler=self._address, cause=cause)
            known, self._client = workers, client if workers else None
            count_workers(workers)
            self.looked.set()
            while self._jobs and not workers:  # Dask would hold them until a worker came.
                if not (deadline := self._jobs.pop()).expired():
                    deadline.reschedule(0)

        while True:
            client = None
            try:
                client = Client(self._address, asynchronous=True, set_as_default=False, timeout=ANSWER_SECONDS)
                async with asyncio.timeout(2 * ANSWER_SECONDS):
                    await client
                    await client.register_plugin(Children(self._warm_up))
                connection = client.scheduler_comm
                # Dask may reconnect by itself, to a new scheduler that lacks the plugin.
                while client.scheduler_comm is connection:
                    async with asyncio.timeout(ANSWER_SECONDS):
                        found(client, len(await client.nthreads()), "the scheduler has no workers")
                    await asyncio.sleep(LOOK_SECONDS)
                found(None, 0, "the connection was lost")
            except Exception as error:
                found(None, 0, repr(error))
            finally:
                if client:
                    with suppress(Exception):
                        await client.close(timeout=1)
            await asyncio.sleep(LOOK_SECONDS)
