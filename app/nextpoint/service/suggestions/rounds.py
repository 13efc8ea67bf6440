"""The transactions around one job of model work: one takes the turn and plans, and one publishes.

A round refits if it must, and serves the waiting asks. Only one runs for an experiment across all replicas. A refill
only adds to the reserve: it needs no turn, and changes no state.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from nextpoint.compute.histories import Outline, Seen
from nextpoint.service.lifecycle import budget, ledger
from nextpoint.service.suggestions import reserve, snapshots
from nextpoint.service.suggestions.publishing import Order, Plan, add_to_reserve
from nextpoint.spec import limits
from nextpoint.spec.work import Demand, History, Round
from nextpoint.store import experiments, trials
from nextpoint.store.database import Transaction
from nextpoint.store.reserve import is_free
from nextpoint.store.tables import DemandRow, ExperimentRow, ModelRow, SuggestionRow

# How long a killed replica can keep an experiment waiting. A live one renews its turn well before.
TURN_SECONDS = 6.0
MAX_BACK_OFF_SECONDS = 300
# When asks come faster than the model can serve them, batches would grow without end, and their models old.
MOST_SUGGESTIONS = 512


@dataclass(frozen=True)
class Turn:
    name: str
    experiment_id: int
    fence: int


def begin_round(tx: Transaction, name: str, device: str, no_wait: int, seen: Seen) -> tuple[Turn, Plan] | None:
    """None when there is nothing to do, or another replica is doing it."""
    if not (turn := _take_turn(tx, name)):
        return None
    experiment = experiments.get(tx, name, lock=True)
    if plan := _plan_round(tx, experiment, device, no_wait, seen):
        return turn, plan
    _release(tx, experiment)
    return None


def fail_to_begin(tx: Transaction, name: str, error: str) -> None:
    if turn := _take_turn(tx, name):
        end_turn(tx, turn, error)


def _take_turn(tx: Transaction, name: str) -> Turn | None:
    experiment = experiments.find(tx, name, lock=True)
    if experiment is None or experiment.due_since is None or experiment.round_free_at > tx.now:
        return None
    experiment.round_fence += 1
    experiment.round_free_at = tx.now + TURN_SECONDS
    return Turn(name, experiment.id, experiment.round_fence)


def renew_turn(tx: Transaction, turn: Turn) -> None:
    if experiment := _holder(tx, turn):
        experiment.round_free_at = tx.now + TURN_SECONDS


def end_turn(tx: Transaction, turn: Turn, error: str | None = None) -> None:
    """Ends a turn that published nothing. Repeated failures back off."""
    if not (experiment := _holder(tx, turn)):
        return
    _release(tx, experiment)
    if error:
        experiment.round_error = error[: limits.TEXT].replace("\0", "")
        experiment.round_failures += 1
        experiment.round_free_at = tx.now + min(2 ** min(experiment.round_failures - 1, 16) - 1, MAX_BACK_OFF_SECONDS)
        ledger.signal(tx, experiment)


def _plan_round(tx: Transaction, experiment: ExperimentRow, device: str, no_wait: int, seen: Seen) -> Plan | None:
    """`no_wait` suggestions are made for asks that do not wait, unless that would delay one that does."""
    rows = reserve.ready(tx, experiment)
    unmet = reserve.unmet(reserve.waiting(tx, experiment), rows)
    refit = experiment.model_revision < experiment.revision
    if not (refit or unmet):
        return None
    wanted: dict[int | None, Demand] = {}
    for ask, missing in unmet.items():
        if ask.is_tailored:
            held = (row.parameters for row in rows if row.demand_id == ask.id)
            fixed = reserve.with_shared(ask.fixed, ask.shared, held)
            wanted[ask.id] = Demand(
                missing, fixed, shared=tuple(name for name in ask.shared or () if name not in fixed)
            )
    count = sum(missing for ask, missing in unmet.items() if not ask.is_tailored) if unmet else max(no_wait, 1)
    wanted[None] = Demand(budget.places(experiment, min(count, MOST_SUGGESTIONS)), no_wait=not unmet)
    partial = [row for row in rows if row.given and is_free(row) and not reserve.is_fresh(row, experiment.revision)]
    orders = [order for demand_id, demand in wanted.items() for order in _orders(demand_id, demand, partial)]
    pending = [row for row in rows if row.revision is None or row.demand_id is not None]
    return _plan(tx, experiment, device, orders, pending, seen, refit=refit)


def _orders(demand_id: int | None, demand: Demand, partial: list[SuggestionRow]) -> Iterator[Order]:
    """The demand's first points complete the partial queued ones that suit it, which leave the list."""
    suited = [row for row in partial if reserve.matches(row.given or {}, demand.fixed)]
    # The others must share the first one's values, so they wait for the next round.
    suited = suited[: 1 if demand.shared else demand.count]
    for row in suited:
        partial.remove(row)
        yield Order(Demand(1, demand.fixed | (row.given or {})), demand_id, row.id)
    if not (suited and demand.shared):
        yield Order(replace(demand, count=demand.count - len(suited)), demand_id)


def plan_refill(tx: Transaction, name: str, device: str, size: int, seen: Seen, *, count_stale: bool) -> Plan | None:
    """Brings the reserve up to `size`."""
    experiment = experiments.find(tx, name)
    if experiment is None or experiment.model_revision < 0 or experiment.round_failures or experiment.exhausted:
        return None
    oldest = 0 if count_stale else experiment.model_revision
    pending = [
        row for row in reserve.ready(tx, experiment) if row.given or reserve.is_fresh(row, oldest) or row.demand_id
    ]
    missing = budget.places(experiment, size) - sum(map(is_free, pending))
    if missing <= (size // 2 if count_stale else 0):
        return None
    return _plan(tx, experiment, device, [Order(Demand(missing, no_wait=count_stale))], pending, seen, refit=False)


def _plan(
    tx: Transaction,
    experiment: ExperimentRow,
    device: str,
    orders: list[Order],
    pending: list[SuggestionRow],
    seen: Seen,
    *,
    refit: bool,
) -> Plan:
    sources = [replace(experiment), *experiments.relatives(tx, experiment)]
    snapshot = snapshots.without_trials(tx, experiment, device)
    most, pending_ids = experiment.definition.max_trials, frozenset(row.id for row in pending)
    completed = {order.partial_id for order in orders}
    pending = [row for row in pending if row.id not in completed]
    snapshot = replace(
        snapshot,
        history=History(pending=[row.parameters for row in pending]),
        spent=snapshot.spent + sum(row.expected_cost or 0.0 for row in pending),
        trials_left=most and most - experiment.asked - len(pending),
    )
    return Plan(
        name=experiment.name,
        experiment_id=experiment.id,
        outline=Outline(snapshot, experiment.revision, experiment.next_trial_id),
        sources=sources,
        changes=snapshots.changes(tx, sources, seen) if snapshots.are_few(sources, seen) else None,
        orders=orders,
        refit=refit,
        revision=experiment.revision if refit else experiment.model_revision,
        observations_seen=experiment.counts.get("completed", 0) if refit else experiment.model_observations,
        definition_version=experiment.definition_version,
        pending_ids=pending_ids,
    )


def publish_round(tx: Transaction, turn: Turn, plan: Plan, answer: Round, reserve_size: int) -> None:
    if not (experiment := _holder(tx, turn)):
        return
    experiment.round_failures, experiment.round_error = 0, None
    if plan.definition_version == experiment.definition_version:
        if plan.refit:
            _store_model(tx, experiment, plan, answer)
        add_to_reserve(tx, experiment, plan, answer, reserve_size, is_refill=False)
    unserved = _release(tx, experiment)
    ledger.signal(tx, experiment)
    # They would only find that they must wait for the next round, unless the budget no longer covers them.
    wanted = sum(demand.count for demand in unserved)
    if budget.places(experiment, wanted) == wanted:
        tx.passed_over = {demand.id for demand in unserved}


def publish_refill(tx: Transaction, plan: Plan, answer: Round, reserve_size: int) -> None:
    experiment = experiments.find(tx, plan.name, lock=True)
    if experiment and (experiment.id, experiment.definition_version) == (plan.experiment_id, plan.definition_version):
        add_to_reserve(tx, experiment, plan, answer, reserve_size, is_refill=True)
        ledger.signal(tx, experiment)


def _holder(tx: Transaction, turn: Turn) -> ExperimentRow | None:
    """The experiment, unless it has been deleted or another replica has taken over."""
    experiment = experiments.find(tx, turn.name, lock=True)
    return (
        experiment
        if experiment and (experiment.id, experiment.round_fence) == (turn.experiment_id, turn.fence)
        else None
    )


def _release(tx: Transaction, experiment: ExperimentRow) -> list[DemandRow]:
    """Returns the waiting asks that need another round."""
    experiment.round_fence += 1
    experiment.round_free_at = 0.0
    experiment.due_since = None
    waiting = reserve.waiting(tx, experiment)
    unserved = reserve.unmet(waiting, reserve.ready(tx, experiment)) if waiting and budget.places(experiment, 1) else {}
    if experiment.model_revision < experiment.revision or unserved:
        ledger.mark_due(tx, experiment)
    return list(unserved)


def _store_model(tx: Transaction, experiment: ExperimentRow, plan: Plan, answer: Round) -> None:
    summary = answer.model.model_dump() if answer.model else None
    experiments.store_model(tx, ModelRow(experiment.id, answer.state, summary, tx.now))
    experiment.model_revision = plan.revision
    experiment.model_observations = plan.observations_seen
    experiment.advice = answer.advice.model_dump() if answer.advice else None
    # A correction during the round may have mended the very result that made it look so.
    if answer.converged and not trials.any_corrected(tx, experiment, since=plan.sources[0]):
        experiment.converged = True
