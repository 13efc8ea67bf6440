"""The map between a metric's values and the latent scale that a model sees."""

from dataclasses import dataclass, replace

import numpy as np

from nextpoint.space.axes import Array

# Differences of values within this stay finite, and so do the squares of gaps within the second.
HUGE = 1e307
WIDEST_GAP = 1e100


@dataclass(frozen=True, slots=True)
class Warp:
    """latent = -standardised(log(1 + gap / softness)), where a value's gap is how far it falls short of the best.

    Gaps are in units of the median's gap, so shifting or scaling the metric changes nothing. A small softness spreads
    out the good results and squeezes the bad ones; a large one is nearly linear; None is linear. Beyond the observed
    values the map goes on as a straight line, so that a large improvement, or a wide interval, stays finite.
    """

    sign: float
    """1 when greater values are better, else -1."""
    best: float
    spread: float
    widest: float
    """The greatest observed gap."""
    softness: float | None = None
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, values: Array, sign: float, softness: float | None = None, unit: float = 0.0) -> "Warp":
        """`unit` stands in for the median's gap when all values are equal."""
        merits = sign * np.clip(values, -HUGE, HUGE)
        best = float(merits.max())
        gaps = best - merits
        spread = float(np.median(gaps)) or (float(np.median(gaps[gaps > 0])) if gaps.any() else unit or abs(best) or 1)
        warp = cls(sign, sign * best, spread, min(float(gaps.max()) / spread, WIDEST_GAP), softness)
        bent = -warp.latent(values)
        return replace(warp, centre=float(bent.mean()), scale=float(bent.std()) or 1.0)

    def gaps(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            gaps = self.sign * (self.best - np.clip(values, -HUGE, HUGE)) / self.spread
        return np.clip(gaps, -WIDEST_GAP, WIDEST_GAP)

    def latent(self, values: Array) -> Array:
        bent = gaps = self.gaps(values)
        if self.softness is not None:
            seen = np.clip(gaps, 0, self.widest)
            bent = np.log1p(seen / self.softness) + (gaps - seen) / (seen + self.softness)
        return (self.centre - bent) / self.scale

    def values(self, latent: Array) -> Array:
        gaps = bent = self.centre - latent * self.scale
        if self.softness is not None:
            inside = np.clip(bent, 0, np.log1p(self.widest / self.softness))
            seen = self.softness * np.expm1(inside)
            gaps = seen + (bent - inside) * (seen + self.softness)
        with np.errstate(over="ignore"):
            return np.clip(self.best - self.sign * self.spread * gaps, -HUGE, HUGE)

    def slope(self, values: Array) -> Array:
        """Latent units for each unit of gap, at these values. Always positive."""
        if self.softness is None:
            return np.full(np.shape(values), 1 / self.scale)
        return 1 / (np.clip(self.gaps(values), 0, self.widest) + self.softness) / self.scale

    def in_units(self, differences: Array, values: Array) -> Array:
        """Small latent differences at these values, in the user's units."""
        return differences / self.slope(values) * self.spread
