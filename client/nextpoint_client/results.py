"""From what a user's function returns to the fields of a tell or a report."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, SupportsFloat, Union

from nextpoint_client.errors import Invalid
from nextpoint_client.link import Link
from nextpoint_client.readings import Status

Result = Union[SupportsFloat, Mapping[str, Any], Sequence[SupportsFloat]]
"""One number, metrics by name, or a number for each objective in order. NumPy and torch values count as numbers."""


def measured(link: Link, result: Result | None, field: str = "value") -> dict[str, Any]:
    """`value` or `values`, as given."""
    result = _unwrapped(result)
    if result is None:
        return {}
    if isinstance(result, (list, tuple)):
        names = Status.parse(link.call("GET")).objective_names
        if len(result) != len(names):
            raise Invalid(
                f"got {len(result)} numbers for the objectives {', '.join(names)}; give one {field} for each, in order"
            )
        result = dict(zip(names, result))
    if hasattr(result, "items"):
        return {"values": {name: _number(value) for name, value in result.items()}}
    return {"value": result}


def standard_errors(link: Link, sem: Result | None) -> Any:
    """Without any NaN, such as one replicate gives: the noise is then inferred."""
    fields = measured(link, sem, "sem")
    if "values" in fields:
        return {name: value for name, value in fields["values"].items() if not _non_finite(value)} or None
    return None if _non_finite(fields.get("value")) else fields.get("value")


def outcome(link: Link, result: Result | None) -> dict[str, Any]:
    """Like `measured`, but NaN or infinity makes the run a failure, unless its metric is only kept for show."""
    fields = measured(link, result)
    values = fields.get("values", {"the result": fields.get("value")})
    broken = {name: value for name, value in values.items() if _non_finite(value)}
    if not broken:
        return fields
    status = Status.parse(link.call("GET"))
    fatal = {name: value for name, value in broken.items() if "value" in fields or name in status.required_metrics}
    finite = {name: value for name, value in values.items() if name not in broken}
    if not fatal:
        return {"values": finite}
    if (status.integral or {}).get("log_values") and list(fatal.values()) == [-math.inf]:
        return {"zero": True} | ({"values": finite} if finite else {})
    return {"state": "failed", "reason": ", ".join(f"{name} is {value}" for name, value in fatal.items())}


def _unwrapped(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") and not hasattr(value, "items") else value


def _number(value: Any) -> Any:
    value = _unwrapped(value)
    return _number(value[0]) if isinstance(value, list) and len(value) == 1 else value


def _non_finite(value: Any) -> bool:
    return isinstance(value, float) and not math.isfinite(value)
