"""Optuna's distributions as nextpoint's parameters, and values between the two."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from nextpoint.client.replies import Point, Value

Parameter = dict[str, Any]
Space = dict[str, Parameter]
"""Parameters by name, as a definition has them."""

# A range that the latest trials agree on is the objective's own. One that varies depends on other parameters.
AGREEING_TRIALS = 3
# The server's limit.
MOST_CHOICES = 1_000


def label(value: Any) -> Value:
    """The value as the server stores it. A choice that JSON cannot hold goes by a name, such as `<None>`."""
    if hasattr(value, "item") and getattr(value, "ndim", None) == 0:
        value = value.item()
    if isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    text = getattr(value, "__qualname__", None) or re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
    return f"<{text}>"


def same(one: Value, other: Value) -> bool:
    """As on the server, 1 is 1.0 but not true."""
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def parameter_of(name: str, distribution: BaseDistribution) -> Parameter | None:
    """None for too many choices, or where different ones share a label, so that a suggestion could mean either."""
    if isinstance(distribution, CategoricalDistribution):
        values = _distinct([label(choice) for choice in distribution.choices])
        named = [label(choice) for choice in distribution.choices if label(choice) != choice]
        if len(values) > MOST_CHOICES or len(set(named)) < len(named):
            return None
        return {"name": name, "type": "categorical", "values": values}
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    kind = "int" if isinstance(distribution, IntDistribution) else "float"
    fields = {field: getattr(distribution, field) for field in ("low", "high", "log", "step")}
    return {"name": name, "type": kind} | fields


def value_in(distribution: BaseDistribution, suggested: Value) -> Any:
    """The suggestion as Optuna's value. Raises LookupError if the distribution does not hold it."""
    if isinstance(distribution, CategoricalDistribution):
        for choice in distribution.choices:
            if same(label(choice), suggested):
                return choice
    elif not isinstance(suggested, str) and distribution._contains(suggested):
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
            if parameter := parameter_of(name, distribution):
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
    return [value for _, value in dict.fromkeys((isinstance(value, bool), value) for value in values)]
