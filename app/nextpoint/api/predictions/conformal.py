"""Routes that fit, use, watch and evaluate conformal predictors."""

from typing import Annotated

from fastapi import Query, Request, Response

from nextpoint.api.dependencies import Admin, OnceKey, Paging, Reader, Runner, TheService, Worker
from nextpoint.api.predictions import answering, files, queries, versions
from nextpoint.api.predictions.files import PathName, WholeBody
from nextpoint.api.predictions.versions import Replace, Version
from nextpoint.api.problems import documented
from nextpoint.api.routing import new_router
from nextpoint.service.predictions import serving, use_cases
from nextpoint.service.predictions.catalogue import CONFORMAL
from nextpoint.spec.predictions.conformal import (
    ConformalEvaluation,
    ConformalPage,
    ConformalPredictions,
    ConformalPredictor,
    ConformalRequest,
    PredictOptions,
)
from nextpoint.spec.predictions.monitoring import CoverageOverTime, Observed
from nextpoint.spec.predictions.uploads import ObserveOptions, OnUpload
from nextpoint.spec.predictions.versions import ConformalVersions

router = new_router("conformal", "/v1/conformal", 429)


@router.get("", summary="List conformal predictors")
async def list_conformal(service: TheService, caller: Reader, page: Paging) -> ConformalPage:
    return ConformalPage(**await service.read(CONFORMAL.page, page, caller.scope))


@router.put("/{name}", summary="Fit a conformal predictor", responses=files.or_created(ConformalPredictor, 404))
async def fit_conformal(
    name: PathName,
    body: ConformalRequest,
    response: Response,
    service: TheService,
    caller: Worker,
    replace: Replace = True,
) -> ConformalPredictor:
    """Fits a new version and puts it in use. A failure keeps the old one in use."""
    caller.scope.require(body.predictions, body.calibrator)
    predictor = await use_cases.fit_conformal(service, name, body, replace)
    response.status_code = 201 if predictor.version == 1 else 200
    return predictor


versions.add_routes(router, CONFORMAL, "conformal", ConformalVersions)


@router.delete("/{name}", summary="Delete a conformal predictor", status_code=204, responses=documented(404))
async def delete_conformal(name: PathName, service: TheService, _: Admin) -> None:
    await service.write(CONFORMAL.remove, name)


@router.post(
    "/{name}/predict",
    summary="Get sets or intervals for new rows",
    response_model=ConformalPredictions,
    responses=files.OR_CSV,
    openapi_extra=files.NEW_ROWS | queries.declared(PredictOptions),
)
async def predict_conformal(name: PathName, request: Request, caller: Reader) -> Response:
    """Takes the model's raw outputs, also when a calibrator comes first."""
    return await answering.PREDICT.answer(request, name, caller)


@router.post(
    "/{name}/observe", summary="Send true labels", responses=documented(404, 413), openapi_extra=files.LABELLED_ROWS
)
async def observe_conformal(
    name: PathName,
    options: Annotated[ObserveOptions, Query()],
    service: TheService,
    _: Runner,
    body: WholeBody,
    once: OnceKey,
) -> Observed:
    """Takes labelled rows or, under `remember`, `ids` and `labels` alone. All or nothing.

    Each row is judged by its remembered answer, or else as it would be answered now. An id's label counts once.
    """
    return await serving.observe(service, name, body, options, once)


@router.get("/{name}/coverage", summary="Read coverage over time, and the drift alarm", responses=documented(404))
async def get_coverage(name: PathName, service: TheService, _: Reader, version: Version = None) -> CoverageOverTime:
    """Each version has its own, over the labels of the rows that it answered."""
    return await serving.coverage(service, name, version)


@router.post("/{name}/evaluate", summary="Measure coverage on other rows", responses=documented(404, 413))
async def evaluate_conformal(
    name: PathName, body: OnUpload, service: TheService, caller: Reader, version: Version = None
) -> ConformalEvaluation:
    caller.scope.require(body.predictions)
    return await use_cases.evaluate_conformal(service, name, body.predictions, version)
