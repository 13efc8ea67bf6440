"""Tables of trials, as they are sent and received."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from pydantic import with_config

from nextpoint.errors import Fault
from nextpoint.spec.base import Point, Reply
from nextpoint.spec.experiments import Experiment
from nextpoint.spec.trials import Tell, Trials

TableFormat = Literal["csv", "parquet"]
Columns = Literal["all", "plan"]
Ids = Literal["auto", "trials", "own"]
Repeats = Literal["auto", "skip", "keep"]
Effect = Literal["told", "added", "unchanged", "skipped"]
MatchedBy = Literal["export", "id", "id_and_settings", "own_id", "content"]
Tool = Literal["optuna", "scikit-learn", "ray", "wandb", "ax"]


# A model would take seven times the memory, for each of 100,000 rows.
@with_config(Reply.model_config)
@dataclass(frozen=True, slots=True)
class RowMatch:
    """What became of one row of a table."""

    row: int
    """As a spreadsheet numbers it."""
    effect: Effect
    trial: int | None
    """Null for a row that was skipped."""
    matched_by: MatchedBy | None
    """How the row was known to be that trial. Null for a row that was added or skipped."""


class Imported(Trials):
    """The trials that were made or told. Rows that changed nothing are left out."""

    rows: list[RowMatch] = []
    """For a table, what became of each row."""
    notices: list[str] = []
    """The same in words, and what was skipped or assumed while reading a file."""


@dataclass(frozen=True)
class Hints:
    """What a table cannot say of its experiment: its name, and columns by their use. The rest is guessed."""

    name: str
    minimize: list[str]
    maximize: list[str]
    parameter: list[str]


class Proposal(Reply):
    tool: Tool | None
    """The tool that wrote the file. Null for any other table."""
    definition: dict[str, Any]
    """A body for `POST /v1/experiments`. Its ranges are those of the file's trials, rounded outward."""
    columns: list[str]
    """Those that could be objectives."""
    notices: list[str]
    """What was guessed, and how to say otherwise."""


class ImportedTable(Reply):
    """An experiment that was made from a table."""

    status_code: ClassVar[int] = 201

    experiment: Experiment
    tool: Tool | None
    rows: list[RowMatch]
    notices: list[str]
    """What was guessed, and what became of the rows."""


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """As the file's owner sees it."""
    state: str | None
    """As the row gives it. `told.state` is what that comes to."""
    told: Tell
    point: Point
    """The parameters of a new trial: those told, and null for a blank cell where null is a choice."""
    id: int | None = None
    """The id cell, if it could be the id of a trial of this experiment."""
    own_id: str | None = None
    """The id cell as text, unless nextpoint wrote it."""
    own_fields: dict[str, str] = field(default_factory=dict)
    """The user's cells under names that the export also uses, such as `source`."""
    replicates: dict[str, list[str]] = field(default_factory=dict)
    """For each outcome that `told` gives as a mean: the names of its replicates, measured in this row or not."""
    source: str | None = None
    created_at: float | None = None
    """With `source`, as the export wrote it. Both are null in a user's own row."""

    @property
    def has_result(self) -> bool:
        return self.told.state != "abandoned"


@dataclass(frozen=True, slots=True)
class Sheet:
    """A file that has been read against one definition, and not yet against the experiment's trials."""

    rows: list[Row]
    id_column: str | None
    """Its name as the file spells it."""
    is_json: bool
    notices: list[str]
    faults: list[Fault] = field(default_factory=list)
    """Of rows that could not be read, which `rows` lacks. Pointers start with /rows/NUMBER."""
