"""The model over two parameters: its mean, and how unsure it is."""

from itertools import pairwise, product
from typing import Any

import altair as alt
import numpy as np
from contourpy import contour_generator

from nextpoint.charts import parts
from nextpoint.charts.parts import ORANGE, TIP
from nextpoint.charts.rulers import NUMBER_LABEL, Ruler
from nextpoint.charts.sections import Surroundings
from nextpoint.charts.text import about, short, tip
from nextpoint.spec.base import ABSENT
from nextpoint.spec.charts import ChartOptions, Cut, Section, Story
from nextpoint.spec.parameters import as_number

BANDS = 14


def contour(story: Story, options: ChartOptions, cut: Cut) -> alt.TopLevelMixin:
    (section,) = cut.sections
    around = Surroundings(story, cut)
    rulers = across, up = [around.rulers[name] for name in section.grid]
    columns, width = parts.columns_for(2, options.width - 30 * bool(up.labels), 380)
    height = min(width, 320)
    x, y = across.x("x", width, grid=False), up.y("y", height, grid=False)

    def placed(point: Any) -> dict[str, float | None]:
        return {field: ruler.position(point.get(ruler.title, ABSENT)) for field, ruler in (("x", across), ("y", up))}

    told = [
        placed(each.parameters) | {"opacity": max(near, 0.4), **about(story, each)}
        for each, near in around.nearest(section.grid)
    ]
    edged: dict[str, Any] = {"filled": True, "stroke": "#222", "strokeWidth": 0.8}
    overlays = [
        parts.marks(told)
        .mark_point(color="white", size=36, **edged)
        .encode(opacity=alt.Opacity("opacity:Q", scale=None), tooltip=TIP),
        parts.marks(list(map(placed, cut.viewpoint.running))).mark_point(
            color=ORANGE, shape="triangle-down", size=90, opacity=1, **edged
        ),
        parts.marks([placed(cut.viewpoint.anchor)]).mark_point(
            color="#ff4fa3", shape="diamond", size=190, opacity=1, **edged
        ),
    ]
    minimised = any(each.name == cut.metric and each.sign < 0 for each in story.definition.objectives)
    surfaces: list[tuple[str, list[float], str, dict[str, Any]]] = [
        (
            f"Mean of {short(cut.metric)}",
            section.mean,
            around.scale(options.scale),
            {"scheme": "viridis", "reverse": minimised},
        ),
        ("Standard deviation", section.std, "linear", {"range": ["#f3f0fa", "#9e8fd0", "#3b2a7a"]}),
    ]
    panels = []
    for title, values, scale, colours in surfaces:
        level = Ruler.of_values(title, values, scale)
        legend = alt.Legend(
            title=title,
            orient="top",
            gradientLength=min(width, 280),
            gradientThickness=8,
            values=level.ticks(4),
            labelExpr=NUMBER_LABEL,
            titleLimit=width,
            offset=8,
        )
        fill = alt.Fill("level:Q", scale=level.scale(**colours), legend=legend)
        surface = (_cells if across.labels or up.labels else _bands)(section, rulers, values, level).encode(fill=fill)
        layers = [layer.encode(x=x, y=y) for layer in (surface, *overlays)]
        panels.append(alt.layer(*layers).properties(width=width, height=height))
    note = f"{around.note()} That trial is the diamond; dots are results, fading with their distance from the plane."
    note += " Triangles were running." * bool(cut.viewpoint.running)
    chart = parts.panels(panels, columns, f"{short(cut.metric)} over two parameters", note, options.width)
    return chart.resolve_scale(fill="independent")


def _bands(section: Section, rulers: list[Ruler], values: list[float], level: Ruler) -> alt.Chart:
    """Filled contours. Each band's outline is filled whole, the largest first, so later ones paint its holes."""
    across, up = rulers
    xs, ys = ([ruler.share(as_number(value)) for value in section.grid[ruler.title]] for ruler in rulers)
    heights = np.reshape([level.share(level.clamped(value)) for value in values], (len(xs), len(ys))).T
    generator = contour_generator(xs, ys, heights, fill_type="OuterOffset")
    outlines = [
        (points[: offsets[1]], (low + high) / 2)
        for low, high in pairwise(np.linspace(-1e-9, 1 + 1e-9, BANDS + 1))
        for points, offsets in zip(*generator.filled(low, high), strict=True)
    ]
    outlines.sort(key=lambda outline: -_area(outline[0]))
    rows = [
        {
            "x": [across.at(share) for share in points[:, 0].tolist()],
            "y": [up.at(share) for share in points[:, 1].tolist()],
            "order": list(range(len(points))),
            "level": level.at(middle),
            "band": band,
            "tip": tip(level.title, [("about", level.number(level.at(middle)))]),
        }
        for band, (points, middle) in enumerate(outlines)
    ]
    lines = parts.marks(rows).transform_flatten(["x", "y", "order"])
    filled = lines.mark_line(interpolate="linear-closed", stroke="#00000030", strokeWidth=0.5)
    return filled.encode(order="order:Q", detail="band:Q", tooltip=TIP)


def _area(points: np.ndarray) -> float:
    x, y = points.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def _cells(section: Section, rulers: list[Ruler], values: list[float], level: Ruler) -> alt.Chart:
    """Choices have nothing between them, so each gets a row or a column of cells."""
    spans = []
    for ruler in rulers:
        grid = section.grid[ruler.title]
        shares = [ruler.share(ruler.position(value) or 0) for value in grid]
        edges = [ruler.low, *(ruler.at((left + right) / 2) for left, right in pairwise(shares)), ruler.high]
        spans.append(list(zip(grid, pairwise(edges), strict=True)))
    names = rulers[0].title, rulers[1].title, "value"
    spreads = {ruler.title: ruler.high - ruler.low for ruler in rulers if not ruler.labels}
    rows = [
        {"x": x, "x2": x2, "y": y, "y2": y2, "level": level.clamped(value)}
        | {"tip": tip(level.title, zip(names, (first, second, level.number(value)), strict=True), spreads)}
        for ((first, (x, x2)), (second, (y, y2))), value in zip(product(*spans), values, strict=True)
    ]
    return parts.marks(rows).mark_rect().encode(x2="x2", y2="y2", tooltip=TIP)
