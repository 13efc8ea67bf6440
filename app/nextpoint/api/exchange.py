"""Routes that take results in and out."""

from typing import Annotated

from fastapi import Query

from nextpoint.api.dependencies import EXPERIMENT, OnceKey, OutsideOption, Paging, PathName, Reader, TheService, Worker
from nextpoint.api.problems import documented
from nextpoint.api.routing import new_router
from nextpoint.service import telling, trials
from nextpoint.spec.trials import Observations, TrialPage, Trials, TrialState

router = new_router("trials", EXPERIMENT, 404)


@router.post("/observations", summary="Import past results", responses=documented(413))
async def import_observations(
    name: PathName, body: Observations, service: TheService, _: Worker, once: OnceKey, outside: OutsideOption = "refuse"
) -> Trials:
    """All or nothing."""
    return await service.write(telling.observe, name, body, outside, once=once)


@router.get("/trials", summary="List trials")
async def list_trials(
    name: PathName,
    service: TheService,
    _: Reader,
    page: Paging,
    state: Annotated[list[TrialState] | None, Query()] = None,
) -> TrialPage:
    return await service.read(trials.list_page, name, state or [], page)
