"""Runs the rounds and refills that this replica has heard of."""

import asyncio
import contextvars
import math
import time
from collections import Counter, defaultdict
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import structlog

from nextpoint.compute.histories import Changes, Seen
from nextpoint.compute.pool import Pool, Runner
from nextpoint.errors import Unavailable
from nextpoint.service import metrics
from nextpoint.service.commits.transactions import Transactions
from nextpoint.service.suggestions import rounds, snapshots
from nextpoint.service.suggestions.publishing import Plan
from nextpoint.settings import Settings
from nextpoint.spec.work import Round

log = structlog.get_logger()

# A worker that asks and tells faster than this has no use for a reserve, which each tell outdates.
QUIET_SECONDS = 0.25
# The rate of asks is the higher of these two windows'. The long one bridges the lull after a crowd has started.
RATE_WINDOWS = 5.0, 30.0
# A job's deadline covers this many suggestions; larger batches get more time.
SUGGESTIONS_PER_DEADLINE = 16
# Workers that started together come back together, before any rate shows it. This share of them finds a suggestion.
SHARE_OF_RUNNING = 1 / 8
# A job gives way to others if the one before took this long, or if it has this many results.
LONG_SECONDS, LONG_RESULTS = 0.5, 2_000
GIVING_WAY = "nextpoint.compute.process:giving_way"
WITH_HISTORY = "nextpoint.compute.histories:run"


@dataclass
class _Activity:
    """What this replica knows of one busy experiment. Losing it costs only speed."""

    round: asyncio.Task[None] | None = None
    round_wanted: bool = False
    refill: asyncio.Task[None] | None = None
    refill_wanted: bool = False
    last_event: float = 0.0
    job_seconds: float = 0.0
    running: int = 0
    """Trials, as of the last job."""
    no_wait: Counter[int] = field(default_factory=Counter)
    """By the second, how many trials went to asks that did not wait."""

    def expected_no_wait(self) -> int:
        """How many trials such asks are likely to want before the next job ends."""
        now, (short, long) = time.monotonic(), RATE_WINDOWS
        for second in [second for second in self.no_wait if second + 1 < now - long]:
            del self.no_wait[second]
        recent = {second: count for second, count in self.no_wait.items() if second + 1 >= now - short}
        rate = max(sum(recent.values()) / max(now - min(recent, default=now), 1.0), self.no_wait.total() / long)
        returning = SHARE_OF_RUNNING * min(self.running, self.no_wait.total())
        return min(
            math.ceil(max(1.5 * rate * max(self.job_seconds, QUIET_SECONDS), returning)), rounds.MOST_SUGGESTIONS
        )


class Scheduler:
    def __init__(self, transactions: Transactions, pool: Pool, settings: Settings) -> None:
        self._transactions, self._pool, self._settings = transactions, pool, settings
        self._active: dict[str, _Activity] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._seen: defaultdict[Runner, Seen] = defaultdict(dict)
        self._stopped = False

    def poke(self, name: str) -> None:
        """The experiment may need a round."""
        activity = self._active.setdefault(name, _Activity())
        activity.round_wanted = True
        activity.round = activity.round or self._start(self._rounds(name, activity))

    def note_ask(self, name: str, *, no_wait: int = 0) -> None:
        """The experiment's reserve may be short."""
        activity = self._active.setdefault(name, _Activity())
        activity.last_event = time.monotonic()
        if no_wait:
            activity.no_wait[int(activity.last_event)] += no_wait
        activity.refill_wanted = True
        activity.refill = activity.refill or self._start(self._refills(name, activity))

    async def stop(self) -> None:
        self._stopped = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None] | None:
        if self._stopped:
            work.close()
            return None
        # A fresh context, so that its log lines do not carry the id of the request that happened to start it.
        task = asyncio.create_task(work, context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _reserve_size(self, activity: _Activity) -> int:
        return max(self._settings.reserve, 2 * activity.expected_no_wait())

    async def _rounds(self, name: str, activity: _Activity) -> None:
        """Takes its place at the back of the pool's line for each round, so that no experiment starves another."""
        try:
            while activity.round_wanted:
                async with self._pool.runner() as runner:
                    activity.round_wanted = False
                    if begun := await self._begin(name, runner, activity):
                        await self._round(*begun, runner, activity)
        except Unavailable as error:  # The experiment stays due, so the sweep comes back to it.
            log.warning("round postponed", experiment=name, cause=error.detail)
        finally:
            activity.round = None
            self.note_ask(name)

    async def _begin(self, name: str, runner: Runner, activity: _Activity) -> tuple[rounds.Turn, Plan] | None:
        write = partial(self._transactions.write, durable=False)
        try:
            no_wait = activity.expected_no_wait()
            return await write(rounds.begin_round, name, self._settings.device, no_wait, self._seen[runner])
        except Unavailable:
            raise
        except Exception as error:
            await write(rounds.fail_to_begin, name, _noted_failure(name, error))
            return None

    async def _round(self, turn: rounds.Turn, plan: Plan, runner: Runner, activity: _Activity) -> None:
        write = partial(self._transactions.write, durable=False)
        renewal = asyncio.create_task(self._keep_turn(turn))
        try:
            answer = await self._compute(plan, runner, activity, "round")
            await write(rounds.publish_round, turn, plan, answer, self._reserve_size(activity))
        except (Unavailable, asyncio.CancelledError):
            with suppress(Unavailable):
                await write(rounds.end_turn, turn)
            raise
        except Exception as error:
            await write(rounds.end_turn, turn, _noted_failure(turn.name, error))
        finally:
            renewal.cancel()

    async def _keep_turn(self, turn: rounds.Turn) -> None:
        while True:
            await asyncio.sleep(rounds.TURN_SECONDS / 3)
            with suppress(Unavailable):
                await self._transactions.write(rounds.renew_turn, turn, durable=False)

    async def _refills(self, name: str, activity: _Activity) -> None:
        """Lives until the experiment has gone quiet, and then forgets it."""
        try:
            while activity.refill_wanted or activity.round or activity.expected_no_wait():
                pressed = activity.expected_no_wait() > 0
                quiet = time.monotonic() - activity.last_event >= QUIET_SECONDS and not activity.round
                if activity.refill_wanted and (pressed or (quiet and self._pool.has_spare)):
                    activity.refill_wanted = not quiet
                    await self._refill(name, activity, count_stale=not quiet)
                await asyncio.sleep(QUIET_SECONDS / (5 if pressed else 1))
        except Unavailable as error:
            log.warning("refill postponed", experiment=name, cause=error.detail)
        except Exception:
            log.exception("refill failed", experiment=name)
        finally:
            activity.refill = None
            if not activity.round:
                self._active.pop(name, None)

    async def _refill(self, name: str, activity: _Activity, *, count_stale: bool) -> None:
        # Under pressure it only steps in when the rounds do not keep up.
        size = max(self._settings.reserve, activity.expected_no_wait())
        async with self._pool.runner() as runner:
            plan_refill = partial(rounds.plan_refill, count_stale=count_stale)
            if plan := await self._transactions.read(
                plan_refill, name, self._settings.device, size, self._seen[runner]
            ):
                answer = await self._compute(plan, runner, activity, "refill")
                await self._transactions.write(
                    rounds.publish_refill, plan, answer, self._reserve_size(activity), durable=False
                )

    async def _compute(self, plan: Plan, runner: Runner, activity: _Activity, kind: str) -> Round:
        await runner.start()
        activity.running, started = plan.sources[0].counts.get("running", 0), time.monotonic()
        is_long = activity.job_seconds > LONG_SECONDS or plan.observations_seen > LONG_RESULTS
        wrappers = [GIVING_WAY] * is_long + [WITH_HISTORY]
        answer = await self._suggest(plan, runner, wrappers, plan.changes, self._seen[runner])
        answer = answer or await self._suggest(plan, runner, wrappers, None, {})
        assert answer
        activity.job_seconds = time.monotonic() - started
        metrics.JOB_SECONDS.labels(kind).observe(activity.job_seconds)
        for reason in {each.fallback_reason for made in answer.suggestions for each in made} - {None}:
            log.warning("the model fell back", experiment=plan.name, cause=reason)
        return answer

    async def _suggest(
        self, plan: Plan, runner: Runner, wrappers: list[str], changes: list[Changes] | None, seen: Seen
    ) -> Round | None:
        """None when the process has not seen as much as was thought, as after its restart."""
        changes = changes or await self._transactions.read(snapshots.changes_by_now, plan.sources, seen)
        deadlines = max(math.ceil(sum(demand.count for demand in plan.demands) / SUGGESTIONS_PER_DEADLINE), 1)
        job: tuple[Any, ...] = (
            *wrappers,
            "nextpoint.engine.jobs:suggest",
            plan.outline,
            changes,
            plan.demands,
            plan.refit,
        )
        answer, self._seen[runner] = await runner.run(*job, seconds=self._pool.seconds * deadlines)
        return answer


def _noted_failure(name: str, error: Exception) -> str:
    log.exception("round failed", experiment=name)
    metrics.FAILED_ROUNDS.inc()
    return str(error) or type(error).__name__
