"""Changing an experiment under way, so that its past results still count."""

from contextlib import suppress

from pydantic import ValidationError

from nextpoint.errors import Invalid
from nextpoint.service.access import Caller
from nextpoint.service.lifecycle import expectations, experiments, ledger, relatives
from nextpoint.service.workers import queueing, results
from nextpoint.spec.base import Point
from nextpoint.spec.definition import Definition
from nextpoint.spec.experiments import Edit, Experiment
from nextpoint.spec.libraries import with_descriptors
from nextpoint.spec.points import checked_part, is_inside, point_key
from nextpoint.store import experiments as stored
from nextpoint.store import trials
from nextpoint.store.database import Transaction
from nextpoint.store.libraries import as_text
from nextpoint.store.reserve import Reserve
from nextpoint.store.tables import ExperimentRow, Offer


def edit(tx: Transaction, name: str, body: Edit, caller: Caller) -> Experiment:
    experiment = stored.get(tx, name, lock=True)
    if body.expected:
        now = experiments.view(tx, experiment, Experiment, caller.scope)
        expectations.check(body.expected, now, f"experiment {name!r}")
    old = experiment.definition
    new = _edited(old, body)
    if as_text(new.changed(tags=old.tags)) != as_text(old) or body.past_values:
        experiments.check_workable(new)
        _redefine(tx, experiment, old, new, checked_part(new, body.past_values, ("past_values",), keep_outside=True))
    elif new.tags != old.tags:
        stored.amend_definition(tx, experiment, as_text(new))
    # Other parameters find other relatives, so they too are sought only where the editor may read.
    if body.related is not None or (new.related == "auto" and new.parameters != old.parameters):
        relatives.link(tx, experiment, caller, before=old.named_relatives)
    if body.paused is not None:
        experiment.paused = body.paused
    experiment.updated_at = tx.now
    ledger.signal(tx, experiment)
    return experiments.view(tx, experiment, Experiment, caller.scope)


def _edited(old: Definition, body: Edit) -> Definition:
    changes = {name: getattr(body, name) for name in body.model_fields_set & Definition.model_fields.keys()}
    if changes.get("seed") is None:
        changes.pop("seed", None)
    try:
        return with_descriptors(old.changed(**changes), old)
    except ValidationError as error:  # Every field has been checked by itself, except for null.
        raise Invalid.at(error.errors()[0]["loc"][0], detail="cannot be null") from None


def _redefine(tx: Transaction, experiment: ExperimentRow, old: Definition, new: Definition, past_values: Point) -> None:
    past, reserved = trials.every(tx, experiment), Reserve.of(tx, experiment)
    kept = []
    for row in reserved.ready():
        if row.revision is None:
            kept.append(row)
        else:
            reserved.delete(row)
    if past or kept:
        _check_past_still_counts(old, new, past_values)
    experiment.definition_json = as_text(new)
    experiment.definition_version += 1
    stored.record_definition(tx, experiment, experiment.definition_version, new)
    for trial in past:
        _carry_over(trial, new, past_values, f"trial {trial.id}")
        ledger.assess(new, trial)
        ledger.note_change(experiment, trial)
        if new.integral and trial.state == "completed":
            try:
                results.check(new, trial.state, results.Readings.held(trial))
            except Invalid as error:
                raise Invalid.at("integral", detail=f"does not suit trial {trial.id}: {error.detail}") from None
    for row in kept:
        _carry_over(row, new, past_values, "a queued point")
        is_ruled_out = new.exclusion(row.parameters) and not old.exclusion(row.parameters)
        if is_ruled_out or (row.retry_of is not None and not is_inside(new, row.parameters)):
            reserved.delete(row)
            if row.given:
                with suppress(Invalid):  # Unless the given values are themselves ruled out.
                    queueing.add(tx, experiment, [((), row.given)], row.user_metadata)
    queueing.add_start(tx, experiment, old.start)
    experiment.exhausted = experiment.converged = False
    experiment.round_failures, experiment.round_error = 0, None
    # Ends a back-off, and fences off a round that works on the old definition.
    experiment.round_fence += 1
    experiment.round_free_at = 0.0
    ledger.revise(tx, experiment)


def _check_past_still_counts(old: Definition, new: Definition, past_values: Point) -> None:
    for name in old.by_name.keys() - new.by_name.keys():
        raise Invalid.at("parameters", detail=f"{name!r} cannot be removed, as trials have it; narrow it to one value")
    if [each.name for each in old.objectives] != [each.name for each in new.objectives]:
        raise Invalid.at("objectives", detail="their names cannot change once there are trials; start a new experiment")
    if (old.integral and old.integral.log_values) != (new.integral and new.integral.log_values):
        raise Invalid.at("integral", detail="it and log_values cannot be switched once there are trials")
    for name in new.by_name.keys() - old.by_name.keys() - past_values.keys():
        if not new.by_name[name].when:
            raise Invalid.at("past_values", name, detail=f"is missing: give the value of {name!r} in earlier trials")


def _carry_over(row: Offer, new: Definition, past_values: Point, what: str) -> None:
    """Gives a stored point the added parameters. It keeps those it has, and may now lie outside the space."""
    point = new.active(past_values | row.parameters) | row.parameters
    try:
        point = checked_part(new, point, (), keep_outside=True)
    except Invalid as error:
        raise Invalid.at("parameters", detail=f"do not suit {what}: {error.detail}") from None
    row.parameters, row.point_key = point, point_key(point)
