"""A conformal predictor's coverage of the observed rows over time, and the sizes of its answers."""

from typing import Any

import altair as alt

from nextpoint.charts import parts
from nextpoint.charts.parts import BLUE, GREEN, GUIDE, ORANGE, PINK, RED, SKY, TIP, Key
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.text import short, tip
from nextpoint.spec.predictions.monitoring import CoverageOverTime, ObservedCoverage

ALL_ROWS, ALARM = "All rows", "Drift alarm"
_PART_COLOURS = (ORANGE, GREEN, PINK, SKY)
_HEIGHT = 200


def over_time(found: CoverageOverTime, size_title: str, title: str, width: int) -> alt.TopLevelMixin:
    named = [(f"group {short(name)}", each) for name, each in (found.by_group or {}).items()]
    named = named or [(f"class {short(name)}", each) for name, each in (found.by_class or {}).items()]
    note = f"{found.summary} The dashed line is the target."
    if len(named) > len(_PART_COLOURS):
        note += f" The {len(_PART_COLOURS)} least covered of {len(named):,} lately are drawn."
        named.sort(key=lambda part: (not part[1].alarm, part[1].recent.interval.upper if part[1].recent else 1))
    shown = named[: len(_PART_COLOURS)]
    colours = {ALL_ROWS: BLUE} | {name: colour for (name, _), colour in zip(shown, _PART_COLOURS, strict=False)}
    columns, plot = parts.columns_for(2, width - 30, 340)
    key = Key(colours | ({ALARM: RED} if found.alarm else {}), width, lines=True)
    x = Ruler("Rows observed", 0, found.rows, whole=True).padded(0.02).x("x", plot)
    alarm = [key.marks([{"x": found.alarm_at}], ALARM).mark_rule(strokeWidth=2).encode(x=x)] * found.alarm

    def panel(field: str, axis_title: str, *guides: float, **axis: Any) -> Any:
        overall = _points(ALL_ROWS, found, field)
        others = [row for name, each in shown for row in _points(name, each, field)]
        if not overall:
            return None
        ruler = Ruler.of_values(axis_title, [*guides, *(row["y"] for row in overall + others)]).padded()
        y = ruler.y("y", _HEIGHT, **axis)
        target = parts.marks([{"y": each} for each in guides]).mark_rule(
            color=GUIDE, strokeDash=[4, 4], strokeWidth=1.5
        )
        return alt.layer(
            target.encode(y=y),
            key.marks(others).mark_line(strokeWidth=1.2, opacity=0.7).encode(x=x, y=y),
            key.marks(overall).mark_line(strokeWidth=2.2).encode(x=x, y=y),
            key.marks(others + overall).mark_circle(size=14, opacity=0.8).encode(x=x, y=y, tooltip=TIP),
            *alarm,
        ).properties(width=plot, height=_HEIGHT)

    panels = [
        panel("coverage", "Coverage", found.target, labelExpr="format(datum.value, '.3~%')"),
        panel("mean_size", size_title),
    ]
    return parts.panels([each for each in panels if each is not None], columns, title, note, width)


def _points(name: str, part: ObservedCoverage, field: str) -> list[dict[str, Any]]:
    # The last stretch is still filling, and a few rows would swing it across the whole axis.
    stretches = part.history[:-1] if len(part.history) > 1 and part.history[-1].rows < 30 else part.history
    rows = []
    for each in stretches:
        if (value := getattr(each, field)) is not None:
            facts: list[tuple[str, Any]] = [("rows", each.rows), ("until", f"{each.at:%Y-%m-%d %H:%M} UTC")]
            facts.append(("covered", f"{value:.1%}") if field == "coverage" else ("mean size", value))
            rows.append({"x": each.through, "y": value, "kind": name, "tip": tip(name, facts)})
    return rows
