"""The default for one objective. docs/method.md gives the reasons, and docs/benchmarks/race.md the ablations."""

import numpy as np

from nextpoint.engine import start
from nextpoint.engine.fitting import Fit
from nextpoint.engine.kernels import squared_distances
from nextpoint.engine.scores import NoisyLogEI, Score
from nextpoint.engine.search import Box, Effort
from nextpoint.engine.shape import fit_shaped
from nextpoint.engine.single import SingleObjective
from nextpoint.engine.stopped import with_stopped
from nextpoint.space import Space
from nextpoint.space.axes import Array

# The starting design keeps to this share of each range, and one that goes on for long widens to all of it.
START_SHARE = 0.6
FULL_WIDTH_FROM = 16
# From this many points on, every second suggestion stays near the best result.
LOCAL_FROM = 10
LEAST_RADIUS = 1e-3
LONELY_CANDIDATES = 64


class Auto(SingleObjective):
    def is_ready(self) -> bool:
        """Where most trials fail, a single result is enough to start steering by."""
        return super().is_ready() or (bool(self.results) and len(self.history.failed) >= start.DESIGN_SIZE - 1)

    def design(self, space: Space) -> Array:
        """While every trial fails it gives no rows, since the points that fill the space reach its edges sooner."""
        if self.history.failed and not self.results:
            return np.empty((0, space.width))
        rows = super().design(space)
        share = np.interp(len(self.taken), [start.DESIGN_SIZE, FULL_WIDTH_FROM], [START_SHARE, 1])
        return np.vstack([space.legal(np.where(space.ordered, 0.5 + share * (rows - 0.5), rows)), rows])

    def fit_one(self, metric: str, refit: bool) -> Fit:
        fit = fit_shaped(
            self.space,
            self.results[metric],
            sign=self.definition.objectives[0].sign,
            kernel=self.definition.model.kernel,
            state=self.stored("fits").get(metric),
            refit=refit,
        )
        return with_stopped(fit, self.space, self.history.stopped, metric)

    def acquisition(self) -> Score:
        fit = self.believed[self.metric]
        return NoisyLogEI(fit.gp, self.safe_best, float(fit.fresh_noise(np.array([self.best]))[0]))

    def propose(self, space: Space, rng: np.random.Generator, effort: Effort) -> Array:
        """While all results are equal they point nowhere, so it takes the loneliest rows that are likely to run."""
        if np.ptp(self.fits[self.metric].gp.y):
            return super().propose(space, rng, effort)
        if not len(rows := space.sample(LONELY_CANDIDATES, rng)):
            return rows
        room = np.log(squared_distances(rows, space.encode(self.taken)).min(axis=1) + 1e-300)
        return rows[np.argsort(-room - (self.failures.penalty().values(rows) if self.failures else 0), kind="stable")]

    def search_box(self, space: Space) -> Box | None:
        """A cube around the best result that reaches its nearest few, so it shrinks as they gather."""
        if len(self.taken) < LOCAL_FROM or len(self.taken) % 2 or not space.ordered.any():
            return None
        x, centre = self.fits[self.metric].results.x, self.promising()[0]
        distances = np.sort(np.sqrt(((x - centre)[:, space.ordered] ** 2).mean(axis=1)))
        radius = max(distances[min(len(space.free), len(x) // 3)], LEAST_RADIUS)
        centre = np.clip(centre, 0, 1)
        return Box(centre - radius, centre + radius)
