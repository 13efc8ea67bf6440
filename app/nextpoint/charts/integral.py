"""An integral's estimate and its interval, as evaluations came in."""

import altair as alt

from nextpoint.charts import parts
from nextpoint.charts.parts import BLUE, SKY, TIP, Key
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.text import tip
from nextpoint.errors import Conflict
from nextpoint.spec.charts import ChartOptions, Story
from nextpoint.spec.integrals import IntegralReport

HEIGHT = 300


def integral(story: Story, options: ChartOptions, report: IntegralReport) -> alt.TopLevelMixin:
    logs = bool(story.definition.integral and story.definition.integral.log_values)
    history = [
        (
            each.evaluations,
            *((each.log_mean, each.log_lower, each.log_upper) if logs else (each.mean, each.lower, each.upper)),
        )
        for each in report.history
    ]
    history = [entry for entry in history if entry[1] is not None]
    if not history:
        raise Conflict("There is no estimate yet. It takes three results.")
    # The first estimates may be wild, and would flatten those that matter.
    settled = [value for _, *values in history[len(history) // 4 :] for value in values if value is not None]
    up = Ruler.of_values("Log of the integral" if logs else "Integral", settled).padded(0.2)
    across = Ruler.of_values("Evaluations", (entry[0] for entry in history), whole=True).padded(0.01)
    beyond = up.padded(20)
    rows = [
        {
            "x": count,
            "y": beyond.clamped(mean),
            "lower": beyond.low if lower is None else beyond.clamped(lower),
            "upper": beyond.high if upper is None else beyond.clamped(upper),
            "tip": tip(
                f"After {count} evaluations",
                [
                    (name, f"{value:.7g}")
                    for name, value in zip(("estimate", "lower", "upper"), (mean, lower, upper), strict=True)
                    if value is not None
                ],
            ),
        }
        for count, mean, lower, upper in history
    ]
    key = Key({"Estimate": BLUE, "95% interval": SKY}, options.width)
    x, y = across.x("x", parts.plot_width(options)), up.y("y", HEIGHT)
    layers = [
        key.marks(rows, "95% interval")
        .mark_area(opacity=0.3, clip=True)
        .encode(x=x, y=up.y("lower", HEIGHT), y2="upper"),
        key.marks(rows, "Estimate").mark_line(strokeWidth=2.5, clip=True).encode(x=x, y=y),
        key.marks(rows, "Estimate").mark_circle(size=34, opacity=1, clip=True).encode(x=x, y=y, tooltip=TIP),
    ]
    note = "Each estimate as it stood at the time. The axis fits the last three quarters of them."
    return parts.single(layers, "The integral by evaluations", note, options.width, HEIGHT)
