"""Reading a table file into rows of parameters and results."""

from typing import Any, get_args

import numpy as np
import pyarrow as pa
from pydantic import ValidationError
from pydantic_core import from_json

from nextpoint.errors import Fault, Invalid, TooLarge, pointer
from nextpoint.service.exchange.choices import Spelling
from nextpoint.service.exchange.columns import Layout, Role
from nextpoint.spec import limits
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import ChoiceParameter, is_number
from nextpoint.spec.predictions.files import FileOptions
from nextpoint.spec.sheets import Row, Sheet
from nextpoint.spec.trials import Tell, TrialState
from nextpoint.tables import Column, Table, cells, fold, read_table
from nextpoint.tables.names import listed, quoted

_ID = Role("trial", "id")
_NUMERIC_FIELDS, _TEXT_FIELDS = ("id", "cost"), ("state", "zero", "reason", "metadata", "experiment")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def read_sheet(content: bytes, definition: Definition, options: FileOptions) -> Sheet:
    layout = Layout(definition)
    table = read_table(content, options, expected=[layout.header(role) for role in layout.roles])
    if len(table) > limits.IMPORT_ROWS or len(table.columns) > limits.IMPORT_COLUMNS:
        raise TooLarge(
            f"A table of trials may have {limits.IMPORT_ROWS:,} rows and {limits.IMPORT_COLUMNS:,} columns. "
            "Send it in parts."
        )
    columns, others = layout.assign(table)
    _check_complete(definition, table, columns)
    columns |= _other_roles(table, others)
    faults: dict[int, list[Fault]] = {}
    read = {role: _cells(definition, table, role, column, faults) for role, column in columns.items()}
    rows = []
    for index, number in enumerate(table.row_numbers.tolist()):
        filled = {role: column[index] for role, column in read.items() if column[index] is not None}
        try:
            if filled and index not in faults:
                rows.append(_row(definition, number, filled))
        except Invalid as error:
            faults[index] = error.faults
    return Sheet(rows, _ID in columns, table.notices, [fault for found in faults.values() for fault in found])


def _check_complete(definition: Definition, table: Table, columns: dict[Role, Column]) -> None:
    """A row with an id needs no parameters, as its trial has them."""
    needed = [Role("values", name) for name in definition.required_metrics]
    if _ID not in columns:
        needed = [Role("parameters", each.name) for each in definition.parameters if not each.when] + needed
    if missing := [role.name for role in needed if role not in columns]:
        raise Invalid(f"The file has no column for {listed(missing)}. Its columns are {listed(table.names)}.")


def _other_roles(table: Table, columns: list[Column]) -> dict[Role, Column]:
    """Nothing is dropped: columns of numbers are further metrics, and the others go into the metadata."""
    roles = {Role("metadata" if _not_numbers(table, each).any() else "values", each.name): each for each in columns}
    for group, kept_as in (("values", "further metrics"), ("metadata", "metadata")):
        if names := [role.name for role in roles if role.group == group and any(table.texts(roles[role]))]:
            table.notices.append(f"Kept as {kept_as}: {listed(names)}.")
    return roles


def _not_numbers(table: Table, column: Column) -> np.ndarray:
    if cells.is_number(column.values.type):
        return np.zeros(len(table), bool)
    text = pa.array(table.texts(column), pa.string())
    return cells.parse_numbers(text, "as_written", table.decimal, set()).unreadable


def _cells(
    definition: Definition, table: Table, role: Role, column: Column, faults: dict[int, list[Fault]]
) -> list[Any]:
    """None where a cell is blank. Unreadable ones are added to `faults`, so that one reply names every bad row."""
    if role.group == "trial" and role.name not in _NUMERIC_FIELDS:
        return table.texts(column) if role.name in _TEXT_FIELDS else [None] * len(table)
    if role.group == "metadata":
        return table.texts(column)
    parameter = definition.by_name.get(role.name) if role.group == "parameters" else None
    wrong = _not_numbers(table, column)
    if isinstance(parameter, ChoiceParameter) and (wrong.any() or not all(map(is_number, parameter.values))):
        spelling = Spelling(parameter)
        return [text and spelling.read(text) for text in table.texts(column)]
    way_out = '; for a trial that failed, write "failed" under "state"' if role.group == "values" else ""
    for index in np.flatnonzero(wrong).tolist():
        where = pointer("rows", int(table.row_numbers[index]), column.name)
        faults.setdefault(index, []).append(
            Fault(where, f"{quoted(table.shown(column, index))} is not a number{way_out}")
        )
    if wrong.any():
        readable = [None if bad else text for text, bad in zip(table.texts(column), wrong, strict=True)]
        column = Column(column.name, pa.array(readable, pa.string()))
    elif column.values.type == pa.float32():
        # By way of text, a single-precision 0.1 stays 0.1.
        column = Column(column.name, column.values.cast(pa.string()).cast(pa.float64()))
    return [None if number != number else number for number in table.numbers(column).tolist()]


def _row(definition: Definition, number: int, filled: dict[Role, Any]) -> Row:
    groups: dict[str, dict[str, Any]] = {group: {} for group in ("parameters", "values", "sem", "trial", "metadata")}
    for role, cell in filled.items():
        groups[role.group][role.name] = cell
    fields = groups.pop("trial")

    def refuse(name: str, why: str) -> Invalid:
        return Invalid.at("rows", number, name, detail=f"{quoted(cells.as_text(fields[name]) or '')} {why}")

    state = fold(fields["state"]) if "state" in fields else None
    if state not in (None, *get_args(TrialState)):
        raise refuse("state", f"is not one of {', '.join(get_args(TrialState))}")
    if "id" in fields and not (fields["id"].is_integer() and 0 <= fields["id"] <= limits.INTEGER):
        raise refuse("id", "is not a trial's id")
    if (zero := _FLAGS.get(fold(fields.get("zero", "false")))) is None:
        raise refuse("zero", "is neither true nor false")
    try:
        groups["metadata"] = from_json(fields.get("metadata", "{}"), allow_inf_nan=False) | groups["metadata"]
    except (ValueError, TypeError):
        raise refuse("metadata", "is not a JSON object") from None

    has_result = zero or state == "completed" or bool(groups["values"].keys() & definition.required_metrics)
    comes_to = state if state in ("failed", "stopped") else "completed" if has_result else "abandoned"
    given = {"state": comes_to, "zero": zero, "cost": fields.get("cost"), "reason": fields.get("reason")}
    try:
        told = Tell.model_validate(groups | given)
    except ValidationError as error:
        first = error.errors()[0]
        raise Invalid.at("rows", number, first["loc"][0], detail=first["msg"].removeprefix("Value error, ")) from None
    is_ours = fields.get("experiment", definition.name) == definition.name
    return Row(number, int(fields["id"]) if "id" in fields and is_ours else None, state, told)
