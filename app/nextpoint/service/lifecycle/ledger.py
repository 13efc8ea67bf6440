"""Keeps an experiment's counters, revision and signal in step with its trials."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nextpoint.spec.definition import Definition
from nextpoint.spec.work import part
from nextpoint.store import trials
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow, TrialRow


def mark_due(tx: Transaction, experiment: ExperimentRow) -> None:
    if experiment.due_since is None:
        experiment.due_since = tx.now
    if experiment.round_free_at <= tx.now:  # Otherwise the running round's end, or the sweep, starts the next.
        tx.due.add(experiment.name)


def signal(tx: Transaction, experiment: ExperimentRow) -> None:
    """Has the experiment's waiting asks look again."""
    experiment.signal += 1
    tx.changed[experiment.name] = experiment.signal


def revise(tx: Transaction, experiment: ExperimentRow) -> None:
    """Records that the engine's inputs have changed."""
    experiment.revision += 1
    experiment.own_revision += 1
    experiment.updated_at = tx.now
    mark_due(tx, experiment)


def cost_of(trial: Any) -> float | None:
    """An ended trial's told cost, or else the seconds that it ran."""
    return cost_from(trial.cost, trial.source, trial.created_at, trial.finished_at)


def cost_from(told: float | None, source: str, created_at: float, finished_at: float) -> float | None:
    return told if told is not None or source == "manual" else max(finished_at - created_at, 0.0)


def note_change(experiment: ExperimentRow, trial: TrialRow) -> None:
    """Has the trial sent to the compute processes again."""
    experiment.changes += 1
    trial.changed = experiment.changes


def assess(definition: Definition, trial: TrialRow) -> None:
    """Sets what follows from the trial's result under this definition."""
    trial.feasible = _feasibility(definition, trial)
    trial.score = _score(definition, trial)
    trial.warnings = _surprises(trial) or None


def _feasibility(definition: Definition, trial: TrialRow) -> bool | None:
    constraints, values = definition.outcome_constraints, trial.values or {}
    if trial.state != "completed" or not constraints:
        return None
    verdicts = {constraint.verdict(values, trial.censored or {}) for constraint in constraints}
    return False if False in verdicts else None if None in verdicts else True


def _score(definition: Definition, trial: TrialRow) -> float | None:
    objective, values = definition.objectives[0], trial.values or {}
    if trial.state != "completed" or any(each.name not in values for each in definition.objectives):
        return None
    if (definition.outcome_constraints and not trial.feasible) or not definition.at_target(trial.parameters):
        return None
    return objective.loss(values[objective.name])


def _surprises(trial: TrialRow) -> list[str]:
    if trial.state != "completed" or not (trial.values and trial.predictions and trial.forecast):
        return []
    found = []
    for metric, expected in trial.predictions.items():
        value, side = trial.values.get(metric, math.nan), (trial.censored or {}).get(metric)
        match part(trial.forecast, metric).get("plausible"):
            case [float(low), float(high)] if (value < low and side != "above") or (value > high and side != "below"):
                found.append(
                    f"{metric} = {value:g} is far from the {expected['mean']:.4g} that the model expected. "
                    f"It is stored; if it was mistyped, correct trial {trial.id}."
                )
    return found


def new_trial(tx: Transaction, experiment: ExperimentRow, **fields: Any) -> TrialRow:
    trial = TrialRow(
        experiment.id,
        id=experiment.next_trial_id,
        definition_version=experiment.definition_version,
        created_at=tx.now,
        **fields,
    )
    experiment.next_trial_id += 1
    experiment.updated_at = tx.now
    enter(tx, experiment, trial)
    trials.add(tx, trial)
    return trial


@contextmanager
def changing(tx: Transaction, experiment: ExperimentRow, trial: TrialRow) -> Iterator[None]:
    """Wraps every change to a trial's state, result or parameters."""
    _count(experiment, trial, -1)
    yield
    enter(tx, experiment, trial)


def enter(tx: Transaction, experiment: ExperimentRow, trial: TrialRow) -> None:
    """Derives the trial's bookkeeping from its state, and counts it."""
    if trial.state == "running":
        trial.finished_at = trial.revision = None
        trial.lease_expires_at = tx.now + trial.lease_seconds if trial.lease_seconds else None
    else:
        trial.lease_expires_at = None
        if trial.finished_at is None:
            trial.finished_at = tx.now
        if trial.revision is None:
            trial.revision = experiment.revision
    assess(experiment.definition, trial)
    note_change(experiment, trial)
    _count(experiment, trial, +1)


def _count(experiment: ExperimentRow, trial: TrialRow, sign: int) -> None:
    experiment.counts = experiment.counts | {trial.state: experiment.counts.get(trial.state, 0) + sign}
    if trial.source == "manual":
        return
    if trial.state != "abandoned":
        experiment.asked += sign
    if trial.state == "running":
        charge = trial.expected_cost
    else:
        charge = trial.cost if trial.state == "abandoned" else cost_of(trial)
    experiment.spent += sign * (charge or 0.0)
