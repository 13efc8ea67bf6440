"""The best result so far, against trials and against cost."""

from dataclasses import replace
from itertools import accumulate

import altair as alt

from nextpoint.charts import parts
from nextpoint.charts.parts import BLUE, HEIGHT, STANDING_COLOURS, TIP, Key
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.text import about, short
from nextpoint.errors import Conflict
from nextpoint.spec.charts import ChartOptions, Record, Story

# The browser's time goes by the marks, and more than this many would only overlap.
MOST_POINTS, MOST_GAINS = 300, 800


def progress(story: Story, options: ChartOptions) -> alt.TopLevelMixin:
    return _best_so_far(story, options, [(record.id, record) for record in story.records], "Trial", "")


def cost(story: Story, options: ChartOptions) -> alt.TopLevelMixin:
    ended = sorted((record for record in story.records if record.ended), key=lambda record: record.ended or 0)
    totals = list(accumulate(record.cost or 0.0 for record in ended))
    if ended and not totals[-1]:
        raise Conflict("No trial has a cost yet. Give one with a result.")
    note = "Cost is as told, or else a trial's seconds."
    return _best_so_far(story, options, list(zip(totals, ended, strict=True)), "Total cost", note)


def _best_so_far(
    story: Story, options: ChartOptions, placed: list[tuple[float, Record]], x_title: str, note: str
) -> alt.TopLevelMixin:
    objective = parts.objective_named(story.definition, options.metric)
    name = objective.name
    told = [(x, record) for x, record in placed if record.state == "completed" and name in record.values]
    if not told:
        raise Conflict("No trial has completed yet.")

    def loss(record: Record) -> float:
        return objective.loss(record.values[name])

    gains: list[tuple[float, Record]] = []
    for x, record in told:
        if record.counts and (not gains or loss(record) < loss(gains[-1][1])):
            gains.append((x, record))

    by_trial = x_title == "Trial"
    across = Ruler.of_values(x_title, [placed[0][0] if by_trial else 0, placed[-1][0]], whole=by_trial)
    across = replace(across, high=across.at(1.02))
    up = Ruler.of_values(name, (record.values[name] for _, record in told), options.scale).padded()

    def rows(points: list[tuple[float, Record]], most: int) -> list[parts.Row]:
        return [
            {
                "x": x,
                "y": up.clamped(each.values[name]),
                "kind": parts.standing(story.definition, each),
                **about(story, each),
            }
            for x, each in parts.thinned(points, most)
        ]

    points, steps = rows(told, MOST_POINTS), rows(gains, MOST_GAINS)
    line = [{"x": step["x"], "y": step["y"]} for step in steps]
    line += [{"x": placed[-1][0], "y": step["y"]} for step in steps[-1:]]
    key = Key({"Best so far": BLUE} | parts.colours_of(points, STANDING_COLOURS), options.width)
    place = {"x": across.x("x", parts.plot_width(options)), "y": up.y("y", HEIGHT)}
    layers = [
        key.marks(points)
        .mark_circle(size=42 if len(points) < MOST_POINTS else 16, opacity=0.65)
        .encode(tooltip=TIP, **place),
        key.marks(line, "Best so far").mark_line(interpolate="step-after", strokeWidth=2.5).encode(**place),
        key.marks(steps, "Best so far").mark_circle(size=60, opacity=1).encode(tooltip=TIP, **place),
    ]
    sample = f"{len(points):,} of {len(told):,} results are drawn." * (len(points) < len(told))
    direction = "Higher is better" if objective.sign > 0 else "Lower is better"
    if objective.target is not None:
        direction = f"Nearer to {up.number(objective.target)} is better"
    heading = f"Best {short(name)} by {'trial' if by_trial else 'cost'}"
    return parts.single(layers, heading, f"{direction}. {note} {sample}", options.width)
