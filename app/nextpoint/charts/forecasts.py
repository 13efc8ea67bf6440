"""Whether the model's past predictions held."""

from typing import Any

import altair as alt

from nextpoint.charts import parts
from nextpoint.charts.parts import BLUE, GUIDE, HEIGHT, RED, TIP, Key
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.text import short, tip
from nextpoint.errors import Conflict
from nextpoint.spec.charts import ChartOptions, Story
from nextpoint.spec.readings import ModelReport


def forecasts(story: Story, options: ChartOptions, report: ModelReport) -> alt.TopLevelMixin:
    metric = options.metric or story.definition.objectives[0].name
    checked = report.calibration.get(metric)
    check = options.check or ("forecasts" if checked and checked.forecasts else "leave_one_out")
    card = checked and (checked.forecasts if check == "forecasts" else checked.leave_one_out)
    if not checked or not card:
        raise Conflict(f"There are no predictions of {metric!r} to check yet. Tell more results first.")
    columns, width = parts.columns_for(2, options.width, 340)
    inside, outside = f"Inside its {checked.level:.0%} interval", "Outside"
    key = Key({inside: BLUE, outside: RED}, options.width)

    values = [value for point in card.points for value in (point.observed, point.predicted)]
    ruler = Ruler.of_values(metric, values, options.scale).padded(0.08)
    rows = [
        {name: ruler.clamped(value) for name, value in point}
        | {"kind": inside if point.lower <= point.observed <= point.upper else outside}
        | {"tip": tip("Result", ((name, ruler.number(value)) for name, value in point))}
        for point in card.points
    ]
    x = ruler.x("observed", width, title=f"Observed {short(metric)}")
    y, low = (ruler.y(field, HEIGHT, title=f"Predicted {short(metric)}") for field in ("predicted", "lower"))
    dashed: dict[str, Any] = {"color": GUIDE, "strokeDash": [4, 4], "strokeWidth": 1}
    diagonal = [{"observed": end, "predicted": end} for end in (ruler.low, ruler.high)]
    against = alt.layer(
        parts.marks(diagonal).mark_line(**dashed).encode(x=x, y=y),
        key.marks(rows).mark_rule(opacity=0.35).encode(x=x, y=low, y2="upper"),
        key.marks(rows).mark_circle(size=36, opacity=0.9).encode(x=x, y=y, tooltip=TIP),
    )

    unit, percent = Ruler("", 0, 1), "format(datum.value, '.0%')"
    x = unit.x("nominal", width, title="Level of the interval", labelExpr=percent)
    y, low = (unit.y(field, HEIGHT, title="Results inside", labelExpr=percent) for field in ("coverage", "lower"))
    levels = parts.marks([dict(level) | {"tip": tip("Coverage", level)} for level in card.levels])
    coverage = alt.layer(
        parts.marks([{"nominal": end, "coverage": end} for end in (0, 1)]).mark_line(**dashed).encode(x=x, y=y),
        levels.mark_area(color=BLUE, opacity=0.15).encode(x=x, y=low, y2="upper"),
        levels.mark_line(color=BLUE, strokeWidth=2).encode(x=x, y=y),
        levels.mark_circle(color=BLUE, size=36, opacity=1).encode(x=x, y=y, tooltip=TIP),
    )
    kind = "Forecasts made before each result came." if check == "forecasts" else "Each result from all the others."
    panels = [panel.properties(width=width, height=HEIGHT) for panel in (against, coverage)]
    return parts.panels(panels, columns, "Did the predictions hold?", f"{kind} {card.summary}", options.width)
