"""Any Python object as the value of a choice."""

from __future__ import annotations

import json
import re
from collections.abc import Hashable
from typing import Any

from nextpoint_client import limits
from nextpoint_client.replies import Value


def label(value: Any, held: dict[str, Any] | None = None) -> Value:
    """The value as the server stores it. A choice that JSON cannot hold goes by a name, such as `<ReLU>`.

    So does None or a tuple, where the experiment's parameter is `held` with that name: its past trials use it.
    """
    try:
        plain = _as_json(value, 0)
    except TypeError:
        return _name(value)
    if plain is not None and not isinstance(plain, list):
        return plain
    named = _name(value) in (held or {}).get("values", ()) or len(json.dumps(plain)) > limits.TEXT
    return _name(value) if named else plain


def _unwrapped(value: Any) -> Any:
    """NumPy's scalars as Python's."""
    return value.item() if hasattr(value, "item") and getattr(value, "ndim", None) == 0 else value


def _as_json(value: Any, depth: int) -> Value:
    value = _unwrapped(value)
    if value is None or (isinstance(value, (int, float)) and abs(value) <= limits.BOUND):
        return value
    if isinstance(value, str) and limits.is_storable(value, limits.TEXT):
        return value
    if isinstance(value, (list, tuple)) and depth < limits.LIST_DEPTH:
        return [_as_json(item, depth + 1) for item in value]
    raise TypeError(value)


def _name(value: Any) -> str:
    text = getattr(value, "__qualname__", None) or re.sub(r" at 0x[0-9a-fA-F]+", "", repr(_unwrapped(value)))
    return f"<{text[: limits.TEXT - 2]}>"


def identity(value: Value) -> Hashable:
    """As on the server, 1 is 1.0 but not true."""
    return isinstance(value, bool), tuple(map(identity, value)) if isinstance(value, list) else value


def same(one: Value, other: Value) -> bool:
    return identity(one) == identity(other)
