"""Applying a table of trials to an experiment, all or nothing."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

from nextpoint.errors import Conflict, Fault, Invalid, NextpointError, OutsideSpace, pointer
from nextpoint.service import paging, telling
from nextpoint.spec.base import Point, Value
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import identity, is_number, shown
from nextpoint.spec.points import checked_point
from nextpoint.spec.sheets import Imported, Row, Sheet
from nextpoint.spec.trials import Observation, Outside, Trial, TrialState
from nextpoint.store import experiments
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow, TrialRow

# A spreadsheet saves numbers as it shows them: with six digits or more, or as 1.23E-05.
DIGITS_SHOWN, DIGITS_SHOWN_AT_LEAST = 6, 3
_FAULTS_SPELLED_OUT = 5


def definition_of(tx: Transaction, name: str) -> Definition:
    return experiments.get(tx, name).definition


def trials_for_export(
    tx: Transaction, name: str, states: list[TrialState], page: paging.PageRequest | None
) -> tuple[Definition, list[Trial]]:
    experiment = experiments.get(tx, name)
    query = experiments.trials(experiment)
    query = query.where(TrialRow.state.in_(states)) if states else query
    rows = paging.fetch(tx, query, TrialRow.id, page)[0] if page else tx.scalars(query.order_by(TrialRow.id))
    return experiment.definition, [Trial.model_validate(row) for row in rows]


def apply(tx: Transaction, name: str, sheet: Sheet, outside: Outside) -> Imported:
    experiment = experiments.get(tx, name, lock=True)
    known = {trial.id: trial for trial in tx.scalars(experiments.trials(experiment))} if sheet.has_ids else {}
    named = {row.id for row in sheet.rows}
    # A growing sheet brings its hand-written rows again, and they have no id to be known by.
    imported = [trial for trial in known.values() if trial.source == "manual" and trial.id not in named]
    repeats = Counter(_signature(trial.parameters, trial.values) for trial in imported)
    faults, conflicts, told, new = list(sheet.faults), [], [], []
    skipped: Counter[str] = Counter()
    for row in sheet.rows:
        trial = known.get(row.id) if row.id is not None else None
        try:
            if trial and not (row.has_result or _gives_up(row, trial)):
                skipped["with no result left their trials as they were"] += 1
            elif trial is None and _is_left_out(row, sheet):
                skipped["with no result to keep were skipped"] += 1
            elif trial is None:
                signature = _signature(_point(experiment.definition, row), row.told.values)
                if repeats[signature] > 0:
                    repeats[signature] -= 1
                    skipped["had been imported before"] += 1
                else:
                    new.append((("rows", row.number), _observation(row)))
            elif _tell(tx, experiment, trial, row, outside):
                told.append(trial)
            else:
                skipped["repeated what their trials already held"] += 1
        except Invalid as error:
            faults += error.faults
        except Conflict as error:
            conflicts.append(Fault(pointer("rows", row.number), error.detail))
    try:
        made = telling.add_observations(tx, experiment, new, outside)
    except Invalid as error:
        faults += error.faults
    if faults:
        keepable = any(isinstance(fault, OutsideSpace) for fault in faults)
        raise _by_row(Invalid, faults, "To keep points outside the space, add ?outside=keep." if keepable else "")
    if conflicts:
        raise _by_row(Conflict, conflicts, f"To correct a result on purpose, PATCH /v1/experiments/{name}/trials/ID.")
    notices = sheet.notices + [f"Rows that changed nothing: {count} {what}." for what, count in skipped.items()]
    return Imported(trials=[Trial.model_validate(trial) for trial in told + made], notices=notices)


def _gives_up(row: Row, trial: TrialRow) -> bool:
    return trial.state == "running" and row.state in ("abandoned", "discarded")


def _is_left_out(row: Row, sheet: Sheet) -> bool:
    """In a plain list of past results, a blank one is a mistake. In an export or a growing sheet it is not."""
    return row.state == "discarded" or (not row.has_result and (sheet.has_ids or row.state is not None))


def _point(definition: Definition, row: Row) -> Point:
    return checked_point(definition, row.told.parameters or {}, ("rows", row.number), keep_outside=True)


def _observation(row: Row) -> Observation:
    fields: dict[str, Any] = dict(row.told) | {"state": row.told.state if row.has_result else "completed"}
    return Observation.model_construct(**fields)


def _signature(point: Point, values: Mapping[str, float] | None) -> Hashable:
    def rounded(items: Mapping[str, Value]) -> Hashable:
        return frozenset((name, f"{each:.15g}" if is_number(each) else identity(each)) for name, each in items.items())

    return rounded(point), rounded(values or {})


def _tell(tx: Transaction, experiment: ExperimentRow, trial: TrialRow, row: Row, outside: Outside) -> bool:
    """Whether the row was news."""
    told = row.told
    if row.state == "discarded" and trial.state != "discarded":
        raise Conflict(f"trial {trial.id} is {trial.state}, and a table cannot discard it")
    is_open = trial.state in ("running", "abandoned")
    used = _changed(told.parameters, trial.parameters, DIGITS_SHOWN if is_open else DIGITS_SHOWN_AT_LEAST)
    if is_open or (trial.state == "stopped" and told.values and not trial.values):
        told = told.model_copy(update={"parameters": used})
        telling.tell_trial(tx, experiment, trial, told, outside, ("rows", row.number))
        return True
    # A sheet may have been uploaded with the suggestion in it before the trial was told with other parameters.
    if used and trial.suggested_parameters:
        used = used if _changed(told.parameters, trial.suggested_parameters, DIGITS_SHOWN_AT_LEAST) else {}
    held = trial.parameters | (trial.values or {}) | {"state": trial.state, "cost": trial.cost, "zero": trial.zero}
    differences = used | _changed(told.values, trial.values) | _changed({"cost": told.cost, "zero": told.zero}, held)
    errors = told.sem if isinstance(told.sem, dict) else None  # A table has a column of sems for each metric.
    differences |= {f"sem.{name}": error for name, error in _changed(errors, trial.sem).items()}
    if trial.state not in (told.state, "discarded", "stopped"):
        differences = {"state": told.state} | differences
    if differences:
        held |= {f"sem.{name}": error for name, error in (trial.sem or {}).items()}
        name, value = next(iter(differences.items()))
        raise Conflict(f"trial {trial.id} has {name} = {shown(held.get(name))}, and the row has {shown(value)}")
    trial.user_metadata = trial.user_metadata | (told.metadata or {})
    return False


def _changed(
    cells: Mapping[str, Value | None] | None, stored: Mapping[str, Value | None] | None, digits: int = DIGITS_SHOWN
) -> Point:
    """The filled cells that are not the stored value, nor that value rounded to `digits` or more."""

    def is_same(cell: Value, held: Value | None) -> bool:
        if isinstance(held, float) and is_number(cell):
            return any(float(f"{held:.{kept}g}") == cell for kept in range(17, digits - 1, -1))
        # A choice that has since been removed is read as text.
        return held is not None and (identity(cell) == identity(held) or cell == shown(held))

    filled = {name: cell for name, cell in (cells or {}).items() if cell is not None}
    return {name: cell for name, cell in filled.items() if not is_same(cell, (stored or {}).get(name))}


def _by_row(kind: type[NextpointError], faults: list[Fault], way_out: str) -> NextpointError:
    """Points at /rows/NUMBER/COLUMN, and says so in words."""
    located = []
    for fault in faults:
        _, _, number, *rest = fault.pointer.split("/")
        column = rest[-1:] if rest not in (["parameters"], ["values"]) else []
        where = "".join(f', column "{name.replace("~1", "/").replace("~0", "~")}"' for name in column)
        located.append(
            (int(number), Fault("/".join(["/rows", number, *column]), f"row {number}{where}: {fault.detail}"))
        )
    faults = [fault for _, fault in sorted(located)]
    more = f"; and {len(faults) - _FAULTS_SPELLED_OUT} more" if len(faults) > _FAULTS_SPELLED_OUT else ""
    named = "; ".join(fault.detail for fault in faults[:_FAULTS_SPELLED_OUT])
    return kind(f"Nothing was imported. In {named}{more}. {way_out}".strip(), faults[:100])
