"""Another tool's table of trials, and which of its columns hold what for one definition."""

import re
from dataclasses import dataclass, field

import pyarrow as pa

from nextpoint.service.exchange.columns import Role
from nextpoint.spec.definition import Definition
from nextpoint.spec.sheets import Tool
from nextpoint.tables import Column, Table, fold
from nextpoint.tables.names import listed, quoted

TITLES: dict[Tool, str] = {
    "optuna": "Optuna",
    "scikit-learn": "scikit-learn",
    "ray": "Ray Tune",
    "wandb": "Weights & Biases",
    "ax": "Ax",
}
_NOT_FINITE = re.compile(r"[+-]?(inf|infinity|nan)", re.IGNORECASE)
_ANONYMOUS = re.compile(r"value|score|values_\d+")


@dataclass
class ToolTable:
    """Columns are keyed by their names without the tool's prefix. Those that are in no field are its bookkeeping."""

    tool: Tool
    table: Table
    states: list[str]
    """In our words."""
    reasons: list[str | None]
    id: Column | None = None
    settings: dict[str, Column] = field(default_factory=dict)
    results: dict[str, Column] = field(default_factory=dict)
    """What the tool optimised, where the file says so."""
    others: dict[str, Column] = field(default_factory=dict)
    """The user's columns that the tool does not tell apart."""
    sem: dict[Column, Column] = field(default_factory=dict)
    """By the column of the mean."""
    blank_is_failure: bool = False
    """For a tool that records a failure only by its lack of a result."""

    @property
    def has_anonymous_results(self) -> bool:
        return bool(self.results) and all(map(_ANONYMOUS.fullmatch, self.results))

    def metrics(self, definition: Definition) -> dict[str, Column]:
        """The columns of the objectives and the constrained metrics. Results without names go by their order."""
        named = {name: find(name, self.results, self.others) for name in definition.required_metrics}
        found = {name: column for name, column in named.items() if column}
        objectives = [each.name for each in definition.objectives]
        if self.has_anonymous_results and len(objectives) == len(self.results) and found.keys().isdisjoint(objectives):
            found |= zip(objectives, self.results.values(), strict=True)
        return found

    def outcomes(self, objectives: list[Column]) -> tuple[list[str], list[str | None]]:
        """Each row's state and reason, once its objectives are known. One that has no result yet is `running`."""
        states, reasons = list(self.states), list(self.reasons)
        for index, cells in enumerate(zip(*map(self.table.texts, objectives), strict=True)):
            if states[index] != "completed":
                continue
            if broken := next((cell for cell in cells if cell and _NOT_FINITE.fullmatch(cell)), None):
                states[index], reasons[index] = "failed", f"the result was {broken}"
            elif not any(cells):
                states[index], reasons[index] = ("failed", "no result") if self.blank_is_failure else ("running", None)
        return states, reasons

    def assign(self, definition: Definition) -> tuple[dict[Role, Column], list[Column], list[Column]]:
        """The columns that have a role, those that may be further metrics, and those for the metadata."""
        metrics = self.metrics(definition)
        settings = {name: find(name, self.settings, self.others) for name in definition.by_name}
        found = {Role("parameters", name): column for name, column in settings.items() if column}
        found |= {Role("trial", "id"): self.id} if self.id else {}
        used = {*found.values(), *metrics.values()}
        states, reasons = self.outcomes([metrics[each.name] for each in definition.objectives if each.name in metrics])
        found[Role("trial", "state")] = Column("state", pa.array(states, pa.string()))
        found[Role("trial", "reason")] = Column("reason", pa.array(reasons, pa.string()))
        for name, column in metrics.items():
            # What a crashed or unfinished run last logged is no result.
            kept = [
                bool(state in ("completed", "stopped") and cell and not _NOT_FINITE.fullmatch(cell))
                for state, cell in zip(states, self.table.texts(column), strict=True)
            ]
            found[Role("values", name)] = column.where(kept)
            found |= {Role("sem", name): self.sem[column].where(kept)} if column in self.sem else {}
        self._say_how_it_was_read(metrics, [each.name for each in self.settings.values() if each not in used])
        further = {*self.results.values(), *self.others.values()}
        left = [column for column in self.table.columns if column not in used]
        return found, [each for each in left if each in further], [each for each in left if each not in further]

    def _say_how_it_was_read(self, metrics: dict[str, Column], unused_settings: list[str]) -> None:
        renamed = [f"{quoted(each.name)} as {quoted(name)}" for name, each in metrics.items() if each.name != name]
        self.table.notices.append(
            f"Read as {TITLES[self.tool]} writes it{', with ' * bool(renamed)}{', '.join(renamed)}."
        )
        if unused_settings:
            self.table.notices.append(
                f"These settings are not parameters of the experiment: {listed(unused_settings)}."
            )


def find(name: str, *groups: dict[str, Column]) -> Column | None:
    """By its short name or its header; failing that, by one that differs only in letter case or spacing."""
    named = [(spelling, column) for group in groups for key, column in group.items() for spelling in (key, column.name)]
    exact = (column for spelling, column in named if spelling == name)
    return next(exact, None) or next((column for spelling, column in named if fold(spelling) == fold(name)), None)
