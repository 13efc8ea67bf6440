"""Replies as frozen dataclasses, which a newer or older server does not break."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Any, Self, get_args, get_origin, get_type_hints

Value = bool | int | float | str | list[Any] | None
Point = dict[str, Value]


@dataclass(frozen=True, kw_only=True)
class Reply:
    raw: dict[str, Any] = field(repr=False, compare=False)
    """The reply as it came, with any fields that this client does not know."""

    @classmethod
    def parse(cls, data: dict[str, Any], **own: Any) -> Self:
        """Builds the nested replies and times that the annotations name. A field that was not sent is None."""
        kind: type = cls
        read = {name: None if data.get(name) is None else reader(data[name]) for name, reader in _readers(kind)}
        values: dict[str, Any] = read | own
        return cls(raw=data, **values)


@cache
def _readers(cls: type[Reply]) -> list[tuple[str, Callable[[Any], Any]]]:
    hints = get_type_hints(cls)
    return [(each.name, _reader(hints[each.name])) for each in fields(cls) if each.name != "raw"]


def _reader(hint: Any) -> Callable[[Any], Any]:
    origin, members = get_origin(hint), get_args(hint)
    if origin is UnionType and len(members) == 2 and NoneType in members:
        present = _reader(next(member for member in members if member is not NoneType))
        return lambda value: None if value is None else present(value)
    if origin is list:
        item = _reader(members[0])
        return lambda values: [item(value) for value in values]
    if origin is dict:
        entry = _reader(members[1])
        return lambda values: {key: entry(value) for key, value in values.items()}
    if hint is datetime:
        return datetime.fromisoformat
    if isinstance(hint, type) and issubclass(hint, Reply):
        return hint.parse
    return lambda value: value
