"""Several objectives: expected hypervolume improvement on the front of the posterior means."""

import math

import moocore
import numpy as np

from nextpoint.engine.auto import LOCAL_FROM
from nextpoint.engine.goals.base import SURE, UnderConstraints
from nextpoint.engine.goals.feasibility import FAR
from nextpoint.engine.goals.hypervolume import LogEHVI
from nextpoint.engine.goals.region import Region
from nextpoint.engine.scores import Score
from nextpoint.engine.search import Box, Ranking
from nextpoint.engine.warp import Warp
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.fronts import hypervolume, reference_point
from nextpoint.spec.readings import Advice

# The advice is to stop when the next trial is expected to add less than this share of the hypervolume.
LITTLE = 1e-4
# The search looks near at most this many points of the front.
FRONT_ROWS = 64
# A small front is taken to extend at least this share of the way from the best result to the median.
LEAST_EXTENT = 1.0
# An objective is warped only once a result lies this many times as far from the best as the median does.
WILD = 100
# With this many objectives any uncertain corner promises volume, so the search mostly keeps near the front.
MANY, RADIUS = 4, 0.15


class SeveralObjectives(UnderConstraints):
    acquisition_name = "log_ehvi"
    region: Region | None = None
    """Where a result would add hypervolume. Made when first needed, and then cut by each point of a batch."""

    def is_warped(self, metric: str) -> bool:
        """A warp spreads out an objective's best values, but a front runs through its middling ones too."""
        if metric not in self.objectives:
            return super().is_warped(metric)
        return Warp.of(self.results[metric].values, self.definition.sign_of(metric)).widest > WILD

    def gaps(self, latent: Array) -> Array:
        """Latent rows in the units in which volume is measured. Less is better."""
        warps = [self.fits[name].warp for name in self.objectives]
        return np.column_stack([warp.gaps(warp.values(column)) for warp, column in zip(warps, latent.T, strict=True)])

    def reference(self) -> Array:
        """On the latent scale."""
        warps = [self.fits[name].warp for name in self.objectives]
        thresholds = [
            math.nan if objective.threshold is None else warp.gaps(np.array(objective.threshold))
            for objective, warp in zip(self.definition.objectives, warps, strict=True)
        ]
        gaps = reference_point(self.gaps(self.attained), np.array(thresholds), least_extent=LEAST_EXTENT)
        values = [warp.best - warp.sign * warp.spread * gap for warp, gap in zip(warps, gaps, strict=True)]
        return np.clip([warp.latent(np.array(value)) for warp, value in zip(warps, values, strict=True)], -FAR, FAR)

    def everything(self) -> Region:
        reference = self.reference()
        return Region.above(reference, np.maximum(self.attained.max(axis=0), reference) + 0.1)

    def attain(self, means: Array) -> None:
        super().attain(means)
        if self.region:
            self.region = self.region.without(means, self.random())

    def improvement(self) -> Score:
        if not self.region:
            self.region = self.everything().without(
                moocore.filter_dominated(self.attained, maximise=True), self.random()
            )
        return LogEHVI([self.believed[name] for name in self.objectives], self.region)

    def promising(self) -> Array:
        if not len(self.feasible_rows):
            return super().promising()
        front = self.feasible_rows[moocore.is_nondominated(self.attained[: len(self.feasible_rows)], maximise=True)]
        return self.random().permutation(front)[:FRONT_ROWS]

    def search_box(self, space: Space) -> Box | None:
        """Around a random point of the front, two times in three."""
        taken = len(self.taken)
        if len(self.objectives) < MANY or taken < LOCAL_FROM or not taken % 3 or not len(self.feasible_rows):
            return None
        centre = self.promising()[0]
        return Box(centre - RADIUS, centre + RADIUS)

    def recommended(self) -> Array:
        """Results, by the hypervolume that each has alone: the best compromise first."""
        if not len(rows := self.feasible_rows):
            return rows
        alone = LogEHVI([self.fits[name] for name in self.objectives], self.everything()).values(rows)
        rows = rows[np.argsort(-alone, kind="stable")]
        return rows[self.chance(rows) >= SURE]

    def judge(self, leaders: Ranking) -> Advice:
        if not all(np.ptp(self.results[name].values) for name in self.objectives):
            return Advice(stop=False, reason="an objective has never varied, so the model has nothing to judge by")
        volume = hypervolume(self.gaps(self.attained), self.gaps(self.reference()[None])[0])
        if not volume:
            return Advice(stop=False, reason="no result is within every threshold yet")
        share = math.exp(min(float(self.acquisition().values(leaders.rows).max()) - math.log(volume), 100))
        size = f"{'under' if share < LITTLE else 'over'} {LITTLE:.2%}"
        reason = f"the next trial is expected to add {100 * share:.2g}% to the hypervolume, {size}"
        return Advice(stop=share < LITTLE, reason=reason)
