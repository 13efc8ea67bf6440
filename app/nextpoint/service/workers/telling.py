"""Recording results: tells, imports and corrections."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from nextpoint.errors import Conflict, Fault, Invalid, OutsideSpace
from nextpoint.service.lifecycle import expectations, ledger
from nextpoint.service.suggestions import reserve
from nextpoint.service.workers import leases, results
from nextpoint.service.workers.results import Readings
from nextpoint.spec.base import Point
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import shown
from nextpoint.spec.points import Path, checked_point, point_key
from nextpoint.spec.sheets import Imported
from nextpoint.spec.trials import Correction, Observation, Observations, Outside, Result, Tell, Trial
from nextpoint.store import experiments, trials
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow, TrialRow


@dataclass(frozen=True)
class Outcome:
    """A checked result, under the names of a trial's columns. Two are equal when they tell the same."""

    state: str
    parameters: Point = field(compare=False)
    point_key: str
    values: dict[str, float] | None
    unmeasured: list[str] | None
    sem: dict[str, float] | None
    censored: dict[str, str] | None
    zero: bool
    cost: float | None
    reason: str | None = field(compare=False)

    @classmethod
    def of(cls, trial: TrialRow) -> "Outcome":
        return cls(**{each.name: getattr(trial, each.name) for each in fields(cls)})

    @classmethod
    def made(cls, state: str, point: Point, readings: Readings, cost: float | None, reason: str | None) -> "Outcome":
        values, unmeasured, sem, censored, zero = readings
        parts = values or None, sorted(unmeasured) or None, sem or None, censored or None
        return cls(state, point, point_key(point), *parts, zero, cost, reason)


def tell(tx: Transaction, name: str, trial_id: int, told: Tell, outside: Outside) -> Trial:
    experiment = experiments.get(tx, name, lock=True)
    trial = trials.get(tx, experiment, trial_id)
    tell_trial(tx, experiment, trial, told, outside)
    return Trial.model_validate(trial)


def tell_trial(
    tx: Transaction, experiment: ExperimentRow, trial: TrialRow, told: Tell, outside: Outside, path: Path = ()
) -> None:
    definition = experiment.definition
    point = _really_used(definition, trial, told.parameters, outside, path)
    # What a stopped trial tells is no final result, whatever its worker calls it.
    state = "stopped" if trial.state == "stopped" else told.state
    readings, held = Readings.told(definition, told, path), Readings.held(trial)
    is_again = trial.state == state == "completed"
    if is_more := is_again and readings.go_with(held, definition):
        readings = readings.over(held)
    # One that contradicts the held values is a conflict, whatever it leaves out.
    if is_more or not (is_again and readings.values.keys() & held.values.keys()):
        results.check(definition, state, readings, path, trial.definition_version < experiment.definition_version)
    outcome = Outcome.made(state, point, readings, told.cost, told.reason)
    if is_more and len(readings.values) > len(held.values) and outcome.point_key == trial.point_key:
        cost = trial.cost if told.cost is None else told.cost
        _apply(tx, experiment, trial, replace(outcome, cost=cost, reason=told.reason or trial.reason), told)
        return
    if trial.state == "discarded" or (trial.state in ("completed", "failed") and not _repeats(outcome, trial)):
        result = f" with {shown(trial.values)}" if trial.values else ""
        raise Conflict(
            f"Trial {trial.id} is already {trial.state}{result}, and this result differs. "
            f"To correct it on purpose, PATCH /v1/experiments/{experiment.name}/trials/{trial.id}."
        )
    if trial.state == state and (state != "stopped" or _repeats(outcome, trial) or told.state == "abandoned"):
        return
    was_running = trial.state == "running"
    _apply(tx, experiment, trial, outcome, told)
    if was_running and state == "abandoned":
        leases.offer_again(tx, experiment, trial)


def _repeats(outcome: Outcome, trial: TrialRow) -> bool:
    """Whether the trial already holds this result. A repeat may leave out `sem` and `cost`."""
    left_out = {name: getattr(trial, name) for name in ("sem", "cost") if getattr(outcome, name) is None}
    return Outcome(**(vars(outcome) | left_out)) == Outcome.of(trial)


def correct(tx: Transaction, name: str, trial_id: int, correction: Correction, outside: Outside) -> Trial:
    experiment = experiments.get(tx, name, lock=True)
    trial = trials.get(tx, experiment, trial_id)
    if correction.expected:
        expectations.check(correction.expected, Trial.model_validate(trial), f"trial {trial_id}")
    before = Outcome.of(trial)
    if correction.state == "running":
        outcome = _reopened(trial, correction)
    else:
        outcome = _corrected(experiment, trial, correction, outside)
    if outcome == before:
        trial.reason = outcome.reason
        trial.user_metadata = trial.user_metadata | (correction.metadata or {})
        return Trial.model_validate(trial)
    if trial.state == "running" and outcome.state != "discarded":
        raise Conflict(f"Trial {trial_id} is running, so it has no result to correct. Tell it instead.")
    record = {name: value for name, value in vars(before).items() if name != "point_key"}
    trial.corrections = [*trial.corrections, record | {"corrected_at": tx.now}]
    _apply(tx, experiment, trial, outcome, correction)
    experiment.exhausted = experiment.converged = False
    return Trial.model_validate(trial)


def _reopened(trial: TrialRow, correction: Correction) -> Outcome:
    for name in correction.model_fields_set - {"state", "expected", "metadata"}:
        if getattr(correction, name):
            raise Invalid.at(name, detail="a running trial has no result; reopen the trial first, and then tell it")
    if trial.source == "manual" or trial.state in ("completed", "stopped"):
        what = "was imported" if trial.source == "manual" else f"is {trial.state}"
        raise Conflict(f"Trial {trial.id} {what}, so it cannot run again. Correct its result instead.")
    return Outcome.made("running", trial.parameters, Readings({}, set(), {}, {}, False), None, None)


def _corrected(experiment: ExperimentRow, trial: TrialRow, correction: Correction, outside: Outside) -> Outcome:
    definition, sent = experiment.definition, correction.model_fields_set
    new, held = Readings.told(definition, correction), Readings.held(trial)
    revives = (new.values or correction.zero) and trial.state in ("failed", "abandoned", "discarded")
    state = correction.state or ("completed" if revives else trial.state)
    is_wiped = state == "failed" and trial.state != "failed"
    values = {name: value for name, value in held.values.items() if not (is_wiped or name in new.unmeasured)}
    values |= new.values
    unmeasured = {*new.unmeasured, *([] if is_wiped else held.unmeasured)} - values.keys()
    objective = definition.objectives[0].name
    if correction.zero and objective not in new.values:
        values.pop(objective, None)
    zero = correction.zero if "zero" in sent else trial.zero and objective not in values and state != "failed"
    kept_sem = {} if "sem" in sent and correction.sem is None else trial.sem or {}
    sem = {name: error for name, error in kept_sem.items() if name in values} | new.sem
    kept_sides = {} if "censored" in sent and not correction.censored else held.censored
    sides = {name: side for name, side in kept_sides.items() if name in values.keys() - new.values.keys()}
    readings = Readings(values, unmeasured, sem, sides | new.censored, zero)
    if state not in ("discarded", "running"):
        predates_edit = trial.definition_version < experiment.definition_version
        results.check(definition, state, readings, predates_edit=predates_edit)
    point = _really_used(definition, trial, correction.parameters, outside, ())
    cost = correction.cost if "cost" in sent else trial.cost
    reason = correction.reason if "reason" in sent else trial.reason
    return Outcome.made(state, point, readings, cost, reason)


def observe(tx: Transaction, name: str, body: Observations, outside: Outside) -> Imported:
    return Imported(trials=[Trial.model_validate(trial) for trial in add_listed(tx, name, body, outside)])


def add_listed(tx: Transaction, name: str, body: Observations, outside: Outside) -> list[TrialRow]:
    experiment = experiments.get(tx, name, lock=True)
    located = [(("observations", index), observation) for index, observation in enumerate(body.observations)]
    return add_observations(tx, experiment, located, outside)


def add_observations(
    tx: Transaction,
    experiment: ExperimentRow,
    observations: Sequence[tuple[Path, Observation | Tell]],
    outside: Outside,
) -> list[TrialRow]:
    """All or nothing. An error names every bad observation by its path."""
    definition = experiment.definition
    outcomes: list[Outcome] = []
    faults: list[Fault] = []
    keep = outside == "keep"
    for path, each in observations:
        try:
            point = checked_point(definition, each.parameters or {}, (*path, "parameters"), keep_outside=keep)
            readings = Readings.told(definition, each, path)
            results.check(definition, each.state, readings, path)
            outcomes.append(Outcome.made(each.state, point, readings, each.cost, each.reason))
        except Invalid as error:
            faults += error.faults
    if faults:
        raise _with_way_out(Invalid.of(faults))
    if outcomes:
        ledger.revise(tx, experiment)
        reserve.withdraw(tx, experiment, {outcome.point_key for outcome in outcomes})
    return [
        ledger.new_trial(tx, experiment, source="manual", user_metadata=each.metadata or {}, **vars(outcome))
        for outcome, (_, each) in zip(outcomes, observations, strict=True)
    ]


def _really_used(definition: Definition, trial: TrialRow, told: Point | None, outside: Outside, path: Path) -> Point:
    # Unchanged parameters need no check: the space may have been narrowed since the ask.
    if not told or point_key(trial.parameters | told) == trial.point_key:
        return trial.parameters
    point = definition.active(trial.parameters | told) | told
    try:
        return checked_point(definition, point, (*path, "parameters"), keep_outside=outside == "keep")
    except Invalid as error:
        raise _with_way_out(error) from None


def _with_way_out(error: Invalid) -> Invalid:
    if any(isinstance(fault, OutsideSpace) for fault in error.faults):
        return Invalid(f"{error.detail}. To keep such points all the same, add ?outside=keep.", error.faults)
    return error


def _apply(tx: Transaction, experiment: ExperimentRow, trial: TrialRow, outcome: Outcome, told: Result) -> None:
    changes: dict[str, Any] = vars(outcome) | {"user_metadata": trial.user_metadata | (told.metadata or {})}
    ledger.revise(tx, experiment)
    if trial.state == "abandoned":
        leases.cancel_retry(tx, experiment, trial)
        changes |= {"finished_at": None, "revision": None}
    if trial.state == outcome.state == "stopped":
        kept = ["values", "sem", "reason"] + ["censored"] * (outcome.values is None)
        changes |= {name: getattr(trial, name) for name in kept if changes[name] is None}
    if outcome.point_key != trial.point_key:
        reserve.withdraw(tx, experiment, {outcome.point_key})
        suggested = None if trial.source == "manual" else trial.suggested_parameters or trial.parameters
        changes |= {"suggested_parameters": suggested, "predictions": None, "forecast": None}
        experiment.exhausted = False
    with ledger.changing(tx, experiment, trial):
        for name, value in changes.items():
            setattr(trial, name, value)
