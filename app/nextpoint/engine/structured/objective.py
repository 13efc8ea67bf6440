"""An objective's fit, with a structured GP in place of the plain one."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np

from nextpoint.engine.belief import Belief
from nextpoint.engine.fitting import Fit, Results
from nextpoint.engine.structured.learning import NOISE, OUTPUTSCALE, Learnt, Structure, is_due, learn, thinned
from nextpoint.engine.structured.process import StructuredGP
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.work import State

# Cheap results may number thousands. The model holds this many, so that a round stays well under a second.
MOST_RESULTS = 600
# On the latent scale, a result with a greater variance than this says nothing.
GREATEST_NOISE = 1e12


@dataclass(frozen=True, slots=True)
class StructuredFit(Fit):
    gp: StructuredGP
    plain: Fit
    """A fit of the same results without the structure, which chose the warp."""
    learnt: Learnt
    told_noise: Array
    """The variance that told sems add to a new result, as a polynomial in the distance for its logarithm."""

    def noise(self, x: Array) -> Array:
        """The variance of a new result at each row."""
        return self.learnt.noise(x) + np.exp(np.polyval(self.told_noise, self.learnt.structure.distance(x)))

    def fresh_noise(self, mean: Array) -> Array:
        return np.full(len(mean), np.exp(self.learnt.logs[NOISE]) + np.exp(self.told_noise[-1]))

    def belief(self, x: Array) -> Belief:
        return Belief(self.warp, *self.gp.moments(x), self.noise(x))

    def state(self) -> State:
        return self.plain.state() | {"structure": self.learnt.state()}

    def described(self, space: Space) -> State:
        positive = np.exp(self.learnt.logs)
        lengthscales = {name: positive[-space.width :][axis.columns].tolist() for name, axis in space.axes.items()}
        return {
            "lengthscales": {name: each if len(each) > 1 else each[0] for name, each in lengthscales.items()},
            "outputscale": float(positive[OUTPUTSCALE]),
            "noise": self.fresh_noise(np.zeros(1)).item(),
            "warp_softness": self.warp.softness,
        }


def fit_objective(
    space: Space,
    results: Results,
    structure_for: Callable[[Fit], Structure],
    *,
    fit_plain: Callable[..., Fit],
    rank: Array | None = None,
    state: object,
    refit: bool,
) -> StructuredFit:
    """`fit_plain` is called as `fit_metric` is, and `structure_for` is given its fit.

    Results of a high `rank` are the last to be thinned out.
    """
    definition, count = space.definition, len(results)
    sign = definition.objectives[0].sign
    own = state.get("structure") if isinstance(state, dict) else None
    own = own if isinstance(own, dict) else {}
    results = results[thinned(sign * results.values, MOST_RESULTS, rank)]
    due = refit and is_due(own, count)
    plain = fit_plain(space, results, sign=sign, kernel=definition.model.kernel, state=state, refit=due)
    structure, y = replace(structure_for(plain), kernel=plain.gp.kernel), plain.warp.latent(results.values)
    with np.errstate(over="ignore"):
        told = np.minimum(np.nan_to_num(results.sem * plain.warp.slope(results.values)) ** 2, GREATEST_NOISE)
    learnt = learn(structure, results.x, y, told, count=count, state=own, refit=refit)
    shared = {each.name: getattr(plain, each.name) for each in fields(Fit)}
    return StructuredFit(
        **shared | {"gp": learnt.process(results.x, y, told)},
        plain=plain,
        learnt=learnt,
        told_noise=_log_line(structure.distance(results.x), told),
    )


def _log_line(distance: Array, variances: Array) -> Array:
    """The slope and intercept of the positive variances' logarithms."""
    known = variances > 0
    if not known.any():
        return np.array([-np.inf])
    distance, logs = distance[known], np.log(variances[known])
    offsets = distance - distance.mean()
    slope = offsets @ logs / (offsets @ offsets + 0.01)
    return np.array([slope, logs.mean() - slope * distance.mean()])
