"""Checking a told result against the experiment's definition."""

from collections.abc import Collection
from typing import Any, NamedTuple, Self

from nextpoint.errors import Fault, Invalid, pointer
from nextpoint.spec.definition import Definition, Objective
from nextpoint.spec.points import Path
from nextpoint.spec.trials import Report, Result


class Readings(NamedTuple):
    """What a result says of each metric."""

    values: dict[str, float]
    unmeasured: Collection[str]
    sem: dict[str, float]
    censored: dict[str, Any]
    zero: bool

    @classmethod
    def told(cls, definition: Definition, told: Result, path: Path = ()) -> Self:
        """Raises Invalid for a value outside its objective's range."""
        values = values_of(definition, told, path)
        for each in definition.objectives:
            if each.name in values and (each.low is not None or each.high is not None):
                check_possible(each, values[each.name], (*path, "values", each.name))
        unmeasured = (told.values or {}).keys() - values.keys()
        return cls(values, unmeasured, sem_of(definition, told, path), told.censored or {}, told.zero)

    @classmethod
    def held(cls, trial: Any) -> Self:
        """By a stored or an archived trial."""
        return cls(trial.values or {}, trial.unmeasured or (), trial.sem or {}, trial.censored or {}, trial.zero)

    def go_with(self, held: "Readings", definition: Definition) -> bool:
        """Whether these only repeat some of the held ones, and fill blanks."""
        blanks = {*held.unmeasured, *definition.required_metrics} - held.values.keys()
        return bool(self.values and not (self.zero or held.zero)) and all(
            name in blanks
            or (
                (value, self.censored.get(name)) == (held.values.get(name), held.censored.get(name))
                and self.sem.get(name) in (None, held.sem.get(name))
            )
            for name, value in self.values.items()
        )

    def over(self, held: "Readings") -> "Readings":
        values = held.values | self.values
        unmeasured = set(held.unmeasured) - values.keys()
        return Readings(values, unmeasured, held.sem | self.sem, held.censored | self.censored, self.zero)


def check_possible(objective: Objective, value: float, path: Path) -> None:
    low, high = objective.possible
    if not low <= value <= high:
        limit = f"below its `low` of {low:g}" if value < low else f"above its `high` of {high:g}"
        raise Invalid.at(*path, detail=f"{value:g} is not possible for {objective.name!r}: it is {limit}")


def values_of(definition: Definition, told: Result | Report, path: Path = ()) -> dict[str, float]:
    if told.value is not None:
        return {_only_objective(definition, (*path, "value"), "`values`"): told.value}
    return {name: value for name, value in (told.values or {}).items() if value is not None}


def sem_of(definition: Definition, told: Result, path: Path = ()) -> dict[str, float]:
    if isinstance(told.sem, float | int):
        return {_only_objective(definition, (*path, "sem"), "`sem`"): told.sem}
    return told.sem or {}


def _only_objective(definition: Definition, path: Path, field: str) -> str:
    if len(definition.objectives) > 1:
        names = ", ".join(objective.name for objective in definition.objectives)
        raise Invalid.at(*path, detail=f"there are several objectives, so give {field} by name: {names}")
    return definition.objectives[0].name


def check(definition: Definition, state: str, readings: Readings, path: Path = (), predates_edit: bool = False) -> None:
    """A trial that predates an edit need not hold a metric that the edit may have constrained."""
    values, unmeasured, sem, censored, zero = readings
    faults = [
        Fault(pointer(*path, field, name), "has no value to belong to")
        for field, names in (("sem", sem), ("censored", censored))
        for name in names
        if name not in values
    ]
    objectives = [objective.name for objective in definition.objectives]
    integral = definition.integral
    if integral and objectives[0] in censored:
        faults.append(Fault(pointer(*path, "censored"), "an integral needs the values themselves"))
    if zero:
        if not (integral and integral.log_values and state == "completed") or objectives[0] in values:
            faults.append(Fault(pointer(*path, "zero"), "takes the place of the value in an integral with log_values"))
    elif state == "completed":
        told = f", but got {', '.join(list(values)[:20])}" if values else ""
        for name in objectives if predates_edit else definition.required_metrics:
            if name not in values and name not in unmeasured:
                detail = f"a completed trial needs a value for {name!r}{told}"
                later = "; send null if it is not measured yet" if definition.required_metrics[1:] else ""
                faults.append(Fault(pointer(*path, "values", name), detail + later))
        if not (faults or (values.keys() & definition.required_metrics) or (predates_edit and values and not integral)):
            detail = f"nothing is measured yet: give one of {', '.join(definition.required_metrics)}, or tell later"
            faults.append(Fault(pointer(*path, "values"), detail))
        if integral and integral.method != "vanilla" and not integral.log_values and values.get(objectives[0], 0) < 0:
            detail = (
                f"is negative, which {integral.method} cannot model; use the vanilla method, or log_values for logs"
            )
            faults.append(Fault(pointer(*path, "values", objectives[0]), detail))
    elif state in ("failed", "abandoned") and values.keys() & objectives:
        faults.append(
            Fault(pointer(*path, "values"), f"a trial that is {state} has no result; leave out one or the other")
        )
    if faults:
        raise Invalid.of(faults)
