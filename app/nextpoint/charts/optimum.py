"""Where the model believes the optimum to be, and how good."""

from collections import Counter
from typing import Any

import altair as alt

from nextpoint.charts import parts
from nextpoint.charts.parts import BLUE, GREEN, PINK, TIP, Key
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.text import short, tip
from nextpoint.errors import Invalid
from nextpoint.spec.base import ABSENT, Absent, Value
from nextpoint.spec.charts import ChartOptions, Story
from nextpoint.spec.readings import Optimum

BINS = 24
MOST_PANELS = 11
HEIGHT = 96
WHERE, HOW_GOOD, BEST = "Where the optimum is", "How good it is", "Best trial"


def optimum(story: Story, options: ChartOptions, belief: Optimum) -> alt.TopLevelMixin:
    definition, objective = story.definition, story.definition.objectives[0]
    if options.x and options.x not in definition.by_name:
        raise Invalid.at("x", detail=f"there is no parameter {options.x!r}")
    parameters = [definition.by_name[options.x]] if options.x else definition.parameters[:MOST_PANELS]
    counting = (record for record in story.records if record.counts)
    best = min(counting, key=lambda record: objective.loss(record.values[objective.name]), default=None)
    columns, width = parts.columns_for(len(parameters) + 1, options.width, 290)
    key = Key({WHERE: BLUE, HOW_GOOD: GREEN, BEST: PINK}, options.width)

    def panel(ruler: Ruler, samples: list[Value | Absent], mark: Value | Absent, kind: str) -> Any:
        rows = _histogram(ruler, samples)
        low, high = min([ruler.low, *(row["x"] for row in rows)]), max([ruler.high, *(row["x2"] for row in rows)])
        wide = ruler if ruler.labels else Ruler(ruler.title, low, high, ruler.log, ruler.whole).padded(0.015)
        x = wide.x("x", width, grid=False)
        y = alt.Y("share:Q", axis=alt.Axis(title="Chance", format=".0%", tickCount=3, minExtent=36))
        bars = key.marks(rows, kind).mark_rect(opacity=0.9).encode(x=x, x2="x2", y=y, y2=alt.datum(0), tooltip=TIP)
        rule = key.marks([{"x": ruler.position(mark)}], BEST).mark_rule(strokeWidth=2, strokeDash=[5, 3]).encode(x=x)
        return alt.layer(bars, rule).properties(width=width, height=HEIGHT)

    panels = [
        panel(
            Ruler.of_parameter(each),
            [sample.parameters.get(each.name, ABSENT) for sample in belief.samples],
            best.parameters.get(each.name, ABSENT) if best else ABSENT,
            WHERE,
        )
        for each in parameters
    ]
    values = [sample.value for sample in belief.samples]
    observed = [best.values[objective.name]] if best else []
    ruler = Ruler.of_values(f"{short(objective.name)} at the optimum", values + observed, options.scale)
    panels.append(panel(ruler, list(values), observed[0] if observed else ABSENT, HOW_GOOD))
    note = (
        f"The best points of {len(values):,} functions drawn from the model. Nine in ten have a "
        f"{short(objective.name)} from {ruler.number(belief.value.lower)} to {ruler.number(belief.value.upper)}."
    )
    if not options.x and len(parameters) < len(definition.parameters):
        note += f" {len(parameters)} of {len(definition.parameters)} parameters are shown."
    return parts.panels(panels, columns, "Belief over the optimum", note, options.width)


def _histogram(ruler: Ruler, samples: list[Value | Absent]) -> list[parts.Row]:
    positions = [at for at in map(ruler.position, samples) if at is not None]
    if ruler.labels or (ruler.whole and ruler.high - ruler.low <= BINS):
        bars = [(at - 0.4, at + 0.4, ruler.label(at), count) for at, count in Counter(positions).items()]
    else:
        bins = Counter(min(int(ruler.share(at) * BINS), BINS - 1) for at in positions)
        spans = [(ruler.at((bin + 0.04) / BINS), ruler.at((bin + 0.96) / BINS), count) for bin, count in bins.items()]
        bars = [(low, high, f"about {ruler.number((low + high) / 2)}", count) for low, high, count in spans]
    return [
        {"x": low, "x2": high, "share": count / len(samples)}
        | {"tip": tip(short(ruler.title), [(label, f"{count / len(samples):.0%}")])}
        for low, high, label, count in bars
    ]
