"""What one objective and several have in common: the constraints' models, and which results count as attained."""

import math
from abc import abstractmethod
from dataclasses import replace

import numpy as np

from nextpoint.engine.goals.feasibility import LogWithin
from nextpoint.engine.goals.thinning import thinned
from nextpoint.engine.planner import PROMISING, Planner
from nextpoint.engine.scores import Score, Sum
from nextpoint.engine.search import BRIEF, Ranking, maximize
from nextpoint.space.axes import Array
from nextpoint.spec.goal_rules import allowed_ranges
from nextpoint.spec.readings import Advice, Recommendation
from nextpoint.spec.work import Snapshot

SURE = 0.95
"""A recommendation keeps to all the constraints with at least this probability."""
# The advice is to stop when no point has this chance of being the first feasible one.
HOPELESS = 1e-4
RESULTS_TO_JUDGE = 10, 3
"""A base, and a number for each parameter."""


class UnderConstraints(Planner):
    """Maximises the expected improvement times the chance of feasibility (Gardner et al. 2014).

    Until a feasible point is known it maximises that chance alone (Gelbart et al. 2014).
    """

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.history = replace(self.history, completed=thinned(self.definition, self.history.completed))
        self.objectives = [objective.name for objective in self.definition.objectives]
        self.ranges = allowed_ranges(self.definition)
        self.rows = np.empty((0, self.space.width))
        """The results that lie in the space."""
        self.feasible_rows = self.rows
        """Those of them that were feasible as told, and that the model does not put down to noise."""
        self.attained = np.empty((0, len(self.objectives)))
        """Latent posterior means at the feasible rows, then at the running trials that are expected to be feasible."""

    @abstractmethod
    def improvement(self) -> Score:
        """The log expected improvement on `attained`, which is not empty."""

    @abstractmethod
    def judge(self, leaders: Ranking) -> Advice:
        """The advice, given the best rows for the next trial. Some result is feasible, and there are enough."""

    def is_warped(self, metric: str) -> bool:
        """A metric with one bound is warped like an objective, so that a few wild violations do not swamp the rest."""
        return metric in self.objectives or not all(map(math.isfinite, self.ranges[metric]))

    def fit(self, refit: bool) -> None:
        super().fit(refit)
        completed = self.history.completed
        rows = self.space.encode([trial.parameters for trial in completed])
        inside = self.space.contains(rows)
        told = np.array([self.definition.is_feasible(trial.values) for trial in completed])
        self.rows, rows = rows[inside], rows[inside & told]
        if len(rows):
            self.feasible_rows = rows[self.chance(rows) >= 0.5 ** len(self.ranges)]
            self.attained = self.means(self.feasible_rows)
        elif not self.ranges:
            # An edit has left every result outside the space, so anything inside is an improvement.
            self.attained = np.array([[self.fits[name].gp.fitted().min() for name in self.objectives]])

    def believe(self, rows: Array) -> None:
        super().believe(rows)
        self.attain(self.means(rows[self.space.contains(rows) & (self.chance(rows) >= 0.5)]))

    def attain(self, means: Array) -> None:
        self.attained = np.vstack([self.attained, means])

    def means(self, rows: Array) -> Array:
        """`rows x objectives`, on the latent scale."""
        if not len(rows):
            return self.attained[:0]
        return np.column_stack([self.believed[name].gp.moments(rows)[0] for name in self.objectives])

    def feasibility(self, weight: float = 1.0) -> list[Score]:
        return [LogWithin(self.believed[metric], *bounds, weight) for metric, bounds in self.ranges.items()]

    def chance(self, rows: Array) -> Array:
        """The probability that each row keeps to every constraint."""
        return np.exp(sum((score.values(rows) for score in self.feasibility()), np.zeros(len(rows))))

    def acquisition(self) -> Score:
        return Sum(self.improvement(), *self.feasibility()) if len(self.attained) else Sum(*self.feasibility())

    def promising(self) -> Array:
        """Before a feasible result, those that come nearest."""
        if not self.ranges or not len(self.rows):
            return super().promising()
        return self.rows[np.argsort(-Sum(*self.feasibility()).values(self.rows), kind="stable")[:PROMISING]]

    def recommend(self) -> Recommendation | None:
        """Nothing is recommended on the model's word alone."""
        any_feasible = any(self.definition.is_feasible(trial.values) for trial in self.history.completed)
        return super().recommend() if any_feasible else None

    def advice(self) -> Advice | None:
        told = len(self.history.completed)
        needed = RESULTS_TO_JUDGE[0] + RESULTS_TO_JUDGE[1] * len(self.space.free)
        if told < needed:
            return Advice(
                stop=False, reason=f"too early to judge: {told} results of the {needed} that this space needs"
            )
        if not len(self.rows):
            return None
        measured = set() if self.definition.allow_repeats else set(self.space.keys(self.rows))
        score = self.penalised(self.acquisition())
        found = maximize(score, self.space, self.random(), around=self.promising(), tried=measured, effort=BRIEF)
        if not len(found.rows):
            return None
        leaders = Ranking(found.rows[:8], found.values[:8])
        return self.judge(leaders) if len(self.attained) else self._judge_infeasible(leaders.rows)

    def _judge_infeasible(self, rows: Array) -> Advice:
        chance = float(self.chance(rows).max())
        # A metric that has never moved gives the model no scale to measure the way to its bound by.
        informed = all(np.ptp(self.results[metric].values) for metric in self.ranges)
        if chance < HOPELESS and informed:
            reason = f"no result is feasible, and no point has a {HOPELESS:.2%} chance: loosen the constraints"
            return Advice(stop=True, reason=f"{reason} or widen the space")
        return Advice(stop=False, reason=f"no result is feasible yet; the next trial has a {chance:.0%} chance")
