"""The point that the models would bet on."""

import numpy as np

from nextpoint.engine.acquisition.building import cautious_value, weighted
from nextpoint.engine.acquisition.context import Context
from nextpoint.engine.acquisition.hypervolume import LogEHVI, LogHypervolumeImprovement
from nextpoint.engine.acquisition.weights import LogProduct
from nextpoint.engine.analysis.predictions import LEVEL, predictions, search_models
from nextpoint.engine.optim.search import evaluate, maximize, ranked
from nextpoint.space.axes import Array
from nextpoint.spec.base import Point
from nextpoint.spec.points import is_inside
from nextpoint.spec.readings import Recommendation
from nextpoint.spec.work import Snapshot

SURE = 0.95
"""A recommendation keeps to all the outcome constraints with at least this probability."""
# The log chance of feasibility is a barrier in the search. At this power it stops it near SURE.
BARRIER = 5.0


def recommendation(snapshot: Snapshot, fixed: Point) -> Recommendation | None:
    """None before the first feasible result: nothing is recommended on the models' word alone.

    With `fixed` values it may be untried even with several objectives, since few results or none may have them.
    """
    definition, models = snapshot.definition, search_models(snapshot)
    models.target = models.target.holding(fixed)
    if not any(definition.is_feasible(trial.values) for trial in models.history.completed):
        return None
    # The search may leave a constraint out for want of results, but nothing is sure to keep to it then.
    if models.definition.outcome_constraints != definition.outcome_constraints:
        return None
    if any(name not in models.results for name in models.objectives):
        return None
    context = Context(models)
    rows = _compromises(context) if models.objectives[1:] and not fixed else _best_rows(context)
    for point in models.target.decode(rows[context.chance(rows) >= SURE][:64]):
        if is_inside(definition, point):
            return Recommendation(parameters=point, predictions=predictions(models, [point], LEVEL)[0])
    return None


def _best_rows(context: Context) -> Array:
    """Tried or not, the best first."""
    models, merit = context.models, cautious_value(context)
    if models.objectives[1:]:
        merit = LogHypervolumeImprovement(context.objectives, context.undominated(context.attained[:0]), kappa=-1.0)
    likely_to_run = weighted(context, merit, ["success"])
    barriers = context.feasibility(lenient=False)
    search = LogProduct([likely_to_run, *barriers], [1, *[BARRIER] * len(barriers)])
    failed = set(models.space.keys(models.at_target(models.space.encode(models.history.failed))))
    found = maximize(search, models.target, context.random(), around=context.promising(), tried=failed).rows
    # A result is known to run, so it pays no penalty.
    ran = context.rows[context.inside & context.feasible]
    values = np.concatenate([evaluate(merit, ran), evaluate(likely_to_run, found)])
    return ranked(np.vstack([ran, found]), values).rows


def _compromises(context: Context) -> Array:
    """Results, by the hypervolume that each has alone."""
    rows = context.rows[context.inside & context.feasible]
    if not len(rows):
        return rows
    alone = LogEHVI(context.objectives, context.undominated(context.attained[:0]))
    return ranked(rows, evaluate(alone, rows)).rows
