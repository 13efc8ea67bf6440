"""One running replica: its database, its compute processes and its background work."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

import structlog

from nextpoint.compute.pool import WARM_UP, LocalRunner, Pool, Runner
from nextpoint.errors import Busy, Invalid, Unavailable
from nextpoint.service import access, metrics
from nextpoint.service.commits import idempotency
from nextpoint.service.commits.batches import Batches
from nextpoint.service.commits.changes import Changes, current_signals
from nextpoint.service.commits.idempotency import Once
from nextpoint.service.commits.transactions import Transactions
from nextpoint.service.predictions import blobs
from nextpoint.service.suggestions.scheduler import Scheduler
from nextpoint.service.views.lane import ViewLane
from nextpoint.service.workers import asking, leases
from nextpoint.service.workers.fallbacks import Fallbacks, Lacking
from nextpoint.settings import Settings
from nextpoint.spec.trials import Ask, Asked
from nextpoint.store import experiments, monitoring, trials
from nextpoint.store.database import Database, Transaction

if TYPE_CHECKING:
    from nextpoint.compute.cluster import Cluster

log = structlog.get_logger()

MOST_WAITING_JOBS = 256
UPLOAD_JOB_SECONDS = 900
# How soon a waiting request notices what another replica did.
POLL_SECONDS = 0.05
SWEEP_SECONDS = 0.5
TIDY_SECONDS = 600


class Service:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings = settings
        self.database = database
        self.changes = Changes()
        self._transactions = Transactions(database, self._committed)
        self.read = self._transactions.read
        self.look_up = self._transactions.look_up
        self.write = self._transactions.write
        self.holding = self._transactions.holding
        self.identify = Batches[str, access.Caller](partial(access.identify, self._transactions)).submit
        self._fallbacks = Fallbacks(self.read)
        self._cluster = _cluster(settings)
        self._round_lane = Pool(self._model_runners(settings.compute_processes), seconds=settings.job_seconds)
        self.read_lane = Pool(
            self._model_runners(settings.read_processes), seconds=settings.job_seconds, most_waiting=MOST_WAITING_JOBS
        )
        self.upload_lane = Pool(
            [LocalRunner() for _ in range(settings.upload_processes)],
            seconds=UPLOAD_JOB_SECONDS,
            most_waiting=MOST_WAITING_JOBS,
        )
        self.view_lane = ViewLane(database.url.render_as_string(hide_password=False))
        self.scheduler = Scheduler(self._transactions, self._round_lane, settings)
        self._asks = 0
        for lane, pool in {"rounds": self._round_lane, "reads": self.read_lane, "uploads": self.upload_lane}.items():
            metrics.WAITING_JOBS.labels(lane).set_function(pool.count_waiting)

    def _model_runners(self, count: int) -> list[Runner]:
        return self._cluster.runners(count) if self._cluster else [LocalRunner(WARM_UP) for _ in range(count)]

    def _committed(self, tx: Transaction) -> None:
        self.changes.announce(tx.changed, tx.passed_over)
        for name in tx.due:
            self.scheduler.poke(name)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        chores = [(self._poll, POLL_SECONDS), (self._tidy, TIDY_SECONDS)]
        chores += [(self._sweep_leases, SWEEP_SECONDS), (self._sweep_rounds, SWEEP_SECONDS)]
        chores.append((lambda: blobs.sweep(self.read, self.write), blobs.SWEEP_SECONDS))
        tasks = [asyncio.create_task(_repeat(*chore)) for chore in chores] + [asyncio.create_task(self._warm_up())]
        if self._cluster:
            tasks.append(asyncio.create_task(self._cluster.stay_connected(metrics.DASK_WORKERS.set)))
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self.scheduler.stop()
            lanes = self._round_lane, self.read_lane, self.upload_lane, self.view_lane
            await asyncio.gather(*(lane.stop() for lane in lanes))
            await self._transactions.close()

    async def ask(self, name: str, ask: Ask, once: Once | None, client_gone: Callable[[], Awaitable[bool]]) -> Asked:
        """Waits for fresh suggestions for as long as the ask allows. Claims nothing once its client has gone."""
        if ask.wait and self._asks >= self.settings.max_waiting_asks:
            raise Busy(f"{self._asks} asks are already waiting. Try again shortly, or ask with wait = 0.")
        self._asks += 1
        waiting: asking.Waiting | None = None
        try:
            with self.changes.watch(name, ask.wait) as watch, metrics.WAITING_ASKS.track_inprogress():
                while True:
                    result = await self._attempt(name, ask, waiting, watch.seconds_left, once)
                    if isinstance(result, Asked):
                        waiting = None
                        self._note(name, result, no_wait=watch.seconds_left <= 0)
                        return result
                    waiting = result
                    await watch.next_change(waiting.signal, waiting.demand_id)
                    if await client_gone():
                        return Asked(trials=[], retry_after=0)
        finally:
            self._asks -= 1
            if waiting:
                with suppress(Unavailable):  # Then the demand expires by itself.
                    await self.write(asking.give_up, name, waiting, durable=False)

    async def _attempt(
        self, name: str, ask: Ask, waiting: asking.Waiting | None, seconds_left: float, once: Once | None
    ) -> Asked | asking.Waiting:
        result = await self.write(asking.attempt, name, ask, waiting, seconds_left, once=once)
        while isinstance(result, Lacking):
            async with self._fallbacks.draw(name, result) as drawn:
                result = await self.write(asking.attempt, name, ask, waiting, seconds_left, drawn, once=once)
        return result

    def _note(self, name: str, asked: Asked, *, no_wait: bool) -> None:
        self.scheduler.note_ask(name, no_wait=len(asked.trials) * no_wait)
        for trial in asked.trials:
            metrics.TRIALS_ASKED.labels(trial.source, str(trial.stale).lower()).inc()
        if reasons := [trial.fallback_reason for trial in asked.trials if trial.source == "fallback"]:
            log.warning("an ask fell back", experiment=name, trials=len(reasons), cause=reasons[0])

    async def _warm_up(self) -> None:
        # The first fallback would otherwise wait for NumPy's import, and the first round would while it holds the lock.
        space = asyncio.create_task(asyncio.to_thread(importlib.import_module, "nextpoint.space"))
        if self.settings.warm_up:
            await self._round_lane.warm_up(2)  # For one experiment's round and refill.
            await self.read_lane.warm_up(1)
            await self.view_lane.warm_up()
        await space

    async def _poll(self) -> None:
        if names := self.changes.watched:
            self.changes.announce(await self.read(current_signals, names))

    async def _sweep_leases(self) -> None:
        """Apart from the rounds, since it may wait for an experiment that is being imported into."""
        names = await self.read(trials.experiments_with_lapsed)
        await asyncio.gather(*(self.write(leases.expire_in, name) for name in names))

    async def _sweep_rounds(self) -> None:
        """Picks up those that a crash or a failure left due."""
        for name in await self.read(experiments.due):
            self.scheduler.poke(name)

    async def _tidy(self) -> None:
        for forget in idempotency.forget_old, monitoring.forget_expired:
            while await self.write(forget, durable=False):
                pass


def _cluster(settings: Settings) -> "Cluster | None":
    if not settings.dask_scheduler:
        return None
    try:
        from nextpoint.compute.cluster import Cluster
    except ImportError:
        raise Invalid("A Dask scheduler is set, which needs Dask: install nextpoint with its `dask` extra.") from None
    return Cluster(settings.dask_scheduler)


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await chore()
        except Unavailable as error:
            log.warning("background work postponed", cause=error.detail)
            await asyncio.sleep(1)
        except Exception:
            log.exception("background work failed")
            await asyncio.sleep(1)
        await asyncio.sleep(seconds)
