"""Routes that take predictions in and score them."""

from typing import Annotated

from fastapi import Query, Request, Response

from nextpoint.api.dependencies import Admin, OnceKey, Paging, Reader, TheService, Worker
from nextpoint.api.predictions.files import (
    DIAGRAMS,
    LABELLED_ROWS,
    PathName,
    WholeBody,
    body_of,
    diagram_route,
    or_created,
)
from nextpoint.api.problems import documented
from nextpoint.api.routing import new_router
from nextpoint.service.predictions import use_cases
from nextpoint.service.predictions.catalogue import UPLOADS
from nextpoint.spec.predictions.scores import DiagramFormat, DiagramOptions, ReportOptions, Scores
from nextpoint.spec.predictions.uploads import LabelledOptions, Preview, StoreOptions, Upload, UploadOptions, UploadPage

router = new_router("predictions", "/v1/predictions", 429)


@router.get("", summary="List uploads")
async def list_predictions(service: TheService, caller: Reader, page: Paging) -> UploadPage:
    return UploadPage(**await service.read(UPLOADS.page, page, caller.scope))


@router.put("/{name}", summary="Upload predictions", responses=or_created(Upload), openapi_extra=LABELLED_ROWS)
async def upload_predictions(
    name: PathName,
    options: Annotated[StoreOptions, Query()],
    request: Request,
    response: Response,
    service: TheService,
    _: Worker,
) -> Upload:
    """All or nothing. Replacing an upload changes no fit."""
    upload = await use_cases.upload(service, name, body_of(request), options)
    response.status_code = 201 if upload.version == 1 else 200
    return upload


@router.post("/{name}/rows", summary="Append to an upload", responses=documented(404, 413), openapi_extra=LABELLED_ROWS)
async def append_predictions(
    name: PathName,
    options: Annotated[LabelledOptions, Query()],
    service: TheService,
    _: Worker,
    body: WholeBody,
    once: OnceKey,
) -> Upload:
    """All or nothing. Columns are found as in the upload, and a row whose id it already has is left out."""
    return await use_cases.append(service, name, body, options, once)


@router.post(
    "/{name}/preview",
    summary="See how a file would be read, without storing it",
    responses=documented(413),
    openapi_extra=LABELLED_ROWS,
)
async def preview_predictions(
    name: PathName, options: Annotated[UploadOptions, Query()], request: Request, service: TheService, _: Reader
) -> Preview:
    """Takes what the upload takes. A file whose columns are unclear gets a `problem` beside its columns."""
    return await use_cases.preview(service, body_of(request), options)


@router.get("/{name}", summary="Describe an upload", responses=documented(404))
async def get_predictions(name: PathName, service: TheService, caller: Reader) -> Upload:
    return await service.read(UPLOADS.read, name, caller.scope)


@router.delete("/{name}", summary="Delete an upload", status_code=204, responses=documented(404))
async def delete_predictions(name: PathName, service: TheService, _: Admin) -> None:
    await service.write(UPLOADS.remove, name)


@router.get("/{name}/calibration", summary="Score an upload", responses=documented(404))
async def score_predictions(
    name: PathName, options: Annotated[ReportOptions, Query()], service: TheService, _: Reader
) -> Scores:
    return await use_cases.score(service, name, options)


def _add_diagram(format: DiagramFormat) -> None:
    @router.get(**diagram_route(format, "draw_reliability", "The reliability diagram"))
    async def draw(
        name: PathName, options: Annotated[DiagramOptions, Query()], service: TheService, caller: Reader
    ) -> Response:
        caller.scope.require(options.calibrator)
        return Response(await use_cases.draw_upload(service, name, options, format), media_type=DIAGRAMS[format])


for _format in DIAGRAMS:
    _add_diagram(_format)
