"""Trials whose worker has gone: giving them up, offering their points again, and taking them back."""

from typing import Any

from nextpoint.errors import Conflict
from nextpoint.service.lifecycle import ledger
from nextpoint.service.suggestions import reserve
from nextpoint.spec.base import Point
from nextpoint.spec.points import is_inside
from nextpoint.spec.trials import Trial
from nextpoint.store import experiments, trials
from nextpoint.store.database import Transaction
from nextpoint.store.reserve import Reserve
from nextpoint.store.tables import ExperimentRow, SuggestionRow, TrialRow

# A point that takes its worker down must not take down every worker in turn.
MAX_RETRIES = 2


def heartbeat(tx: Transaction, name: str, trial_id: int) -> Trial:
    trial = trials.get(tx, experiments.get(tx, name, lock=True), trial_id)
    if trial.state != "running":
        hint = " Its result is still welcome." if trial.state == "abandoned" else ""
        raise Conflict(f"Trial {trial_id} is {trial.state}, so it has no lease to renew.{hint}")
    renew(tx, trial)
    return Trial.model_validate(trial)


def renew(tx: Transaction, trial: TrialRow) -> None:
    if trial.lease_seconds:
        trial.lease_expires_at = tx.now + trial.lease_seconds


def expire_in(tx: Transaction, name: str) -> None:
    if experiment := experiments.find(tx, name, lock=True):
        expire(tx, experiment)


def expire(tx: Transaction, experiment: ExperimentRow) -> None:
    if not experiment.counts.get("running"):
        return
    for trial in trials.lapsed(tx, experiment):
        ledger.revise(tx, experiment)
        with ledger.changing(tx, experiment, trial):
            trial.state, trial.resumable = "abandoned", True
            trial.reason = f"its lease of {trial.lease_seconds:g} s ran out"
        offer_again(tx, experiment, trial)


def offer_again(tx: Transaction, experiment: ExperimentRow, trial: TrialRow) -> None:
    """Queues an abandoned trial's point."""
    if trial.retries < MAX_RETRIES and is_inside(experiment.definition, trial.parameters):
        retry: dict[str, Any] = reserve.offer_of(trial) | {"retry_of": trial.id, "retries": trial.retries + 1}
        Reserve.of(tx, experiment).add([SuggestionRow(experiment.id, **retry)])
        experiment.exhausted = False
    ledger.signal(tx, experiment)


def cancel_retry(tx: Transaction, experiment: ExperimentRow, trial: TrialRow) -> None:
    """Drops the unclaimed retry of an abandoned trial that has come back, or of its own abandoned retry."""
    trial.resumable = False
    for row in reserve.ready(tx, experiment):
        if row.retry_of == trial.id:
            reserve.remove(tx, experiment, row)
    reserve.withdraw(tx, experiment, {trial.point_key})


def resume(tx: Transaction, experiment: ExperimentRow, trial: TrialRow, lease_seconds: float | None) -> None:
    if trial.state == "abandoned":
        cancel_retry(tx, experiment, trial)
    with ledger.changing(tx, experiment, trial):
        trial.state, trial.reason = "running", None
        trial.lease_seconds = lease_seconds or trial.lease_seconds


def any_leased(tx: Transaction, experiment: ExperimentRow, fixed: Point) -> bool:
    """Whether a trial with these values could still be lost, and its point offered again."""
    return any(reserve.matches(point, fixed) for point in trials.leased_points(tx, experiment, just_one=not fixed))
