"""One objective: log expected improvement on a warped GP."""

import numpy as np

from nextpoint.engine.advice import advise, expected_gain
from nextpoint.engine.planner import Planner
from nextpoint.engine.scores import Acquisition, Bound, LogEI, Score
from nextpoint.engine.search import BRIEF, maximize
from nextpoint.space.axes import Array
from nextpoint.spec.readings import Advice
from nextpoint.spec.work import Snapshot

# A recommendation gives up this many standard deviations of hope, so it stays near what was measured.
PRUDENCE = 1.0


class SingleObjective(Planner):
    """The base of every strategy that has a single objective."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.metric = self.definition.objectives[0].name
        self.best = 0.0
        """The latent value to improve on: the best posterior mean at a result or a running trial."""
        self.safe_best = 0.0
        """The same among safe rows. Against a best at the very edge of failure, only riskier rows could gain."""
        self._safe_chance = 0.0

    def fit(self, refit: bool) -> None:
        super().fit(refit)
        fit = self.fits[self.metric]
        fitted, inside = fit.gp.fitted()[: len(fit.results)], self.space.contains(fit.results.x)
        self.best = self.safe_best = float(fitted[inside].max() if inside.any() else fitted.min())
        if self.failures and inside.any():
            chances = self.failures.chance(fit.results.x)
            self._safe_chance = self.failures.pattern.safe_share * chances[inside].max()
            self.safe_best = float(fitted[inside & (chances >= self._safe_chance)].max())

    def believe(self, rows: Array) -> None:
        super().believe(rows)
        means = self.believed[self.metric].gp.y[-len(rows) :]
        safe = means[self.failures.chance(rows) >= self._safe_chance] if self.failures else means
        self.best, self.safe_best = float(means.max(initial=self.best)), float(safe.max(initial=self.safe_best))

    def acquisition(self) -> Score | Acquisition:
        return LogEI(self.believed[self.metric].gp, self.safe_best)

    def recommended(self) -> Array:
        score = Bound(self.fits[self.metric].gp, -PRUDENCE)
        failed = set(self.space.keys(self.space.encode(self.history.failed)))
        found = maximize(self.penalised(score), self.space, self.random(), around=self.promising(), tried=failed)
        # A result is known to run, so it pays no penalty.
        ran = self.results[self.metric].x
        ran = ran[self.space.contains(ran)]
        values = np.concatenate([score.values(ran) if len(ran) else [], found.values])
        return np.vstack([ran, found.rows])[np.argsort(-values, kind="stable")]

    def advice(self) -> Advice | None:
        fit = self.fits[self.metric]
        score = self.penalised(LogEI(fit.gp, self.best))
        measured = set() if self.definition.allow_repeats else set(self.space.keys(fit.results.x))
        rows = maximize(score, self.space, self.random(), around=self.promising(), tried=measured, effort=BRIEF).rows
        if not len(rows):
            return None
        return advise(
            expected_gain(fit.belief(rows[:8]), self.best),
            spread=fit.warp.spread if np.ptp(fit.gp.y[: len(fit.results)]) else 0.0,
            price=self.definition.evaluation_price,
            results=len(fit.results),
            parameters=len(self.space.free),
        )
