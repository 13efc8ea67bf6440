"""Drawing a chart: the model is read in the read lane, if need be, and the chart is drawn in the view lane."""

from collections.abc import Awaitable, Callable
from typing import Any

from nextpoint.errors import Conflict
from nextpoint.service.context import Service
from nextpoint.service.insights import integrals, readings
from nextpoint.service.predictions import serving, use_cases
from nextpoint.service.predictions.catalogue import CONFORMAL
from nextpoint.service.scopes import EVERY_NAME
from nextpoint.service.views import cuts
from nextpoint.service.views.status import model_version
from nextpoint.spec.charts import ChartFormat, ChartName, ChartOptions, CoverageOptions
from nextpoint.store import experiments

OPTIMUM_SAMPLES = 512

# What each chart reads of the model, and the options that this depends on.
READINGS: dict[str, tuple[Callable[[Service, str, ChartOptions], Awaitable[Any]], tuple[str, ...]]] = {
    "importance": (lambda service, name, _: readings.importance(service, name, 0), ()),
    "optimum": (lambda service, name, _: readings.optimum(service, name, OPTIMUM_SAMPLES, 0), ()),
    "forecasts": (lambda service, name, _: readings.describe(service, name, 0), ()),
    "integral": (lambda service, name, _: integrals.report(service, name, 0), ()),
    "slices": (cuts.slices, ("metric", "trial", "x")),
    "contour": (cuts.contour, ("metric", "trial", "x", "y")),
}


async def draw(service: Service, name: str, chart: ChartName, options: ChartOptions, format: ChartFormat) -> bytes:
    found = []
    if chart in READINGS:
        read, depends_on = READINGS[chart]
        await readings.await_model(service, name, options.wait)
        version = model_version(await service.read(experiments.get, name))
        key = (version, chart, *(getattr(options, option) for option in depends_on))
        found.append(await service.view_lane.reading(key, lambda: read(service, name, options)))
    return await service.view_lane.run("drawing:of_experiment", name, chart, options, format, *found)


async def draw_coverage(service: Service, name: str, options: CoverageOptions, format: ChartFormat) -> bytes:
    if options.predictions:
        evaluation = await use_cases.evaluate_conformal(service, name, options.predictions, options.version)
        title = f"{name} on {options.predictions}"
        return await service.view_lane.run("drawing:of_coverage", evaluation, title, options.width, format)
    found = await serving.coverage(service, name, options.version)
    if found.coverage is None:
        raise Conflict(f"There is nothing to draw. {found.summary}")
    fit = await service.read(CONFORMAL.read_version, name, EVERY_NAME, found.version)
    size = "Mean width" if fit.kind == "regression" else "Share answered" if fit.abstain else "Mean size of a set"
    title = f"{name}, version {found.version}"
    return await service.view_lane.run("drawing:of_observed", found, size, title, options.width, format)
