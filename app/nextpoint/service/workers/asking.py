"""One attempt to serve an ask, under the experiment's lock."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from nextpoint.errors import Invalid, NotFound
from nextpoint.service.lifecycle import budget, ledger, relatives
from nextpoint.service.suggestions import reserve
from nextpoint.service.workers import fallbacks, leases
from nextpoint.service.workers.fallbacks import Drawn, Lacking
from nextpoint.spec.base import Point
from nextpoint.spec.definition import Definition
from nextpoint.spec.exclusions import known
from nextpoint.spec.points import checked_part, point_key
from nextpoint.spec.trials import Ask, Asked, Trial
from nextpoint.store import experiments, trials
from nextpoint.store.database import Transaction
from nextpoint.store.reserve import Reserve, is_free
from nextpoint.store.tables import DemandRow, ExperimentRow, SuggestionRow, TrialRow

# One failed round is retried at once. After this many, asks stop waiting for the model.
FAILURES_BEFORE_FALLBACK = 2
PAUSED_RETRY_SECONDS = 5.0
# Soon, so that workers end promptly once the last leased trial has been told.
LEASED_RETRY_SECONDS = 1.0


@dataclass(frozen=True)
class Waiting:
    """An ask's place in line, between attempts."""

    experiment_id: int
    demand_id: int
    revision: int
    signal: int


def attempt(
    tx: Transaction, name: str, ask: Ask, waiting: Waiting | None, seconds_left: float, drawn: Drawn | None = None
) -> Asked | Waiting | Lacking:
    """Claims all of the ask's trials at once, or records its demand, or says how many fallbacks it needs."""
    experiment = experiments.get(tx, name, lock=True)
    if waiting and waiting.experiment_id != experiment.id:
        raise NotFound(f"Experiment {name!r} was deleted while this ask waited.")
    fixed = checked_fixed(experiment.definition, ask.fixed)
    _check_shared(experiment, ask)
    leases.expire(tx, experiment)
    budget.price_running(tx, experiment)
    if not waiting:
        relatives.follow(tx, experiment)
    revision = waiting.revision if waiting else experiment.revision
    reserved = Reserve.of(tx, experiment)
    demand = reserved.demand(waiting.demand_id) if waiting else None

    own = _resumable(tx, experiment, ask)
    revived = [trial for trial in own if trial.state == "abandoned"]
    places = budget.places(experiment, ask.count - len(own) + len(revived)) - len(revived)
    most = ask.count + len(revived)
    reason = _reason_not_to_wait(experiment, demand, ask, seconds_left)
    if ask.shared:
        leaders = _leaders(tx, experiment, demand, fixed, revision, own, drawn, reason)
        fixed = reserve.with_shared(fixed, ask.shared, leaders)
    tailored = bool(fixed or ask.shared)
    rows = reserved.ready() if tailored else reserved.first(most)
    offered = reserve.offered(rows, demand, fixed if tailored else None, None if reason else revision)[:most]
    ids, keys = {trial.id for trial in revived}, {trial.point_key for trial in revived}
    offers = [row for row in offered if not (row.retry_of in ids or reserve.is_needless(experiment, row, keys))]
    fresh = [row for row in offers if reserve.is_fresh(row, revision)]

    if len(fresh) < places and not reason:
        if demand is None:
            demand = DemandRow(experiment.id, places, fixed, revision, expires_at=tx.now + seconds_left + 1)
            reserved.add_demand(demand)
        demand.count, demand.fixed, demand.shared = places, fixed, ask.shared or None
        for row in rows:  # One that a partial point has come before must not count as the demand's.
            row.demand_id = None if row.demand_id == demand.id else row.demand_id
        for row in fresh:
            row.demand_id = demand.id
        ledger.mark_due(tx, experiment)
        return Waiting(experiment.id, demand.id, revision, experiment.signal)
    if len(offers) < places and drawn is None:
        return Lacking(experiment.id, experiment.definition_version, places - len(offers), fixed)

    for trial in own:
        leases.resume(tx, experiment, trial, ask.lease_seconds)
    claim = _Claim(tx, experiment, ask, revision)
    for row in offers[:places]:
        claim.take(row)
    if reason and drawn and len(offers) < places:
        claim.fall_back(places - len(offers), fixed, reason, drawn)
    if demand:
        reserved.forget(demand)
    if claim.trials and budget.room(experiment, 1) == 0:
        ledger.signal(tx, experiment)
    return _reply(tx, experiment, ask, fixed, own + claim.trials)


def give_up(tx: Transaction, name: str, waiting: Waiting) -> None:
    """Frees what was held for an ask that has gone."""
    if experiment := experiments.find(tx, name, lock=True):
        reserved = Reserve.of(tx, experiment)
        if demand := reserved.demand(waiting.demand_id):
            reserved.forget(demand)
        ledger.signal(tx, experiment)


def checked_fixed(definition: Definition, fixed: Point) -> Point:
    fixed = checked_part(definition, fixed, ("fixed",))
    if fixed and definition.has_rules:
        from nextpoint.space import check_satisfiable

        check_satisfiable(definition, fixed)
    return fixed


def _check_shared(experiment: ExperimentRow, ask: Ask) -> None:
    for index, name in enumerate(ask.shared):
        if known(experiment.definition.by_name, name, "shared", index).when:
            raise Invalid.at("shared", index, detail=f"{name!r} is conditional, so some trials might not have it")


def _leaders(
    tx: Transaction,
    experiment: ExperimentRow,
    demand: DemandRow | None,
    fixed: Point,
    revision: int,
    own: list[TrialRow],
    drawn: Drawn | None,
    reason: str | None,
) -> Iterator[Point]:
    """Points whose shared values the batch is to take. With none, a round chooses them."""
    yield from (trial.parameters for trial in own)
    rows = reserve.ready(tx, experiment)
    yield from (row.parameters for row in rows if demand and row.demand_id == demand.id)
    if drawn and drawn.lacking.suits(experiment):
        yield drawn.lacking.fixed
    free = [row for row in rows if is_free(row) and reserve.matches(row.parameters, fixed)]
    yield from (row.parameters for row in free if reason or (row.revision is None and reserve.is_fresh(row, revision)))
    if reason:
        yield from fallbacks.untried_points(tx, experiment, [], 1, fixed)


def _resumable(tx: Transaction, experiment: ExperimentRow, ask: Ask) -> list[TrialRow]:
    if not (ask.resume and ask.worker):
        return []
    own = trials.resumable(tx, experiment, ask.worker)[: ask.count]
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
            Reserve.of(self.tx, self.experiment).delete(row)
            if row.retry_of is not None:
                trials.get(self.tx, self.experiment, row.retry_of).resumable = False

    def fall_back(self, count: int, fixed: Point, reason: str, drawn: Drawn) -> None:
        """Space-filling points; where the space has too few left, those held for other asks."""
        if budget.room(self.experiment, 1) == 0:
            return
        others = reserve.ready(self.tx, self.experiment)
        points = self._still_untried(drawn, others)[:count]
        if len(points) < count:  # Another replica has taken some, or the space is nearly used up.
            reserved = [row.parameters for row in others] + points
            points += fallbacks.untried_points(self.tx, self.experiment, reserved, count - len(points), fixed)
        offer = {"source": "fallback", "fallback_reason": reason, "observations_seen": 0, "stale": self._completed > 0}
        for point in points:
            self._start(offer | {"parameters": point, "point_key": point_key(point)})
        last = [row for row in others if reserve.matches(row.parameters, fixed)][: count - len(points)]
        for row in last:
            self.take(row)
            ledger.signal(self.tx, self.experiment)
        if len(points) + len(last) < count:
            open_elsewhere = fixed and (
                len(others) > len(last) or fallbacks.untried_points(self.tx, self.experiment, [], 1, {})
            )
            self.experiment.exhausted |= not open_elsewhere

    def _still_untried(self, drawn: Drawn, reserved: list[SuggestionRow]) -> list[Point]:
        experiment = self.experiment
        if not drawn.lacking.suits(experiment):
            return []
        if experiment.definition.allow_repeats:
            return list(drawn.points)
        by_key = {point_key(point): point for point in drawn.points}
        taken = trials.tried_keys(self.tx, experiment, by_key) | {row.point_key for row in reserved}
        return [point for key, point in by_key.items() if key not in taken]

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


def _reply(tx: Transaction, experiment: ExperimentRow, ask: Ask, fixed: Point, rows: list[TrialRow]) -> Asked:
    given = [Trial.model_validate(row) for row in rows]
    if len(given) == ask.count:
        return Asked(trials=given)
    done = budget.done(experiment)
    if experiment.paused and not done:
        return Asked(trials=given, retry_after=PAUSED_RETRY_SECONDS)
    # Any lost trial frees a place in the budget, but only one with these values frees a point that has them.
    if done != "converged" and leases.any_leased(tx, experiment, {} if done == "budget" else fixed):
        return Asked(trials=given, retry_after=LEASED_RETRY_SECONDS)
    return Asked(trials=given, done=done or ("fixed_exhausted" if fixed else "exhausted"))
