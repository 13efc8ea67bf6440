"""One objective under outcome constraints."""

import numpy as np

from nextpoint.engine.advice import advise, expected_gain
from nextpoint.engine.goals.base import SURE, UnderConstraints
from nextpoint.engine.planner import PROMISING
from nextpoint.engine.scores import Bound, LogEI, Score, Sum
from nextpoint.engine.search import Ranking, maximize
from nextpoint.engine.single import PRUDENCE
from nextpoint.space.axes import Array
from nextpoint.spec.readings import Advice

# The log chance of feasibility is a barrier in the search for a recommendation. At this weight it stops it near SURE.
BARRIER = 5.0


class OneObjective(UnderConstraints):
    acquisition_name = "constrained_log_ei"

    def improvement(self) -> Score:
        return LogEI(self.believed[self.objectives[0]].gp, float(self.attained.max()))

    def promising(self) -> Array:
        """The best feasible results, and the best of all: the optimum is often on the boundary between them."""
        order = np.argsort(-self.attained[: len(self.feasible_rows), 0], kind="stable")
        if not len(order):
            return super().promising()
        gp = self.fits[self.objectives[0]].gp
        return np.vstack([self.feasible_rows[order[:PROMISING]], gp.x[[gp.fitted().argmax()]]])

    def recommended(self) -> Array:
        merit = self.penalised(Bound(self.fits[self.objectives[0]].gp, -PRUDENCE))
        failed = set(self.space.keys(self.space.encode(self.history.failed)))
        search = Sum(merit, *self.feasibility(BARRIER))
        found = maximize(search, self.space, self.random(), around=self.promising(), tried=failed).rows
        rows = np.vstack([self.feasible_rows, found])
        if not len(rows):
            return rows
        rows = rows[np.argsort(-Sum(merit).values(rows), kind="stable")]
        return rows[self.chance(rows) >= SURE]

    def judge(self, leaders: Ranking) -> Advice:
        fit, best = self.fits[self.objectives[0]], float(self.attained.max())
        gains = [expected_gain(fit.belief(row), best) for row in leaders.rows[:, None]]
        return advise(
            float((gains * self.chance(leaders.rows)).max()),
            spread=fit.warp.spread if np.ptp(fit.results.values) else 0.0,
            price=self.definition.evaluation_price,
            results=len(fit.results),
            parameters=len(self.space.free),
        )
