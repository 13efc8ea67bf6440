"""Checking a told result against the experiment's definition."""

from nextpoint.errors import Fault, Invalid, pointer
from nextpoint.spec.definition import Definition
from nextpoint.spec.points import Path
from nextpoint.spec.trials import Report, Result


def values_of(definition: Definition, told: Result | Report, path: Path = ()) -> dict[str, float]:
    if told.value is not None:
        return {_only_objective(definition, (*path, "value"), "`values`"): told.value}
    return told.values or {}


def sem_of(definition: Definition, told: Result, path: Path = ()) -> dict[str, float]:
    if isinstance(told.sem, float | int):
        return {_only_objective(definition, (*path, "sem"), "`sem`"): told.sem}
    return told.sem or {}


def _only_objective(definition: Definition, path: Path, field: str) -> str:
    if len(definition.objectives) > 1:
        names = ", ".join(objective.name for objective in definition.objectives)
        raise Invalid.at(*path, detail=f"there are several objectives, so give {field} by name: {names}")
    return definition.objectives[0].name


def check(
    definition: Definition,
    state: str,
    values: dict[str, float],
    sem: dict[str, float],
    *,
    zero: bool,
    path: Path = (),
    predates_edit: bool = False,
) -> None:
    """A trial that predates an edit need not hold a metric that the edit may have constrained."""
    faults = [Fault(pointer(*path, "sem", name), "has no value to belong to") for name in sem if name not in values]
    objectives = [objective.name for objective in definition.objectives]
    integral = definition.integral
    if zero:
        if not (integral and integral.log_values and state == "completed") or objectives[0] in values:
            faults.append(Fault(pointer(*path, "zero"), "takes the place of the value in an integral with log_values"))
    elif state == "completed":
        told = f", but got {', '.join(list(values)[:20])}" if values else ""
        for name in objectives if predates_edit else definition.required_metrics:
            if name not in values:
                faults.append(
                    Fault(pointer(*path, "values", name), f"a completed trial needs a value for {name!r}{told}")
                )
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
