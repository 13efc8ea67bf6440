"""Rules that no linear constraint can state: forbidden combinations, and a limit on the number of ingredients."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from nextpoint.errors import Invalid
from nextpoint.spec import limits
from nextpoint.spec.base import Input, Label, Point, Positive
from nextpoint.spec.parameters import ChoiceParameter, Choices, Parameter, as_number, identity, is_numeric, shown

Combination = Annotated[dict[Label, Choices], Field(min_length=1, max_length=limits.PARAMETERS)]
Forbidden = Annotated[list[Combination], Field(max_length=limits.FORBIDDEN)]


def matches(combination: Combination, point: Point) -> bool:
    """Whether each named parameter has one of the listed values. An inactive one has none."""
    return all(name in point and identity(point[name]) in map(identity, values) for name, values in combination.items())


class AtMost(Input):
    """At most `nonzero` of these parameters are above zero. An inactive one counts as zero."""

    parameters: Annotated[list[Label], Field(min_length=1, max_length=limits.PARAMETERS)]
    nonzero: Positive

    def holds(self, point: Point) -> bool:
        return sum(as_number(point.get(name, 0)) > 0 for name in self.parameters) <= self.nonzero

    def describe(self) -> str:
        return f"at most {self.nonzero} of {', '.join(self.parameters)} above zero"


AtMostRules = Annotated[list[AtMost], Field(max_length=limits.CONSTRAINTS)]


def check_values(by_name: Mapping[str, Parameter], combination: Combination, field: str, *path: str | int) -> None:
    """Raises Invalid unless it names discrete parameters, and values that they have."""
    for name, values in combination.items():
        parameter = known(by_name, name, *path, name)
        if parameter.size is None:
            raise Invalid.at(*path, name, detail=f"{name!r} is continuous; `{field}` needs a discrete parameter")
        for value in values:
            if not parameter.allows(value):
                raise Invalid.at(
                    *path, name, detail=f"{name!r} is never {shown(value)}: it takes {parameter.describe()}"
                )


def check_amounts(by_name: Mapping[str, Parameter], rule: AtMost, *path: str | int) -> None:
    for index, name in enumerate(rule.parameters):
        parameter = known(by_name, name, *path, "parameters", index)
        values = parameter.values if isinstance(parameter, ChoiceParameter) else parameter.bounds
        if not is_numeric(parameter) or min(map(as_number, values)) < 0:
            raise Invalid.at(*path, "parameters", index, detail=f"{name!r} must be a number that is never below zero")
        if name in rule.parameters[:index]:
            raise Invalid.at(*path, "parameters", index, detail=f"{name!r} is listed twice")


def known(by_name: Mapping[str, Parameter], name: str, *path: str | int) -> Parameter:
    if name not in by_name:
        raise Invalid.at(*path, detail=f"there is no parameter {name!r}")
    return by_name[name]
