"""Putting the engine's suggestions into the reserve, which may have moved on while it worked."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from nextpoint.compute.histories import Changes, Outline
from nextpoint.service.suggestions import reserve
from nextpoint.spec import limits
from nextpoint.spec.base import Point
from nextpoint.spec.points import point_key
from nextpoint.spec.work import Demand, Round, Suggestion
from nextpoint.store import trials
from nextpoint.store.database import Transaction
from nextpoint.store.reserve import Reserve
from nextpoint.store.tables import ExperimentRow, SuggestionRow


class Order(NamedTuple):
    """A demand on the engine, and whom it is for."""

    demand: Demand
    demand_id: int | None = None
    """A waiting ask with `fixed` or `shared` values. None stands for everybody else."""
    partial_id: int | None = None
    """The queued point that it completes."""


@dataclass(frozen=True)
class Plan:
    """A job for the engine, and what its answer must be checked against."""

    name: str
    experiment_id: int
    outline: Outline
    sources: list[ExperimentRow]
    """The experiment, then its relatives."""
    changes: list[Changes] | None
    """What the job's process lacks of their trials, unless that was too much to read under the lock."""
    orders: list[Order]
    refit: bool
    revision: int
    observations_seen: int
    definition_version: int
    pending_ids: frozenset[int]
    """The suggestions that the snapshot holds as pending, and the partial ones that the engine completes."""

    @property
    def demands(self) -> list[Demand]:
        return [order.demand for order in self.orders]


def add_to_reserve(
    tx: Transaction, experiment: ExperimentRow, plan: Plan, answer: Round, reserve_size: int, *, is_refill: bool
) -> None:
    """Adds the answer's suggestions, drops what they crowd or replace, and holds some for the waiting asks."""
    from nextpoint.space import crowded

    reserved, waiting = Reserve.of(tx, experiment), {}
    old = reserved.ready()
    for demand in reserved.demands():
        if demand.expires_at > tx.now:
            waiting[demand.id] = demand
        else:
            reserved.forget(demand)
    definition = experiment.definition
    unseen = [row for row in old if row.id not in plan.pending_ids]
    # Of two points that were chosen in ignorance of each other, the newer model's stays.
    replaceable = {row for row in unseen if row.revision is not None and row.demand_id is None}
    if is_refill:
        replaceable = {row for row in replaceable if not reserve.is_fresh(row, plan.revision)}
    rivals = _trials_since(tx, experiment, plan) + [row.parameters for row in unseen if row not in replaceable]

    new: list[SuggestionRow] = []
    completed: list[SuggestionRow] = []
    for (demanded, demand_id, partial_id), made in zip(plan.orders, answer.suggestions, strict=True):
        if partial_id is not None:
            for row in (row for row in old if row.id == partial_id and row.demand_id is None):
                _complete(row, plan, made[0] if made else None)
                row.demand_id = demand_id if made and demand_id in waiting else None
                completed.append(row)
            continue
        if demand_id is None or demand_id in waiting:
            beaten = crowded(definition, [each.parameters for each in made], rivals)
            new += [_row(experiment, plan, each, demand_id) for each, out in zip(made, beaten, strict=True) if not out]
        if len(made) < demanded.count and not is_refill:
            for demand in waiting.values():
                demand.short |= demand.id == demand_id if demand.is_tailored else demand_id is None
    if new and not definition.allow_repeats:
        tried = trials.tried_keys(tx, experiment, {row.point_key for row in new})
        new = [row for row in new if row.point_key not in tried]

    free = [row for row in completed + new if row.demand_id is None]
    for demand, missing in reserve.unmet(list(waiting.values()), old).items():
        if not demand.is_tailored and demand.revision <= plan.revision:
            for row in free[:missing]:
                row.demand_id = demand.id
            free = free[missing:]

    room = reserve_size - len(free)
    replaced = crowded(definition, [row.parameters for row in old], [row.parameters for row in new])
    for row, is_replaced in zip(old, replaced, strict=True):
        if row.revision is None or row.demand_id is not None:
            continue
        if row.tailored or (is_replaced and row in replaceable) or (room <= 0 and row.revision < plan.revision):
            reserved.delete(row)
        else:
            room -= 1
    reserved.add(new)


def _complete(row: SuggestionRow, plan: Plan, suggestion: Suggestion | None) -> None:
    """Where the engine has found no untried point, the values that the row was queued with stay."""
    row.given_revision = plan.revision
    if suggestion:
        for name, value in _chosen(plan, suggestion).items():
            setattr(row, name, value)


def _trials_since(tx: Transaction, experiment: ExperimentRow, plan: Plan) -> list[Point]:
    if experiment.next_trial_id == plan.outline.next_trial_id:
        return []
    # A large import is compared by key alone.
    return trials.points(tx, experiment, first_id=plan.outline.next_trial_id, most=4 * limits.ASK_COUNT)


def _row(experiment: ExperimentRow, plan: Plan, suggestion: Suggestion, demand_id: int | None) -> SuggestionRow:
    return SuggestionRow(
        experiment_id=experiment.id,
        source=suggestion.source,
        fallback_reason=suggestion.fallback_reason,
        revision=plan.revision,
        tailored=demand_id is not None,
        demand_id=demand_id,
        **_chosen(plan, suggestion),
    )


def _chosen(plan: Plan, suggestion: Suggestion) -> dict[str, Any]:
    predictions = suggestion.predictions
    return {
        "parameters": suggestion.parameters,
        "point_key": point_key(suggestion.parameters),
        "observations_seen": plan.observations_seen,
        "predictions": predictions and {metric: each.model_dump() for metric, each in predictions.items()},
        "forecast": suggestion.forecast,
        "rationale": suggestion.rationale,
        "expected_cost": suggestion.expected_cost,
    }
