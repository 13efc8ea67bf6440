"""Routes that create, read, change and delete experiments."""

import asyncio
from typing import Annotated

from fastapi import Query, Response

from nextpoint.api.dependencies import Admin, Anyone, OnceKey, Paging, PathName, Reader, TheService
from nextpoint.api.problems import documented
from nextpoint.api.routing import BODY_LIMIT, LARGE_FIELD, new_router
from nextpoint.service.lifecycle import edits, experiments
from nextpoint.spec import limits
from nextpoint.spec.definition import Definition, Tags
from nextpoint.spec.experiments import Edit, Experiment, ExperimentPage

router = new_router("experiments", "/v1/experiments")


@router.post(
    "",
    summary="Create an experiment, or get it if it exists",
    responses={201: {"model": Experiment, "description": "Created"}, **documented(409, 413)},
    openapi_extra={BODY_LIMIT: limits.ARCHIVE_BYTES, LARGE_FIELD: "descriptors"},
)
async def create_experiment(
    definition: Definition, service: TheService, caller: Anyone, once: OnceKey, response: Response
) -> Experiment:
    """201 when new. 200 when the fields sent match a definition that it has had, so every worker may send this."""
    caller.require("runner", definition.name)
    await asyncio.to_thread(experiments.check_workable, definition)
    experiment = await service.write(experiments.create_or_get, definition, caller, once=once)
    response.status_code = experiment.status_code
    return experiment


@router.get("", summary="List experiments")
async def list_experiments(
    service: TheService,
    caller: Anyone,
    page: Paging,
    tag: Annotated[
        Tags, Query(default_factory=list, description="Only those with this tag. If it is repeated, with all of them.")
    ],
) -> ExperimentPage:
    return await service.read(experiments.list_page, caller, page, tag)


@router.get("/{name}", summary="Read an experiment", responses=documented(404))
async def get_experiment(name: PathName, service: TheService, caller: Reader) -> Experiment:
    return await service.read(experiments.read, name, caller.scope)


@router.patch("/{name}", summary="Change, pause or resume an experiment", responses=documented(404, 413))
async def edit_experiment(name: PathName, body: Edit, service: TheService, caller: Admin, once: OnceKey) -> Experiment:
    """Past results still count, running trials can still be told, and the earlier definition still joins."""
    return await service.write(edits.edit, name, body, caller, once=once)


@router.delete("/{name}", summary="Delete an experiment and its trials", status_code=204, responses=documented(404))
async def delete_experiment(name: PathName, service: TheService, _: Admin) -> None:
    await service.write(experiments.remove, name)
