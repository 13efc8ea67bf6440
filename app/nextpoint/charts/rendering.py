"""A chart as a Vega-Lite specification for the page, or as an image."""

from typing import Any, Literal

import altair as alt
import vl_convert
from pydantic_core import from_json

from nextpoint.charts.memory import check_address_space
from nextpoint.charts.text import literal

# Okabe and Ito's colours, which stay apart for colour-blind readers and on light and dark pages.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7"]
GUIDE = "#888888"

_IMAGE_STYLE = {
    "background": "white",
    "padding": 14,
    "view": {"stroke": None},
    "axis": {"gridColor": "#ececec", "labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal"},
    "legend": {"labelFontSize": 12},
    "title": {"anchor": "start", "fontSize": 15, "subtitleFontSize": 11, "subtitleColor": "#555555"},
}


def specification(chart: alt.TopLevelMixin) -> dict[str, Any]:
    """Without colours of text or background, which the page sets for light and dark."""
    # Validation takes longer than drawing; the tests do it.
    made = chart.to_dict(validate=False)
    datasets = {
        name: from_json(rows) if isinstance(rows, str) else rows for name, rows in made.get("datasets", {}).items()
    }
    # Without `aria`, Vega-Lite writes no axis title, which may be a user's text, into an expression.
    return made | {"datasets": datasets, "config": {"aria": False}}


def render(chart: alt.TopLevelMixin, format: Literal["png", "svg"]) -> bytes:
    check_address_space()
    styled = specification(chart)
    styled["config"] |= _IMAGE_STYLE
    styled["title"]["text"] = literal(styled["title"]["text"])
    if format == "svg":
        return vl_convert.vegalite_to_svg(styled, allowed_base_urls=[]).encode()
    return vl_convert.vegalite_to_png(styled, scale=2, allowed_base_urls=[])
