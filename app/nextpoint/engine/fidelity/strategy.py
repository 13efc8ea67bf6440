"""The search of an experiment with a fidelity."""

import numpy as np

from nextpoint.engine import start
from nextpoint.engine.advice import advise, expected_gain
from nextpoint.engine.costs import Costs
from nextpoint.engine.fidelity.information import Information, peaks
from nextpoint.engine.fidelity.scale import Scale
from nextpoint.engine.fitting import Fit, fit_metric
from nextpoint.engine.hyperparameters import Prior
from nextpoint.engine.planner import PROMISING
from nextpoint.engine.scores import Bound, LogEI, Score, as_score
from nextpoint.engine.search import BRIEF, Effort, maximize
from nextpoint.engine.single import PRUDENCE
from nextpoint.engine.stopped import with_stopped
from nextpoint.engine.structured.covariance import Trend
from nextpoint.engine.structured.learning import Structure
from nextpoint.engine.structured.objective import StructuredFit
from nextpoint.engine.transfer.strategy import Borrowing
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.readings import Advice, FidelityEffect, ModelSummary
from nextpoint.spec.work import Snapshot

# The variance of the weights of the distance and its square: the part of the bias that is the same for every point.
BIAS = Prior(1.0, 1.5, 1e-4, 1e3)
# The starting design's distances from the target. Several are needed to see how bias and cost change.
DESIGN = (1.0, 0.75, 1.0, 0.5, 1.0, 0.75, 1.0, 1.0)
# The distances among which the search chooses.
LEVELS = np.linspace(0, 1, 7)
# How many rows stand in for the space when the greatest value is drawn, and when a fidelity is chosen.
CONTENDERS = 96
SCOUTING = Effort(candidates=256, starts=4, steps=8, hops=2)
# The leader is run at the target whenever the cheaper trials have cost this many times as much again.
CHECK_EVERY = 2.0


class MultiFidelity(Borrowing):
    """A GP over the parameters and the fidelity, with a trend for the bias, and noise that grows away from the target.

    Each suggestion has the most information about the optimum at the target for its cost, but for the checks.
    """

    acquisition_name = "information_per_cost"
    efforts = Effort(candidates=64, starts=4, steps=12, hops=3), Effort(candidates=32, starts=2, steps=6, hops=2)
    fits: dict[str, StructuredFit]  # type: ignore[assignment]
    believed: dict[str, StructuredFit]  # type: ignore[assignment]
    costs: Costs

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.metric, self.scale = self.definition.objectives[0].name, Scale(self.space)
        self.target = self.space.holding({self.scale.name: self.scale.target})
        self._taken_before = len(self.taken)

    def is_ready(self) -> bool:
        enough = len(self.results.get(self.metric, ())) >= start.LEAST_RESULTS
        return enough and (len(self.taken) >= len(DESIGN) or self._is_last_trial())

    def design(self, space: Space) -> Array:
        distance = 0.0 if self._is_last_trial() else DESIGN[len(self.taken) % len(DESIGN)]
        if self.scale.name not in space.fixed:
            space = space.holding({self.scale.name: self.scale.value(distance)})
        # The spare rows keep the fidelity where the first is ruled out.
        return np.vstack([super().design(space), space.sample(16, self.random())])

    def fit_one(self, metric: str, refit: bool) -> Fit:
        scale, results = self.scale, self.results[metric]
        bias = Trend(lambda x: scale.distance(x)[:, None] ** [1, 2])
        own = Structure(self.space, [(bias, BIAS)], scale.inputs, scale.distance)
        fit = self.fit_with(own, fit_metric, -scale.distance(results.x), refit)
        return with_stopped(fit, self.space, self.history.stopped, metric)

    def promising(self) -> Array:
        return self._leading(self.fits[self.metric], self.target)

    def _leading(self, fit: StructuredFit, target: Space) -> Array:
        """The tried points that the model expects most of at the target."""
        rows = target.legal(fit.gp.x)
        rows = np.unique(rows, axis=0) if len(rows) else target.sample(PROMISING, self.random())
        means = fit.gp.mean_at(rows)
        if self.failures:
            means = means + self.failures.penalty().values(rows)
        return rows[np.argsort(-means, kind="stable")[:PROMISING]]

    def _outlook(self, fit: StructuredFit, target: Space, rng: np.random.Generator) -> tuple[StructuredFit, Array]:
        """The model with the leader's target value taken as known, and the leader followed by its likeliest rivals.

        Doubt about the level of the whole target function is no reason to prefer one point. This sets it aside.
        """
        leading = self._leading(fit, target)
        anchored = fit.believing(leading[:1])
        gain = self.penalised(LogEI(anchored.gp, float(anchored.gp.y[-1])))
        found = maximize(gain, target, rng, around=self.tips(leading), effort=SCOUTING)
        order = np.argsort(-found.values - rng.gumbel(size=len(found.values)), kind="stable")
        return anchored, np.vstack([leading[:1], found.rows[:4], found.rows[order[:CONTENDERS]]])

    def acquisition(self) -> Score:
        return self._information(self.target, self.random())[0]

    def _information(self, target: Space, rng: np.random.Generator) -> tuple[Score, Array]:
        anchored, contenders = self._outlook(self.believed[self.metric], target, rng)
        return Information(anchored.gp, self.scale, anchored.noise, peaks(anchored.gp, contenders, rng)), contenders

    def propose(self, space: Space, rng: np.random.Generator, effort: Effort) -> Array:
        target = space.holding({self.scale.name: self.scale.target})
        information, contenders = self._information(target, rng)
        score = as_score(self.per_cost(self.penalised(information)))
        if self.scale.name in space.fixed:
            return maximize(
                score, space, rng, around=space.legal(contenders[:16]), tried=self.tried, effort=effort
            ).rows
        levels = list(dict.fromkeys(map(self.scale.value, LEVELS)))
        rows = np.vstack([self.scale.at(contenders, level) for level in levels])
        untried = np.array([key not in self.tried for key in self.space.keys(rows)])
        values = np.where(untried, score.values(rows), -np.inf).reshape(len(levels), -1)
        for index in np.argsort(-values.max(axis=1), kind="stable"):
            around = self.scale.at(contenders[np.argsort(-values[index], kind="stable")[:PROMISING]], levels[index])
            level = space.holding({self.scale.name: levels[index]})
            found = maximize(score, level, rng, around=around, tried=self.tried, effort=effort).rows
            if len(found):
                break
        if len(found) and self._check_is_due(contenders[:1], found[:1]):
            return np.vstack([self._surest(self.believed[self.metric], target, self.tried), found])
        return found

    def _is_last_trial(self) -> bool:
        left = self.snapshot.trials_left
        return left is not None and left - (len(self.taken) - self._taken_before) == 1

    def _check_is_due(self, leader: Array, cheap: Array) -> bool:
        """Whether to run the best point at the target: cheap results may mislead, and only one there can be `best`."""
        if self._is_last_trial():
            return True
        rows = self.space.encode(self.taken)
        at_target = self.scale.distance(rows) == 0
        costs = np.exp(self.costs.logs(np.vstack([leader, cheap, rows[~at_target]])))
        price, spare = costs[0], self.costs.left - costs[1] if self.costs.known else np.inf
        if spare < price:
            return bool(not at_target.any() or self.costs.left > price / 2)
        # A check just before the final one would be wasted.
        return bool(costs[2:].sum() >= CHECK_EVERY * price * (1 + at_target.sum()) and spare > 3 * price)

    def _surest(self, fit: StructuredFit, target: Space, excluded: set[bytes]) -> Array:
        score = self.penalised(Bound(fit.gp, -PRUDENCE))
        around = self._leading(fit, target)
        return maximize(score, target, self.random(), around=around, tried=excluded, effort=SCOUTING).rows

    def recommended(self) -> Array:
        failed = set(self.space.keys(self.scale.at_target(self.space.encode(self.history.failed))))
        return self._surest(self.fits[self.metric], self.target, failed)

    def advice(self) -> Advice | None:
        """Judged by what a trial at the target would gain."""
        fit, leading = self.fits[self.metric], self.promising()
        best = float(fit.gp.mean_at(leading[:1])[0])
        gain = self.penalised(LogEI(fit.gp, best))
        rows = maximize(gain, self.target, self.random(), around=leading, effort=BRIEF).rows
        if not len(rows):
            return None
        return advise(
            expected_gain(fit.belief(rows[:8]), best),
            spread=fit.warp.spread if np.ptp(fit.results.values) else 0.0,
            price=self.definition.evaluation_price,
            results=len(fit.results),
            parameters=len(self.space.free),
        )

    def summary(self, fit_seconds: float) -> ModelSummary:
        """Adds what each fidelity does to the leader's result and cost."""
        fit, leader = self.fits[self.metric], self.promising()[:1]
        levels = list(dict.fromkeys(map(self.scale.value, LEVELS)))
        rows = np.vstack([self.scale.at(leader, level) for level in levels])
        medians = fit.warp.values(fit.gp.mean_at(rows))
        noises = np.sqrt(fit.noise(rows)) / fit.warp.slope(medians)
        effects = [
            FidelityEffect(value=level, bias=median - medians[0], noise=noise, cost=self.costs.expected(row))
            for level, median, noise, row in zip(levels, medians, noises, rows[:, None], strict=True)
        ]
        summary = super().summary(fit_seconds)
        return summary.model_copy(update={"fidelities": effects})
