"""The jobs that draw charts, in the view lane's process."""

from pkgutil import resolve_name
from typing import Any, get_args

import altair as alt
from pydantic_core import to_json

from nextpoint.charts.coverage import coverage
from nextpoint.charts.monitoring import over_time
from nextpoint.charts.rendering import render, specification
from nextpoint.service.views import stories
from nextpoint.spec.charts import ChartFormat, ChartName, ChartOptions
from nextpoint.spec.predictions.conformal import ConformalEvaluation
from nextpoint.spec.predictions.monitoring import CoverageOverTime

# Altair otherwise checks each part against the schema as it is made, which takes longer than drawing. Tests check.
alt.utils.schemapi.disable_debug_mode()

# A chart is the function of its name, in the module of its name unless one is given here.
_MODULES = {"cost": "progress", "hypervolume": "pareto"}


def _function(chart: str) -> Any:
    return resolve_name(f"nextpoint.charts.{_MODULES.get(chart, chart)}:{chart}")


def of_experiment(
    database_url: str, name: str, chart: ChartName, options: ChartOptions, format: ChartFormat, *readings: Any
) -> bytes:
    with stories.database(database_url).read() as tx:
        story = stories.read(tx, name)
        if chart == "curves":
            readings = (stories.curves(tx, name),)
    return _drawn(_function(chart)(story, options, *readings), format)


def of_coverage(_: str, evaluation: ConformalEvaluation, title: str, width: int, format: ChartFormat) -> bytes:
    return _drawn(coverage(evaluation, title, width), format)


def of_observed(_: str, found: CoverageOverTime, size: str, title: str, width: int, format: ChartFormat) -> bytes:
    return _drawn(over_time(found, size, title, width), format)


def warm_up(_: str) -> None:
    for chart in get_args(ChartName):
        _function(chart)


def _drawn(chart: alt.TopLevelMixin, format: ChartFormat) -> bytes:
    return to_json(specification(chart)) if format == "json" else render(chart, format)
