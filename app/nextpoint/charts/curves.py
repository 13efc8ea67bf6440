"""Learning curves: what trials reported along the way."""

from typing import Any

import altair as alt

from nextpoint.charts import parts
from nextpoint.charts.parts import BLUE, GREEN, GUIDE, HEIGHT, ORANGE, RED, TIP, Key
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.text import about, counted, short
from nextpoint.errors import Conflict
from nextpoint.spec.charts import MOST_CURVES, ChartOptions, Story
from nextpoint.spec.trials import Curve

MOST_STEPS = 60
# Later kinds are drawn on top.
COLOURS = {"stopped": GUIDE, "failed": RED, "completed": BLUE, "running": ORANGE, "best": GREEN}


def curves(story: Story, options: ChartOptions, reported: list[Curve]) -> alt.TopLevelMixin:
    objective = story.definition.objectives[0]
    metric = options.metric or objective.name
    records = {record.id: record for record in story.records}
    counting = (record for record in story.records if record.counts)
    best = min(counting, key=lambda record: objective.loss(record.values[objective.name]), default=None)
    rows: list[dict[str, Any]] = []
    for curve in reported:
        record = records[curve.trial]
        reports = parts.thinned([report for report in curve.reports if metric in report.values], MOST_STEPS)
        kind = "best" if record is best else record.state
        if reports and kind in COLOURS:
            steps, values = [each.step for each in reports], [each.values[metric] for each in reports]
            rows.append({"x": steps, "y": values, "kind": kind, **about(story, record)})
    if not rows:
        raise Conflict(f"No trial has reported {metric!r} along the way.")
    rows.sort(key=lambda row: list(COLOURS).index(row["kind"]))

    across = Ruler.of_values("Step", (step for row in rows for step in row["x"]), whole=True).padded(0.02)
    up = Ruler.of_values(metric, (value for row in rows for value in row["y"]), options.scale).padded()
    place = {"x": across.x("x", parts.plot_width(options)), "y": up.y("y", HEIGHT), "tooltip": TIP}
    key = Key(parts.colours_of(rows, dict(reversed(COLOURS.items()))), options.width)
    stands_out = "datum.kind == 'best' || datum.kind == 'running'"
    lines = key.marks(rows).transform_flatten(["x", "y"])
    ends = key.marks([row | {"x": row["x"][-1], "y": row["y"][-1]} for row in rows])
    layers = [
        lines.mark_line(clip=True).encode(
            detail="trial:Q",
            strokeWidth=alt.when(stands_out).then(alt.value(2.5)).otherwise(alt.value(1.2)),
            opacity=alt.when(stands_out).then(alt.value(1)).otherwise(alt.value(0.45)),
            **place,
        ),
        ends.mark_circle(size=26, opacity=0.9, clip=True).encode(**place),
    ]
    which = ", the latest and the best" * (len(reported) >= MOST_CURVES)
    note = f"{counted(len(rows), 'trial')}{which}. A dot is a trial's last report."
    return parts.single(layers, f"Learning curves of {short(metric)}", note, options.width)
