"""Routes that fit, use and evaluate conformal predictors."""

from fastapi import Request, Response

from nextpoint.api.dependencies import Admin, Paging, Reader, TheService, Worker
from nextpoint.api.predictions import files, queries
from nextpoint.api.predictions.files import PathName
from nextpoint.api.problems import documented
from nextpoint.api.routing import new_router
from nextpoint.service.predictions import use_cases
from nextpoint.service.predictions.catalogue import CONFORMAL
from nextpoint.spec.predictions.conformal import (
    ConformalEvaluation,
    ConformalPage,
    ConformalPredictions,
    ConformalPredictor,
    ConformalRequest,
    PredictOptions,
)
from nextpoint.spec.predictions.uploads import OnUpload

router = new_router("conformal", "/v1/conformal", 429)


@router.get("", summary="List conformal predictors")
async def list_conformal(service: TheService, caller: Reader, page: Paging) -> ConformalPage:
    return ConformalPage(**await service.read(CONFORMAL.page, page, caller.scope))


@router.put("/{name}", summary="Fit a conformal predictor", responses=files.or_created(ConformalPredictor, 404))
async def fit_conformal(
    name: PathName, body: ConformalRequest, response: Response, service: TheService, caller: Worker
) -> ConformalPredictor:
    """Fits afresh and swaps atomically. A failure keeps the old fit."""
    caller.scope.require(body.predictions, body.calibrator)
    predictor = await use_cases.fit_conformal(service, name, body)
    response.status_code = 201 if predictor.version == 1 else 200
    return predictor


@router.get("/{name}", summary="Read a conformal predictor", responses=documented(404))
async def get_conformal(name: PathName, service: TheService, caller: Reader) -> ConformalPredictor:
    return await service.read(CONFORMAL.read, name, caller.scope)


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
async def predict_conformal(name: PathName, request: Request, service: TheService, caller: Reader) -> Response:
    """Takes the model's raw outputs, also when a calibrator comes first."""
    options = queries.parsed(PredictOptions, request)
    caller.scope.require(options.predictions)
    fit = await service.read(CONFORMAL.fit, name, options.p_values)
    return files.rows_reply(await use_cases.answer(service, fit, files.body_of(request), options), name, options.format)


@router.post("/{name}/evaluate", summary="Measure coverage on other rows", responses=documented(404, 413))
async def evaluate_conformal(
    name: PathName, body: OnUpload, service: TheService, caller: Reader
) -> ConformalEvaluation:
    caller.scope.require(body.predictions)
    return await use_cases.evaluate_conformal(service, name, body.predictions)
