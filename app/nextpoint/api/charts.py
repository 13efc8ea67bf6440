"""Routes that draw charts."""

from typing import Annotated, Any

from fastapi import Path, Query, Response

from nextpoint.api.dependencies import EXPERIMENT, PathName, Reader, TheService
from nextpoint.api.predictions import files
from nextpoint.api.predictions.files import DIAGRAMS
from nextpoint.api.routing import new_router
from nextpoint.service.views import charts
from nextpoint.spec.charts import ChartFormat, ChartName, ChartOptions, CoverageOptions

router = new_router("charts", "", 404, 409, 429)

PathChart = Annotated[ChartName, Path(examples=["progress"])]


def _route(path: str, format: ChartFormat, operation: str, subject: str) -> dict[str, Any]:
    return files.diagram_route(format, operation, subject) | {"path": f"{path}.{format}"}


def _add_routes(format: ChartFormat) -> None:
    @router.get(**_route(f"{EXPERIMENT}/charts/{{chart}}", format, "draw_chart", "One of an experiment's charts"))
    async def draw_chart(
        name: PathName, chart: PathChart, options: Annotated[ChartOptions, Query()], service: TheService, _: Reader
    ) -> Response:
        """409 says why there is nothing to draw, or nothing yet."""
        return Response(await charts.draw(service, name, chart, options, format), media_type=DIAGRAMS[format])

    @router.get(**_route("/v1/conformal/{name}/coverage", format, "draw_coverage", "Coverage and set sizes"))
    async def draw_coverage(
        name: files.PathName, options: Annotated[CoverageOptions, Query()], service: TheService, caller: Reader
    ) -> Response:
        """409 while no label has been observed, and no upload is named."""
        caller.scope.require(options.predictions)
        drawn = await charts.draw_coverage(service, name, options, format)
        return Response(drawn, media_type=DIAGRAMS[format])


for _format in DIAGRAMS:
    _add_routes(_format)
