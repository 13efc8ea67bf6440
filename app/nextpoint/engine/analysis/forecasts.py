"""Predictions beside the results that they were made for."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from nextpoint.engine.models.warp import Warp
from nextpoint.space.axes import Array
from nextpoint.spec.work import Completed

_WARP_FIELDS = {field.name for field in fields(Warp)}


@dataclass(frozen=True, slots=True)
class Forecasts:
    """Each is normal on the latent scale of the warp that it was made under."""

    observed: Array
    """In the user's units."""
    mean: Array
    std: Array
    """Of an observation."""
    warps: list[tuple[np.ndarray, Warp]]
    """Row numbers, and their warp. Its fields may be arrays, with an entry for each of those rows."""

    @classmethod
    def stored(cls, completed: Sequence[Completed], metric: str) -> "Forecasts":
        """What was predicted for each suggested trial before it ran, in the order of the results."""
        told = [
            (trial.values[metric], made)
            for trial in completed
            if metric in trial.values
            and metric not in trial.censored
            and (made := (trial.forecast or {}).get(metric))
            and made.get("warp", {}).keys() == _WARP_FIELDS
        ]
        numbers = [(value, made["mean"], made["variance"] + made["noise"]) for value, made in told]
        observed, mean, variance = np.array(numbers, dtype=float).reshape(-1, 3).T
        # One warp of arrays in place of one for each trial makes this ten times as fast.
        columns = {name: np.array([made["warp"][name] for _, made in told], dtype=float) for name in _WARP_FIELDS}
        linear = np.isnan(columns["softness"])
        warps = []
        for rows, fixed in ((np.flatnonzero(~linear), {}), (np.flatnonzero(linear), {"softness": None})):
            stacked: dict = {name: column[rows] for name, column in columns.items()} | fixed
            warps.append((rows, Warp(**stacked)))
        return cls(observed, mean, np.sqrt(variance), warps)

    def __len__(self) -> int:
        return len(self.observed)

    def _each(self, method: str, *columns: Array) -> Array:
        found = np.empty(len(self))
        for rows, warp in self.warps:
            found[rows] = getattr(warp, method)(*(column[rows] for column in columns))
        return found

    def errors(self) -> Array:
        """In standard deviations. They are standard normal if the model is right."""
        return (self._each("latent", self.observed) - self.mean) / self.std

    def quantiles(self, reach: float) -> Array:
        """The values this many standard deviations to the better side of the median."""
        return self._each("values", self.mean + reach * self.std)

    def local_std(self) -> Array:
        """In the user's units at the observed value, so that a density with it includes the warp's Jacobian."""
        return self._each("in_units", self.std, self.observed)
