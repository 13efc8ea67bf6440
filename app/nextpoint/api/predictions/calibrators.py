"""Routes that fit, apply and evaluate calibrators."""

from fastapi import Request, Response

from nextpoint.api.dependencies import Admin, Paging, Reader, TheService, Worker
from nextpoint.api.predictions import answering, files, queries, versions
from nextpoint.api.predictions.files import DIAGRAMS, PathName
from nextpoint.api.predictions.versions import Replace, Version
from nextpoint.api.problems import documented
from nextpoint.api.routing import new_router
from nextpoint.service.predictions import use_cases
from nextpoint.service.predictions.catalogue import CALIBRATORS
from nextpoint.spec.predictions.calibrators import (
    Calibrated,
    Calibrator,
    CalibratorEvaluation,
    CalibratorPage,
    CalibratorRequest,
)
from nextpoint.spec.predictions.scores import DiagramFormat
from nextpoint.spec.predictions.uploads import ApplyOptions, OnUpload
from nextpoint.spec.predictions.versions import CalibratorVersions

router = new_router("calibrators", "/v1/calibrators", 429)


@router.get("", summary="List calibrators")
async def list_calibrators(service: TheService, caller: Reader, page: Paging) -> CalibratorPage:
    return CalibratorPage(**await service.read(CALIBRATORS.page, page, caller.scope))


@router.put("/{name}", summary="Fit a calibrator", responses=files.or_created(Calibrator, 404))
async def fit_calibrator(
    name: PathName,
    body: CalibratorRequest,
    response: Response,
    service: TheService,
    caller: Worker,
    replace: Replace = True,
) -> Calibrator:
    """Fits a new version and puts it in use. A failure keeps the old one in use."""
    caller.scope.require(body.predictions)
    calibrator = await use_cases.fit_calibrator(service, name, body, replace)
    response.status_code = 201 if calibrator.version == 1 else 200
    return calibrator


versions.add_routes(router, CALIBRATORS, "calibrator", CalibratorVersions)


@router.delete("/{name}", summary="Delete a calibrator", status_code=204, responses=documented(404))
async def delete_calibrator(name: PathName, service: TheService, _: Admin) -> None:
    """Conformal predictors keep their own copies."""
    await service.write(CALIBRATORS.remove, name)


@router.post(
    "/{name}/apply",
    summary="Calibrate new rows",
    response_model=Calibrated,
    responses=files.OR_CSV,
    openapi_extra=files.NEW_ROWS | queries.declared(ApplyOptions),
)
async def apply_calibrator(name: PathName, request: Request, caller: Reader) -> Response:
    """Columns are bound to the fitted classes by name. Lists without `classes` are in the fitted order."""
    return await answering.APPLY.answer(request, name, caller)


@router.post("/{name}/evaluate", summary="Check a calibrator on other rows", responses=documented(404, 413))
async def evaluate_calibrator(
    name: PathName, body: OnUpload, service: TheService, caller: Reader, version: Version = None
) -> CalibratorEvaluation:
    caller.scope.require(body.predictions)
    return await use_cases.evaluate_calibrator(service, name, body.predictions, version)


def _add_diagram(format: DiagramFormat) -> None:
    @router.get(**files.diagram_route(format, "draw_calibrator", "The cross-validated diagram, before and after"))
    async def draw(name: PathName, service: TheService, caller: Reader) -> Response:
        drawn = await use_cases.draw_calibrator(service, name, format, caller.scope)
        return Response(drawn, media_type=DIAGRAMS[format])


for _format in DIAGRAMS:
    _add_diagram(_format)
