"""Proposing a definition for a table of past trials."""

from collections import Counter
from collections.abc import Iterator
from itertools import compress
from typing import Any

from pydantic import ValidationError

from nextpoint.errors import Invalid
from nextpoint.service.exchange import guessing, ranges, tools
from nextpoint.service.exchange.columns import LEADING_FIELDS, TRAILING_FIELDS
from nextpoint.service.exchange.guessing import Direction
from nextpoint.service.exchange.import_jobs import read_trials_table
from nextpoint.service.exchange.outcomes import replicate_groups
from nextpoint.service.exchange.ranges import Cells
from nextpoint.service.exchange.tool_tables import find
from nextpoint.spec.base import ABSENT
from nextpoint.spec.bodies import invalid
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import is_number
from nextpoint.spec.predictions.files import FileOptions
from nextpoint.spec.sheets import Hints, Proposal
from nextpoint.tables import Column, Table, fold
from nextpoint.tables.names import listed, quoted

_TRIAL_FIELDS = {fold(name) for name in (*LEADING_FIELDS, *TRAILING_FIELDS)}
# Text that differs in each of more rows than this is a label or a path, not a choice.
_FEW_ROWS, _FEW_ROWS_OF_A_TOOL = 3, 12


def propose(content: bytes, hints: Hints, options: FileOptions) -> Proposal:
    table = read_trials_table(content, options, [*hints.minimize, *hints.maximize, *hints.parameter])
    return _Proposer(table, hints).proposal()


class _Proposer:
    def __init__(self, table: Table, hints: Hints) -> None:
        self._table, self._hints = table, hints
        self._export = export = tools.recognise(table)
        self._tool = export.tool if export else None
        self._settings, self._results = (export.settings, export.results) if export else ({}, {})
        self._others = export.others if export else _own_columns(table, hints)
        self._notices: list[str] = []

    def proposal(self) -> Proposal:
        objectives = self._objectives()
        measured = [column for column, _ in objectives.values()]
        states = self._export.outcomes(measured)[0] if self._export else ["completed"] * len(self._table)
        if "completed" not in states:
            raise Invalid(f"No finished trial in the file has a value of {listed(list(objectives))}.")
        fields = {
            "name": self._hints.name,
            **self._space(self._candidates(measured, states), states),
            "objectives": [{"name": name, "direction": direction} for name, (_, direction) in objectives.items()],
        }
        try:
            Definition.model_validate(fields)
        except ValidationError as error:
            raise Invalid(f"The table gives no valid definition: {invalid(error.errors(), fields).detail}") from None
        columns = [name for name, each in (self._results | self._others).items() if self._table.has_numbers(each)]
        return Proposal(tool=self._tool, definition=fields, columns=columns, notices=self._notices)

    def _objectives(self) -> dict[str, tuple[Column, Direction]]:
        wanted: dict[str, Direction] = dict.fromkeys(self._hints.minimize, "minimize")
        wanted |= dict.fromkeys(self._hints.maximize, "maximize")
        if both := [name for name in self._hints.minimize if name in self._hints.maximize]:
            raise Invalid(f"{listed(both)} cannot be both minimised and maximised.")
        if len(wanted) == len(self._results) == 1 and self._export and self._export.has_anonymous_results:
            ((name, direction),), (column,) = wanted.items(), self._results.values()
            return {name: (find(name, self._others) or column, direction)}
        if wanted:
            return {name: (self._named(name, self._results), direction) for name, direction in wanted.items()}
        # A search of scikit-learn's may record several scores, and a study of Optuna's optimises them all.
        names = list(self._results)[: 1 if self._tool == "scikit-learn" else None]
        if not names and (guess := guessing.objective(self._tool, self._table, self._others)):
            names = [guess]
        if not names:
            raise Invalid(
                "Say which column holds the result: add ?minimize=COLUMN or ?maximize=COLUMN. "
                f"The columns are {listed(self._table.names)}."
            )
        found = {}
        for name in names:
            direction = "maximize" if self._tool == "scikit-learn" else guessing.direction(name) or "minimize"
            found[name] = (self._results | self._others)[name], direction
        if self._tool != "scikit-learn":
            goals = " and ".join(f"{direction} {quoted(name)}" for name, (_, direction) in found.items())
            self._notices.append(
                f"The file does not say what is best, so the goal was taken to be: {goals}. "
                "For another, add ?minimize=COLUMN or ?maximize=COLUMN."
            )
        return found

    def _named(self, name: str, first: dict[str, Column]) -> Column:
        if column := find(name, first, self._others):
            return column
        names = [column.name for column in (first | self._others).values()]
        raise Invalid(f"The file has no column {quoted(name)}. Choose among {listed(names)}.")

    def _candidates(self, objectives: list[Column], states: list[str]) -> dict[str, Column]:
        if self._hints.parameter:
            short = {column: name for name, column in (self._others | self._settings).items()}
            columns = [self._named(name, self._settings) for name in self._hints.parameter]
            if both := [column.name for column in columns if column in objectives]:
                raise Invalid(f"{listed(both)} cannot be both a parameter and an objective.")
            return {short[column]: column for column in columns}
        if self._settings:
            return self._settings
        return guessing.settings(self._tool, self._table, self._others, objectives, states)

    def _space(self, columns: dict[str, Column], states: list[str]) -> dict[str, Any]:
        stored = [state in ("completed", "failed", "stopped") for state in states]
        is_whole = [state == "completed" for state in compress(states, stored)]
        read = {
            name: list(compress(ranges.read(self._table, column, may_be_mixed=bool(self._tool)), stored))
            for name, column in columns.items()
        }
        read = self._leaving_out(read, {name: self._why_no_parameter(cells) for name, cells in read.items()})
        conditions, reasons = {}, {}
        for name, cells in read.items():
            if blanks := list(compress(cells, is_whole)).count(ABSENT):
                if when := ranges.condition(cells, read, is_whole):
                    conditions[name] = {"when": when}
                elif self._tool == "optuna" and not any(isinstance(cell, float) for cell in cells):
                    read[name] = [None if cell is ABSENT else cell for cell in cells]  # As pandas writes None.
                elif 2 * blanks > sum(is_whole):
                    reasons[name] = "most rows lack them"
            if len(ranges.distinct(read[name])) == 1:
                reasons[name] = "they never vary"
        parents = {parent for each in conditions.values() for parent in each["when"]}
        if not self._hints.parameter:
            read = self._leaving_out(read, {name: why for name, why in reasons.items() if name not in parents})
        if not read:
            raise Invalid("No column looks like a setting that was varied. Name each one: add ?parameter=COLUMN.")
        if not (self._hints.parameter or self._settings):
            self._notices.append(
                f"The file does not say which columns are settings, so they were taken to be {listed(list(read))}. "
                "For others, add ?parameter=COLUMN for each."
            )
        for name, cells in read.items():
            if alike := ranges.lookalikes(cells):
                self._notices.append(f"In {quoted(name)}, {listed(alike)} are different choices. Check their spelling.")
        constraints = list(self._mixture(read))
        parameters = [ranges.parameter(name, cells) | conditions.get(name, {}) for name, cells in read.items()]
        return {"parameters": parameters} | ({"parameter_constraints": constraints} if constraints else {})

    def _why_no_parameter(self, cells: Cells) -> str | None:
        given, values = [cell for cell in cells if cell is not ABSENT], ranges.distinct(cells)
        if not values:
            return "they are blank"
        if self._hints.parameter:
            return None
        few = _FEW_ROWS_OF_A_TOOL if self._settings else _FEW_ROWS
        counts_rows = not self._tool and given in (list(range(len(given))), list(range(1, len(given) + 1)))
        is_label = len(values) == len(given) > few and (counts_rows or not any(map(is_number, values)))
        return "they differ in every row, as labels do" if is_label else None

    def _leaving_out(self, read: dict[str, Cells], reasons: dict[str, Any]) -> dict[str, Cells]:
        for why in dict.fromkeys(filter(None, reasons.values())):
            names = [name for name, reason in reasons.items() if reason == why]
            self._notices.append(f"Not taken for parameters, since {why}: {listed(names)}.")
        return {name: cells for name, cells in read.items() if not reasons.get(name)}

    def _mixture(self, read: dict[str, Cells]) -> Iterator[dict[str, Any]]:
        """Its parts become floats, whatever their digits."""
        if found := ranges.mixture(read):
            names, total = found
            read |= {name: [float(cell) for cell in read[name] if is_number(cell)] for name in names}
            self._notices.append(f"{listed(names)} sum to {total:g} in every row, so they were taken for a mixture.")
            yield {"weights": dict.fromkeys(names, 1), "op": "==", "bound": total}


def _own_columns(table: Table, hints: Hints) -> dict[str, Column]:
    """Without a trial's own fields, unless the user has named one, as an objective called "cost"."""
    for name, count in Counter(table.names).items():
        if count > 1:
            raise Invalid(f"Several columns are named {quoted(name)}. Rename or remove all but one.")
    fields = _TRIAL_FIELDS - set(map(fold, [*hints.minimize, *hints.maximize, *hints.parameter]))
    results = set(map(fold, [*hints.minimize, *hints.maximize]))
    # The first of an outcome's replicates stands for them all.
    stems = {
        name: stem
        for stem, names in replicate_groups(table.names).items()
        if fold(stem) in results or guessing.direction(stem)
        for name in names
        if fold(name) not in results
    }
    columns: dict[str, Column] = {}
    for column in table.columns:
        if fold(column.name) not in fields:
            columns.setdefault(stems.get(column.name, column.name), column)
    return columns
