"""Giving a finished trial what a later row has and it lacks: an outcome, a further metric, another replicate."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from nextpoint.errors import Invalid
from nextpoint.service.exchange.comparing import changed
from nextpoint.service.exchange.outcomes import Mean
from nextpoint.service.lifecycle import ledger
from nextpoint.service.workers import telling
from nextpoint.service.workers.results import values_of
from nextpoint.spec import limits
from nextpoint.spec.sheets import Row
from nextpoint.spec.trials import Correction, Tell
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow, TrialRow


def fill(tx: Transaction, experiment: ExperimentRow, trial: TrialRow, row: Row) -> tuple[bool, Tell]:
    """Whether the trial's result has changed, and what of the row must still agree with the trial."""
    told, held = row.told, trial.values or {}
    measured = values_of(experiment.definition, told)
    new = {name for name, value in measured.items() if name not in held and not _taken_back(trial, name, value)}
    outcomes = new & {*experiment.definition.required_metrics, *(trial.unmeasured or ())}
    means = {metric: names for metric, names in row.replicates.items() if _holds_their_mean(trial, metric, names)}
    _fill_further_metrics(experiment, trial, _part(told, new - outcomes))
    if not trial.state == told.state == "completed":
        return False, told
    if outcomes:
        telling.tell_trial(tx, experiment, trial, Tell(**_part(told, outcomes)), "refuse", ("rows", row.number))
    grown = {metric: names for metric, names in means.items() if new.intersection(names)}
    if grown:
        telling.correct(tx, experiment.name, trial.id, _new_means(trial, grown, row.number), "refuse")
    # Their replicates are compared one by one, and an older sheet has fewer.
    return bool(outcomes or grown), told.model_copy(update=_part(told, measured.keys() - means.keys()))


def _taken_back(trial: TrialRow, name: str, value: float) -> bool:
    """Sending a sheet again undoes no correction."""
    return any(not changed({name: value}, each["values"]) for each in trial.corrections)


def _part(told: Tell, names: Collection[str]) -> dict[str, Any]:
    fields = {"values": told.values, "sem": told.sem, "censored": told.censored}
    return {
        field: {name: each for name, each in by_name.items() if name in names} if isinstance(by_name, dict) else {}
        for field, by_name in fields.items()
    }


def _fill_further_metrics(experiment: ExperimentRow, trial: TrialRow, further: dict[str, Any]) -> None:
    """A growing sheet may gain a column. The model does not read these, so no result changes."""
    held = trial.values or {}
    if further["values"] and len(held) + len(further["values"]) <= limits.METRICS:
        trial.values = held | further["values"]
        trial.sem = (trial.sem or {}) | further["sem"] or None
        trial.censored = (trial.censored or {}) | further["censored"] or None
        ledger.note_change(experiment, trial)


def _mean(trial: TrialRow, names: list[str]) -> Mean:
    values: dict[str, float] = trial.values or {}
    sides: Mapping[str, Any] = trial.censored or {}
    return Mean.of([name for name in names if name in values], values, sides)


def _holds_their_mean(trial: TrialRow, metric: str, names: list[str]) -> bool:
    try:
        return math.isclose(_mean(trial, names).value, (trial.values or {}).get(metric, math.nan))
    except ValueError:  # It has none of them, or they have no mean.
        return False


def _new_means(trial: TrialRow, replicates: dict[str, list[str]], row: int) -> Correction:
    means = {}
    for metric, names in replicates.items():
        try:
            means[metric] = _mean(trial, names)
        except ValueError as error:
            raise Invalid.at("rows", row, metric, detail=str(error)) from None
    sides: dict[str, Any] = trial.censored or {}
    return Correction(
        values={metric: mean.value for metric, mean in means.items()},
        sem={metric: mean.sem for metric, mean in means.items() if mean.sem is not None},
        censored=sides | {metric: mean.side for metric, mean in means.items() if mean.side},
    )
