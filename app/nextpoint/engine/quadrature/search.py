"""Where to evaluate next."""

import numpy as np

from nextpoint.engine.optim.search import evaluate
from nextpoint.engine.quadrature.acquisitions import Acquisition, Lead, PointwiseDoubt, VarianceReduction
from nextpoint.engine.quadrature.measure import Measure
from nextpoint.engine.quadrature.models import Model
from nextpoint.engine.quadrature.scout import Scout
from nextpoint.space.axes import Array

CANDIDATES = 256
LEADERS, OFFSPRING = 6, 12
# A lead must promise a density within this many nats of the heaviest result's.
WORTHWHILE = 4.0


class Search:
    """For one suggestion, between `low` and `high`. The prior may be unbounded, so this is no search of the cube."""

    def __init__(self, model: Model, box: tuple[Array, Array], taken: Array, rng: np.random.Generator) -> None:
        self._model, self._box, self._taken, self._rng = model, box, taken, rng

    def most_informative(self, unresolved: Array) -> Array:
        return self._best(VarianceReduction(self._model, self._taken, unresolved))

    def least_known(self, unresolved: Array) -> Array:
        return self._best(PointwiseDoubt(self._model, self._taken, unresolved))

    def lead(self, scout: Scout) -> tuple[Array, float] | None:
        """A point where the scout sees mass that the model lacks, and by how many nats it may beat the heaviest."""
        model = self._model
        starts = np.vstack([self._draws(model.prior), self._draws(model.focus)[::4]])
        x, nats = self._climb(Lead(model, self._taken, scout), starts, model.prior, halvings=range(9))
        return (x, nats) if nats > -WORTHWHILE else None

    def _best(self, acquisition: Acquisition) -> Array:
        return self._climb(acquisition, self._draws(self._model.focus), self._model.focus, halvings=range(1, 4))[0]

    def _draws(self, measure: Measure) -> Array:
        """Wider than the measure, since the best points are often on its fringes."""
        draws = measure.from_unit(self._rng.random((CANDIDATES, len(measure.lines))))
        return measure.centre + (draws - measure.centre) * self._rng.uniform(0.7, 1.4, (CANDIDATES, 1))

    def _climb(self, acquisition: Acquisition, x: Array, frame: Measure, halvings: range) -> tuple[Array, float]:
        """Keeps the best few points and scatters others around them, ever closer."""
        x = np.clip(x, *self._box)
        scores = evaluate(acquisition, x)
        for halving in halvings:
            leaders = np.argsort(-scores)[:LEADERS]
            steps = self._rng.normal(0, 0.5**halving, (LEADERS * OFFSPRING, x.shape[1])) @ frame.colouring
            offspring = np.clip(np.repeat(x[leaders], OFFSPRING, axis=0) + steps, *self._box)
            x, scores = np.vstack([x[leaders], offspring]), np.r_[scores[leaders], evaluate(acquisition, offspring)]
        return x[scores.argmax()], float(scores.max())
