"""An integral's estimate and its interval, as evaluations came in."""

from typing import Any

import altair as alt

from nextpoint.charts import parts
from nextpoint.charts.parts import BLUE, HEIGHT, SKY, TIP, Key
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.text import tip
from nextpoint.errors import Conflict
from nextpoint.spec.charts import ChartOptions, Story
from nextpoint.spec.integrals import Estimate, IntegralReport

ESTIMATE, INTERVAL = "Estimate", "95% interval"


def integral(story: Story, options: ChartOptions, report: IntegralReport) -> alt.TopLevelMixin:
    logs = bool(story.definition.integral and story.definition.integral.log_values)
    history = [each for each in report.history if "mean" in _figures(each, logs)]
    if not history:
        raise Conflict("There is no estimate yet. It takes three results.")
    errors = [each for each in history if each.relative_error]
    columns, width = parts.columns_for(2 if errors else 1, options.width, 380)
    x = Ruler.of_values("Evaluations", (each.evaluations for each in history), whole=True).padded(0.02).x("x", width)
    panels = [_estimates(history, logs, x, Key({ESTIMATE: BLUE, INTERVAL: SKY}, options.width))]
    if errors:
        panels.append(_errors(errors, x))
    sized = [panel.properties(width=width, height=HEIGHT) for panel in panels]
    note = "Each estimate as it stood at the time. The earliest may run off the chart."
    return parts.panels(sized, columns, "The integral by evaluations", note, options.width)


def _figures(estimate: Estimate, logs: bool) -> dict[str, float]:
    figures = {name: getattr(estimate, "log_" * logs + name) for name in ("mean", "lower", "upper")}
    return {name: value for name, value in figures.items() if value is not None}


def _estimates(history: list[Estimate], logs: bool, x: alt.X, key: Key) -> Any:
    # The first estimates may be wild, and would flatten those that matter.
    settled = [value for each in history[len(history) // 4 :] for value in _figures(each, logs).values()]
    up = Ruler.of_values("Log of the integral" if logs else "Integral", settled).padded(0.2)
    beyond = up.padded(20)
    rows = []
    for each in history:
        figures = _figures(each, logs)
        words = tip(f"After {each.evaluations} evaluations", ((name, f"{at:.7g}") for name, at in figures.items()))
        unbounded = {"x": each.evaluations, "lower": beyond.low, "upper": beyond.high, "tip": words}
        rows.append(unbounded | {name: beyond.clamped(at) for name, at in figures.items()})
    y = up.y("mean", HEIGHT)
    return alt.layer(
        key.marks(rows, INTERVAL).mark_area(opacity=0.3, clip=True).encode(x=x, y=up.y("lower", HEIGHT), y2="upper"),
        key.marks(rows, ESTIMATE).mark_line(strokeWidth=2.5, clip=True).encode(x=x, y=y),
        key.marks(rows, ESTIMATE).mark_circle(size=30, opacity=1, clip=True).encode(x=x, y=y, tooltip=TIP),
    )


def _errors(history: list[Estimate], x: alt.X) -> Any:
    """The interval soon grows too narrow to see, and this shows it go on shrinking."""
    errors = {each.evaluations: each.relative_error or 0.0 for each in history}
    up = Ruler.of_values("Relative error, at 95%", errors.values(), "log").padded()
    rows = [
        {"x": count, "y": up.clamped(error), "tip": tip(f"After {count} evaluations", [("relative error", error)])}
        for count, error in errors.items()
    ]
    base = parts.marks(rows).encode(x=x, y=up.y("y", HEIGHT))
    dots = base.mark_circle(color=BLUE, size=30, opacity=1).encode(tooltip=TIP)
    return alt.layer(base.mark_line(color=BLUE, strokeWidth=2.5), dots)
