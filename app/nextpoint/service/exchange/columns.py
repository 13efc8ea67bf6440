"""Which column of a table of trials holds what."""

import contextlib
import json
from typing import Literal, NamedTuple

from nextpoint.errors import Invalid
from nextpoint.spec.definition import Definition
from nextpoint.tables import Column, Table, fold
from nextpoint.tables.layout import is_unnamed
from nextpoint.tables.names import quoted, tidy

Group = Literal["parameters", "values", "sem", "censored", "trial", "metadata"]

LEADING_FIELDS = ("id", "state")
TRAILING_FIELDS = ("cost", "zero", "reason", "metadata", "experiment", "source", "worker", "created_at", "finished_at")
# Marks a row of the plan, which lacks the other bookkeeping, as ours. A user's own table may have a `created_at`.
ASKED_AT = "asked_at"


class Role(NamedTuple):
    group: Group
    name: str


class Layout:
    """A column goes by its plain name. Where two would share one, the later is written as `group.name`."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self._headers: dict[Role, str] = {}
        self._groups: dict[str, Group] = {}
        # In order of their claim to a plain name: an objective called "cost" keeps it.
        self.roles = [Role("parameters", name) for name in definition.by_name]
        self.roles += [Role("values", name) for name in definition.required_metrics]
        self.roles += [Role("trial", name) for name in (*LEADING_FIELDS, *TRAILING_FIELDS, ASKED_AT)]
        self.roles += [Role("sem", name) for name in definition.required_metrics]
        for role in self.roles:
            self.header(role)
        self._spare = {fold(name) for role in self.roles for name in self._spellings(role)[1:]}

    def header(self, role: Role) -> str:
        if role not in self._headers:
            qualify = role.group == "sem" or (role not in self.roles and self._would_be_misread(role.name))
            header = f"{role.group}.{_written(role.name)}" if qualify else _written(role.name)
            if role not in self.roles and fold(header) in self._groups:
                header = f"{role.group}.{json.dumps(role.name)}"  # Or "sem.X" would be read as the objective's "sem.x".
            # Within a group, "x" and "X" can stand side by side.
            while self._groups.setdefault(fold(header), role.group) != role.group:
                header = f"{role.group}.{header}"
            self._headers[role] = header
        return self._headers[role]

    def _would_be_misread(self, name: str) -> bool:
        is_taken = fold(name) in self._spare or fold(name) in self._groups
        return is_taken or is_unnamed(name) or _written(name) != name or _qualified(name) is not None

    def _spellings(self, role: Role) -> list[str]:
        spellings = [self.header(role), f"{role.group}.{role.name}"]
        if role.group == "sem":
            spellings.append(f"{role.name}_sem")
        if role.group in ("values", "sem") and [role.name] == [each.name for each in self.definition.objectives]:
            spellings.append("value" if role.group == "values" else "sem")
        if role.group != "sem" and _written(role.name) != role.name:
            spellings.append(role.name)
        return spellings

    def assign(self, table: Table) -> tuple[dict[Role, Column], list[Column]]:
        """The columns whose names give their role, and the rest."""
        found: dict[Role, Column] = {}
        left = list(table.columns)
        # Exact names first, so that "X" is not taken for "x" when there are both.
        for rank, key in ((0, tidy), (0, fold), (1, fold), (2, fold), (3, fold), (4, fold)):
            by_key: dict[str, list[Column]] = {}
            for column in left:
                by_key.setdefault(key(column.name), []).append(column)
            for role in self.roles:
                for spelling in self._spellings(role)[rank : rank + 1] if role not in found else ():
                    if matches := by_key.pop(key(spelling), None):
                        found[role] = matches[0]
                        left.remove(matches[0])
        named = {fold(column.name) for column in found.values()}
        for column in left:
            if fold(column.name) in named or table.names.count(column.name) > 1:
                raise Invalid(f"Several columns are named {quoted(column.name)}. Rename or remove all but one.")
        for column in list(left):
            if extra := _qualified(column.name):
                if found.setdefault(extra, column) is not column:
                    raise Invalid(f"{quoted(column.name)} and {quoted(found[extra].name)} hold the same. Remove one.")
                left.remove(column)
        return found, left


def _written(name: str) -> str:
    """Reading trims a name, so one that this would change is quoted as in JSON."""
    return json.dumps(name) if name != tidy(name) or name.startswith('"') else name


def _qualified(header: str) -> Role | None:
    prefix, _, name = header.partition(".")
    if name.startswith('"'):
        with contextlib.suppress(ValueError):
            name = json.loads(name)
    groups: tuple[Group, ...] = ("parameters", "values", "sem", "metadata")
    return next((Role(group, name) for group in groups if name and group == fold(prefix)), None)
