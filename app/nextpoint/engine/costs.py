"""Learning what trials cost, and what is left of the budget."""

import math

import numpy as np

from nextpoint.engine.fidelity.scale import Scale
from nextpoint.engine.hyperparameters import Prior
from nextpoint.engine.structured.covariance import Trend
from nextpoint.engine.structured.learning import Structure, learn, thinned
from nextpoint.engine.structured.process import differenced
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.work import Snapshot, State

MOST_RESULTS = 200
SLOPES = Prior(0.5, 2.0, 1e-6, 1e3)
# Costs whose logarithms vary less than this are not stretched to look as if they did.
LEAST_SPREAD = 0.3
# How sharply a trial that would overrun the budget is avoided: one that costs twice what is left loses a factor of 16.
OVERRUN = 4.0
# Keeps a cost and its sums inside a float.
LOG_LIMIT = 600.0


class Costs:
    """A GP on the logarithm of a completed trial's cost, with a linear trend.

    Until results say otherwise, cost is taken to be in proportion to the fidelity.
    """

    def __init__(self, snapshot: Snapshot, space: Space, *, state: State, refit: bool) -> None:
        self._space, self._budget = space, snapshot.definition.max_cost
        self._scale = Scale(space) if snapshot.definition.fidelity else None
        self.left = self._budget - snapshot.spent if self._budget else math.inf
        """Of the budget, after running trials and this round's suggestions."""
        priced = [trial for trial in snapshot.history.completed if trial.cost is not None]
        costs = np.array([trial.cost for trial in priced], dtype=float)
        self.known = bool((costs > 0).any())
        if not self.known:
            return
        x = space.encode([trial.parameters for trial in priced])
        # A trial that was free, as one from a cache is, counts as the cheapest that was not.
        logs = np.log(np.maximum(costs, costs[costs > 0].min()))
        kept = thinned(logs, MOST_RESULTS)
        x, logs = x[kept], logs[kept] - self._usual(x[kept])
        self._centre, self._spread = float(logs.mean()), max(float(logs.std()), LEAST_SPREAD)
        y = (logs - self._centre) / self._spread
        inputs = self._scale.inputs if self._scale else np.asarray
        trend = Trend(lambda rows: inputs(rows) - 0.5)
        structure = Structure(space, [(trend, SLOPES)], inputs)
        self._learnt = learn(structure, x, y, np.zeros(len(y)), count=len(priced), state=state, refit=refit)
        self._gp = self._learnt.process(x, y)

    def _usual(self, x: Array) -> Array:
        return -self._scale.nats * self._scale.distance(x) if self._scale else np.zeros(len(x))

    def logs(self, x: Array) -> Array:
        """The logarithm of the median cost at each row. Its unit is arbitrary unless costs are `known`."""
        learnt = self._centre + self._spread * self._gp.mean_at(x) if self.known else 0.0
        return np.clip(self._usual(x) + learnt, -LOG_LIMIT, LOG_LIMIT)

    def expected(self, row: Array) -> float | None:
        """The mean cost at one row."""
        if not self.known:
            return None
        scatter = self._spread**2 * self._learnt.noise(row)
        return math.exp((self.logs(row) + np.minimum(scatter / 2, 2)).item())

    def charge(self, row: Array) -> float | None:
        """Takes the row's expected cost out of what is left, and returns it."""
        expected = self.expected(row)
        self.left -= expected or 0.0
        return expected

    def state(self) -> State:
        return self._learnt.state() if self.known else {}

    differentiable = True

    def values(self, x: Array) -> Array:
        """As a score: added to an acquisition that is a logarithm, it gives that acquisition for each unit of cost.

        With no fidelity, cost counts less as the budget goes, so that a dear optimum is reached (Lee et al. 2020).
        """
        logs = self.logs(x)
        if not (self._budget and self.known):
            return -logs
        left = max(self.left, 1e-9 * self._budget)
        weight = 1.0 if self._scale else left / self._budget
        return -weight * logs - OVERRUN * np.maximum(logs - math.log(left), 0)

    def values_and_gradients(self, x: Array) -> tuple[Array, Array]:
        return differenced(self.values, x, self._space.ordered)
