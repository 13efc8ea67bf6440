"""Drawing a chart: the model is read in the read lane, if need be, and the chart is drawn in the view lane."""

from collections.abc import Awaitable, Callable
from typing import Any

from nextpoint.service.context import Service
from nextpoint.service.insights import integrals, readings
from nextpoint.service.predictions import use_cases
from nextpoint.service.views import cuts
from nextpoint.service.views.status import model_version
from nextpoint.spec.charts import ChartFormat, ChartName, ChartOptions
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


async def draw_coverage(service: Service, name: str, upload: str, width: int, format: ChartFormat) -> bytes:
    evaluation = await use_cases.evaluate_conformal(service, name, upload)
    return await service.view_lane.run("drawing:of_coverage", evaluation, f"{name} on {upload}", width, format)
