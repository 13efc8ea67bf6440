"""Optuna's distributions as nextpoint's parameters, and values between the two."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Union

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from nextpoint_client import limits
from nextpoint_client.choices import identity, label, same
from nextpoint_client.readings import Status
from nextpoint_client.replies import Point, Value

Parameter = dict[str, Any]
Space = dict[str, Parameter]
"""Parameters by name, as a definition has them."""
SearchSpace = Union[Mapping[str, BaseDistribution], Sequence[Mapping[str, Any]]]

# A range that the latest trials agree on is the objective's own. One that varies depends on other parameters.
AGREEING_TRIALS = 3


def space_of(status: Status) -> Space:
    return {parameter["name"]: parameter for parameter in status.parameters}


def parameters_of(search_space: SearchSpace, held: Space) -> list[Parameter]:
    if not isinstance(search_space, Mapping):
        return [dict(parameter) for parameter in search_space]
    found = (parameter_of(name, distribution, held.get(name)) for name, distribution in search_space.items())
    return [parameter for parameter in found if parameter]


def parameter_of(name: str, distribution: BaseDistribution, held: Parameter | None = None) -> Parameter | None:
    """None past the server's limits, or where choices share a label, so that a suggestion could mean either."""
    if not (name and limits.is_storable(name, limits.LABEL)):
        return None
    if isinstance(distribution, CategoricalDistribution):
        labels = [label(choice, held) for choice in distribution.choices]
        values = _distinct(labels)
        named = [
            each
            for each, choice in zip(labels, distribution.choices)
            if isinstance(each, str) and not (isinstance(choice, str) and each == choice)
        ]
        if len(values) > limits.CHOICES or len(set(named)) < len(named):
            return None
        return {"name": name, "type": "categorical", "values": values}
    assert isinstance(distribution, (FloatDistribution, IntDistribution))
    kind, bound = ("int", limits.INTEGER) if isinstance(distribution, IntDistribution) else ("float", limits.BOUND)
    if max(-distribution.low, distribution.high) > bound:
        return None
    fields = {field: getattr(distribution, field) for field in ("low", "high", "log", "step")}
    return {"name": name, "type": kind} | fields


def value_in(distribution: BaseDistribution, suggested: Value) -> Any:
    """The suggestion as Optuna's value. Raises LookupError if the distribution does not hold it."""
    if isinstance(distribution, CategoricalDistribution):
        for choice in distribution.choices:
            if same(label(choice, {"values": [suggested]}), suggested):
                return choice
    elif isinstance(suggested, (int, float)) and distribution._contains(suggested):
        return int(suggested) if isinstance(distribution, IntDistribution) else float(suggested)
    raise LookupError(suggested)


def with_ranges(space: Space, trials: Sequence[Mapping[str, BaseDistribution]]) -> Space:
    """The space after these trials' distributions, oldest first. A parameter is never removed."""
    seen: dict[str, list[BaseDistribution]] = {}
    for distributions in trials:
        for name, distribution in distributions.items():
            seen.setdefault(name, []).append(distribution)
    space = dict(space)
    for name, history in seen.items():
        if name not in space and all(distribution.single() for distribution in history):
            continue
        settled = history[-AGREEING_TRIALS:] == history[-1:] * AGREEING_TRIALS
        for distribution in history[-1:] if settled else history:
            if parameter := parameter_of(name, distribution, space.get(name)):
                space[name] = _merged(space.get(name, parameter), parameter, replace=settled)
    return space


def stand_ins(parameters: Iterable[Parameter]) -> Point:
    """Values for the parameters that a trial did not use."""
    return {parameter["name"]: _middle(parameter) for parameter in parameters}


def _middle(parameter: Parameter) -> Value:
    if "values" in parameter:
        return parameter["values"][0]
    low, high, step = parameter["low"], parameter["high"], parameter.get("step")
    centre = math.sqrt(low * high) if parameter.get("log") else (low + high) / 2
    return low + (centre - low) // step * step if step else centre


def _merged(old: Parameter, new: Parameter, replace: bool) -> Parameter:
    if "values" in old and "values" in new:
        values = _distinct(old["values"] + new["values"])
        unchanged = len(values) == len(new["values"])
        return old | {"values": new["values"] if replace and not unchanged else values}
    if old["type"] != new["type"]:
        return old
    if replace:
        return old | new
    step = new["step"]
    shift = step and (new["low"] - old["low"]) / step
    if step != old["step"] or (shift and not math.isclose(shift, round(shift))):
        step = 1 if new["type"] == "int" else None
    bounds = {"low": min(old["low"], new["low"]), "high": max(old["high"], new["high"])}
    return old | bounds | {"log": old["log"] and new["log"], "step": step}


def _distinct(values: list[Value]) -> list[Value]:
    first: dict[Hashable, Value] = {}
    for value in values:
        first.setdefault(identity(value), value)
    return list(first.values())
