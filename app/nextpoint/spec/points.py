"""Checking and comparing points of an experiment's space."""

import hashlib
import json
from operator import is_

from nextpoint.errors import Fault, Invalid, OutsideSpace, pointer
from nextpoint.spec.base import Point, Value
from nextpoint.spec.definition import Definition, is_active
from nextpoint.spec.mixtures import holds_as_written
from nextpoint.spec.parameters import FloatParameter, IntParameter, Parameter, as_number, is_number, shown

Path = tuple[str | int, ...]


def point_key(point: Point) -> str:
    """Equal for two points exactly when they are the same point."""
    items = [(name, _comparable(point[name])) for name in sorted(point)]
    return hashlib.blake2b(json.dumps(items).encode(), digest_size=16).hexdigest()


def _comparable(value: Value) -> Value:
    if type(value) is float:
        return value + 0.0
    if isinstance(value, list):
        return list(map(_comparable, value))
    return float(value) + 0.0 if is_number(value) else value


def checked_point(definition: Definition, point: Point, path: Path, *, keep_outside: bool = False) -> Point:
    """The point as it is stored. Raises Invalid, naming every fault under `path`."""
    faults, plain = _unknown(definition, point, path), definition.plain_ranges
    checked: Point = {}
    for parameter in definition.parents_first:
        name = parameter.name
        # The usual case, without the calls that would be a third of a large import's time.
        if type(value := point.get(name)) is float and (span := plain.get(name)) and span[0] <= value <= span[1]:
            checked[name] = value or 0.0
            continue
        try:
            if not is_active(parameter, checked):
                if name in point:
                    raise ValueError(f"is active only when {shown(parameter.when)}; leave it out")
            elif name not in point:
                raise ValueError("is missing")
            else:
                checked[name] = _checked_value(parameter, point[name])
                faults += [] if keep_outside else _outside(parameter, checked[name], path)
        except ValueError as error:
            faults.append(Fault(pointer(*path, name), str(error)))
    if not faults and not keep_outside and definition.has_rules:
        broken = [rule for rule in definition.parameter_constraints if not holds_as_written(definition, rule, checked)]
        reasons = [f"it breaks {rule.describe()}" for rule in broken] + [definition.exclusion(checked)]
        faults = [OutsideSpace(pointer(*path), f"is outside the space: {reason}") for reason in reasons if reason]
    if faults:
        raise Invalid.of(faults)
    stored = {name: checked[name] for name in definition.by_name if name in checked}
    # A large import would otherwise hold every point twice.
    return point if list(point) == list(stored) and all(map(is_, point.values(), stored.values())) else stored


def checked_part(definition: Definition, part: Point, path: Path, *, keep_outside: bool = False) -> Point:
    """Values for some of the parameters, as they are stored."""
    faults = _unknown(definition, part, path)
    checked: Point = {}
    for name, parameter in definition.by_name.items():
        if name in part:
            try:
                checked[name] = _checked_value(parameter, part[name])
                faults += [] if keep_outside else _outside(parameter, checked[name], path)
            except ValueError as error:
                faults.append(Fault(pointer(*path, name), str(error)))
    if faults:
        raise Invalid.of(faults)
    return checked


def is_inside(definition: Definition, point: Point) -> bool:
    try:
        checked_point(definition, point, ())
    except Invalid:
        return False
    return True


def _unknown(definition: Definition, point: Point, path: Path) -> list[Fault]:
    return [
        Fault(pointer(*path, name), f"is not a parameter; there are {', '.join(list(definition.by_name)[:20])}")
        for name in point
        if name not in definition.by_name
    ]


def _checked_value(parameter: Parameter, value: Value) -> Value:
    value = parameter.canonical(value)
    if isinstance(parameter, FloatParameter | IntParameter) and parameter.log and as_number(value) <= 0:
        raise ValueError(f"{shown(value)} is outside the space: a log parameter is above 0")
    return value


def _outside(parameter: Parameter, value: Value, path: Path) -> list[Fault]:
    if parameter.allows(value):
        return []
    detail = f"{shown(value)} is outside the space, which has {parameter.describe()}"
    return [OutsideSpace(pointer(*path, parameter.name), detail)]
