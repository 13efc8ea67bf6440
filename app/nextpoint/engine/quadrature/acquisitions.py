"""What an evaluation of the integrand is worth, at points in the prior's standard coordinates."""

import numpy as np
from botorch.acquisition import AcquisitionFunction
from scipy.spatial.distance import cdist
from torch import Tensor

from nextpoint.engine.quadrature.models import Model
from nextpoint.engine.quadrature.scout import Scout
from nextpoint.space.axes import Array

# Values fade within this many times n^(-1/d) of a point taken: a fifth of an even design's spacing. A GP that has
# put its misfit down to noise would otherwise ask for the same points again.
ELBOW_ROOM = 0.7
# A lead must promise this many nats more than the integrand's model expects,
SURPRISE = 2.0
# at a point whose correlation with every point taken is below this.
UNEXPLORED = 0.7


class Acquisition(AcquisitionFunction):
    """It has no gradient."""

    def __init__(self, integrand: Model, taken: Array) -> None:
        super().__init__(integrand.process.model)
        self.integrand, self.taken = integrand, integrand.focus.whitened(taken)

    def values(self, x: Array, t: Array) -> Array:
        raise NotImplementedError

    def forward(self, X: Tensor) -> Tensor:
        x = X.numpy(force=True).reshape(-1, X.shape[-1])
        return X.new_tensor(self.values(x, self.integrand.focus.whitened(x))).view(X.shape[:-2])


class _AwayFromTaken(Acquisition):
    def __init__(self, integrand: Model, taken: Array, unresolved: Array) -> None:
        """The `unresolved` points are taken as known."""
        super().__init__(integrand, taken)
        self.process = integrand.process.given_mean(
            integrand.focus.whitened(np.vstack([integrand.ignored, unresolved]))
        )
        self.room = ELBOW_ROOM * len(taken) ** (-1 / taken.shape[1]) * np.minimum(self.process.lengthscales, 1)

    def worth(self, t: Array) -> Array:
        raise NotImplementedError

    def values(self, x: Array, t: Array) -> Array:
        distances = cdist(t / self.room, self.taken / self.room).min(axis=1)
        return np.where(distances > 1e-6, self.worth(t) * np.minimum(distances, 1) ** 8, -np.inf)


class VarianceReduction(_AwayFromTaken):
    """What a result would take from the integral's variance."""

    def __init__(self, integrand: Model, taken: Array, unresolved: Array) -> None:
        super().__init__(integrand, taken, unresolved)
        self.known = self.process.whiten(integrand.embed(self.process.t))

    def worth(self, t: Array) -> Array:
        cross = self.process.whiten(self.process.correlation(self.process.t, t))
        variance = np.maximum(1 - (cross**2).sum(axis=0), 0)
        return (self.integrand.embed(t) - self.known @ cross) ** 2 / (variance + self.process.usual_noise)


class PointwiseDoubt(_AwayFromTaken):
    """How uncertain f p is. It visits the edges and corners, where the model errs unnoticed."""

    def worth(self, t: Array) -> Array:
        mean, std = self.process.predict(t)
        spread = self.integrand.unwarped(np.abs(mean) + std) - self.integrand.unwarped(np.abs(mean))
        return spread * np.exp(-(t**2) @ self.integrand.focus.curvatures / 2)


class Lead(Acquisition):
    """By how many nats the scout hopes to beat the heaviest result, where it sees mass that the model lacks."""

    def __init__(self, integrand: Model, taken: Array, scout: Scout) -> None:
        super().__init__(integrand, taken)
        self.scout = scout

    def values(self, x: Array, t: Array) -> Array:
        integrand, hope = self.integrand, self.scout.hope(x)
        nearness = integrand.process.correlation(t, self.taken).max(axis=1)
        new = (hope > integrand.log_values(x) + SURPRISE) & (nearness < UNEXPLORED)
        return np.where(new, hope + integrand.prior.log_density(x) - integrand.results.log_mass.max(), -np.inf)
