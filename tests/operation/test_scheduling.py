"""Which rounds run, in what order, and what happens when they fail."""

import asyncio
import threading

import pytest

from nextpoint.compute.process import JobLost
from nextpoint.service import context
from nextpoint.service.suggestions import rounds
from nextpoint.service.workers import telling
from nextpoint.spec.trials import Correction
from nextpoint.store import experiments as stored
from nextpoint.store.database import POSTGRES_WRITERS
from tests.operation.replicas import Engine, ask, create, has_demands, has_jobs, tell, until


def test_asks_that_arrive_during_a_round_share_the_next(replica):
    async def scenario():
        engine = Engine()
        engine.open.clear()
        async with replica(engine) as service:
            await create(service, "a")
            await until(lambda: has_jobs(engine, 1))
            asks = asyncio.gather(*(ask(service, "a") for _ in range(32)))
            await until(lambda: has_demands(service, "a", 32))
            engine.open.set()
            assert {trial.source for trial in await asks} == {"model"}
            assert engine.jobs == [("a", 1), ("a", 31)]

    asyncio.run(scenario())


def test_experiments_take_turns_at_one_process(replica):
    async def scenario():
        engine = Engine()
        engine.open.clear()
        async with replica(engine) as service:
            await create(service, "busy")
            await until(lambda: has_jobs(engine, 1))
            await tell(service, "busy", await ask(service, "busy", wait=0))
            await create(service, "quiet")
            engine.open.set()
            await until(lambda: has_jobs(engine, 3))
            assert [name for name, _ in engine.jobs[:3]] == ["busy", "quiet", "busy"]

    asyncio.run(scenario())


def test_writes_that_wait_for_one_experiment_hold_up_no_other(replica, database_url, monkeypatch):
    # A line that fits in one commit is served all at once, before or after the other by chance.
    monkeypatch.setattr("nextpoint.service.commits.transactions.GROUP_SIZE", 1)
    locked, release = threading.Event(), threading.Event()

    def hold(tx, name):
        stored.get(tx, name, lock=True)
        locked.set()
        release.wait(90)

    async def scenario():
        async with replica(Engine()) as service:
            for name in ("busy", "quiet"):
                await create(service, name)
                await ask(service, name)
            holding = asyncio.create_task(service.write(hold, "busy"))
            await asyncio.to_thread(locked.wait)
            line = [asyncio.create_task(ask(service, "busy", wait=0)) for _ in range(4 * POSTGRES_WRITERS)]
            other = asyncio.create_task(ask(service, "quiet", wait=0))
            await asyncio.sleep(0)
            if not service.database.is_postgres:  # With one writer, it can only go ahead of most of the line.
                release.set()
            await other
            served = sum(task.done() for task in line)
            release.set()
            await asyncio.gather(holding, *line)
            assert served <= len(line) // 2

    asyncio.run(scenario())


def test_asks_fall_back_while_jobs_keep_failing_and_recover_by_themselves(replica):
    async def is_healthy(service):
        return await service.read(lambda tx: not stored.get(tx, "a").round_failures)

    async def scenario():
        engine = Engine()
        engine.error = JobLost("the job was ended after 120 s")
        async with replica(engine) as service:
            await create(service, "a")
            trial = await ask(service, "a")
            assert trial.fallback_reason == "the model work failed: the job was ended after 120 s"
            assert len(engine.jobs) >= 2
            engine.error = None
            await until(lambda: is_healthy(service))
            assert (await ask(service, "a")).source == "model"

    asyncio.run(scenario())


def test_a_replica_takes_over_a_silent_ones_round_and_its_late_answer_is_dropped(replica, monkeypatch):
    monkeypatch.setattr(rounds, "TURN_SECONDS", 0.5)
    monkeypatch.setattr(rounds, "renew_turn", lambda *_: None)

    async def scenario():
        silent = Engine(1)
        silent.open.clear()
        async with replica(silent) as one:
            await create(one, "a")
            await until(lambda: has_jobs(silent, 1))
            monkeypatch.setattr(rounds, "TURN_SECONDS", 60)
            async with replica(Engine(2)) as other:
                assert (await ask(one, "a")).source == "model"
                silent.open.set()
                await tell(other, "a", await ask(other, "a"))
                points = [(await ask(one, "a")).parameters for _ in range(3)]
                assert Engine(1)._suggestion().parameters not in points

    asyncio.run(scenario())


def test_a_crowd_that_does_not_wait_finds_the_reserve_stocked_when_it_returns(replica):
    async def is_stocked(service):
        return await service.read(lambda tx: len(rounds.reserve.ready(tx, stored.get(tx, "a"))) >= 20)

    async def scenario():
        async with replica(Engine()) as service:
            await create(service, "a")
            first, *_ = await asyncio.gather(*(ask(service, "a", wait=0) for _ in range(160)))
            await tell(service, "a", first)
            await ask(service, "a")
            await until(lambda: is_stocked(service))
            returned = await asyncio.gather(*(ask(service, "a", wait=0) for _ in range(20)))
            assert {trial.source for trial in returned} == {"model"}

    asyncio.run(scenario())


@pytest.mark.parametrize("is_corrected", [True, False])
def test_a_round_that_saw_a_result_since_corrected_does_not_end_the_experiment(replica, is_corrected):
    async def is_fitted(service):
        return await service.read(lambda tx: stored.get(tx, "a").due_since is None)

    async def scenario():
        engine = Engine()
        async with replica(engine) as service:
            await create(service, "a")
            mistyped, later = await ask(service, "a"), await ask(service, "a")
            engine.open.clear()
            engine.converged, jobs = True, len(engine.jobs)
            await tell(service, "a", mistyped)
            await until(lambda: has_jobs(engine, jobs + 1))
            engine.converged = False
            await tell(service, "a", later)
            if is_corrected:
                await service.write(telling.correct, "a", mistyped.id, Correction(value=10), "refuse")
            engine.open.set()
            await until(lambda: is_fitted(service))
            assert await service.read(lambda tx: stored.get(tx, "a").converged) is not is_corrected

    asyncio.run(scenario())


def test_a_lease_that_cannot_be_ended_yet_delays_no_other_experiments_round(replica, monkeypatch):
    monkeypatch.setattr(context, "SWEEP_SECONDS", 0.01)

    async def scenario():
        async with replica(Engine()) as service:
            await create(service, "importing")
            await ask(service, "importing", lease_seconds=0.2)
            async with service.holding("importing"):
                await asyncio.sleep(0.3)
                with monkeypatch.context() as crashed:
                    crashed.setattr(service.scheduler, "poke", lambda _: None)
                    await create(service, "due")
                async with asyncio.timeout(20):
                    await until(lambda: service.read(lambda tx: stored.get(tx, "due").due_since is None))

    asyncio.run(scenario())
