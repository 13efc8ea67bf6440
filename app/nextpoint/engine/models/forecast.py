"""What a model expects of one metric at some rows, and that in the user's units."""

from dataclasses import asdict, dataclass

import numpy as np
from scipy.special import ndtri

from nextpoint.engine.models.warp import Warp
from nextpoint.space.axes import Array
from nextpoint.spec.readings import Prediction
from nextpoint.spec.work import State

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(48)
_WEIGHTS /= _WEIGHTS.sum()
# A result is plausible within this many standard deviations. The latent variance is added to the forecast's, so that
# a sure model is not surprised by an error that is small beside the results' spread.
PLAUSIBLE, LEAST_DOUBT = 5.0, 0.1


@dataclass(frozen=True, slots=True)
class Forecast:
    """Normal on the latent scale. Each array has an entry for each row."""

    warp: Warp
    mean: Array
    variance: Array
    """Of the noise-free function."""
    noise: Array
    """The variance that a new observation adds."""
    possible: tuple[float, float] = (-np.inf, np.inf)

    def _values(self, latent: Array) -> Array:
        return np.clip(self.warp.values(latent), *self.possible)

    def nodes(self) -> tuple[Array, Array]:
        """Gauss-Hermite values of the noise-free function in the user's units (`rows x nodes`), and their weights."""
        return self._values(self.mean[:, None] + np.sqrt(self.variance)[:, None] * _NODES), _WEIGHTS

    def predictions(self, level: float, stretch: float = 1.0) -> list[Prediction]:
        """`stretch` multiplies the intervals' reach on the latent scale."""
        values, weights = self.nodes()
        means = np.clip(values @ weights, *self.possible)
        # hypot does not overflow where a sum of squares would.
        stds = np.hypot.reduce((values - means[:, None]) * np.sqrt(weights), axis=1)
        reach = -stretch * ndtri((1 - level) / 2) * np.sqrt(self.variance + self.noise) * self.warp.sign
        columns = means, stds, self._values(self.mean - reach), self._values(self.mean + reach)
        return [
            Prediction(mean=mean, std=std, lower=lower, upper=upper)
            for mean, std, lower, upper in np.column_stack(columns).tolist()
        ]

    def stored(self, row: int = 0) -> State:
        """At one row, as JSON."""
        numbers = {name: float(getattr(self, name)[row]) for name in ("mean", "variance", "noise")}
        reach = PLAUSIBLE * np.sqrt(numbers["variance"] + numbers["noise"] + LEAST_DOUBT)
        plausible = sorted(self.warp.values(numbers["mean"] + np.array([-reach, reach])).tolist())
        return numbers | {"warp": asdict(self.warp), "plausible": plausible}
