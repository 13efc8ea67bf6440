"""The dashboard's own reads. They are no part of the API, and may change with any release."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic_core import to_json

from nextpoint.api.dependencies import Anyone, PathName, TheService
from nextpoint.api.routing import Route, authenticate
from nextpoint.errors import Conflict, Unauthenticated
from nextpoint.service.views import charts, status
from nextpoint.spec.charts import ChartName, ChartOptions
from nextpoint.spec.dashboard import ExperimentsQuery, Status, Summaries, TableQuery, Visitor

router = APIRouter(prefix="/dashboard", include_in_schema=False)
_guarded = APIRouter(prefix="/experiments", route_class=Route)


@router.get("/visitor")
async def get_visitor(request: Request) -> Visitor:
    """Not being signed in is the usual way to arrive, so it is an answer and not an error."""
    try:
        caller = await authenticate(request)
    except Unauthenticated as error:
        return Visitor(role=None, detail=error.detail)
    return Visitor(role=caller.role, experiment=caller.experiment, scopes=list(caller.scope.patterns))


@_guarded.get("")
async def list_summaries(query: Annotated[ExperimentsQuery, Query()], service: TheService, caller: Anyone) -> Summaries:
    return await service.read(status.summaries, caller, query)


@_guarded.get("/{name}")
async def get_status(name: PathName, service: TheService, caller: Anyone) -> Status:
    caller.require("read", name)
    return await service.read(status.status, name, caller.scope)


@_guarded.get("/{name}/trials")
async def get_table(
    name: PathName, query: Annotated[TableQuery, Query()], service: TheService, caller: Anyone
) -> Response:
    caller.require("read", name)
    return Response(await service.view_lane.run("table:page", name, query), media_type="application/json")


@_guarded.get("/{name}/charts/{chart}")
async def get_chart(
    name: PathName, chart: ChartName, options: Annotated[ChartOptions, Query()], service: TheService, caller: Anyone
) -> Response:
    """A chart's specification, or why it is still empty."""
    caller.require("read", name)
    try:
        content = await charts.draw(service, name, chart, options, "json")
    except Conflict as error:
        content = to_json({"empty": error.detail})
    return Response(content, media_type="application/json")


router.include_router(_guarded)
