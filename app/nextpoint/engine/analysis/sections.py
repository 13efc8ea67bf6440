"""The model and the acquisition on lines and planes through one point."""

from itertools import islice, product

import numpy as np

from nextpoint.engine.analysis.acquisition import acquisition
from nextpoint.engine.analysis.predictions import LEVEL, predict
from nextpoint.errors import Conflict
from nextpoint.spec.base import Point, Value
from nextpoint.spec.charts import Cut, Section, Viewpoint
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import ChoiceParameter, Parameter, as_number
from nextpoint.spec.work import Snapshot

# By the number of parameters that vary together.
STEPS = {1: 60, 2: 32}


def sections(snapshot: Snapshot, viewpoint: Viewpoint, metric: str, planes: list[list[str]]) -> Cut:
    """Each of `planes` names the one or two parameters that vary. Only lines of today's model get the acquisition."""
    definition = snapshot.definition
    grids = [
        {name: _grid(definition.by_name[name], STEPS[len(plane)], viewpoint.anchor[name]) for name in plane}
        for plane in planes
    ]
    # A parameter that a move switches on needs a value too.
    filled = {
        each.name: _grid(each, 3, None)[(each.size or 3) > 2] for each in definition.parameters
    } | viewpoint.anchor
    points = [
        definition.active(filled | dict(zip(grid, values, strict=True)))
        for grid in grids
        for values in product(*grid.values())
    ]
    predictions = predict(snapshot, points, LEVEL)
    if not predictions or metric not in predictions[0]:
        raise Conflict(f"There are too few results for a model of {metric!r}. Tell more first.")
    name = None
    worths: list[float | None] = [None] * len(points)
    if len(planes[0]) == 1 and not definition.integral and not viewpoint.looks_back:
        found = acquisition(snapshot, points)
        name, worths = found.acquisition, _relative(definition, points, found.values)

    remaining, made = iter(zip((each[metric] for each in predictions), worths, strict=True)), []
    for grid in grids:
        part = list(islice(remaining, int(np.prod([len(values) for values in grid.values()]))))
        columns = ([getattr(each, field) for each, _ in part] for field in ("mean", "std", "lower", "upper"))
        made.append(Section(grid, *columns, acquisition=[worth for _, worth in part]))  # type: ignore[misc]
    return Cut(viewpoint, metric, made, name)


def _grid(parameter: Parameter, steps: int, through: Value | None) -> list[Value]:
    """Allowed values, evenly spread on the parameter's own scale. An acquisition may peak sharply at `through`."""
    if isinstance(parameter, ChoiceParameter):
        indices = set(np.linspace(0, parameter.size - 1, steps).round().astype(int).tolist())
        if through is not None and (index := parameter.index_of(through)) is not None:
            indices.add(index)
        return [parameter.value_at(index) for index in sorted(indices)]
    low, high = parameter.bounds
    spread = (np.geomspace if parameter.log else np.linspace)(low, high, steps).clip(low, high).tolist()
    if parameter.step and parameter.size:
        last = parameter.size - 1
        spread = [parameter.value_at(min(round((value - low) / parameter.step), last)) for value in spread]
    if through is not None and parameter.allows(through) and low <= as_number(through) <= high:
        spread.append(through)
    return sorted(set(spread))


def _relative(definition: Definition, points: list[Point], values: list[float]) -> list[float | None]:
    """From 0 to 1, and None where a constraint forbids the point."""
    allowed = np.array([definition.admits(point) for point in points])
    if not allowed.any():
        return [None] * len(points)
    scores = np.where(allowed, values, np.nan)
    shares = np.exp(scores - np.nanmax(scores))
    return [None if np.isnan(share) else share for share in shares.tolist()]
