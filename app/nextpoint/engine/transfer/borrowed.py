"""A relative's function as a component of this experiment's covariance."""

import numpy as np

from nextpoint.engine.fitting import Fit
from nextpoint.engine.kernels import correlation_and_slope, squared_distances
from nextpoint.engine.structured.covariance import Stationary
from nextpoint.engine.transfer.source import Source
from nextpoint.engine.warp import Warp
from nextpoint.space.axes import Array

# The prior standard deviation of the displacement, as a share of each range.
DRIFT = 0.05
# One step moves the displacement by at most this many DRIFTs, since it rests on a linearisation.
STEP = 0.5
# A displacement of this many DRIFTs is rather a sign that the weight is about 0, and is shrunk.
IMPLAUSIBLE = 10.0


class Borrowed:
    """The covariance of w f(x + d): f is the relative's posterior, w a standard normal weight, d a small displacement.

    It is linear in d around `shift`. f is first put on this experiment's latent scale: its values at the results here
    are warped as those results are, so a relative in other units matches exactly.
    """

    def __init__(self, source: Source, own: Fit, shift: Array) -> None:
        self.shift, self._source, gp, warp = shift, source, source.fit.gp, source.fit.warp
        self._kernel = Stationary(gp.kernel, gp.lengthscales)
        self._weights = gp.whitener.T @ (gp.whitener @ (gp.y - gp.mean))
        expected = warp.values(gp.moments(self._rows(own.results.x))[0])
        self._warp = Warp.of(expected, warp.sign, own.warp.softness)
        self._size = 1.0
        # Where the relative knows little, its mean is nearly flat, and must not be stretched to look informative.
        features = self.features(own.results.x)
        self._size = float(np.sqrt(np.mean(self.means(features) ** 2 + self._paired_doubt(features, features)))) or 1.0

    def _rows(self, x: Array) -> Array:
        rows = self._source.rows(x)
        rows[:, self._source.movable] += self.shift
        return rows

    def features(self, x: Array) -> Array:
        """Columns: the mean and its slopes; the gain on the relative's doubt; its rows; their whitened correlations."""
        gp, warp, rows, movable = self._source.fit.gp, self._source.fit.warp, self._rows(x), self._source.movable
        scaled, known = (rows - gp.x[0]) / gp.lengthscales, (gp.x - gp.x[0]) / gp.lengthscales
        correlations, pulls = correlation_and_slope(gp.kernel, squared_distances(scaled, known))
        values = warp.values(gp.mean + correlations @ self._weights)
        gain = self._warp.slope(values) / warp.slope(values) / self._size
        pulls = pulls * self._weights
        slopes = (pulls.sum(axis=1)[:, None] * scaled - pulls @ known) * (2 / gp.lengthscales)
        slopes = slopes[:, movable] * gain[:, None]
        unmoved = self._warp.latent(values) / self._size - slopes @ self.shift
        doubt = [gain * np.sqrt(gp.outputscale), rows, correlations @ gp.whitener.T]
        return np.column_stack([unmoved, DRIFT * slopes, *doubt])

    def _split(self, features: Array) -> list[Array]:
        return np.split(features, np.cumsum([1 + len(self.shift), 1, len(self._kernel.lengthscales)]), axis=1)

    def means(self, features: Array) -> Array:
        """The relative's displaced function."""
        return self._split(features)[0] @ np.r_[1, self.shift / DRIFT]

    def between(self, left: Array, right: Array) -> Array:
        (basis, gain, rows, whitened), (basis2, gain2, rows2, whitened2) = self._split(left), self._split(right)
        return basis @ basis2.T + gain * gain2.T * (self._kernel.between(rows, rows2) - whitened @ whitened2.T)

    def paired(self, left: Array, right: Array) -> Array:
        return np.einsum("ij,ij->i", self._split(left)[0], self._split(right)[0]) + self._paired_doubt(left, right)

    def _paired_doubt(self, left: Array, right: Array) -> Array:
        (_, gain, rows, whitened), (_, gain2, rows2, whitened2) = self._split(left), self._split(right)
        return (gain * gain2)[:, 0] * (self._kernel.paired(rows, rows2) - np.einsum("ij,ij->i", whitened, whitened2))

    def next_shift(self, features: Array, weights: Array) -> Array:
        """A Gauss-Newton step, given the features of this experiment's results and their weights in its GP."""
        # The posterior means of w and of w d / DRIFT, up to a common factor.
        weight, moves = np.split(self._split(features)[0].T @ weights, [1])
        wanted = DRIFT * moves * weight / (weight**2 + (moves / IMPLAUSIBLE) ** 2 + np.finfo(float).tiny)
        return self.shift + np.clip(wanted - self.shift, -STEP * DRIFT, STEP * DRIFT)
