"""Slices through the model, one parameter at a time, with the acquisition underneath."""

from typing import Any

import altair as alt

from nextpoint.charts import parts
from nextpoint.charts.parts import BLUE, GREEN, INK, ORANGE, PINK, SKY, TIP, Key
from nextpoint.charts.reasons import reason
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.sections import Surroundings
from nextpoint.charts.text import about, short, tip
from nextpoint.spec.base import ABSENT, Value
from nextpoint.spec.charts import ChartOptions, Cut, Section, Story

HEIGHT, ACQUISITION_HEIGHT = 160, 46
MOST_RUNNING = 64
MEAN, BAND, RESULT, RUNNING, ACQUISITION = "Mean", "90% band", "Results", "Running", "Acquisition"


def slices(story: Story, options: ChartOptions, cut: Cut) -> alt.TopLevelMixin:
    around = Surroundings(story, cut)
    columns, width = parts.columns_for(len(cut.sections), options.width, 290)
    colours = {MEAN: BLUE, BAND: SKY, RESULT: INK, f"Trial {cut.viewpoint.trial}": PINK}
    recorded = cut.viewpoint.rationale
    lines = recorded["lines"].values() if recorded else ()
    colours |= {RUNNING: ORANGE} if cut.viewpoint.running or any(line["pending"] for line in lines) else {}
    key = Key(colours | ({ACQUISITION: GREEN} if cut.acquisition or lines else {}), options.width)
    up = _value_ruler(cut, around, around.scale(options.scale))
    panels = [_panel(section, cut, around, key, up, width) for section in cut.sections]
    note = f"{around.note()} Results fade with their distance from the slice."
    if cut.acquisition:
        note += f" The next search is drawn to where the acquisition ({cut.acquisition}) is high."
    elif cut.viewpoint.looks_back:
        note = f"{reason(recorded)} {note}"
    if not options.x and len(cut.sections) < len(cut.viewpoint.anchor):
        note += f" {len(cut.sections)} of {len(cut.viewpoint.anchor)} parameters are shown."
    return parts.panels(panels, columns, f"Slices of {short(cut.metric)}", note, options.width)


def _value_ruler(cut: Cut, around: Surroundings, scale: str) -> Ruler:
    """Holds the means and the results. A band, which may be vast, can widen it by only a little."""
    values = [mean for section in cut.sections for mean in section.mean]
    core = Ruler.of_values(cut.metric, values + [record.values[cut.metric] for record in around.known], scale)
    reach = core.padded(0.15)
    ends = [reach.clamped(end) for each in cut.sections for end in each.lower + each.upper if end is not None]
    return Ruler.of_values(cut.metric, [core.low, core.high, *ends], "log" if core.log else "linear").padded(0.02)


def _acquisition(section: Section, cut: Cut) -> tuple[list[tuple[Value, float | None]], list[Value]]:
    """The acquisition at values of the section's parameter, and that parameter in the pending points."""
    ((name, values),), viewpoint = section.grid.items(), cut.viewpoint
    if not (viewpoint.rationale and (line := viewpoint.rationale["lines"].get(name))):
        pending = [point[name] for point in viewpoint.running[-MOST_RUNNING:] if name in point]
        return list(zip(values, section.acquisition, strict=True)) if cut.acquisition else [], pending
    recorded = [
        *zip(line["values"], line["worth"], strict=False),
        (viewpoint.anchor[name], viewpoint.rationale["worth"]),
    ]
    return [(value, None if worth is None else worth / 100) for value, worth in recorded], line["pending"]


def _panel(section: Section, cut: Cut, around: Surroundings, key: Key, up: Ruler, width: int) -> Any:
    ((name, values),) = section.grid.items()
    ruler, viewpoint = around.rulers[name], cut.viewpoint
    rows = [
        {
            "x": ruler.position(value),
            "y": up.clamped(mean),
            "lower": up.low if lower is None else up.clamped(lower),
            "upper": up.high if upper is None else up.clamped(upper),
            "tip": tip("Prediction", [(name, value), (cut.metric, mean)], around.story.spreads),
        }
        for value, mean, lower, upper in zip(values, section.mean, section.lower, section.upper, strict=True)
    ]
    shares, pending = _acquisition(section, cut)
    placed = {at: share for value, share in shares if (at := ruler.position(value)) is not None}
    worths = [{"x": at, "worth": placed[at]} for at in sorted(placed)]
    told = [
        {"x": at, "y": up.clamped(record.values[cut.metric]), "opacity": opacity, **about(around.story, record)}
        for record, opacity in around.nearest([name])
        if (at := ruler.position(record.parameters.get(name, ABSENT))) is not None
    ]
    running = [{"x": ruler.position(value)} for value in pending]
    here = key.marks([{"x": ruler.position(viewpoint.anchor[name])}], f"Trial {viewpoint.trial}")
    here = here.mark_rule(strokeWidth=2, strokeDash=[5, 3])

    across = ruler.padded(0.015)
    bottom = across.x("x", width)
    x = across.x("x", width, title=None, labels=False, ticks=False) if worths else bottom
    y, low = (up.y(field, HEIGHT * 1.3, minExtent=30) for field in ("y", "lower"))
    band, mean, worth = key.marks(rows, BAND), key.marks(rows, MEAN), key.marks(worths, ACQUISITION)
    if ruler.labels:
        thickness = min(26, 0.5 * width / len(ruler.labels))
        column: dict[str, Any] = {"size": thickness, "orient": "vertical"}
        band, worth = band.mark_bar(opacity=0.3, **column), worth.mark_bar(opacity=0.75, **column)
        mean = mean.mark_tick(orient="horizontal", size=thickness, thickness=3, opacity=1)
    else:
        band, worth = band.mark_area(opacity=0.3), worth.mark_area(opacity=0.75)
        mean = mean.mark_line(strokeWidth=2.5)
    faded = alt.Opacity("opacity:Q", scale=None)
    model = alt.layer(
        band.encode(x=x, y=low, y2="upper"),
        mean.encode(x=x, y=y, tooltip=TIP),
        here.encode(x=x),
        key.marks(told, RESULT).mark_circle(size=28).encode(x=x, y=y, opacity=faded, tooltip=TIP),
        key.marks(running, RUNNING)
        .mark_point(shape="triangle-down", filled=True, size=70, opacity=1)
        .encode(x=x, y=alt.value(4)),
    ).properties(width=width, height=HEIGHT)
    if not worths:
        return model
    bare = alt.Axis(title="acq.", values=[], minExtent=30)
    share = alt.Y("worth:Q", scale=alt.Scale(domain=[0, 1.05], nice=False), axis=bare, stack=None)
    underneath = alt.layer(worth.encode(x=bottom, y=share, y2=alt.datum(0)), here.encode(x=bottom))
    return alt.vconcat(model, underneath.properties(width=width, height=ACQUISITION_HEIGHT), spacing=4)
