"""Why the model chose a point, as recorded when it did. Recomputed later, it would lack what was pending then."""

from typing import Literal

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from nextpoint.spec.base import Label, Natural, ValueInput

Search = Literal["global", "local", "drawn", "lonely", "fidelity", "check"]


@with_config(ConfigDict(extra="forbid", use_attribute_docstrings=True))
class Line(TypedDict):
    """The acquisition as one parameter moves away from the point."""

    values: list[ValueInput]
    worth: list[Natural | None]
    """In percent of the highest value on any line. Null where no trial was allowed."""
    pending: list[ValueInput]
    """This parameter in the latest of the pending points."""


@with_config(ConfigDict(extra="forbid", use_attribute_docstrings=True))
class Rationale(TypedDict):
    search: Search
    acquisition: Label
    pending: Natural
    """How many points were running, queued or already chosen."""
    spaced: bool
    """Whether a better point gave way, for being too near a pending one."""
    worth: Natural | None
    """At the point itself, on the scale of its lines."""
    lines: dict[Label, Line]
    """Empty unless the point was the acquisition's maximum."""
