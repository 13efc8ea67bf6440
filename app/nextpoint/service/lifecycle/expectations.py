"""Refusing a change that was made in ignorance of someone else's."""

from pydantic import BaseModel, JsonValue

from nextpoint.errors import Conflict, Fault, Invalid, pointer
from nextpoint.spec.parameters import shown

MOST_SHOWN = 200


def check(expected: dict[str, JsonValue], current: BaseModel, what: str) -> None:
    """`current` is the thing as the API would show it now."""
    for name in expected.keys() - type(current).model_fields.keys():
        raise Invalid.at("expected", name, detail=f"is no field of {what}")
    now = current.model_dump(mode="json", include=set(expected))
    changed = {name: shown(now.get(name))[:MOST_SHOWN] for name, value in expected.items() if now.get(name) != value}
    if changed:
        named = "; ".join(f"`{name}` is now {value}" for name, value in changed.items())
        faults = [Fault(pointer("expected", name), f"is now {value}") for name, value in changed.items()]
        raise Conflict(f"Someone has changed {what}: {named}. Nothing was saved. Read it again first.", faults)
