"""One attempt to serve an ask, under the experiment's lock."""

from dataclasses import dataclass
from typing import Any

from nextpoint.errors import NotFound
from nextpoint.service import budget, leases, ledger, relatives, reserve, snapshots
from nextpoint.spec.base import Point
from nextpoint.spec.points import checked_part, point_key
from nextpoint.spec.trials import Ask, Asked, Trial
from nextpoint.store import experiments
from nextpoint.store.database import Transaction
from nextpoint.store.tables import DemandRow, ExperimentRow, SuggestionRow, TrialRow

# One failed round is retried at once. After this many, asks stop waiting for the model.
FAILURES_BEFORE_FALLBACK = 2
PAUSED_RETRY_SECONDS = 5.0
# Soon, so that workers end promptly once the last leased trial has been told.
LEASED_RETRY_SECONDS = 1.0
# A fallback keeps its distance from this many trials, so that its time under the lock does not grow with the rest.
SPACED_FROM = 64


@dataclass(frozen=True)
class Waiting:
    """An ask's place in line, between attempts."""

    experiment_id: int
    demand_id: int
    revision: int
    signal: int


def attempt(tx: Transaction, name: str, ask: Ask, waiting: Waiting | None, seconds_left: float) -> Asked | Waiting:
    """Claims all of the ask's trials at once, or records its demand."""
    experiment = experiments.get(tx, name, lock=True)
    if waiting and waiting.experiment_id != experiment.id:
        raise NotFound(f"Experiment {name!r} was deleted while this ask waited.")
    fixed = _checked_fixed(experiment, ask)
    leases.expire(tx, experiment)
    budget.price_running(tx, experiment)
    if not waiting:
        relatives.follow(tx, experiment)
    revision = waiting.revision if waiting else experiment.revision
    demand = reserve.find_demand(tx, waiting.demand_id) if waiting else None

    own = _resumable(tx, experiment, ask)
    revived = [trial for trial in own if trial.state == "abandoned"]
    places = budget.places(experiment, ask.count - len(own) + len(revived)) - len(revived)
    offered = reserve.offered(tx, experiment, demand, fixed, ask.count + len(revived))
    offers = [row for row in offered if row.retry_of not in {trial.id for trial in revived}]
    fresh = [row for row in offers if reserve.is_fresh(row, revision)]

    reason = _reason_not_to_wait(experiment, demand, ask, seconds_left)
    if len(fresh) < places and not reason:
        if demand is None:
            demand = DemandRow(experiment_id=experiment.id, fixed=fixed, revision=revision, count=places)
            demand.expires_at = tx.now + seconds_left + 1
            tx.add(demand)
            tx.flush()
        demand.count = places
        for row in fresh:
            row.demand_id = demand.id
        ledger.mark_due(tx, experiment)
        return Waiting(experiment.id, demand.id, revision, experiment.signal)

    for trial in own:
        leases.resume(tx, experiment, trial, ask.lease_seconds)
    claim = _Claim(tx, experiment, ask, revision)
    for row in offers[:places]:
        claim.take(row)
    if reason and len(offers) < places:
        claim.fall_back(places - len(offers), fixed, reason)
    if demand:
        tx.delete(demand)
    if claim.trials and budget.room(experiment, 1) == 0:
        ledger.signal(tx, experiment)
    return _reply(tx, experiment, ask, fixed, own + claim.trials)


def give_up(tx: Transaction, name: str, waiting: Waiting) -> None:
    """Frees what was held for an ask that has gone."""
    if experiment := experiments.find(tx, name, lock=True):
        reserve.forget_demand(tx, waiting.demand_id)
        ledger.signal(tx, experiment)


def _checked_fixed(experiment: ExperimentRow, ask: Ask) -> Point:
    definition = experiment.definition
    fixed = checked_part(definition, ask.fixed, ("fixed",))
    if fixed and definition.parameter_constraints:
        from nextpoint.space import check_satisfiable

        check_satisfiable(definition, fixed)
    return fixed


def _resumable(tx: Transaction, experiment: ExperimentRow, ask: Ask) -> list[TrialRow]:
    if not (ask.resume and ask.worker):
        return []
    own = leases.resumable(tx, experiment, ask.worker)[: ask.count]
    running = sum(trial.state == "running" for trial in own)
    return own[: running + budget.places(experiment, len(own) - running)]


def _reason_not_to_wait(
    experiment: ExperimentRow, demand: DemandRow | None, ask: Ask, seconds_left: float
) -> str | None:
    if experiment.round_failures >= FAILURES_BEFORE_FALLBACK:
        return f"the model work failed: {experiment.round_error}"
    if demand and demand.short:
        return "the model's search found no untried point"
    if seconds_left <= 0:
        return f"no suggestion from the model was ready within wait = {ask.wait:g} s"
    return None


class _Claim:
    """Turns offers into running trials, while the budget lasts."""

    def __init__(self, tx: Transaction, experiment: ExperimentRow, ask: Ask, revision: int) -> None:
        self.tx, self.experiment, self.ask, self.revision = tx, experiment, ask, revision
        self.trials: list[TrialRow] = []

    def take(self, row: SuggestionRow) -> None:
        if row.retry_of is None:
            stale = not reserve.is_fresh(row, self.revision)
        else:
            stale = row.observations_seen is not None and row.observations_seen < self._completed
        if self._start(reserve.offer_of(row) | {"stale": stale}):
            self.tx.delete(row)
            if row.retry_of is not None:
                experiments.get_trial(self.tx, self.experiment, row.retry_of).resumable = False

    def fall_back(self, count: int, fixed: Point, reason: str) -> None:
        """Space-filling points; where the space has too few left, those held for other asks."""
        if budget.room(self.experiment, 1) == 0:
            return
        others = reserve.ready(self.tx, self.experiment)
        points = _untried_points(self.tx, self.experiment, [row.parameters for row in others], count, fixed)
        offer = {"source": "fallback", "fallback_reason": reason, "observations_seen": 0, "stale": self._completed > 0}
        for point in points:
            self._start(offer | {"parameters": point, "point_key": point_key(point)})
        last = [row for row in others if reserve.matches(row.parameters, fixed)][: count - len(points)]
        for row in last:
            self.take(row)
            ledger.signal(self.tx, self.experiment)
        if len(points) + len(last) < count:
            open_elsewhere = fixed and (len(others) > len(last) or _untried_points(self.tx, self.experiment, [], 1, {}))
            self.experiment.exhausted |= not open_elsewhere

    @property
    def _completed(self) -> int:
        return self.experiment.counts.get("completed", 0)

    def _start(self, offer: dict[str, Any]) -> bool:
        if budget.room(self.experiment, 1) == 0:
            return False
        trial = offer | {
            "state": "running",
            "worker": self.ask.worker,
            "lease_seconds": self.ask.lease_seconds,
            "expected_cost": offer.get("expected_cost") or budget.usual_cost(self.experiment),
            "user_metadata": offer.get("user_metadata", {}) | self.ask.metadata,
        }
        self.trials.append(ledger.new_trial(self.tx, self.experiment, **trial))
        return True


def _untried_points(
    tx: Transaction, experiment: ExperimentRow, reserved: list[Point], count: int, fixed: Point
) -> list[Point]:
    """Far from the latest trials. All are read only where that hits an earlier one, as in a small finite space."""
    from nextpoint.space import fill

    definition = experiment.definition
    if (earlier := sum(experiment.counts.values()) - SPACED_FROM) > 0:
        latest = snapshots.tried_points(tx, experiment, first_id=experiment.next_trial_id - SPACED_FROM)
        points = fill(definition, latest + reserved, count, fixed, unlisted=earlier)
        if definition.allow_repeats or not experiments.tried_keys(tx, experiment, map(point_key, points)):
            return points
    return fill(definition, snapshots.tried_points(tx, experiment) + reserved, count, fixed)


def _reply(tx: Transaction, experiment: ExperimentRow, ask: Ask, fixed: Point, rows: list[TrialRow]) -> Asked:
    trials = [Trial.model_validate(row) for row in rows]
    if len(trials) == ask.count:
        return Asked(trials=trials)
    done = budget.done(experiment)
    if experiment.paused and not done:
        return Asked(trials=trials, retry_after=PAUSED_RETRY_SECONDS)
    # Any lost trial frees a place in the budget, but only one with these values frees a point that has them.
    if done != "converged" and leases.any_leased(tx, experiment, {} if done == "budget" else fixed):
        return Asked(trials=trials, retry_after=LEASED_RETRY_SECONDS)
    return Asked(trials=trials, done=done or ("fixed_exhausted" if fixed else "exhausted"))
