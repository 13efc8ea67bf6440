"""Tables of trials, as they are sent and received."""

from dataclasses import dataclass, field
from typing import Literal

from nextpoint.errors import Fault
from nextpoint.spec.trials import Tell, Trials

TableFormat = Literal["csv", "parquet"]


class Imported(Trials):
    """The trials that were made or told. Rows that changed nothing are left out."""

    notices: list[str] = []
    """What was skipped or assumed while reading a file."""


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """As the file's owner sees it."""
    id: int | None
    """Null also for a row that was exported from another experiment."""
    state: str | None
    """As the row gives it. `told.state` is what that comes to."""
    told: Tell

    @property
    def has_result(self) -> bool:
        return self.told.state != "abandoned"


@dataclass(frozen=True, slots=True)
class Sheet:
    """A file that has been read against one definition, and not yet against the experiment's trials."""

    rows: list[Row]
    has_ids: bool
    notices: list[str]
    faults: list[Fault] = field(default_factory=list)
    """Of rows that could not be read, which `rows` lacks. Pointers start with /rows/NUMBER."""
