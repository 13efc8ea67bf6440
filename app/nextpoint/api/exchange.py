"""Routes that take results, and whole experiments, in and out."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import Depends, Path, Query, Request, Response

from nextpoint.api.dependencies import (
    Admin,
    Anyone,
    OnceKey,
    OutsideOption,
    Paging,
    PathName,
    Reader,
    TheService,
    Worker,
)
from nextpoint.api.problems import documented
from nextpoint.api.routing import BODY_LIMIT, bounded_body, new_router
from nextpoint.service.exchange import archives, candidates, imports, sheets
from nextpoint.service.exchange.storing_jobs import Options
from nextpoint.service.workers import trials
from nextpoint.spec import limits
from nextpoint.spec.archives import Archive
from nextpoint.spec.base import NAME_PATTERN, Label
from nextpoint.spec.experiments import Experiment
from nextpoint.spec.libraries import Candidates
from nextpoint.spec.predictions.files import DecimalMark, FileOptions
from nextpoint.spec.sheets import Columns, Hints, Ids, Imported, ImportedTable, Proposal, Repeats, TableFormat
from nextpoint.spec.trials import TrialPage, TrialState

router = new_router("trials", "/v1", 404)

_JOBS = "nextpoint.service.exchange"
_MEDIA_TYPES: dict[TableFormat, str] = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_OBSERVATIONS_OR_TABLE = {
    "required": True,
    "description": "JSON observations, or a table: CSV, TSV, xlsx, Parquet, JSON Lines. The content type is ignored.",
    "content": {
        "application/json": {"schema": {"$ref": "#/components/schemas/Observations"}},
        "text/csv": {"schema": {"type": "string"}, "example": "lr,layers,optimizer,loss\n0.01,2,sgd,0.4\n"},
        "application/octet-stream": _BINARY,
    },
}
_TABLE = {
    "required": True,
    "content": {"text/csv": {"schema": {"type": "string"}}, "application/octet-stream": _BINARY},
}
_OBJECTIVE = (
    "An objective's column. Where a tool has one nameless result, any name serves, and becomes the objective's."
)
_COLUMNS = "A table's `plan` is for the bench: the trial, its settings and its outcomes, without the bookkeeping."
_CANDIDATES = {
    "required": True,
    "content": {
        "text/csv": {"schema": {"type": "string"}, "example": "optimizer,memory\nadam,2\nsgd,0\n"},
        "application/octet-stream": _BINARY,
    },
}
_IDS = "Whose ids a table holds. `auto` takes one for a trial's unless the row has other settings than that trial."
_REPEATS = "For a table's rows that repeat a stored result. `auto` skips them, but keeps those of JSON without ids."


async def _file_options(
    sheet: Annotated[str | None, Query(min_length=1, max_length=limits.LABEL, pattern=r"^[^\x00]*$")] = None,
    decimal: DecimalMark | None = None,
    encoding: Annotated[str | None, Query(pattern=r"^[\w-]{1,40}$")] = None,
) -> FileOptions:
    return FileOptions(sheet=sheet, decimal=decimal, encoding=encoding)


async def _hints(
    name: Annotated[str, Query(pattern=NAME_PATTERN, description="The new experiment's name.")],
    minimize: Annotated[list[Label] | None, Query(description=_OBJECTIVE)] = None,
    maximize: Annotated[list[Label] | None, Query(description=_OBJECTIVE)] = None,
    parameter: Annotated[list[Label] | None, Query(description="A parameter's column. Name each, or none.")] = None,
) -> Hints:
    return Hints(name, minimize or [], maximize or [], parameter or [])


File = Annotated[FileOptions, Depends(_file_options)]
TheHints = Annotated[Hints, Depends(_hints)]


@router.post(
    "/experiments/{name}/observations",
    summary="Import past results, or tell trials from a table",
    response_model=Imported,
    responses=documented(409, 413, 429),
    openapi_extra={"requestBody": _OBSERVATIONS_OR_TABLE},
)
async def import_observations(
    name: PathName,
    request: Request,
    service: TheService,
    _: Worker,
    once: OnceKey,
    options: File,
    outside: OutsideOption = "refuse",
    ids: Annotated[Ids, Query(description=_IDS)] = "auto",
    repeats: Annotated[Repeats, Query(description=_REPEATS)] = "auto",
) -> Any:
    """All or nothing. A table's row tells a trial that it clearly is, and is skipped if it has been stored before."""
    reply = await imports.run(service, name, await bounded_body(request), Options(options, outside, ids, repeats), once)
    return Response(reply, media_type="application/json") if isinstance(reply, bytes) else reply


@router.get(
    "/experiments/{name}/trials",
    summary="List trials, or download them as a table",
    response_model=TrialPage,
    responses={200: {"content": dict.fromkeys(_MEDIA_TYPES.values(), _BINARY)}, **documented(429)},
)
async def list_trials(
    name: PathName,
    request: Request,
    service: TheService,
    _: Reader,
    page: Paging,
    state: Annotated[list[TrialState] | None, Query()] = None,
    format: Literal["json", TableFormat] = "json",
    columns: Annotated[Columns, Query(description=_COLUMNS)] = "all",
) -> Any:
    """A table holds every trial, unless `limit` or `cursor` is given."""
    if format == "json":
        return await service.read(trials.list_page, name, state or [], page)
    paged = request.query_params.keys() & {"limit", "cursor"}
    definition, chosen = await service.read(sheets.trials_for_export, name, state or [], page if paged else None)
    content = await service.upload_lane.run(f"{_JOBS}.export_jobs:write_trials", definition, chosen, format, columns)
    return Response(content, headers=_saved_as(f"{name}.{format}"), media_type=_MEDIA_TYPES[format])


@router.put(
    "/experiments/{name}/parameters/{parameter:path}/candidates",
    summary="Give a categorical parameter its values and descriptors from a table",
    responses=documented(409, 413, 429),
    openapi_extra={"requestBody": _CANDIDATES},
)
async def put_candidates(
    name: PathName,
    parameter: Annotated[str, Path(examples=["optimizer"])],
    request: Request,
    service: TheService,
    caller: Admin,
    options: File,
) -> Candidates:
    """The column named like the parameter, or else the first, has the values. Columns of numbers are descriptors."""
    content = await bounded_body(request, limits.ARCHIVE_BYTES)
    return await candidates.replace(service, name, parameter, content, options, caller)


@router.get("/experiments/{name}/export", summary="Export a whole experiment", response_model=Archive)
async def export_experiment(name: PathName, service: TheService, caller: Reader) -> Response:
    content = await service.read(lambda tx: archives.export(tx, name, caller.scope).model_dump_json())
    return Response(content, headers=_saved_as(f"{name}.json"), media_type="application/json")


@router.post(
    "/experiments:import",
    summary="Import a whole experiment",
    status_code=201,
    responses=documented(409, 413),
    openapi_extra={BODY_LIMIT: limits.ARCHIVE_BYTES},
)
async def import_experiment(
    archive: Archive,
    service: TheService,
    caller: Anyone,
    once: OnceKey,
    name: Annotated[str | None, Query(pattern=NAME_PATTERN, description="Import under this name.")] = None,
) -> Experiment:
    """Takes what `GET /export` gave, on this server or another. The name must be free."""
    archive = archives.renamed(archive, name)
    caller.require("worker", archive.definitions[-1].name)
    await asyncio.to_thread(archives.check, archive)
    return await service.write(archives.restore, archive, caller, once=once)


@router.post(
    "/experiments:propose",
    summary="Propose a definition for a table of past trials",
    responses=documented(413, 429),
    openapi_extra={"requestBody": _TABLE},
)
async def propose_experiment(
    request: Request, service: TheService, caller: Anyone, hints: TheHints, options: File
) -> Proposal:
    """Takes a table of your own, or the export of Optuna, scikit-learn, Ray Tune, W&B or Ax. Stores nothing."""
    caller.require("worker", hints.name)
    return await imports.propose(service, await bounded_body(request), hints, options)


@router.post(
    "/experiments:import-table",
    summary="Create an experiment from a table of past trials",
    status_code=201,
    response_model=ImportedTable,
    responses=documented(409, 413, 429),
    openapi_extra={"requestBody": _TABLE},
)
async def import_table(
    request: Request, service: TheService, caller: Anyone, once: OnceKey, hints: TheHints, options: File
) -> Response:
    """Creates what `:propose` proposes, with the table's results. All or nothing. The name must be free."""
    caller.require("worker", hints.name)
    reply = await imports.create(service, await bounded_body(request), hints, options, caller, once)
    return Response(reply, ImportedTable.status_code, media_type="application/json")


def _saved_as(filename: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{filename}"'}
