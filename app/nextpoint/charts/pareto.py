"""Several objectives: the Pareto front, and how its hypervolume has grown."""

from dataclasses import replace
from itertools import compress
from typing import Any

import altair as alt
import moocore
import numpy as np

from nextpoint.charts import parts
from nextpoint.charts.parts import BLUE, GUIDE, HEIGHT, STANDING_COLOURS, TIP, Key
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.text import about, counted, short, tip
from nextpoint.errors import Conflict, Invalid
from nextpoint.spec import fronts
from nextpoint.spec.charts import ChartOptions, Record, Story

MOST_POINTS = 800
MOST_VOLUMES = 60


def pareto(story: Story, options: ChartOptions) -> alt.TopLevelMixin:
    definition = story.definition
    told, *_ = _results(story)
    first = parts.objective_named(definition, options.x, "x")
    other = next(each.name for each in definition.objectives if each is not first)
    second = parts.objective_named(definition, options.y or other, "y")
    if first is second:
        raise Invalid.at("y", detail="must be another objective than `x`")
    front = sorted(front_of(story), key=lambda record: first.loss(record.values[first.name]))
    on_front = {record.id for record in front}
    across, up = (
        Ruler.of_values(each.name, (record.values[each.name] for record in told), options.scale).padded()
        for each in (first, second)
    )

    def rows(records: list[Record]) -> list[parts.Row]:
        return [
            {"x": across.clamped(each.values[first.name]), "y": up.clamped(each.values[second.name]), "order": order}
            | {"kind": parts.standing(definition, each), **about(story, each)}
            for order, each in enumerate(parts.thinned(records, MOST_POINTS))
        ]

    others, corners = rows([record for record in told if record.id not in on_front]), rows(front)
    key = Key({"Pareto front": BLUE} | parts.colours_of(others, STANDING_COLOURS), options.width)
    x, y = across.x("x", parts.plot_width(options)), up.y("y", HEIGHT)
    layers = [key.marks(others).mark_circle(size=38, opacity=0.6).encode(x=x, y=y, tooltip=TIP)]
    for channel, encoding, objective, ruler in (("x", x, first, across), ("y", y, second, up)):
        if (at := ruler.position(objective.threshold)) is not None:
            layers.append(parts.marks([{channel: at}]).mark_rule(color=GUIDE, strokeDash=[4, 4]).encode(encoding))
    note = f"{counted(len(front), 'trial')} of {len(told):,} that no other beats on every objective."
    note += " Dashed lines are thresholds." * (len(layers) > 1)
    has_corner = first.target is None and second.target is None
    if len(definition.objectives) == 2 and has_corner:  # Otherwise the front is no line in this plane.
        steps = key.marks(corners, "Pareto front").mark_line(interpolate="step-after", strokeWidth=1.5)
        layers.append(steps.encode(x=x, y=y, order="order:Q"))
    layers.append(key.marks(corners, "Pareto front").mark_circle(size=70, opacity=1).encode(x=x, y=y, tooltip=TIP))
    corner = f"{'top' if second.sign > 0 else 'bottom'} {'right' if first.sign > 0 else 'left'}"
    note += f" Better is to the {corner}." * has_corner
    return parts.single(layers, "Pareto front", note, options.width)


def front_of(story: Story) -> list[Record]:
    """The results that no other beats on every objective."""
    counting, losses = _counting(story)
    return list(compress(counting, moocore.is_nondominated(losses, keep_weakly=True))) if counting else []


def hypervolume(story: Story, options: ChartOptions) -> alt.TopLevelMixin:
    _, counting, losses = _results(story)
    if not counting:
        raise Conflict("No completed trial is feasible yet.")
    objectives = story.definition.objectives
    thresholds = np.array([np.nan if each.threshold is None else each.loss(each.threshold) for each in objectives])
    with np.errstate(over="ignore", invalid="ignore"):
        reference = fronts.reference_point(losses, thresholds)
        if not np.isfinite(np.prod(reference - losses.min(axis=0))):
            raise Conflict("These values have no hypervolume that a float can hold.")
    rows: list[dict[str, Any]] = []
    for index in parts.thinned(range(len(counting)), MOST_VOLUMES):
        volume, trial = fronts.hypervolume(losses[: index + 1], reference), counting[index].id
        rows.append({"x": trial, "y": volume, "tip": tip(f"Up to trial {trial}", [("hypervolume", volume)])})
    across = Ruler.of_values("Trial", [story.records[0].id, story.records[-1].id], whole=True)
    up = Ruler.of_values("Hypervolume", [0, rows[-1]["y"]])
    up = replace(up, low=0, high=up.at(1.05))
    base = parts.marks(rows).encode(x=across.x("x", parts.plot_width(options)), y=up.y("y", HEIGHT))
    layers = [
        base.mark_line(color=BLUE, interpolate="step-after", strokeWidth=2.5),
        base.mark_circle(color=BLUE, size=30, opacity=1).encode(tooltip=TIP),
    ]
    corner = ", ".join(
        f"{short(each.name)} {short(each.value_with(at), spread=story.spreads.get(each.name))}"
        for each, at in zip(objectives, reference, strict=True)
    )
    return parts.single(layers, "Hypervolume by trial", f"What the front dominates, up to {corner}.", options.width)


def _results(story: Story) -> tuple[list[Record], list[Record], fronts.Array]:
    """Every result; those that count; and their objectives, signed so that less is better."""
    objectives = story.definition.objectives
    if len(objectives) < 2:
        raise Conflict("A Pareto front needs several objectives, and this experiment has one.")
    told = parts.results(story.records, *(each.name for each in objectives))
    if not told:
        raise Conflict("No trial has completed yet.")
    return told, *_counting(story)


def _counting(story: Story) -> tuple[list[Record], fronts.Array]:
    objectives = story.definition.objectives
    counting = [record for record in parts.results(story.records, *(each.name for each in objectives)) if record.counts]
    return counting, np.array([[each.loss(row.values[each.name]) for each in objectives] for row in counting])
