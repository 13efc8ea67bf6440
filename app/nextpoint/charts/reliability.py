"""The reliability diagram: what a model claimed against what happened."""

from collections.abc import Mapping
from typing import Any

import altair as alt

from nextpoint.charts.rendering import GUIDE, PALETTE
from nextpoint.errors import Invalid
from nextpoint.spec.predictions.calibrators import CalibratorFit
from nextpoint.spec.predictions.scores import Scores

UNCALIBRATED = "As predicted"

_WIDTH = 420
_UNIT = alt.Scale(domain=[0, 1], padding=0, nice=False)
# More bars than this leave no room for their numbers.
_MOST_NUMBERED_BARS = 20
_WORDS = {
    "top_label": ("Confidence", "Accuracy", "overconfident"),
    "positive_class": ("Predicted probability of the positive class", "Share of positives", "too high"),
    "regression": ("Nominal level of the interval", "Coverage", "too narrow"),
}


def cross_validated_diagram(fit: CalibratorFit, title: str) -> alt.TopLevelMixin:
    series = {"Before": fit.before, f"After {fit.method.replace('_', ' ')}": fit.after}
    return reliability_diagram(series, title, f"After is cross-validated in {fit.folds} folds.")


def reliability_diagram(series: Mapping[str, Scores], title: str, note: str = "") -> alt.TopLevelMixin:
    """One curve for each of `series`, such as before and after a calibrator. All are of one kind."""
    first = next(iter(series.values()))
    if first.noise is None:
        raise Invalid("These predictions state no uncertainty to draw. Upload them with `std`, or `lower` and `upper`.")
    x_title, y_title, fault = _WORDS[first.kind]
    named = {f"{name}: {_headline(scores)}": scores for name, scores in series.items()}
    points = [
        {"series": name, **point}
        for place, (name, scores) in enumerate(named.items())
        for point in _points(scores, place, len(named))
    ]
    base = alt.Chart(alt.Data(values=points)).encode(
        color=alt.Color(
            "series:N",
            scale=alt.Scale(domain=list(named), range=PALETTE),
            legend=alt.Legend(title=None, orient="top", direction="vertical", offset=8, labelLimit=0, symbolOpacity=1),
        ),
        tooltip=[
            alt.Tooltip("claimed:Q", title=x_title, format=".3f"),
            alt.Tooltip("observed:Q", title=y_title, format=".3f"),
            alt.Tooltip("count:Q", title="Rows", format=",d"),
        ],
    )
    panels = [_curves(base, x_title, y_title)]
    if first.kind != "regression":
        panels.append(_counts(base, points, numbered=len(series) == 1))
    lines = [f"{first.rows:,} rows, with 95% bands. Below the diagonal is {fault}.", *filter(None, [note])]
    return alt.vconcat(*panels, spacing=12, title=alt.Title(title, subtitle=lines, offset=10, limit=_WIDTH + 40))


def _curves(base: alt.Chart, x_title: str, y_title: str) -> Any:
    x = alt.X("claimed:Q", scale=_UNIT, title=x_title, axis=alt.Axis(tickCount=10))
    y = alt.Y("observed:Q", scale=_UNIT, title=y_title)
    band = {"x": x, "y": alt.Y("lower:Q", title=y_title), "y2": "upper:Q"}
    diagonal = alt.Data(values=[{"claimed": end, "observed": end} for end in (0, 1)])
    return alt.layer(
        alt.Chart(diagonal).mark_line(color=GUIDE, strokeDash=[4, 4], strokeWidth=1).encode(x=x, y=y),
        base.mark_area(opacity=0.15).encode(**band, tooltip=alt.value(None)),
        base.mark_rule(opacity=0.4).encode(**band),
        base.mark_line(strokeWidth=2).encode(x=x, y=y),
        base.mark_circle(size=45, opacity=1).encode(x=x, y=y),
    ).properties(width=_WIDTH, height=360)


def _counts(base: alt.Chart, points: list[dict[str, Any]], *, numbered: bool) -> Any:
    # Most rows often share one bin, which would flatten the others on a linear scale.
    largest = max(point["count"] for point in points)
    ticks = [0, *(10**power for power in range(1, len(str(largest))))] if largest >= 10 else [0, largest]
    scale = alt.Scale(type="symlog", domain=[0, 3 * largest], nice=False)
    y = alt.Y("count:Q", title="Rows (log)", scale=scale, axis=alt.Axis(values=ticks, format=",d"))
    left = alt.X("left:Q", scale=_UNIT, title=None, axis=alt.Axis(tickCount=10))
    layers = [base.mark_bar(opacity=0.75, orient="vertical").encode(x=left, x2="right:Q", y=y, y2=alt.datum(0))]
    if numbered and min(point["high"] - point["low"] for point in points) > 0.99 / _MOST_NUMBERED_BARS:
        text = alt.Text("count:Q", format="d" if largest < 10_000 else ".3~s")
        middle = base.transform_calculate(middle="(datum.left + datum.right) / 2")
        layers.append(
            middle.mark_text(dy=-6, fontSize=9).encode(x=alt.X("middle:Q", scale=_UNIT, title=None), y=y, text=text)
        )
    return alt.layer(*layers).properties(width=_WIDTH, height=90)


def _headline(scores: Scores) -> str:
    assert scores.noise
    error = (
        f"calibration error {scores.calibration_error:.3g}" if scores.kind == "regression" else f"ECE {scores.ece:.3g}"
    )
    return f"{error} (chance alone gives {scores.noise.expected:.2g})"


def _points(scores: Scores, place: int, count: int) -> list[dict[str, Any]]:
    """The bars of `count` series stand side by side in a bin, and these have `place` among them."""
    if scores.kind == "regression":
        return [
            {"claimed": level.nominal, "observed": level.coverage, "count": scores.rows, **level.model_dump()}
            for level in scores.levels
        ]
    shares = {"left": 0.06 + 0.88 * place / count, "right": 0.06 + 0.88 * (place + 1) / count}
    return [
        {"claimed": row.confidence, "observed": row.accuracy, **row.model_dump()}
        | {side: row.low + share * (row.high - row.low) for side, share in shares.items()}
        for row in scores.bins
        if row.count
    ]
