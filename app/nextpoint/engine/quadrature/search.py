"""Where to evaluate next."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from nextpoint.engine.quadrature.measure import Measure
from nextpoint.engine.quadrature.models import Model
from nextpoint.engine.quadrature.process import Process
from nextpoint.engine.quadrature.scout import Scout
from nextpoint.space.axes import Array

CANDIDATES = 256
LEADERS, OFFSPRING = 6, 12
# Scores fade within this many times n^(-1/d) of a point taken: a fifth of an even design's spacing. A GP that has
# put its misfit down to noise would otherwise ask for the same points again.
ELBOW_ROOM = 0.7
# A lead must promise a density within this many nats of the heaviest result's,
WORTHWHILE = 4.0
# and this many nats more than the integrand's model expects,
SURPRISE = 2.0
# at a point whose correlation with every point taken is below this.
UNEXPLORED = 0.7


class Search:
    """For one suggestion, between `low` and `high`."""

    def __init__(self, model: Model, box: tuple[Array, Array], taken: Array, rng: np.random.Generator) -> None:
        self._model, self._box, self._rng = model, box, rng
        self._taken = model.focus.whitened(taken)

    def most_informative(self, unresolved: Array) -> Array:
        """The point that takes most from the integral's variance, once the `unresolved` points are known too."""
        process = self._believing(unresolved)
        known = process.whiten(self._model.embed(process.t))

        def reduction(t: Array) -> Array:
            cross = process.whiten(process.correlation(process.t, t))
            variance = np.maximum(1 - (cross**2).sum(axis=0), 0)
            return (self._model.embed(t) - known @ cross) ** 2 / (variance + process.usual_noise)

        return self._best_new(reduction)

    def least_known(self, unresolved: Array) -> Array:
        """The point where f p is least certain. It visits the edges and corners, where the model errs unnoticed."""
        model, process = self._model, self._believing(unresolved)

        def doubt(t: Array) -> Array:
            mean, std = process.predict(t)
            spread = model.unwarped(np.abs(mean) + std) - model.unwarped(np.abs(mean))
            return spread * np.exp(-(t**2) @ model.focus.curvatures / 2)

        return self._best_new(doubt)

    def lead(self, scout: Scout) -> tuple[Array, float] | None:
        """A point where the scout sees mass that the model lacks, and by how many nats it may beat the heaviest."""
        model = self._model
        heaviest = model.results.log_mass.max()

        def promise(x: Array) -> Array:
            hope = scout.hope(x)
            nearness = model.process.correlation(model.focus.whitened(x), self._taken).max(axis=1)
            new = (hope > model.log_values(x) + SURPRISE) & (nearness < UNEXPLORED)
            return np.where(new, hope + model.prior.log_density(x) - heaviest, -np.inf)

        starts = np.vstack([self._draws(model.prior), self._draws(model.focus)[::4]])
        x, nats = self._climb(promise, starts, model.prior, halvings=range(9))
        return (x, nats) if nats > -WORTHWHILE else None

    def _believing(self, unresolved: Array) -> Process:
        return self._model.process.believing(self._model.focus.whitened(np.vstack([self._model.ignored, unresolved])))

    def _best_new(self, score: Callable[[Array], Array]) -> Array:
        focus, (count, dimensions) = self._model.focus, self._taken.shape
        room = ELBOW_ROOM * count ** (-1 / dimensions) * np.minimum(self._model.process.lengthscales, 1)

        def score_if_new(x: Array) -> Array:
            t = focus.whitened(x)
            distances = cdist(t / room, self._taken / room).min(axis=1)
            return np.where(distances > 1e-6, score(t) * np.minimum(distances, 1) ** 8, -np.inf)

        return self._climb(score_if_new, self._draws(focus), focus, halvings=range(1, 4))[0]

    def _draws(self, measure: Measure) -> Array:
        """Wider than the measure, since the best points are often on its fringes."""
        draws = measure.from_unit(self._rng.random((CANDIDATES, len(measure.lines))))
        return measure.centre + (draws - measure.centre) * self._rng.uniform(0.7, 1.4, (CANDIDATES, 1))

    def _climb(self, score: Callable[[Array], Array], x: Array, frame: Measure, halvings: range) -> tuple[Array, float]:
        """Keeps the best few points and scatters others around them, ever closer."""
        x = np.clip(x, *self._box)
        scores = score(x)
        for halving in halvings:
            leaders = np.argsort(-scores)[:LEADERS]
            steps = self._rng.normal(0, 0.5**halving, (LEADERS * OFFSPRING, x.shape[1])) @ frame.colouring
            offspring = np.clip(np.repeat(x[leaders], OFFSPRING, axis=0) + steps, *self._box)
            x, scores = np.vstack([x[leaders], offspring]), np.r_[scores[leaders], score(offspring)]
        return x[scores.argmax()], float(scores.max())
