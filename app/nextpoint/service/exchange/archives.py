"""Moving a whole experiment out of one database and into another."""

import json
from collections import Counter, defaultdict
from typing import Any

from pydantic import BaseModel
from sqlalchemy import delete, insert, select

from nextpoint.errors import Conflict, Fault, Invalid, pointer
from nextpoint.service.access import Caller
from nextpoint.service.lifecycle import experiments, ledger, relatives
from nextpoint.service.scopes import Scope
from nextpoint.service.suggestions import reserve
from nextpoint.service.workers import results
from nextpoint.spec.archives import Archive, ArchivedPoint, ArchivedTrial
from nextpoint.spec.base import Point
from nextpoint.spec.curves import thinned
from nextpoint.spec.definition import Definition
from nextpoint.spec.experiments import NewExperiment
from nextpoint.spec.points import Path, checked_part, point_key
from nextpoint.store import experiments as stored
from nextpoint.store import trials
from nextpoint.store.database import Transaction
from nextpoint.store.reserve import Reserve
from nextpoint.store.tables import (
    TRIALS,
    DefinitionRow,
    ExperimentRow,
    ModelRow,
    ReportRow,
    RetiredNameRow,
    SuggestionRow,
    TrialRow,
)


def export(tx: Transaction, name: str, scope: Scope) -> Archive:
    experiment = stored.get(tx, name)
    reports = defaultdict(list)
    for report in tx.scalars(
        select(ReportRow).where(ReportRow.experiment_id == experiment.id).order_by(ReportRow.step)
    ):
        reports[report.trial_id].append({"step": report.step, "values": report.values})
    rows = tx.fetch(TRIALS, trials.of(experiment).order_by(trials.c.id))
    definitions = list(stored.definitions(tx, experiment))
    model = stored.model(tx, experiment) if relatives.may_show_state(tx, name, scope) else None
    return Archive.model_validate(
        {
            "format": "nextpoint-experiment",
            "version": 1,
            "uid": experiment.uid,
            "definitions": [relatives.shown_definition(each, scope) for each in definitions],
            "paused": experiment.paused,
            "created_at": experiment.created_at,
            "trials": [_fields(ArchivedTrial, trial) | {"reports": reports[trial.id]} for trial in rows],
            "queue": [_fields(ArchivedPoint, row) for row in reserve.ready(tx, experiment) if row.revision is None],
            "engine_state": model.state if model else {},
        }
    )


def _fields(kind: type[BaseModel], row: TrialRow | SuggestionRow) -> dict[str, Any]:
    names = kind.model_fields.keys() - {"metadata", "reports"}
    return {name: getattr(row, name) for name in names} | {"metadata": row.user_metadata}


def renamed(archive: Archive, name: str | None) -> Archive:
    """Under another name it is another experiment."""
    if name in (None, archive.definitions[-1].name):
        return archive
    definitions = [each.changed(name=name) for each in archive.definitions]
    return archive.model_copy(update={"definitions": definitions, "uid": None})


def check(archive: Archive) -> None:
    """Refuses what no export could hold. It may take a moment, so it runs outside any transaction."""
    definition = archive.definitions[-1]
    experiments.check_workable(definition)
    ids = Counter(trial.id for trial in archive.trials)
    faults: list[Fault] = []
    for index, trial in enumerate(archive.trials):
        path = ("trials", index)
        if ids[trial.id] > 1:
            faults.append(Fault(pointer(*path, "id"), f"{trial.id} is also another trial's id"))
        if len({report.step for report in trial.reports}) < len(trial.reports):
            faults.append(Fault(pointer(*path, "reports"), "holds a step twice"))
        try:
            trial.parameters = _checked(definition, trial.parameters, path)
            _check_finite(trial.forecast, (*path, "forecast"))
            if trial.state != "discarded":
                old = trial.definition_version < len(archive.definitions) - 1
                results.check(definition, trial.state, results.Readings.held(trial), path, predates_edit=old)
        except Invalid as error:
            faults += error.faults
    if faults:
        raise Invalid.of(faults)
    for index, point in enumerate(archive.queue):
        point.parameters = _checked(definition, point.parameters, ("queue", index))
        point.given = checked_part(definition, point.given or {}, ("queue", index, "given"), keep_outside=True) or None
    _check_finite(archive.engine_state, ("engine_state",))


def _checked(definition: Definition, point: Point, path: Path) -> Point:
    """Edits leave past points outside the space, and without a conditional parameter that has become active."""
    for parameter in definition.parameters:
        if not parameter.when and parameter.name not in point:
            raise Invalid.at(*path, "parameters", parameter.name, detail="is missing")
    return checked_part(definition, point, (*path, "parameters"), keep_outside=True)


def _check_finite(state: Any, path: Path) -> None:
    try:
        json.dumps(state, allow_nan=False)
    except ValueError:
        raise Invalid.at(*path, detail="holds NaN or infinity") from None


def restore(tx: Transaction, archive: Archive, caller: Caller) -> NewExperiment:
    definition = archive.definitions[-1]
    stored.lock_name(tx, definition.name)
    if stored.find(tx, definition.name):
        raise Conflict(f"Experiment {definition.name!r} exists. Import under another name with ?name=, or delete it.")
    retired = tx.get(RetiredNameRow, definition.name)
    # Ids that another experiment has used under this name are never used again.
    shift = 0
    if retired and retired.uid != archive.uid and archive.trials:
        shift = max(retired.next_trial_id - min(trial.id for trial in archive.trials), 0)
    experiment = experiments.insert(tx, definition, caller, may_be_absent=definition.named_relatives)
    if archive.uid and not stored.has_uid(tx, archive.uid):
        experiment.uid = archive.uid
    experiment.paused, experiment.created_at = archive.paused, archive.created_at.timestamp()
    experiment.revision = experiment.own_revision = max((trial.revision or 0 for trial in archive.trials), default=0)
    _restore_definitions(tx, experiment, archive.definitions[:-1])
    _restore_trials(tx, experiment, archive.trials, shift)
    Reserve.of(tx, experiment).add([SuggestionRow(experiment.id, **_offer(point, shift)) for point in archive.queue])
    if archive.engine_state:
        stored.store_model(tx, ModelRow(experiment.id, archive.engine_state, None, tx.now))
    ledger.revise(tx, experiment)
    return experiments.view(tx, experiment, NewExperiment, caller.scope)


def _restore_definitions(tx: Transaction, experiment: ExperimentRow, earlier: list[Definition]) -> None:
    tx.execute(delete(DefinitionRow).where(DefinitionRow.experiment_id == experiment.id))
    for version, definition in enumerate([*earlier, experiment.definition]):
        stored.record_definition(tx, experiment, version, definition)
    experiment.definition_version = len(earlier)


def _restore_trials(tx: Transaction, experiment: ExperimentRow, archived: list[ArchivedTrial], shift: int) -> None:
    objective = experiment.definition.objectives[0].name
    reports = []
    for trial in archived:
        fields = _offer(trial, shift)
        curve = sorted(fields.pop("reports"), key=lambda report: report["step"])
        fields |= {
            "id": trial.id + shift,
            "last_report": curve[-1] if curve else None,
            "curve": thinned(None, curve, experiment.definition.objectives) or None,
            "created_at": trial.created_at.timestamp(),
            "finished_at": trial.finished_at and trial.finished_at.timestamp(),
        }
        for correction in fields["corrections"]:
            correction["corrected_at"] = correction["corrected_at"].timestamp()
        row = TrialRow(experiment_id=experiment.id, **fields)
        ledger.enter(tx, experiment, row)
        trials.add(tx, row)
        experiment.next_trial_id = max(experiment.next_trial_id, row.id + 1)
        place = {"experiment_id": experiment.id, "trial_id": row.id}
        reports += [place | report | {"value": report["values"].get(objective)} for report in curve]
    tx.flush()
    if reports:
        tx.execute(insert(ReportRow), reports)


def _offer(archived: ArchivedTrial | ArchivedPoint, shift: int) -> dict[str, Any]:
    return archived.model_dump(exclude={"metadata"}) | {
        "user_metadata": archived.metadata,
        "point_key": point_key(archived.parameters),
        "retry_of": None if archived.retry_of is None else archived.retry_of + shift,
    }
