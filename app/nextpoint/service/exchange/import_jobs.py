"""Reading a table file into rows of parameters and results."""

import contextlib
import re
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from pydantic import ValidationError
from pydantic_core import from_json

from nextpoint.errors import Fault, Invalid, TooLarge, pointer
from nextpoint.service.exchange import further, notices, outcome_columns, tools
from nextpoint.service.exchange.choices import Spelling, fits_a_float
from nextpoint.service.exchange.columns import ASKED_AT, Group, Layout, Role
from nextpoint.service.exchange.missing_columns import check_complete, check_for_misnamed_settings
from nextpoint.spec import limits
from nextpoint.spec.base import ABSENT, Point
from nextpoint.spec.definition import Definition, is_active
from nextpoint.spec.parameters import ChoiceParameter
from nextpoint.spec.predictions.files import FileOptions
from nextpoint.spec.sheets import Ids, Row, Sheet
from nextpoint.spec.trials import Source, Tell, TrialState
from nextpoint.tables import Column, Table, cells, fold, plain_label, read_table
from nextpoint.tables.names import quoted

_ID, _COST = Role("trial", "id"), Role("trial", "cost")
_EXPORTS_FIELDS = ("experiment", "source", "worker", "created_at", "finished_at", ASKED_AT)
_GROUPS = get_args(Group)
_WHOLE = re.compile(r"[0-9]{1,16}")
_WAYS_OUT = (
    ' (leave it blank if it is not measured, write <5 for a reading below a limit of 5, or "failed" under "state")'
)
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def read_trials_table(content: bytes, options: FileOptions, expected: Collection[str]) -> Table:
    table = read_table(content, options, expected=[*expected, *tools.HEADER_WORDS])
    if len(table) > limits.IMPORT_ROWS or len(table.columns) > limits.IMPORT_COLUMNS:
        raise TooLarge(
            f"A table of trials may have {limits.IMPORT_ROWS:,} rows and {limits.IMPORT_COLUMNS:,} columns. "
            "Send it in parts."
        )
    return table


def read_sheet(content: bytes, definition: Definition, options: FileOptions, ids: Ids) -> Sheet:
    layout = Layout(definition)
    table = read_trials_table(content, options, [layout.header(role) for role in layout.roles])
    export = tools.recognise(table, definition.by_name)
    columns, others, bookkeeping = export.assign(definition) if export else (*layout.assign(table), None)
    replicates = {} if export else outcome_columns.take_replicates(definition, table, columns, others)
    check_complete(definition, table, columns, others, replicates, needs_settings=bool(export) or _ID not in columns)
    if ids != "trials" and not export:
        check_for_misnamed_settings(definition, columns, others)
    room = limits.METRICS - sum(role.group == "values" for role in columns)
    for role, column in further.roles(table, others, room, bookkeeping).items():
        columns.setdefault(role, column)
    faults: dict[int, list[Fault]] = {}
    read: dict[Role, list[Any]] = {}
    for role, column in columns.items():
        if role.group in ("values", "sem") or role == _COST:
            column, sides = outcome_columns.without_marks(table, column, may_be_censored=role.group == "values")
            read |= {Role("censored", role.name): [side or ABSENT for side in sides]} if any(sides) else {}
        read[role] = _cells(definition, table, role, column, faults)
    rows = []
    for index, number in enumerate(table.row_numbers.tolist()):
        filled = {role: column[index] for role, column in read.items() if column[index] is not ABSENT}
        try:
            if filled and index not in faults:
                rows.append(_row(definition, number, filled, columns, replicates))
        except Invalid as error:
            faults[index] = error.faults
    _check_for_nan(definition, table, columns, rows, faults)
    rows = _as_a_tools(definition, rows, table.notices) if export else rows
    id_column = columns[_ID].name if _ID in columns else None
    unreadable = [fault for found in faults.values() for fault in found]
    return Sheet(rows, id_column, table.format in ("json", "jsonl") and not export, table.notices, unreadable)


def _as_a_tools(definition: Definition, rows: list[Row], said: list[str]) -> list[Row]:
    """A tool's ids are never trials'. It may record settings that were not active, and fail before it has them all."""
    kept, incomplete = [], []
    for row in rows:
        point = definition.active(row.point)
        told = row.told.model_copy(update={"parameters": point})
        if row.has_result and any(each.name not in point and is_active(each, point) for each in definition.parameters):
            incomplete.append((row.number, None))
            told = Tell(state="abandoned")
        kept.append(replace(row, id=None, told=told, point=point))
    if incomplete:
        said.append(f"Skipped for lack of a setting: {notices.named(incomplete)}.")
    return kept


def _check_for_nan(
    definition: Definition, table: Table, columns: dict[Role, Column], rows: list[Row], faults: dict[int, list[Fault]]
) -> None:
    """In a plain list of past results, NaN may be a run that diverged as well as one that is yet to come."""
    column = columns.get(Role("values", definition.objectives[0].name))
    blank = {row.number for row in rows if not row.has_result and row.state is None}
    if column and blank and _ID not in columns:
        for index, (number, text) in enumerate(zip(table.row_numbers.tolist(), table.texts(column), strict=True)):
            if number in blank and fold(text or "") == "nan":
                faults[index] = [
                    Fault(pointer("rows", number, column.name), f"{quoted(text or '')} is no result{_WAYS_OUT}")
                ]


def _cells(
    definition: Definition, table: Table, role: Role, column: Column, faults: dict[int, list[Fault]]
) -> list[Any]:
    """ABSENT where a cell is blank. Unreadable ones are added to `faults`, so that one reply names every bad row."""
    if role.group == "metadata" or (role.group == "trial" and role.name != "cost"):
        return [text or ABSENT for text in table.texts(column)]
    parameter = definition.by_name.get(role.name) if role.group == "parameters" else None
    if isinstance(parameter, ChoiceParameter) and column.holds_lists:
        column = Column(column.name, pa.array(map(cells.as_text, column.values.to_pylist()), pa.string()))
    wrong = table.not_numbers(column)
    if isinstance(parameter, ChoiceParameter) and (wrong.any() or not all(map(fits_a_float, parameter.values))):
        spelling = Spelling(parameter)
        return [spelling.read(text) if text else ABSENT for text in table.texts(column)]
    way_out = _WAYS_OUT if role.group == "values" else ""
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
    return [ABSENT if number != number else number for number in table.numbers(column).tolist()]


def _row(
    definition: Definition,
    number: int,
    filled: dict[Role, Any],
    columns: dict[Role, Column],
    replicates: dict[str, list[str]],
) -> Row:
    groups: dict[str, dict[str, Any]] = {group: {} for group in _GROUPS}
    for role, cell in filled.items():
        groups[role.group][role.name] = cell
    fields = groups.pop("trial")

    def refuse(name: str, why: str) -> Invalid:
        return Invalid.at("rows", number, name, detail=f"{quoted(cells.as_text(fields[name]) or '')} {why}")

    state = fold(fields["state"]) if "state" in fields else None
    if state is not None and state not in get_args(TrialState):
        raise refuse("state", f"is not one of {', '.join(get_args(TrialState))}")
    if (zero := _FLAGS.get(fold(fields.get("zero", "false")))) is None:
        raise refuse("zero", "is neither true nor false")
    try:
        groups["metadata"] = from_json(fields.get("metadata", "{}"), allow_inf_nan=False) | groups["metadata"]
    except (ValueError, TypeError):
        raise refuse("metadata", "is not a JSON object") from None

    may_complete = replicates and state in (None, "running", "completed")
    averaged = outcome_columns.add_means(definition, number, groups, replicates) if may_complete else {}
    blanks = [name for name in definition.required_metrics if name not in groups["values"]]
    is_measured = len(blanks) < len(definition.required_metrics)
    has_result = zero or state == "completed" or is_measured
    comes_to = state if state in ("failed", "stopped") else "completed" if has_result else "abandoned"
    if blanks and is_measured and comes_to == "completed":
        groups["values"] |= dict.fromkeys(blanks)
    # Blanks are left out, since a model's record of more than four given fields takes half a kilobyte.
    given: dict[str, Any] = {name: group for name, group in groups.items() if group or name in ("parameters", "values")}
    given |= {name: fields[name] for name in ("cost", "reason") if name in fields} | ({"zero": True} if zero else {})
    try:
        told = Tell.model_validate(given | {"state": comes_to})
    except ValidationError as error:
        first = error.errors()[0]
        raise Invalid.at("rows", number, first["loc"][0], detail=first["msg"].removeprefix("Value error, ")) from None
    point = _with_nulls(definition, told.parameters or {}, columns)
    return Row(number, state, told, point, replicates=averaged, **_identity(definition, fields, columns))


def _with_nulls(definition: Definition, settings: Point, columns: dict[Role, Column]) -> Point:
    """pandas and JSON tables give a blank cell for null."""
    if len(settings) == len(definition.parameters):
        return settings
    point = dict(settings)
    for each in definition.parents_first:
        if each.name not in point and each.allows(None) and Role("parameters", each.name) in columns:
            point |= {each.name: None} if is_active(each, point) else {}
    return point


def _identity(definition: Definition, fields: dict[str, Any], columns: dict[Role, Column]) -> dict[str, Any]:
    """The fields of a `Row` that say whose it is."""
    if not fields:
        return {}
    written = plain_label(fields["id"]) if "id" in fields else None
    is_ours = fields.get("experiment", definition.name) == definition.name
    found: dict[str, Any] = {"id": int(written) if is_ours and written and _WHOLE.fullmatch(written) else None}
    if asked_at := _seconds(fields.get(ASKED_AT, "")):
        return found | {"created_at": asked_at}
    created_at = _seconds(fields.get("created_at", ""))
    source = fields.get("source") if fields.get("source") in get_args(Source) else None
    if (source and (created_at or "experiment" in fields)) or (created_at and "experiment" in fields and is_ours):
        return found | {"source": source, "created_at": created_at}
    own_fields = {columns[Role("trial", name)].name: fields[name] for name in _EXPORTS_FIELDS if name in fields}
    return found | {"own_id": written, "own_fields": own_fields}


def _seconds(text: str) -> float | None:
    with contextlib.suppress(ValueError):
        if (time := datetime.fromisoformat(text)).tzinfo:
            return time.timestamp()
    return None
