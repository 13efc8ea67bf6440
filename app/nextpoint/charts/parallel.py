"""Parallel coordinates: each trial as a line across its parameters and objectives."""

import math

import altair as alt

from nextpoint.charts import parts
from nextpoint.charts.parts import BLUE, GUIDE, INK, ORANGE, TIP, Key
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.text import about, short
from nextpoint.errors import Conflict
from nextpoint.spec.base import ABSENT
from nextpoint.spec.charts import ChartOptions, Story

BEST_LINES, OTHER_LINES = 30, 90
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
    ranked = sorted(told, key=lambda record: (record.counts, -objective.loss(record.values[objective.name])))
    shown = [*parts.thinned(ranked[:-BEST_LINES], OTHER_LINES), *ranked[-BEST_LINES:]]
    parameters = definition.parameters[: max(options.width // LEAST_GAP - len(metrics), 2)]
    rulers = [Ruler.of_parameter(each) for each in parameters]
    rulers += [Ruler.of_values(name, (each.values[name] for each in told), options.scale) for name in metrics]

    places = {record.id: place for place, record in enumerate(reversed(ranked))}
    top = min(math.ceil(sum(record.counts for record in told) / 10), BEST_LINES)
    kinds = f"Best {top}", "Better half", "The rest"
    rows = []
    for rank, record in enumerate(shown):
        values = [record.parameters.get(each.name, ABSENT) for each in parameters]
        values += [record.values[name] for name in metrics]
        positions = [ruler.position(value) for ruler, value in zip(rulers, values, strict=True)]
        shares = [None if at is None else ruler.share(at) for ruler, at in zip(rulers, positions, strict=True)]
        place = places[record.id]
        kind = kinds[0 if place < top else 1 if place < len(told) / 2 and record.counts else 2]
        rows.append(
            {"axis": list(range(len(rulers))), "share": shares, "kind": kind, "rank": rank, **about(story, record)}
        )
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
    key = Key(parts.colours_of(rows, dict(zip(kinds, (ORANGE, BLUE, GUIDE), strict=True))), options.width, lines=True)
    strength = f"datum.kind == '{kinds[0]}' ? 0.9 : {0.5 if len(rows) < 80 else 0.25}"
    pointed = alt.selection_point(name="pointed", fields=["trial"], on="pointerover", clear="pointerout", empty=False)
    lines = (
        key.marks(rows)
        .transform_calculate(strength=strength)
        .transform_flatten(["axis", "share"])
        .transform_filter("isValid(datum.share)")
        .mark_line(interpolate="monotone")
        .encode(
            x=x,
            y=y,
            detail="rank:Q",
            tooltip=TIP,
            opacity=alt.when(pointed).then(alt.value(1)).otherwise(alt.Opacity("strength:Q", scale=None)),
            strokeWidth=alt.when(pointed).then(alt.value(4)).otherwise(alt.value(1.5)),
        )
        .add_params(pointed)
    )
    layers = [
        lines,
        parts.marks(names).mark_rule(color=GUIDE).encode(x=x),
        parts.marks(ticks).mark_tick(color=GUIDE, orient="horizontal", size=7, opacity=1).encode(x=x, y=y),
        parts.marks(ticks).mark_text(color=INK, align="right", dx=-6, fontSize=11).encode(x=x, y=y, text="text:N"),
        parts.marks(names)
        .mark_text(color=INK, fontWeight=600, fontSize=12)
        .encode(x=x, y=alt.value(-12), text="text:N"),
    ]
    note = f"One line for each completed trial, coloured by its {short(objective.name)}."
    if len(shown) < len(told):
        note = f"The best {BEST_LINES} of {len(told):,} trials, and {OTHER_LINES} spread over the rest."
    if len(parameters) < len(definition.parameters):
        note += f" The first {len(parameters)} of {len(definition.parameters)} parameters fit."
    return parts.single(layers, "Parallel coordinates", note, options.width, HEIGHT)
