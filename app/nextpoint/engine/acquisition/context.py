"""What acquisitions are built from: the models, given every trial that has no result, and what there is to beat."""

import math
from functools import cached_property

import moocore
import numpy as np
from botorch.acquisition import AcquisitionFunction

from nextpoint.engine.acquisition.boxes import Boxes
from nextpoint.engine.acquisition.weights import FAR, BelowEvenOdds, LogProduct, is_broken, log_feasibility
from nextpoint.engine.models.fitted import Models
from nextpoint.engine.models.folding import folded
from nextpoint.engine.models.outcome import Outcome, seeded
from nextpoint.engine.models.posteriors import moments
from nextpoint.engine.models.results import least
from nextpoint.engine.optim.search import evaluate
from nextpoint.space.axes import Array
from nextpoint.spec.fronts import reference_point
from nextpoint.spec.goal_rules import allowed_ranges
from nextpoint.spec.points import is_inside

# The incumbents are sought among this many of the best results as told, and as many of the newest.
BASELINE = 128
# The search looks near this many of the best rows, or at most this many points of a front.
PROMISING, FRONT_ROWS = 5, 64
# A small front is taken to extend at least this share of the way from the best result to the median.
LEAST_EXTENT = 1.0
# How many random rows show where the front may go on beyond its known ends.
SURVEYED = 256
VOLUME_SAMPLES = 4_096
# The search takes stopped trials for worse than predictions may, so that it has a slope away from them.
STOPPED_DEPTH = 3.0


class Context:
    """Improvement is measured from posterior means, so that a lucky reading does not set the bar."""

    def __init__(self, models: Models) -> None:
        self.models, self.definition, history = models, models.definition, models.history
        self.taken = history.points()
        """Every point tried, running, or suggested in this round."""
        self.budget_left = self.definition.max_cost - models.snapshot.spent if self.definition.max_cost else math.inf
        self.ranges = allowed_ranges(self.definition)
        # A trial that failed or was stopped would do so again, so trying there would teach nothing.
        ended = np.vstack([models.space.encode(history.failed), models.stopped_rows])
        self.outcomes = {
            metric: outcome.given_mean(ended) for metric, outcome in models.censored(STOPPED_DEPTH).items()
        }

        told = np.array([self._may_count(index) for index in range(len(models.rows))], dtype=bool)
        self.indices = self._baseline(told)
        """Of the completed trials that `rows`, `means`, `inside` and `feasible` describe."""
        self.rows = models.at_target(models.rows[self.indices])
        self.means, self.inside = self.means_at(self.rows), models.target.contains(self.rows)
        # A mixture as a laboratory wrote it down may miss its sum by rounding.
        for index in np.flatnonzero(~self.inside) if models.space.polytope else ():
            self.inside[index] = is_inside(self.definition, history.completed[self.indices[index]].parameters)
        self.feasible = told[self.indices] & (self.chance(self.rows, lenient=True) >= 0.5 ** len(self.ranges))
        """Feasible as told, and not by luck."""
        counted, self._safe_chance = self.inside & self.feasible, 0.0
        if models.failures and counted.any():
            # Against a best at the very edge of failure, only riskier rows could gain.
            chances = models.failures.chance(self.rows)
            self._safe_chance = models.failures.pattern.safe_share * chances[counted].max()
            counted &= chances >= self._safe_chance
        self.attained = self.means[counted]
        """`rows x objectives`: latent means at the results and running trials that count. Empty if none is feasible."""
        if self.feasible.any() and not counted.any():
            # An edit has left every such result outside the space, so anything inside is an improvement.
            self.attained = self.means.min(axis=0, keepdims=True)

    def _may_count(self, index: int) -> bool:
        """The models alone decide of an unmeasured constraint, and of one that only a cheaper fidelity has broken."""
        trial = self.models.history.completed[index]
        return (
            not self.ranges
            or False not in (each.verdict(trial.values, trial.censored) for each in self.definition.outcome_constraints)
            or not self.definition.at_target(trial.parameters)
        )

    def _baseline(self, told: np.ndarray) -> np.ndarray:
        completed, objectives = self.models.history.completed, self.definition.objectives
        if len(completed) <= 2 * BASELINE:
            return np.arange(len(completed))
        losses = np.array(
            [[each.loss(trial.values.get(each.name, np.nan)) for each in objectives] for trial in completed]
        )
        counts = told & (np.abs(self.models.rows - 0.5) <= 0.5).all(axis=1) & ~np.isnan(losses).any(axis=1)
        ranks = np.full(len(losses), np.inf)
        ranks[counts] = moocore.pareto_rank(losses[counts]) if objectives[1:] and counts.any() else losses[counts, 0]
        most = max(BASELINE, 2 * int((ranks == 0).sum()) * (len(objectives) > 1))
        return np.union1d(least(ranks, most), np.arange(len(losses))[-BASELINE:])

    def random(self) -> np.random.Generator:
        """Seeds torch too. It depends on the number of points taken, and not on how the rounds divided them."""
        return seeded(self.definition.seed or 0, len(self.taken))

    @property
    def objectives(self) -> list[Outcome]:
        pairs = ((self.outcomes[each.name], each.target) for each in self.definition.objectives)
        return [outcome if target is None else folded(outcome, target) for outcome, target in pairs]

    def means_at(self, rows: Array) -> Array:
        """`rows x objectives`, on the latent scale."""
        return np.column_stack([moments(outcome.model, rows)[0] for outcome in self.objectives])

    def feasibility(self, *, lenient: bool) -> list[AcquisitionFunction]:
        """If `lenient`, a constraint that no result has broken counts only where the model expects it to break."""
        groups: dict[bool, list[tuple[Outcome, tuple[float, float]]]] = {}
        for metric, bounds in self.ranges.items():
            if outcome := self.outcomes.get(metric):
                groups.setdefault(lenient and not is_broken(outcome.results, bounds), []).append((outcome, bounds))
        return [
            BelowEvenOdds(log_feasibility(each)) if soft else log_feasibility(each) for soft, each in groups.items()
        ]

    def chance(self, rows: Array, *, lenient: bool = False) -> Array:
        """The probability that each row keeps to every outcome constraint."""
        factors = self.feasibility(lenient=lenient)
        return np.exp(evaluate(LogProduct(factors), rows)) if factors else np.ones(len(rows))

    def add_pending(self, rows: Array) -> None:
        """Takes account of rows whose results are still to come."""
        self.outcomes = {metric: outcome.given_mean(rows) for metric, outcome in self.outcomes.items()}
        counted = self.models.space.contains(rows) & (self.chance(self.models.at_target(rows)) >= 0.5)
        if self.models.failures:
            counted &= self.models.failures.chance(rows) >= self._safe_chance
        means = self.means_at(self.models.at_target(rows[counted]))
        self.attained = np.vstack([self.attained, means])
        if "boxes" in vars(self):
            self.boxes = self.boxes.without(means, self.random())

    def promising(self) -> Array:
        """Rows near which the search should look. Before a feasible result, those that come nearest."""
        rows, means = self.rows[self.feasible], self.means[self.feasible]
        if not len(rows):
            return self.rows[least(-evaluate(LogProduct(self.feasibility(lenient=False)), self.rows), PROMISING)]
        if means.shape[1] > 1:
            return self.random().permutation(rows[moocore.is_nondominated(means, maximise=True)])[:FRONT_ROWS]
        # The optimum is often on the boundary between the best feasible result and the best of all.
        beyond = least(-self.means[:, 0], 1)
        return np.vstack([rows[least(-means[:, 0], PROMISING)], self.rows[beyond[~self.feasible[beyond]]]])

    def drawn_from_front(self) -> Array:
        """A feasible result's row, drawn in proportion to the volume that it alone dominates.

        Among many objectives nearly every result is on the front, and most add next to nothing. The volumes are
        estimated from random points, since the exact ones cost exponentially in the objectives.
        """
        gaps, rng = self.gaps(self.means[self.feasible]), self.random()
        low, high = gaps.min(axis=0), self.gaps(self.reference[None])[0]
        drawn = low + (high - low) * rng.random((VOLUME_SAMPLES, len(low)))
        dominates = (gaps[:, None] <= drawn).all(axis=2)
        alone = dominates[:, dominates.sum(axis=0) == 1].sum(axis=1) + 0.1 * moocore.is_nondominated(gaps)
        return self.rows[self.feasible][rng.choice(len(gaps), p=alone / alone.sum())]

    def gaps(self, latent: Array) -> Array:
        """Latent rows in the units in which volume is measured. Less is better."""
        pairs = zip(self.objectives, latent.T, strict=True)
        return np.column_stack([each.warp.gaps(each.warp.values(column)) for each, column in pairs])

    @cached_property
    def reference(self) -> Array:
        """Of the hypervolume, on the latent scale. It lies beyond both the known front and the predicted one.

        Beyond the known front alone, it would give no credit for a result far along, and the search would creep.
        """
        warps = [each.warp for each in self.objectives]
        objectives = self.definition.objectives
        limits = [math.nan if each.threshold is None else -each.sign * each.loss(each.threshold) for each in objectives]
        thresholds = np.array([warp.gaps(np.array(limit)) for warp, limit in zip(warps, limits, strict=True)])
        fronts = self.attained, np.vstack([self.attained, self._hopes()])
        gaps = np.max([reference_point(self.gaps(each), thresholds, LEAST_EXTENT) for each in fronts], axis=0)
        values = [warp.best - warp.sign * warp.spread * gap for warp, gap in zip(warps, gaps, strict=True)]
        return np.clip([warp.latent(np.array(value)) for warp, value in zip(warps, values, strict=True)], -FAR, FAR)

    def _hopes(self) -> Array:
        """What random rows that may be feasible could give, at one standard deviation above the mean."""
        rows = self.models.target.sample(SURVEYED, self.random())
        rows = rows[self.chance(rows, lenient=True) >= 0.1]
        pairs = (moments(outcome.model, rows) for outcome in self.objectives)
        return np.column_stack([mean + np.sqrt(variance) for mean, variance in pairs])

    def undominated(self, front: Array) -> Boxes:
        """Where a result would add hypervolume to these latent rows."""
        whole = Boxes.above(self.reference, np.maximum(self.attained.max(axis=0), self.reference) + 0.1)
        return whole.without(moocore.filter_dominated(front, maximise=True), self.random()) if len(front) else whole

    @cached_property
    def boxes(self) -> Boxes:
        return self.undominated(self.attained)
