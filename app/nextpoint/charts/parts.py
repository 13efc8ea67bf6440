"""What experiment charts are put together from."""

import json
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import altair as alt
from pydantic_core import to_json

from nextpoint.charts.rendering import GUIDE, PALETTE
from nextpoint.errors import Invalid
from nextpoint.spec.charts import ChartOptions, Record
from nextpoint.spec.definition import Definition, Objective

BLUE, ORANGE, GREEN, RED, SKY, PINK = PALETTE
# The colour of the text around the chart: black in an image, and light on a dark page.
INK = "currentColor"
STATE_COLOURS = {
    "completed": BLUE,
    "running": ORANGE,
    "stopped": SKY,
    "failed": RED,
    "abandoned": GUIDE,
    "discarded": PINK,
}
HEIGHT = 250
# What a panel's vertical axis and the gap to the next take of its width.
AXIS_WIDTH = 68
TIP = alt.Tooltip("tip", type="nominal")

Row = Mapping[str, Any]
T = TypeVar("T")


def marks(rows: Sequence[Row]) -> alt.Chart:
    # As text, which `specification` reads back: Altair would otherwise visit every value, several times.
    return alt.Chart(alt.InlineData(values=to_json(rows, inf_nan_mode="null").decode()))


class Key:
    """The kinds of mark in a chart, their colours and their legend. Only the kinds that are drawn are listed."""

    def __init__(self, colours: Mapping[str, str], width: int, *, lines: bool = False) -> None:
        longest = max(map(len, colours))
        legend = alt.Legend(
            title=None,
            orient="bottom",
            columns=max(width // (7 * longest + 40), 1),
            symbolType="stroke" if lines else "circle",
            symbolOpacity=1,
            symbolSize=200 if lines else 70,
            symbolStrokeWidth=3 if lines else 0,
            labelLimit=240,
            offset=10,
        )
        scale = alt.Scale(domain=list(colours), range=list(colours.values()))
        self.colour = alt.Color("kind", type="nominal", scale=scale, legend=legend)

    def marks(self, rows: Sequence[Row], kind: str | None = None) -> alt.Chart:
        """Without `kind`, each row names its own."""
        chart = marks(rows).encode(color=self.colour)
        return chart.transform_calculate(kind=json.dumps(kind)) if kind else chart


def colours_of(rows: Sequence[Row], colours: Mapping[str, str]) -> dict[str, str]:
    kinds = {row["kind"] for row in rows}
    return {kind: colour for kind, colour in colours.items() if kind in kinds}


def title(text: str, note: str, width: int) -> alt.Title:
    return alt.Title(text, subtitle=textwrap.wrap(note, width // 6, break_on_hyphens=False, break_long_words=False))


def single(layers: Sequence[Any], text: str, note: str, width: int, height: float = HEIGHT) -> alt.TopLevelMixin:
    """One panel that fills the width."""
    size = alt.AutoSizeParams(type="fit-x", contains="padding")
    return alt.layer(*layers, title=title(text, note, width), width=width, height=height, autosize=size)


def columns_for(count: int, width: int, least: int) -> tuple[int, int]:
    """How many of `count` panels stand side by side, in rows as even as can be, and how wide each one's plot is."""
    rows = math.ceil(count / max(width // least, 1))
    columns = math.ceil(count / rows)
    return columns, width // columns - AXIS_WIDTH


def panels(charts: Sequence[Any], columns: int, text: str, note: str, width: int) -> Any:
    return alt.concat(*charts, columns=columns, spacing=18, title=title(text, note, width))


def thinned(items: Sequence[T], most: int) -> Sequence[T]:
    """No more than `most` items, evenly spread from the first to the last."""
    if len(items) <= most:
        return items
    return [items[round(index * (len(items) - 1) / (most - 1))] for index in range(most)]


def objective_named(definition: Definition, name: str | None, option: str = "metric") -> Objective:
    for objective in definition.objectives:
        if name in (None, objective.name):
            return objective
    names = ", ".join(objective.name for objective in definition.objectives)
    raise Invalid.at(option, detail=f"there is no objective {name!r}; there are: {names}")


def results(records: Sequence[Record], *metrics: str) -> list[Record]:
    return [each for each in records if each.state == "completed" and all(name in each.values for name in metrics)]


def standing(definition: Definition, record: Record) -> str:
    """Why a completed trial counts or does not."""
    if record.counts:
        return "Completed"
    if not definition.at_target(record.parameters):
        return "Lower fidelity"
    return "Infeasible" if record.feasible is False else "Incomplete"


STANDING_COLOURS = {"Completed": SKY, "Infeasible": RED, "Lower fidelity": GUIDE, "Incomplete": PINK}


def plot_width(options: ChartOptions) -> int:
    return options.width - AXIS_WIDTH
