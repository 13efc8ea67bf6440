"""The reliability diagram: what a model claimed against what happened."""

from collections.abc import Mapping
from typing import Any

import altair as alt

from nextpoint.charts.rendering import GUIDE, PALETTE
from nextpoint.errors import Invalid
from nextpoint.spec.predictions.scores import Scores

_WIDTH = 420
_AXES = {
    "top_label": ("Confidence", "Accuracy"),
    "positive_class": ("Predicted probability of the positive class", "Share of positives"),
    "regression": ("Nominal level of the interval", "Coverage"),
}


def reliability_diagram(series: Mapping[str, Scores], title: str, note: str = "") -> alt.TopLevelMixin:
    """One curve for each of `series`, such as before and after a calibrator. All are of one kind."""
    first = next(iter(series.values()))
    if first.noise is None:
        raise Invalid("These predictions state no uncertainty to draw. Upload them with `std`, or `lower` and `upper`.")
    x_title, y_title = _AXES[first.kind]
    named = {f"{name}: {_headline(scores)}": scores for name, scores in series.items()}
    data = alt.Data(values=[{"series": name, **point} for name, scores in named.items() for point in _points(scores)])
    unit = alt.Scale(domain=[0, 1])
    colour = alt.Color(
        "series:N",
        scale=alt.Scale(domain=list(named), range=PALETTE),
        legend=alt.Legend(title=None, orient="top", direction="vertical", labelLimit=_WIDTH, symbolOpacity=1),
    )
    x = alt.X("claimed:Q", scale=unit, title=x_title, axis=alt.Axis(tickCount=10))
    base = alt.Chart(data).encode(x=x, color=colour)
    y = alt.Y("observed:Q", scale=unit, title=y_title)
    tooltip = [
        alt.Tooltip("claimed:Q", title=x_title, format=".3f"),
        alt.Tooltip("observed:Q", title=y_title, format=".3f"),
        alt.Tooltip("count:Q", title="Rows", format=","),
    ]
    diagonal = alt.Data(values=[{"claimed": end, "observed": end} for end in (0, 1)])
    panels: list[Any] = [
        alt.layer(
            alt.Chart(diagonal).mark_line(color=GUIDE, strokeDash=[4, 4], strokeWidth=1).encode(x=x, y=y),
            base.mark_area(opacity=0.15).encode(y=alt.Y("lower:Q", title=y_title), y2="upper:Q"),
            base.mark_rule(opacity=0.4).encode(y="lower:Q", y2="upper:Q"),
            base.mark_line(strokeWidth=2).encode(y=y),
            base.mark_circle(size=45, opacity=1).encode(y=y, tooltip=tooltip),
        ).properties(width=_WIDTH, height=360)
    ]
    if first.kind != "regression":
        # Most rows often share one bin, which would flatten the others on a linear scale.
        largest = max(point["count"] for point in data.values)
        ticks = [0, *(10**power for power in range(1, len(str(largest))))] if largest >= 10 else [0, largest]
        counts = alt.Y("count:Q", title="Rows", scale=alt.Scale(type="symlog"), axis=alt.Axis(values=ticks, format=","))
        bars = alt.Chart(data).mark_bar(opacity=0.5, stroke="white", strokeWidth=0.5, orient="vertical")
        left = alt.X("low:Q", scale=unit, title=None, axis=alt.Axis(tickCount=10))
        encoded = bars.encode(x=left, x2="high:Q", y=counts, y2=alt.datum(0), color=colour, tooltip=tooltip)
        panels.append(encoded.properties(width=_WIDTH, height=80))
    lines = [f"{first.rows:,} rows. Bands are 95% intervals; the diagonal is perfect calibration.", note]
    return alt.vconcat(*panels, spacing=12, title=alt.Title(title, subtitle=[line for line in lines if line]))


def _headline(scores: Scores) -> str:
    if scores.kind == "regression":
        return f"calibration error {scores.calibration_error:.3g}"
    return f"ECE {scores.ece:.3g} (chance alone gives {scores.noise.expected:.2g})"


def _points(scores: Scores) -> list[dict[str, Any]]:
    if scores.kind == "regression":
        return [
            {"claimed": level.nominal, "observed": level.coverage, "count": scores.rows, **level.model_dump()}
            for level in scores.levels
        ]
    return [
        {"claimed": row.confidence, "observed": row.accuracy, **row.model_dump()} for row in scores.bins if row.count
    ]
