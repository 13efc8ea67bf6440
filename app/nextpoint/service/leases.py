"""Trials whose worker has gone: giving them up, offering their points again, and taking them back."""

from collections.abc import Sequence

from sqlalchemy import Select, bindparam, select

from nextpoint.errors import Conflict
from nextpoint.service import ledger, reserve
from nextpoint.spec.base import Point
from nextpoint.spec.points import is_inside
from nextpoint.spec.trials import Trial
from nextpoint.store import experiments
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow, SuggestionRow, TrialRow

# A point that takes its worker down must not take down every worker in turn.
MAX_RETRIES = 2
# Through the index on leases, which holds few that have run out, and not through an experiment's running trials.
_LAPSED = select(TrialRow.experiment_id, TrialRow.id).where(TrialRow.lease_expires_at <= bindparam("now"))


def heartbeat(tx: Transaction, name: str, trial_id: int) -> Trial:
    trial = experiments.get_trial(tx, experiments.get(tx, name, lock=True), trial_id)
    if trial.state != "running":
        hint = " Its result is still welcome." if trial.state == "abandoned" else ""
        raise Conflict(f"Trial {trial_id} is {trial.state}, so it has no lease to renew.{hint}")
    renew(tx, trial)
    return Trial.model_validate(trial)


def renew(tx: Transaction, trial: TrialRow) -> None:
    if trial.lease_seconds:
        trial.lease_expires_at = tx.now + trial.lease_seconds


def overdue(tx: Transaction) -> Sequence[str]:
    """The experiments that have an expired lease."""
    ids = select(TrialRow.experiment_id).where(TrialRow.lease_expires_at <= tx.now)
    return tx.scalars(select(ExperimentRow.name).where(ExperimentRow.id.in_(ids))).all()


def expire_in(tx: Transaction, name: str) -> None:
    if experiment := experiments.find(tx, name, lock=True):
        expire(tx, experiment)


def expire(tx: Transaction, experiment: ExperimentRow) -> None:
    if not experiment.counts.get("running"):
        return
    lapsed = tx.execute(_LAPSED, {"now": tx.now})
    for trial_id in sorted(row.id for row in lapsed if row.experiment_id == experiment.id):
        trial = experiments.get_trial(tx, experiment, trial_id)
        ledger.revise(tx, experiment)
        with ledger.changing(tx, experiment, trial):
            trial.state, trial.resumable = "abandoned", True
            trial.reason = f"its lease of {trial.lease_seconds:g} s ran out"
        offer_again(tx, experiment, trial)


def offer_again(tx: Transaction, experiment: ExperimentRow, trial: TrialRow) -> None:
    """Queues an abandoned trial's point."""
    if trial.retries < MAX_RETRIES and is_inside(experiment.definition, trial.parameters):
        retry = reserve.offer_of(trial) | {"retry_of": trial.id, "retries": trial.retries + 1}
        tx.add(SuggestionRow(experiment_id=experiment.id, **retry))
        experiment.exhausted = False
    ledger.signal(tx, experiment)


def cancel_retry(tx: Transaction, experiment: ExperimentRow, trial: TrialRow) -> None:
    """Drops the unclaimed retry of an abandoned trial that has come back, or of its own abandoned retry."""
    trial.resumable = False
    for row in reserve.ready(tx, experiment):
        if row.retry_of == trial.id:
            reserve.remove(tx, experiment, row)
    reserve.withdraw(tx, experiment, {trial.point_key})


def resumable(tx: Transaction, experiment: ExperimentRow, worker: str) -> list[TrialRow]:
    """The worker's running trials, then its expired ones that nobody has taken."""
    expired = experiments.trials(experiment).where(TrialRow.state == "abandoned", TrialRow.resumable)
    queries = (_running(experiment), expired.order_by(TrialRow.id))
    return [trial for query in queries for trial in tx.scalars(query.where(TrialRow.worker == worker))]


def resume(tx: Transaction, experiment: ExperimentRow, trial: TrialRow, lease_seconds: float | None) -> None:
    if trial.state == "abandoned":
        cancel_retry(tx, experiment, trial)
    with ledger.changing(tx, experiment, trial):
        trial.state, trial.reason = "running", None
        trial.lease_seconds = lease_seconds or trial.lease_seconds


def any_leased(tx: Transaction, experiment: ExperimentRow, fixed: Point) -> bool:
    """Whether a trial with these values could still be lost, and its point offered again."""
    leased = _running(experiment).where(TrialRow.lease_expires_at.is_not(None)).with_only_columns(TrialRow.parameters)
    return any(reserve.matches(point, fixed) for point in tx.scalars(leased if fixed else leased.limit(1)).all())


def _running(experiment: ExperimentRow) -> Select[TrialRow]:
    return experiments.trials(experiment).where(TrialRow.state == "running").order_by(TrialRow.id)
