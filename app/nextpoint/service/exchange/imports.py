"""Importing results. A table, or a long list, is read and stored by an upload process, so the server only waits."""

import asyncio
import tempfile
from pathlib import Path

from nextpoint.service.access import Caller
from nextpoint.service.commits.idempotency import Once
from nextpoint.service.context import Service
from nextpoint.service.exchange import storing_jobs
from nextpoint.service.exchange.storing_jobs import Options
from nextpoint.service.workers import telling
from nextpoint.spec.definition import Definition
from nextpoint.spec.predictions.files import FileOptions
from nextpoint.spec.sheets import Hints, Imported, Proposal
from nextpoint.store import experiments
from nextpoint.store.database import Transaction

# About 500 results, which hold the experiment's lock for some tens of milliseconds.
SHORT_BYTES = 100_000
_PROPOSE = "nextpoint.service.exchange.proposals:propose"


async def run(service: Service, name: str, content: bytes, options: Options, once: Once | None) -> Imported | bytes:
    """All or nothing. A process gives its reply as JSON."""
    definition = await service.read(_definition, name)
    if len(content) <= SHORT_BYTES and (
        observations := await asyncio.to_thread(storing_jobs.as_observations, content, definition)
    ):
        return await service.write(telling.observe, name, observations, options.outside, once=once)
    url, seconds = service.database.url.render_as_string(hide_password=False), service.upload_lane.seconds
    with tempfile.TemporaryDirectory(prefix="nextpoint-") as folder:
        reply = Path(folder, "reply.json")
        async with service.upload_lane.runner() as runner:
            await runner.run(f"{storing_jobs.__name__}:read", content, definition, options, seconds=seconds)
            async with service.holding(name):
                await runner.run(f"{storing_jobs.__name__}:store", url, name, once, reply, seconds=seconds)
        service.scheduler.poke(name)
        return await asyncio.to_thread(reply.read_bytes)


async def propose(service: Service, content: bytes, hints: Hints, options: FileOptions) -> Proposal:
    return await service.upload_lane.run(_PROPOSE, content, hints, options)


async def create(
    service: Service, content: bytes, hints: Hints, options: FileOptions, caller: Caller, once: Once | None
) -> bytes:
    """Gives an `ImportedTable` as JSON."""
    url, seconds = service.database.url.render_as_string(hide_password=False), service.upload_lane.seconds
    async with service.upload_lane.runner() as runner:
        proposal = await runner.run(_PROPOSE, content, hints, options, seconds=seconds)
        definition = Definition.model_validate(proposal.definition)
        # A new experiment has no trials for a row to be, and a mixture's parts may miss their total.
        reading = Options(options, outside="keep", ids="own", repeats="keep", creates=True)
        await runner.run(f"{storing_jobs.__name__}:read", content, definition, reading, seconds=seconds)
        async with service.holding(hints.name):
            reply = await runner.run(f"{storing_jobs.__name__}:create", url, proposal, caller, once, seconds=seconds)
    service.scheduler.poke(hints.name)
    return reply


def _definition(tx: Transaction, name: str) -> Definition:
    return experiments.get(tx, name).definition
