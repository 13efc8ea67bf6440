"""Parallel coordinates: each trial as a line across its parameters and objectives."""

import altair as alt

from nextpoint.charts import parts
from nextpoint.charts.parts import GUIDE, INK, TIP
from nextpoint.charts.rulers import NUMBER_LABEL, Ruler
from nextpoint.charts.text import about, short
from nextpoint.errors import Conflict
from nextpoint.spec.charts import ChartOptions, Story

BEST_LINES, OTHER_LINES = 60, 140
LEAST_GAP = 62
HEIGHT = 280


def parallel(story: Story, options: ChartOptions) -> alt.TopLevelMixin:
    definition = story.definition
    objective = parts.objective_named(definition, options.metric)
    metrics = [each.name for each in definition.objectives]
    told = parts.results(story.records, *metrics)
    if not told:
        raise Conflict("No trial has completed yet.")
    # The best are drawn last, and so on top.
    ranked = sorted(told, key=lambda record: (record.counts, objective.sign * record.values[objective.name]))
    shown = [*parts.thinned(ranked[:-BEST_LINES], OTHER_LINES), *ranked[-BEST_LINES:]]
    parameters = definition.parameters[: max(options.width // LEAST_GAP - len(metrics), 2)]
    scores = {name: Ruler.of_values(name, (each.values[name] for each in shown), options.scale) for name in metrics}
    rulers = [*map(Ruler.of_parameter, parameters), *scores.values()]

    rows = []
    for rank, record in enumerate(shown):
        values = [record.parameters.get(each.name) for each in parameters] + [record.values[name] for name in metrics]
        positions = [ruler.position(value) for ruler, value in zip(rulers, values, strict=True)]
        shares = [None if at is None else ruler.share(at) for ruler, at in zip(rulers, positions, strict=True)]
        score = scores[objective.name].clamped(record.values[objective.name])
        rows.append({"axis": list(range(len(rulers))), "share": shares, "score": score, "rank": rank, **about(record)})
    ticks = [
        {"axis": axis, "share": ruler.share(tick), "text": short(ruler.label(tick), 12)}
        for axis, ruler in enumerate(rulers)
        for tick in ruler.ticks(14 if ruler.labels else 5)
    ]
    letters = options.width // len(rulers) // 7
    names = [{"axis": axis, "text": short(ruler.title, letters)} for axis, ruler in enumerate(rulers)]

    ends = min(0.45, 50 * len(rulers) / options.width)
    x = alt.X("axis:Q", axis=None, scale=alt.Scale(domain=[-ends, len(rulers) - 1 + ends], nice=False))
    y = alt.Y("share:Q", axis=None, scale=alt.Scale(domain=[-0.02, 1.02], nice=False))
    ruler = scores[objective.name]
    colour = alt.Color(
        "score:Q",
        scale=ruler.scale(range=["#e8c06a", "#56B4E9", "#1459c7"], reverse=objective.sign < 0, interpolate="lab"),
        legend=alt.Legend(
            title=short(objective.name),
            orient="bottom",
            titleOrient="left",
            gradientLength=160,
            gradientThickness=8,
            values=ruler.ticks(3),
            labelExpr=NUMBER_LABEL,
        ),
    )
    pointed = alt.selection_point(name="pointed", fields=["trial"], on="pointerover", clear="pointerout", empty=False)
    lines = (
        parts.marks(rows)
        .transform_flatten(["axis", "share"])
        .transform_filter("isValid(datum.share)")
        .mark_line(interpolate="monotone")
        .encode(
            x=x,
            y=y,
            detail="rank:Q",
            color=colour,
            tooltip=TIP,
            opacity=alt.when(pointed).then(alt.value(1)).otherwise(alt.value(0.6 if len(rows) < 80 else 0.35)),
            strokeWidth=alt.when(pointed).then(alt.value(4)).otherwise(alt.value(1.5)),
        )
        .add_params(pointed)
    )
    tick_text = {"align": "right", "dx": -6, "fontSize": 11}
    layers = [
        lines,
        parts.marks(names).mark_rule(color=GUIDE).encode(x=x),
        parts.marks(ticks).mark_tick(color=GUIDE, orient="horizontal", size=7, opacity=1).encode(x=x, y=y),
        parts.marks(ticks).mark_text(color=INK, **tick_text).encode(x=x, y=y, text="text:N"),
        parts.marks(names)
        .mark_text(color=INK, fontWeight=600, fontSize=12)
        .encode(x=x, y=alt.value(-12), text="text:N"),
    ]
    note = "One line for each completed trial, the best in dark blue."
    if len(shown) < len(told):
        note = f"The best {BEST_LINES} of {len(told):,} trials in dark blue, and {OTHER_LINES} spread over the rest."
    if len(parameters) < len(definition.parameters):
        note += f" The first {len(parameters)} of {len(definition.parameters)} parameters fit."
    return parts.single(layers, "Parallel coordinates", note, options.width, HEIGHT)
