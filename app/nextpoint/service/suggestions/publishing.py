"""Putting the engine's suggestions into the reserve, which may have moved on while it worked."""

from dataclasses import dataclass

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
    demands: list[Demand]
    """One for each waiting ask with `fixed` values, then one for everybody else."""
    fixed_demand_ids: list[int]
    refit: bool
    revision: int
    observations_seen: int
    definition_version: int
    pending_ids: frozenset[int]
    """The suggestions that the snapshot holds as pending."""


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
    for demand_id, demanded, made in zip([*plan.fixed_demand_ids, None], plan.demands, answer.suggestions, strict=True):
        if demand_id is None or demand_id in waiting:
            beaten = crowded(definition, [each.parameters for each in made], rivals)
            new += [_row(experiment, plan, each, demand_id) for each, out in zip(made, beaten, strict=True) if not out]
        if len(made) < demanded.count and not is_refill:
            for demand in waiting.values():
                demand.short |= demand.id == demand_id if demand.fixed else demand_id is None
    if new and not definition.allow_repeats:
        tried = trials.tried_keys(tx, experiment, {row.point_key for row in new})
        new = [row for row in new if row.point_key not in tried]

    free = [row for row in new if row.demand_id is None]
    for demand, missing in reserve.unmet(list(waiting.values()), old).items():
        if not demand.fixed and demand.revision <= plan.revision:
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


def _trials_since(tx: Transaction, experiment: ExperimentRow, plan: Plan) -> list[Point]:
    if experiment.next_trial_id == plan.outline.next_trial_id:
        return []
    # A large import is compared by key alone.
    return trials.points(tx, experiment, first_id=plan.outline.next_trial_id, most=4 * limits.ASK_COUNT)


def _row(experiment: ExperimentRow, plan: Plan, suggestion: Suggestion, demand_id: int | None) -> SuggestionRow:
    predictions = suggestion.predictions
    return SuggestionRow(
        experiment_id=experiment.id,
        parameters=suggestion.parameters,
        point_key=point_key(suggestion.parameters),
        source=suggestion.source,
        fallback_reason=suggestion.fallback_reason,
        observations_seen=plan.observations_seen,
        predictions=predictions and {metric: each.model_dump() for metric, each in predictions.items()},
        forecast=suggestion.forecast,
        expected_cost=suggestion.expected_cost,
        revision=plan.revision,
        tailored=demand_id is not None,
        demand_id=demand_id,
    )
