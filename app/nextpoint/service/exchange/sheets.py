"""Applying a table of trials to an experiment, all or nothing."""

from dataclasses import replace
from typing import Any, NamedTuple

from nextpoint.errors import Conflict, Fault, Invalid, NextpointError, OutsideSpace, pointer
from nextpoint.service import paging
from nextpoint.service.exchange import filling, notices
from nextpoint.service.exchange.comparing import DIGITS_SHOWN_AT_LEAST, changed, has_settings_of
from nextpoint.service.exchange.matching import OPEN, Match, Matching
from nextpoint.service.exchange.outcomes import MARKS
from nextpoint.service.workers import telling
from nextpoint.spec.base import Point
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import shown
from nextpoint.spec.sheets import Effect, Ids, Repeats, Row, RowMatch, Sheet
from nextpoint.spec.trials import Outside, Tell, Trial, TrialState
from nextpoint.store import experiments, trials
from nextpoint.store.database import Transaction
from nextpoint.store.tables import TRIALS, ExperimentRow, TrialRow

_FAULTS_SPELLED_OUT = 5


class Applied(NamedTuple):
    """What an `Imported` is made of."""

    trials: list[TrialRow]
    rows: list[RowMatch]
    notices: list[str]


def trials_for_export(
    tx: Transaction, name: str, states: list[TrialState], page: paging.PageRequest | None
) -> tuple[Definition, list[Trial]]:
    experiment = experiments.get(tx, name)
    query = trials.of(experiment)
    query = query.where(trials.c.state.in_(states)) if states else query
    rows = (
        paging.fetch(tx, query, trials.c.id, page, TRIALS)[0] if page else tx.fetch(TRIALS, query.order_by(trials.c.id))
    )
    return experiment.definition, [Trial.model_validate(row) for row in rows]


def apply(tx: Transaction, name: str, sheet: Sheet, outside: Outside, ids: Ids, repeats: Repeats) -> Applied:
    experiment = experiments.get(tx, name, lock=True)
    earlier = trials.every(tx, experiment)
    matching = Matching(experiment.definition, sheet, earlier, ids, repeats)
    faults, conflicts = list(sheet.faults), []
    effects: dict[int, Effect] = {}
    new: dict[int, Tell] = {}
    for row in sheet.rows:
        metadata = matching.metadata(row)
        try:
            if match := matching.matches.get(row.number):
                _check_not_in_doubt(sheet, row, match, matching.in_doubt.get(row.number))
                told = row.told.model_copy(update={"metadata": metadata})
                effects[row.number] = _update(tx, experiment, match, row, told, outside)
            elif row.state == "discarded" or not row.has_result:
                effects[row.number] = "skipped"
            else:
                effects[row.number], new[row.number] = "added", _observation(row, sheet, metadata)
        except Invalid as error:
            faults += error.faults
        except Conflict as error:
            conflicts.append(Fault(pointer("rows", row.number), error.detail))
    try:
        made = telling.add_observations(tx, experiment, [(("rows", row), each) for row, each in new.items()], outside)
    except Invalid as error:
        faults += error.faults
    if faults:
        keepable = any(isinstance(fault, OutsideSpace) for fault in faults)
        raise _by_row(Invalid, faults, "To keep points outside the space, add ?outside=keep." if keepable else "")
    if conflicts:
        way_out = (
            f"To correct a result on purpose, PATCH /v1/experiments/{name}/trials/ID. "
            "If every row is a new result, add ?ids=own&repeats=keep."
        )
        raise _by_row(Conflict, conflicts, way_out)
    return _reply(sheet, matching, earlier, effects, dict(zip(new, made, strict=True)))


def _reply(
    sheet: Sheet, matching: Matching, earlier: list[TrialRow], effects: dict[int, Effect], added: dict[int, TrialRow]
) -> Applied:
    matches = matching.matches
    by_row = {row: match.trial for row, match in matches.items()} | added
    rows = [
        RowMatch(
            row=row,
            effect=effect,
            trial=by_row[row].id if row in by_row else None,
            matched_by=matches[row].by if row in matches else None,
        )
        for row, effect in effects.items()
    ]
    matched = {match.trial.id for match in matches.values()}
    unmatched = [trial for trial in earlier if trial.id not in matched]
    said = [
        *sheet.notices,
        *notices.of_effects(rows, {row.number for row in sheet.rows if not row.has_result}),
        *notices.of_results({row: by_row[row] for row, effect in effects.items() if effect in ("told", "added")}),
        *notices.of_ids(matching, sheet, added),
        *notices.of_lookalikes(added, unmatched, any(match.repeats for match in matches.values())),
    ]
    told = [by_row[row] for row, effect in effects.items() if effect == "told"]
    return Applied([*told, *added.values()], rows, said)


def _check_not_in_doubt(sheet: Sheet, row: Row, match: Match, other: TrialRow | None) -> None:
    if other:
        detail = (
            f"{row.own_id} is the id of trial {other.id}, and your own id for trial {match.trial.id}; "
            "give the settings, or add ?ids=trials or add ?ids=own"
        )
        raise Invalid.at("rows", row.number, sheet.id_column or "id", detail=detail)


def _observation(row: Row, sheet: Sheet, metadata: dict[str, Any]) -> Tell:
    if row.own_id and not row.told.parameters and not row.point:
        detail = f"{shown(row.own_id)} cannot be taken for a trial's id, and every setting is missing"
        raise Invalid.at("rows", row.number, sheet.id_column or "id", detail=detail)
    if row.point is row.told.parameters and not metadata:  # A copy takes a kilobyte.
        return row.told
    return row.told.model_copy(update={"parameters": row.point, "metadata": metadata})


def _update(tx: Transaction, experiment: ExperimentRow, match: Match, row: Row, told: Tell, outside: Outside) -> Effect:
    trial = match.trial
    if not (row.has_result or (trial.state == "running" and row.state in ("abandoned", "discarded"))):
        return "unchanged"
    if row.state == "discarded" and trial.state != "discarded":
        raise Conflict(f"trial {trial.id} is {trial.state}, and a table cannot discard it")
    if trial.state in OPEN or (trial.state == "stopped" and told.values and not trial.values):
        told = told.model_copy(update={"parameters": changed(told.parameters, trial.parameters)})
        telling.tell_trial(tx, experiment, trial, told, outside, ("rows", row.number))
        return "told"
    was_corrected = bool(trial.corrections)
    is_filled, rest = filling.fill(tx, experiment, trial, row)
    effect: Effect = "told" if is_filled else "unchanged"
    if match.repeats and was_corrected:
        return effect
    held = trial.parameters | _result(trial)
    if match.repeats:
        differences = {name: value for name, value in _result(rest).items() if name not in held}
    else:
        differences = _differences(experiment.definition, replace(row, told=rest), trial)
    if differences:
        name, value = next(iter(differences.items()))
        raise Conflict(f"trial {trial.id} has {name} = {shown(held.get(name))}, and the row has {shown(value)}")
    # A row that is known only by its content may be a replicate, with notes of its own.
    notes = told.metadata or {}
    trial.user_metadata = notes | trial.user_metadata if match.by == "content" else trial.user_metadata | notes
    return effect


def _result(result: Tell | TrialRow) -> Point:
    """Under the names of their columns."""
    errors = result.sem if isinstance(result.sem, dict) else {}  # A table has a column of sems for each metric.
    fields: Point = {"state": result.state, "zero": result.zero}
    if result.cost is not None:
        fields["cost"] = result.cost
    named = {f"trial.{name}" if name in (result.values or ()) else name: value for name, value in fields.items()}
    marks = {name: MARKS[side] for name, side in (result.censored or {}).items()}
    measured = {name: value for name, value in (result.values or {}).items() if value is not None}
    values = {name: f"{marks[name]}{value:g}" if name in marks else value for name, value in measured.items()}
    return named | values | {f"sem.{name}": error for name, error in errors.items()}


def _differences(definition: Definition, row: Row, trial: TrialRow) -> Point:
    told = row.told
    if trial.state in ("discarded", "stopped"):
        told = told.model_copy(update={"state": trial.state})
    # A sheet may have been uploaded with the suggestion in it before the trial was told with other parameters.
    used = changed(told.parameters, trial.parameters, DIGITS_SHOWN_AT_LEAST)
    if used and (
        has_settings_of(definition, row, trial)
        or not changed(told.parameters, trial.suggested_parameters, DIGITS_SHOWN_AT_LEAST)
    ):
        used = {}
    return used | changed(_result(told), _result(trial))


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
