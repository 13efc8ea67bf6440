"""A conformal predictor's coverage, and the sizes of its sets."""

from typing import Any

import altair as alt

from nextpoint.charts import parts
from nextpoint.charts.parts import BLUE, GUIDE, RED, TIP, Key
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.text import short, tip
from nextpoint.spec.predictions.conformal import ConformalEvaluation, Coverage

MOST_ROWS = 20
HOLDS, SHORT = "In keeping with the target", "Clearly below it"


def coverage(evaluation: ConformalEvaluation, title: str, width: int) -> alt.TopLevelMixin:
    strata = [(f"class {short(name)}", each) for name, each in (evaluation.by_class or {}).items()]
    strata += [(f"group {short(name)}", each) for name, each in (evaluation.by_group or {}).items()]
    note = f"{evaluation.summary} Bars are 95% intervals; the dashed line is the target."
    if len(strata) > MOST_ROWS:
        note += f" The {MOST_ROWS} least covered of {len(strata):,} classes and groups are shown."
        strata = sorted(strata, key=lambda stratum: stratum[1].coverage)[:MOST_ROWS]
    columns, plot = parts.columns_for(2 if evaluation.by_size else 1, width - 30, 340)
    height = max(22 * (len(strata) + 1), 180 if evaluation.by_size else 70)
    panels = [_by_stratum([("all rows", evaluation), *strata], evaluation.target, plot, height)]
    if evaluation.by_size:
        panels.append(_sizes(evaluation.by_size, evaluation.rows, plot, height))
    return parts.panels([each.properties(width=plot, height=height) for each in panels], columns, title, note, width)


def _facts(each: Coverage) -> list[tuple[str, Any]]:
    return [("rows", each.rows), ("covered", f"{each.coverage:.1%}")]


def _by_stratum(strata: list[tuple[str, Coverage]], target: float, width: int, height: int) -> Any:
    rows = [
        {"row": row, "x": each.coverage, **dict(each.interval), "tip": tip(name, _facts(each))}
        | {"kind": SHORT if each.interval.upper < target else HOLDS}
        for row, (name, each) in enumerate(strata)
    ]
    across = Ruler.of_values("Coverage", [target, 1, *(each.interval.lower for _, each in strata)]).padded()
    x, low = (across.x(field, width, labelExpr="format(datum.value, '.3~%')") for field in ("x", "lower"))
    y = Ruler.of_choices("", (name for name, _ in strata)).y("row", height, reverse=True, title=None, ticks=False)
    key = Key({HOLDS: BLUE, SHORT: RED}, width)
    return alt.layer(
        parts.marks([{"x": target}]).mark_rule(color=GUIDE, strokeDash=[4, 4], strokeWidth=1.5).encode(x=x),
        key.marks(rows).mark_rule(strokeWidth=2.5, opacity=0.5).encode(x=low, x2="upper", y=y),
        key.marks(rows).mark_circle(size=70, opacity=1).encode(x=x, y=y, tooltip=TIP),
    )


def _sizes(by_size: dict[str, Coverage], total: int, width: int, height: int) -> Any:
    rows = [
        {"x": int(size) - 0.4, "x2": int(size) + 0.4, "share": each.rows / total}
        | {"tip": tip(f"Sets of {size}", _facts(each))}
        for size, each in by_size.items()
    ]
    x = Ruler("Classes in the set", -0.6, max(map(int, by_size)) + 0.6, whole=True).x("x", 1.5 * width, grid=False)
    y = alt.Y("share:Q", axis=alt.Axis(title="Share of rows", format=".0%", tickCount=height // 40))
    return parts.marks(rows).mark_rect(color=BLUE).encode(x=x, x2="x2", y=y, y2=alt.datum(0), tooltip=TIP)
