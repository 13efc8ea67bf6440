"""The belief over the optimum: the best points of functions drawn from the posterior."""

import numpy as np
from scipy.special import entr

from nextpoint.engine.acquisition.building import contenders
from nextpoint.engine.acquisition.context import Context
from nextpoint.engine.analysis.predictions import LEVEL, readable_models
from nextpoint.engine.models.posteriors import draws
from nextpoint.errors import Conflict
from nextpoint.space.axes import Array
from nextpoint.spec.readings import Optimum, OptimumSample, OptimumValue
from nextpoint.spec.work import Snapshot

REPRESENTERS = 600
CELLS = 10


def optimum(snapshot: Snapshot, samples: int) -> Optimum:
    definition = snapshot.definition
    if len(definition.objectives) > 1:
        raise Conflict("Several objectives have a Pareto front and no one optimum. See GET /best.")
    models, metric = readable_models(snapshot, for_search=True), definition.objectives[0].name
    context, space, outcomes = Context(models), models.target, models.outcomes
    rng = context.random()
    rows = contenders(context, space, rng, REPRESENTERS)
    drawn = {name: draws(each.model, rows, samples, rng) for name, each in outcomes.items()}
    allowed = np.ones((samples, len(rows)), dtype=bool)
    if models.failures:
        allowed &= models.failures.chance(rows) >= min(0.5, models.failures.chance(rows).max())
    for rule in definition.outcome_constraints:
        values = outcomes[rule.metric].warp.values(drawn[rule.metric])
        allowed &= values <= rule.bound if rule.op == "<=" else values >= rule.bound
    if not allowed.any():
        raise Conflict("The model sees no point that meets the outcome constraints, so there is no optimum to locate.")
    values, objective = outcomes[metric].warp.values(drawn[metric])[allowed.any(axis=1)], definition.objectives[0]
    best = np.where(allowed[allowed.any(axis=1)], objective.loss(values), np.inf).argmin(axis=1)
    winners, values = rows[best], np.clip(values[np.arange(len(best)), best], *objective.possible)
    cells = np.minimum(np.floor(winners * CELLS), CELLS - 1)
    lower, upper = np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return Optimum(
        objective=metric,
        samples=[
            OptimumSample(parameters=point, value=value)
            for point, value in zip(space.decode(winners), values.tolist(), strict=True)
        ],
        value=OptimumValue(mean=np.clip(values.mean(), *objective.possible), lower=lower, upper=upper),
        entropy=_entropy(cells),
        entropy_by_parameter={name: _entropy(cells[:, axis.columns]) for name, axis in space.axes.items()},
    )


def _entropy(cells: Array) -> float:
    return float(entr(np.unique(cells, axis=0, return_counts=True)[1] / len(cells)).sum())
