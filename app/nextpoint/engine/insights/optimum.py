"""The belief over the optimum: the best points of functions drawn from the posterior."""

import numpy as np
from scipy.special import entr

from nextpoint.engine import penalties
from nextpoint.engine.insights.reading import fitted_planner, target_space
from nextpoint.engine.planner import LEVEL, Planner
from nextpoint.engine.scores import LogProbability, Score
from nextpoint.engine.toolbox.representers import draws, representers
from nextpoint.errors import Conflict
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.definition import OutcomeConstraint
from nextpoint.spec.readings import Optimum, OptimumSample, OptimumValue
from nextpoint.spec.work import Snapshot

REPRESENTERS = 600
CELLS = 10


def optimum(snapshot: Snapshot, samples: int) -> Optimum:
    definition = snapshot.definition
    if len(definition.objectives) > 1:
        raise Conflict("Several objectives have a Pareto front and no one optimum. See GET /best.")
    planner, metric = fitted_planner(penalties.as_failures(snapshot) or snapshot), definition.objectives[0].name
    space, rng, fit = target_space(planner), planner.random(), planner.fits[metric]
    rows = _candidates(planner, space, rng)
    drawn = {name: draws(each.gp, rows, samples, rng) for name, each in planner.fits.items()}
    allowed = np.ones((samples, len(rows)), dtype=bool)
    if planner.failures:
        allowed &= planner.failures.chance(rows) >= min(0.5, planner.failures.chance(rows).max())
    for rule in definition.outcome_constraints:
        values = planner.fits[rule.metric].warp.values(drawn[rule.metric])
        allowed &= values <= rule.bound if rule.op == "<=" else values >= rule.bound
    if not allowed.any():
        raise Conflict("The model sees no point that meets the outcome constraints, so there is no optimum to locate.")
    latent = np.where(allowed, drawn[metric], -np.inf)[allowed.any(axis=1)]
    winners, values = rows[latent.argmax(axis=1)], fit.warp.values(latent.max(axis=1))
    cells = np.minimum(np.floor(winners * CELLS), CELLS - 1)
    lower, upper = np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return Optimum(
        objective=metric,
        samples=[
            OptimumSample(parameters=point, value=value)
            for point, value in zip(space.decode(winners), values.tolist(), strict=True)
        ],
        value=OptimumValue(mean=values.mean(), lower=lower, upper=upper),
        entropy=_entropy(cells),
        entropy_by_parameter={name: _entropy(cells[:, axis.columns]) for name, axis in space.axes.items()},
    )


def _candidates(planner: Planner, space: Space, rng: np.random.Generator) -> Array:
    gp = planner.fits[planner.definition.objectives[0].name].gp
    chances = [_chance(planner, rule) for rule in planner.definition.outcome_constraints]
    chances += [planner.failures.penalty()] if planner.failures else []
    around = np.vstack([space.legal(planner.promising()), space.sample(1, rng)])
    means = gp.moments(around)[0]
    likely = sum((chance.values(around) for chance in chances), np.zeros(len(around))) > np.log(0.5)
    best = means[likely].max() if likely.any() else means.min()
    return representers(gp, float(best), space, rng, around=around, count=REPRESENTERS, weights=tuple(chances))


class _Below(LogProbability):
    """The log probability of falling short of the threshold."""

    def of_moments(self, mean: Array, std: Array) -> tuple[Array, Array, Array]:
        value, by_mean, by_std = super().of_moments(2 * self.threshold - mean, std)
        return value, -by_mean, by_std


def _chance(planner: Planner, rule: OutcomeConstraint) -> Score:
    fit = planner.fits[rule.metric]
    kind = LogProbability if (rule.op == ">=") == (fit.warp.sign > 0) else _Below
    return kind(fit.gp, float(fit.warp.latent(np.array(rule.bound))))


def _entropy(cells: Array) -> float:
    return float(entr(np.unique(cells, axis=0, return_counts=True)[1] / len(cells)).sum())
