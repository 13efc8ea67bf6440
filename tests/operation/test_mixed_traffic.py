"""Two replicas take every kind of write at once, and still agree with the database."""

import asyncio
import random
from collections import Counter
from contextlib import suppress

from nextpoint.errors import Conflict
from nextpoint.service.access import Caller
from nextpoint.service.lifecycle import edits
from nextpoint.service.suggestions import snapshots
from nextpoint.service.workers import leases, reporting, telling, trials
from nextpoint.spec.experiments import Edit
from nextpoint.spec.trials import Correction, Enqueue, Observations, Report, Tell
from nextpoint.store import experiments
from nextpoint.store.trials import every
from tests.api.calls import X, Y
from tests.operation.replicas import Engine, ask, create, tell, until


def random_write(rng, trial):
    value, point = rng.random(), {"x": rng.random(), "y": rng.random()}
    return rng.choice(
        [
            (telling.tell, "a", trial.id, Tell(value=value), "refuse"),
            (telling.tell, "a", trial.id, Tell(value=value, parameters=point), "refuse"),
            (telling.tell, "a", trial.id, Tell(state=rng.choice(["failed", "abandoned", "stopped"])), "refuse"),
            (telling.correct, "a", rng.randint(0, trial.id), Correction(value=value), "refuse"),
            (telling.correct, "a", rng.randint(0, trial.id), Correction(state="discarded"), "refuse"),
            (telling.observe, "a", Observations(observations=[{"parameters": point, "value": value}]), "refuse"),
            (reporting.report, "a", trial.id, Report(step=1, value=value)),
            (leases.heartbeat, "a", trial.id),
            (trials.enqueue, "a", Enqueue(points=[point]), "refuse"),
            (edits.edit, "a", Edit(parameters=[X | {"high": 2 + value}, Y]), Caller()),
        ]
    )


def stored(tx):
    experiment = experiments.get(tx, "a")
    assert +Counter(experiment.counts) == Counter(trial.state for trial in every(tx, experiment))
    return snapshots.read(tx, experiment, "cpu", up_to=experiment.revision).history


def test_the_history_that_a_round_gets_is_the_stored_one(replica):
    async def work(service, number):
        rng = random.Random(number)
        for _ in range(4):
            lease, wait = rng.choice([None, 0.001]), rng.choice([0, 90])
            trial = await ask(service, "a", worker=str(number), resume=True, lease_seconds=lease, wait=wait)
            for _ in range(2):
                with suppress(Conflict):
                    await service.write(*random_write(rng, trial))

    async def scenario():
        engine = Engine()
        async with replica(engine) as one:
            await create(one, "a")
            async with replica(Engine(1)) as other:
                await asyncio.gather(*(work((one, other)[number % 2], number) for number in range(12)))
            await asyncio.sleep(0.01)
            await tell(one, "a", await ask(one, "a"))
            await until(lambda: one.read(lambda tx: experiments.get(tx, "a").due_since is None))
            history, kept = await one.read(stored), engine.snapshot.history
            assert len(history.completed) > 5
            for state in ("completed", "stopped", "failed", "abandoned"):
                assert getattr(kept, state) == getattr(history, state)

    asyncio.run(scenario())
