"""Writes that wait together share a commit, and still behave as if each had its own."""

import asyncio

from sqlalchemy import event

from nextpoint.errors import Conflict, Invalid, Unauthenticated, Unavailable
from nextpoint.service import access
from nextpoint.service.commits.batches import Batches
from nextpoint.service.commits.idempotency import Once, Replay
from nextpoint.service.workers import telling, trials
from nextpoint.spec.trials import Ask, Enqueue, Tell
from nextpoint.store import experiments
from nextpoint.store.trials import every
from tests.operation.replicas import Engine, ask, create


async def together(service, *writes):
    """Their outcomes, having all waited in the queue."""
    async with service.holding("a"):
        outcomes = asyncio.gather(*writes, return_exceptions=True)
        await asyncio.sleep(0)
    return await outcomes


def telling_of(service, trial, value, step=telling.tell, **options):
    return service.write(step, "a", trial, Tell(value=value), "refuse", **options)


def stored(tx):
    experiment = experiments.get(tx, "a")
    return experiment.counts, {trial.id: trial.values["value"] for trial in every(tx, experiment) if trial.values}


def stalled():
    engine = Engine()
    engine.open.clear()
    return engine


def test_a_crowd_shares_one_commit_and_gets_different_fallbacks(replica):
    async def scenario():
        async with replica(stalled()) as service:
            await create(service, "a")
            asked = await asyncio.gather(*(ask(service, "a", wait=0) for _ in range(100)))
            assert len({str(trial.parameters) for trial in asked}) == 100
            commits, statements = [], []
            event.listen(service.database._writer, "before_execute", lambda *each: statements.append(each))
            event.listen(service.database._writer, "commit", commits.append)
            await together(service, *(telling_of(service, trial.id, trial.id) for trial in asked))
            assert len(commits) == 1
            assert len(statements) < 10
            assert await service.read(stored) == ({"running": 0, "completed": 100}, {n: n for n in range(100)})

    asyncio.run(scenario())


def test_an_error_fails_its_own_request_alone_and_leaves_nothing(replica):
    def breaks_halfway(tx, *arguments):
        telling.tell(tx, *arguments)
        raise ZeroDivisionError

    def breaks_when_stored(tx, name, *arguments):
        telling.tell(tx, name, *arguments)
        experiments.get(tx, name, lock=True).advice = {"loss": float("nan")}

    async def scenario():
        async with replica(stalled()) as service:
            await create(service, "a")
            for _ in range(5):
                await ask(service, "a", wait=0)
            outcomes = await together(
                service,
                telling_of(service, 0, 1.0, once=Once("k", "first")),
                telling_of(service, 1, 2.0, breaks_halfway),
                telling_of(service, 0, 3.0),
                telling_of(service, 2, 4.0),
                telling_of(service, 3, 5.0, breaks_when_stored),
                telling_of(service, 0, 1.0, once=Once("k", "first")),
                telling_of(service, 4, 6.0, once=Once("k", "other")),
                telling_of(service, 1, 7.0),
            )
            kinds = [type(each) if isinstance(each, Exception) else each.values["value"] for each in outcomes]
            assert "not JSON compliant" in str(outcomes[4])
            assert kinds[:4] + kinds[5:] == [1.0, ZeroDivisionError, Conflict, 4.0, Replay, Invalid, 7.0]
            assert await service.read(stored) == ({"running": 2, "completed": 3}, {0: 1.0, 1: 7.0, 2: 4.0})

    asyncio.run(scenario())


def test_nobody_is_acknowledged_when_the_database_fails_the_group(replica):
    def loses_the_database(tx, *_):
        raise Unavailable("gone")

    async def scenario():
        async with replica(stalled()) as service:
            await create(service, "a")
            await ask(service, "a", wait=0)
            outcomes = await together(service, telling_of(service, 0, 1.0), service.write(loses_the_database, "a"))
            assert list(map(type, outcomes)) == [Unavailable, Unavailable]
            assert await service.read(stored) == ({"running": 1}, {})

    asyncio.run(scenario())


def test_a_group_takes_a_long_queue_in_its_order(replica):
    async def scenario():
        async with replica(stalled()) as service:
            await create(service, "a")
            points = [{"x": index / 100, "y": 0.0} for index in range(100)]
            await service.write(trials.enqueue, "a", Enqueue(points=points), "refuse")
            asked = await together(service, *(ask(service, "a", wait=0) for _ in range(90)))
            assert [trial.parameters for trial in asked] == points[:90]

    asyncio.run(scenario())


def test_a_request_never_shares_a_read_that_began_before_it():
    async def scenario():
        reads, reading, go_on = [], asyncio.Event(), asyncio.Event()

        async def read(items):
            reads.append(items)
            reading.set()
            await go_on.wait()
            return [ValueError() if item == 2 else -item for item in items]

        batches = Batches(read)
        first = asyncio.create_task(batches.submit(1))
        await reading.wait()
        later = asyncio.gather(*map(batches.submit, (2, 3)), return_exceptions=True)
        await asyncio.sleep(0)
        go_on.set()
        refused, served = await later
        assert (await first, type(refused), served, reads) == (-1, ValueError, -3, [[1], [2, 3]])

    asyncio.run(scenario())


def test_tokens_that_share_a_read_keep_their_own_rights(replica):
    async def scenario():
        async with replica(Engine()) as service:
            secrets = [await service.write(access.create_token, role, role) for role in ("read", "worker", "admin")]
            await service.write(access.revoke_token, "worker")
            reader, revoked, admin = await asyncio.gather(*map(service.identify, secrets), return_exceptions=True)
            assert (reader.role, type(revoked), admin.role) == ("read", Unauthenticated, "admin")

    asyncio.run(scenario())


def test_a_worker_resumes_one_of_two_lapsed_replicates_and_takes_another_trial(replica):
    async def scenario():
        async with replica(stalled()) as service:
            await create(service, "a")
            await service.write(trials.enqueue, "a", Enqueue(points=[{"x": 0.0, "y": 0.0}] * 2), "refuse")
            await together(service, *(ask(service, "a", worker=worker, lease_seconds=1e-3) for worker in "vw"))
            await asyncio.sleep(0.01)
            again = await service.ask("a", Ask(count=2, worker="v", resume=True, wait=0), None, None)
            assert [(trial.id, trial.source) for trial in again.trials] == [(0, "queued"), (2, "fallback")]

    asyncio.run(scenario())
