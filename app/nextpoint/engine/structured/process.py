"""The exact posterior under any `Covariance`."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np
from botorch.models.model import Model
from scipy.linalg import blas, lapack

from nextpoint.engine.gp import LEAST_VARIANCE
from nextpoint.engine.likelihood import cholesky
from nextpoint.engine.structured.covariance import Covariance
from nextpoint.space.axes import Array, Mask

# As shares of the prior variance: the least noise, and the ladder for a singular covariance.
JITTERS = (1e-10, 1e-7, 1e-4)
# In the unit cube. Rounding in a small posterior variance would swamp a shorter step.
NUDGE = 1e-5


class Site(NamedTuple):
    """The posterior at some rows, with what its covariances need."""

    features: list[Array]
    whitened: Array
    """`observations x rows`"""
    mean: Array


class StructuredGP(Model):
    """Answers arrays as a `GP` does."""

    def __init__(
        self, prior: Covariance, x: Array, y: Array, noise: Array, kept: tuple[list[Array], Array] | None = None
    ) -> None:
        """`kept` holds the rows' features and the whitener, where the caller has them."""
        super().__init__()
        self.prior, self.x, self.y, self.noise = prior, x, y, noise
        if kept is None:
            features = prior.features(x)
            kept = features, _whitener(prior.between(features, features), noise)
        self.kernel = prior.stationary.kernel
        self.features, self.whitener = kept
        self.weights = self.whitener.T @ (self.whitener @ y)

    def mean_at(self, x: Array) -> Array:
        return self.prior.between(self.prior.features(x), self.features) @ self.weights

    def at(self, x: Array) -> Site:
        features = self.prior.features(x)
        across = self.prior.between(features, self.features)
        return Site(features, blas.dtrmm(1.0, self.whitener, across.T, lower=True), across @ self.weights)

    def between(self, left: Site, right: Site) -> Array:
        return self.prior.between(left.features, right.features) - left.whitened.T @ right.whitened

    def covariance(self, left: Array, right: Array) -> Array:
        return self.between(self.at(left), self.at(right))

    def paired(self, left: Site, right: Site) -> Array:
        explained = np.einsum("ij,ij->j", left.whitened, right.whitened)
        return self.prior.paired(left.features, right.features) - explained

    def variance(self, site: Site) -> Array:
        return np.maximum(self.paired(site, site), LEAST_VARIANCE)

    def moments(self, x: Array) -> tuple[Array, Array]:
        site = self.at(x)
        return site.mean, self.variance(site)

    def moments_and_gradients(self, x: Array) -> tuple[Array, Array, Array, Array]:
        values, gradients = differenced(lambda rows: np.array(self.moments(rows)), x, self.prior.smooth)
        return values[0], values[1], gradients[0], gradients[1]

    def fitted(self) -> Array:
        return self.y - self.noise * self.weights

    def leave_one_out(self) -> tuple[Array, Array]:
        precision = np.einsum("ij,ij->j", self.whitener, self.whitener)
        return self.y - self.weights / precision, 1 / precision

    def given(self, x: Array, y: Array, noise: Array | float = 0.0) -> "StructuredGP":
        """This model after more observations. It grows the factor, so a row costs O(n^2)."""
        known, site = len(self.x), self.at(x)
        scale = self.prior.paired(site.features, site.features)
        noise = np.maximum(noise, JITTERS[0] * scale)
        corner = _whitener(self.between(site, site), noise, float(scale.max()))
        whitener = np.zeros((known + len(x),) * 2, order="F")
        whitener[:known, :known], whitener[known:, known:] = self.whitener, corner
        whitener[known:, :known] = -corner @ (site.whitened.T @ self.whitener)
        features = [np.vstack(pair) for pair in zip(self.features, site.features, strict=True)]
        grown = np.vstack([self.x, x]), np.r_[self.y, y], np.r_[self.noise, noise]
        return StructuredGP(self.prior, *grown, kept=(features, whitener))

    @property
    def num_outputs(self) -> int:
        return 1

    def posterior(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("a structured GP has no GPyTorch form, so it takes only scores on arrays")


def differenced(function: Callable[[Array], Array], x: Array, columns: Mask) -> tuple[Array, Array]:
    """A function's values (`... x rows`) and forward differences (`... x rows x width`), from a single call.

    The search climbs from a few rows, where a call costs about the same for one row as for dozens.
    """
    steps = NUDGE * (np.arange(x.shape[1]) == np.r_[-1, np.flatnonzero(columns)][:, None])
    values = function((x[:, None] + steps).reshape(-1, x.shape[1]))
    values = values.reshape(*values.shape[:-1], len(x), len(steps))
    gradients = np.zeros((*values.shape[:-1], x.shape[1]))
    gradients[..., columns] = (values[..., 1:] - values[..., :1]) / NUDGE
    return values[..., 0], gradients


def _whitener(covariance: Array, noise: Array, scale: float | None = None) -> Array:
    """The inverse of the Cholesky factor."""
    for jitter in JITTERS:
        least = jitter * (scale or covariance.diagonal().max())
        try:
            return lapack.dtrtri(cholesky(covariance + np.diag(np.maximum(noise, least))), lower=True)[0]
        except np.linalg.LinAlgError:
            continue
    raise np.linalg.LinAlgError("the results' covariance is singular even with added noise")
