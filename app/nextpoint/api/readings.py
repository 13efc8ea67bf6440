"""Routes that read an experiment's model."""

from typing import Annotated

from fastapi import Query
from pydantic import TypeAdapter, ValidationError

from nextpoint.api.dependencies import EXPERIMENT, OutsideOption, PathName, Reader, TheService, WaitOption
from nextpoint.api.problems import documented
from nextpoint.api.routing import new_router
from nextpoint.errors import Invalid
from nextpoint.service.insights import integrals, readings
from nextpoint.service.lifecycle import relatives
from nextpoint.spec.base import PointInput
from nextpoint.spec.integrals import IntegralReport
from nextpoint.spec.readings import (
    MOST_OPTIMUM_SAMPLES,
    AcquisitionRequest,
    AcquisitionValues,
    Importance,
    ModelReport,
    ModelState,
    Optimum,
    Predictions,
    PredictRequest,
)
from nextpoint.spec.trials import Best

router = new_router("model", EXPERIMENT, 404, 429)
_POINT = TypeAdapter(PointInput)


@router.get("/best", summary="The best observed trial, and the model's recommendation")
async def get_best(
    name: PathName,
    service: TheService,
    _: Reader,
    wait: WaitOption = 30,
    fixed: Annotated[str | None, Query(description='A context to keep to, as JSON: `{"lot": "B"}`.')] = None,
) -> Best:
    try:
        context = _POINT.validate_json(fixed) if fixed else None
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise Invalid.at("fixed", detail=f'must be parameters as JSON, such as {{"lot": "B"}}: {cause}') from None
    return await readings.best(service, name, wait, context)


@router.post("/predict", summary="Predict results at given points", responses=documented(409, 413))
async def predict(
    name: PathName, body: PredictRequest, service: TheService, _: Reader, outside: OutsideOption = "refuse"
) -> Predictions:
    return await readings.predict(service, name, body, outside)


@router.get("/model", summary="Describe the current model, and how well its predictions have held")
async def get_model(name: PathName, service: TheService, caller: Reader, wait: WaitOption = 30) -> ModelReport:
    return relatives.shown_model(await readings.describe(service, name, wait), caller.scope)


@router.get("/model/state", summary="What rebuilds the fitted model elsewhere", responses=documented(409))
async def get_model_state(name: PathName, service: TheService, caller: Reader, wait: WaitOption = 30) -> ModelState:
    return await readings.model_state(service, name, wait, caller)


@router.get("/importance", summary="Rank the parameters by variance explained", responses=documented(409))
async def get_importance(name: PathName, service: TheService, _: Reader, wait: WaitOption = 30) -> Importance:
    return await readings.importance(service, name, wait)


@router.post("/acquisition", summary="The acquisition's value at given points", responses=documented(409, 413))
async def evaluate_acquisition(
    name: PathName, body: AcquisitionRequest, service: TheService, _: Reader, outside: OutsideOption = "refuse"
) -> AcquisitionValues:
    return await readings.acquisition(service, name, body, outside)


@router.get("/optimum", summary="The model's belief about the optimum", responses=documented(409))
async def get_optimum(
    name: PathName,
    service: TheService,
    _: Reader,
    samples: Annotated[int, Query(ge=1, le=MOST_OPTIMUM_SAMPLES, description="How many functions to draw.")] = 256,
    wait: WaitOption = 30,
) -> Optimum:
    return await readings.optimum(service, name, samples, wait)


@router.get("/integral", summary="The integral's estimate, its uncertainty and its history", responses=documented(409))
async def get_integral(name: PathName, service: TheService, _: Reader, wait: WaitOption = 30) -> IntegralReport:
    return await integrals.report(service, name, wait)
