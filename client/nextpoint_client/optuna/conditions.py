"""Which parameters an objective suggests only sometimes, and on what that depends."""

from collections.abc import Collection
from typing import NamedTuple

from nextpoint_client.choices import same
from nextpoint_client.optuna.space import Parameter, Space
from nextpoint_client.replies import Point, Value

# A count of layers may decide what is suggested; a seed from 0 to 10,000 does not.
MOST_PARENT_VALUES = 64


class Sighting(NamedTuple):
    """What one trial suggested."""

    point: Point
    whole: bool
    """False for a trial that ended early, and might have suggested more."""


def with_conditions(space: Space, sightings: Collection[Sighting]) -> Space:
    """Keeps each `when` that fits the trials, and finds one where it can. The rest is always active."""
    found: Space = {}
    for name, parameter in space.items():
        present = [each.point for each in sightings if name in each.point]
        absent = [each.point for each in sightings if each.whole and name not in each.point]
        when = parameter.get("when") or {}
        if not _fits(when, space, present, absent):
            when = _condition(found, present, absent)
        found[name] = parameter | {"when": when or None}
    return found


def active(space: Space, point: Point) -> Point:
    """The point without what is switched off or unknown to the space."""
    kept = {name: point[name] for name in space if name in point}
    while off := [name for name in kept if not _holds(space[name].get("when") or {}, kept)]:
        del kept[off[0]]
    return kept


def _fits(when: dict[str, list[Value]], space: Space, present: list[Point], absent: list[Point]) -> bool:
    # The parent's range may have been narrowed.
    possible = all(_among(value, _values(space[parent])) for parent, values in when.items() for value in values)
    return possible and all(_holds(when, each) for each in present) and not any(_holds(when, each) for each in absent)


def _condition(earlier: Space, present: list[Point], absent: list[Point]) -> dict[str, list[Value]]:
    """A parent was suggested before its child, so it is earlier in the space, and no circle can form."""
    explanations = []
    for parent in reversed(earlier):
        values = _values(earlier[parent])
        ruled_out = [each[parent] for each in absent if parent in each]
        when = {parent: [value for value in values if not _among(value, ruled_out)]}
        if absent and when[parent] and all(_holds(when, each) for each in present):
            # A sibling rules out no value, and a parent with many values may explain by chance.
            explanations.append(((not ruled_out, len(values)), when))
    return min(explanations, key=lambda each: each[0])[1] if explanations else {}


def _values(parameter: Parameter) -> list[Value]:
    if parameter["type"] != "int":
        return parameter.get("values", [])
    values = range(parameter["low"], parameter["high"] + 1, parameter["step"])
    return list(values) if len(values) <= MOST_PARENT_VALUES else []


def _holds(when: dict[str, list[Value]], point: Point) -> bool:
    return all(parent in point and _among(point[parent], values) for parent, values in when.items())


def _among(value: Value, values: list[Value]) -> bool:
    return any(same(value, other) for other in values)
