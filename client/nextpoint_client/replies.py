"""Replies as frozen dataclasses, which a newer or older server does not break."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ForwardRef, Union, get_args, get_origin, get_type_hints

if TYPE_CHECKING:
    from typing_extensions import Self, dataclass_transform

    @dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
    def reply(cls: Any = None, /, *, repr: bool = True) -> Any: ...

else:
    reply = partial(dataclass, frozen=True, **({"kw_only": True} if sys.version_info >= (3, 10) else {}))

Value = Union[bool, int, float, str, list[Any], None]
Point = dict[str, Value]


@reply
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
    hints = _hints(cls)
    return [(each.name, _reader(hints[each.name])) for each in fields(cls) if each.name != "raw"]


def _hints(cls: type) -> dict[str, Any]:
    if sys.version_info >= (3, 10):
        return get_type_hints(cls)
    from eval_type_backport import eval_type_backport

    return {
        name: eval_type_backport(ForwardRef(hint), vars(sys.modules[base.__module__]), {})
        if isinstance(hint, str)
        else hint
        for base in reversed(cls.__mro__)
        for name, hint in vars(base).get("__annotations__", {}).items()
    }


def _reader(hint: Any) -> Callable[[Any], Any]:
    origin, members = get_origin(hint), get_args(hint)
    if origin is list:
        item = _reader(members[0])
        return lambda values: [item(value) for value in values]
    if origin is dict:
        entry = _reader(members[1])
        return lambda values: {key: entry(value) for key, value in values.items()}
    if len(members) == 2 and type(None) in members:
        present = _reader(next(member for member in members if member is not type(None)))
        return lambda value: None if value is None else present(value)
    if hint is datetime:
        return lambda text: datetime.fromisoformat(text.replace("Z", "+00:00"))
    if origin is None and isinstance(hint, type) and issubclass(hint, Reply):
        return hint.parse
    return lambda value: value
