"""How much each parameter matters."""

from typing import Any

import altair as alt

from nextpoint.charts import parts
from nextpoint.charts.parts import BLUE, INK, SKY, TIP, Key
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.text import short, tip
from nextpoint.spec.charts import ChartOptions, Story
from nextpoint.spec.readings import Importance

MOST_BARS = 15


def importance(story: Story, options: ChartOptions, found: Importance) -> alt.TopLevelMixin:
    metric = parts.objective_named(story.definition, options.metric).name
    shares = dict(list(found.importance[metric].items())[:MOST_BARS])
    rows: list[parts.Row] = []
    for row, (name, share) in enumerate(shares.items()):
        main, total = found.main_effects[metric][name], found.total_effects[metric][name]
        lower, upper = found.intervals[metric][name]
        facts: list[tuple[str, Any]] = [("share", f"{share:.1%}"), ("nine in ten", f"{lower:.0%} to {upper:.0%}")]
        facts += [("first-order index", main), ("total index", total)]
        place = {"row": row, "top": row - 0.32, "bottom": row + 0.32, "zero": 0, "lower": lower, "upper": upper}
        alone = share * main / total if total else 0
        rows.append(place | {"share": share, "alone": alone, "text": f"{share:.0%}", "tip": tip(short(name), facts)})

    height = min(max(parts.HEIGHT, 20 * len(rows)), 56 * len(rows))
    across = Ruler("Share of the predicted variance", 0, 1.14 * (max(row["upper"] for row in rows) or 1))
    up = Ruler.of_choices("", shares)

    def x(field: str) -> alt.X:
        return across.x(field, parts.plot_width(options) / 1.5, labelExpr="format(datum.value, '.0%')")

    def y(field: str) -> alt.Y:
        return up.y(field, height, reverse=True, title=None, ticks=False, domain=False)

    key = Key({"Alone": BLUE, "Through interactions": SKY}, options.width)
    bar = {"x2": "zero", "y": y("top"), "y2": "bottom", "tooltip": TIP}
    layers = [
        key.marks(rows, "Through interactions").mark_rect(cornerRadius=2).encode(x=x("share"), **bar),
        key.marks(rows, "Alone").mark_rect(cornerRadius=2).encode(x=x("alone"), **bar),
        parts.marks(rows).mark_rule(color=INK, strokeWidth=1.5).encode(x=x("lower"), x2="upper", y=y("row")),
        parts.marks(rows).mark_text(align="left", dx=6, color=INK).encode(x=x("upper"), y=y("row"), text="text:N"),
    ]
    note = f"Sobol indices of the model's prediction over the whole space, from {found.observations_seen:,} results."
    note += " Lines span nine in ten functions drawn from the model."
    if len(shares) < len(found.importance[metric]):
        note += f" The top {len(shares)} of {len(found.importance[metric])} parameters."
    return parts.single(layers, f"Importance for {short(metric)}", note, options.width, height)
