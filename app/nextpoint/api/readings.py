"""Routes that read an experiment's model."""

from nextpoint.api.dependencies import EXPERIMENT, OutsideOption, PathName, Reader, TheService, WaitOption
from nextpoint.api.problems import documented
from nextpoint.api.routing import new_router
from nextpoint.service import readings
from nextpoint.spec.experiments import ModelReport
from nextpoint.spec.readings import Predictions, PredictRequest
from nextpoint.spec.trials import Best

router = new_router("model", EXPERIMENT, 404, 429)


@router.get("/best", summary="The best observed trial, and the model's recommendation")
async def get_best(name: PathName, service: TheService, _: Reader, wait: WaitOption = 30) -> Best:
    return await readings.best(service, name, wait)


@router.post("/predict", summary="Predict results at given points", responses=documented(409, 413))
async def predict(
    name: PathName, body: PredictRequest, service: TheService, _: Reader, outside: OutsideOption = "refuse"
) -> Predictions:
    return await readings.predict(service, name, body, outside)


@router.get("/model", summary="Describe the current model")
async def get_model(name: PathName, service: TheService, _: Reader, wait: WaitOption = 30) -> ModelReport:
    return await readings.describe(service, name, wait)
