"""Giving a categorical parameter its values and descriptors from a table."""

import asyncio

from pydantic import ValidationError

from nextpoint.errors import Invalid, NotFound
from nextpoint.service.access import Caller
from nextpoint.service.context import Service
from nextpoint.service.lifecycle import edits
from nextpoint.spec.bodies import invalid
from nextpoint.spec.definition import Definition
from nextpoint.spec.experiments import Edit
from nextpoint.spec.libraries import Candidates
from nextpoint.spec.parameters import CategoricalParameter, is_number
from nextpoint.spec.predictions.files import FileOptions
from nextpoint.store import experiments
from nextpoint.store.database import Transaction

_READ = "nextpoint.service.exchange.candidate_jobs:read"


async def replace(
    service: Service, name: str, parameter: str, content: bytes, options: FileOptions, caller: Caller
) -> Candidates:
    definition = (await service.read(experiments.get, name)).definition
    old = _categorical(definition, parameter)
    numbered = all(map(is_number, old.values))
    fields, notices = await service.upload_lane.run(
        _READ, content, options, parameter, definition.required_metrics, numbered
    )
    try:
        new = await asyncio.to_thread(old.changed, **fields)
    except ValidationError as error:
        raise invalid(error.errors(), fields) from None
    return await service.write(_store, name, new, notices, caller)


def _categorical(definition: Definition, name: str) -> CategoricalParameter:
    if name not in definition.by_name:
        raise NotFound(
            f"Experiment {definition.name!r} has no parameter {name!r}. Add it first, with any one candidate."
        )
    if not isinstance(parameter := definition.by_name[name], CategoricalParameter):
        raise Invalid(f"Only a categorical parameter takes candidates, and {name!r} is of type {parameter.type}.")
    return parameter


def _store(tx: Transaction, name: str, new: CategoricalParameter, notices: list[str], caller: Caller) -> Candidates:
    definition = experiments.get(tx, name, lock=True).definition
    old = _categorical(definition, new.name)
    edits.edit(tx, name, Edit(parameters=[new if each is old else each for each in definition.parameters]), caller)
    return Candidates(parameter=new.name, count=new.size, descriptors=list(new.descriptors or ()), notices=notices)
