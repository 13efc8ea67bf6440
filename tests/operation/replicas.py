"""The service in this process, with a runner that stands in for the engine, so that a test can hold or fail a job."""

import asyncio
import random

from nextpoint.compute.histories import Histories
from nextpoint.service.access import Caller
from nextpoint.service.lifecycle import experiments
from nextpoint.service.suggestions import rounds
from nextpoint.service.workers import telling
from nextpoint.spec.definition import Definition
from nextpoint.spec.trials import Ask, Tell
from nextpoint.spec.work import Round, Suggestion
from nextpoint.store import experiments as stored
from tests.api.calls import X, Y


class Engine:
    is_started = True

    def __init__(self, seed=0):
        self.rng = random.Random(seed)
        self.jobs = []
        self.open = asyncio.Event()
        self.open.set()
        self.error = None
        self.converged = False
        self.histories = Histories()
        self.sent = []
        """How many trials each job brought."""
        self.snapshot = None

    async def start(self):
        pass

    stop = start

    async def run(self, *job, seconds):
        outline, changes, demands, _ = job[-4:]
        self.sent.append(len(changes[0].trials))
        if not (snapshot := self.histories.fill(outline, changes)):
            return None, self.histories.seen
        self.snapshot = snapshot
        self.jobs.append((outline.snapshot.definition.name, demands[-1].count))
        converged = self.converged
        await self.open.wait()
        if self.error:
            raise self.error
        made = [[self._suggestion() for _ in range(demand.count)] for demand in demands]
        return Round(made, {}, converged=converged), self.histories.seen

    def _suggestion(self):
        return Suggestion({name: self.rng.uniform(-2, 2) for name in "xy"}, "model")


async def until(condition):
    while not await condition():
        await asyncio.sleep(0.01)


async def create(service, name):
    definition = Definition.model_validate({"name": name, "parameters": [X, Y], "seed": 0})
    await service.write(experiments.create_or_get, definition, Caller())


async def ask(service, name, **body):
    async def client_gone():
        return False

    (trial,) = (await service.ask(name, Ask(**({"wait": 90} | body)), None, client_gone)).trials
    return trial


async def tell(service, name, trial):
    await service.write(telling.tell, name, trial.id, Tell(value=1.0), "refuse")


async def has_demands(service, name, count):
    return await service.read(lambda tx: len(rounds.reserve.waiting(tx, stored.get(tx, name))) == count)


async def has_jobs(engine, count):
    return len(engine.jobs) >= count
