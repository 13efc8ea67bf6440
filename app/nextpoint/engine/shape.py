"""Learning the default's GP, which has a quadratic trend and tilted axes besides the usual hyperparameters."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import block_diag

from nextpoint.engine.fitting import Fit, Results, density_of, exact_gp, most_likely, noise_at, stored_logs, warp_at
from nextpoint.engine.hyperparameters import LENGTHSCALES, OUTPUTSCALE, SOFTNESS, Density, Prior, Priors, priors
from nextpoint.engine.kernels import Kernel
from nextpoint.engine.likelihood import Evidence, log_likelihood
from nextpoint.engine.trend import TERMS, Basis, Trend, term_covariances
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.methods import KernelKind
from nextpoint.spec.work import State

# The variances of the trend's terms, on the latent scale.
VARIANCES = [Prior(median, 2.5, 1e-9, 400.0) for median in (0.1, 0.1, 0.03, 0.03)]
# Where the trend explains everything, the kernel has to fade out and the warp to straighten.
LEAST_OUTPUTSCALE, MOST_SOFTNESS = 1e-7, 1e4
# How far an axis is expected to lean towards all the others together, as a tangent.
LEAN = 0.4
# The tilt has an entry for each ordered pair of columns. With more columns than this, no budget pays for them.
TILT_UP_TO = 10
# The most standard deviations of its prior that an entry of the tilt may reach.
TILT_BOUND = 20.0


class Layout:
    """The vector that is learnt: the usual logarithms, the trend's log variances, and the tilt in prior spreads."""

    def __init__(self, widths: tuple[int, ...], ordered: tuple[bool, ...]) -> None:
        usual, count = priors(widths), sum(ordered)
        self.basis = Basis(np.array(ordered), len(widths))
        self.leaning = np.outer(ordered, ordered) & ~np.eye(len(ordered), dtype=bool) & (count <= TILT_UP_TO)
        self.spread = LEAN / math.sqrt(max(count, 1))
        self.usual = slice(len(usual.centre))
        self.variances = slice(self.usual.stop, self.usual.stop + len(TERMS))
        self.leans = slice(self.variances.stop, None)
        medians, spreads, lows, highs = np.array(VARIANCES).T
        leans = np.ones(self.leaning.sum())
        self.priors = Priors(
            np.concatenate([usual.centre, np.log(medians), 0 * leans]),
            block_diag(usual.precision, np.diag(np.concatenate([spreads**-2, leans]))),
            np.concatenate([usual.low, np.log(lows), -TILT_BOUND * leans]),
            np.concatenate([usual.high, np.log(highs), TILT_BOUND * leans]),
        )
        self.priors.low[OUTPUTSCALE], self.priors.high[SOFTNESS] = math.log(LEAST_OUTPUTSCALE), math.log(MOST_SOFTNESS)

    def trend(self, logs: Array) -> Trend:
        return Trend(self.basis, np.exp(logs[self.variances] - logs[OUTPUTSCALE]))

    def tilt(self, logs: Array) -> Array | None:
        if not len(leans := logs[self.leans]):
            return None
        tilt = np.eye(len(self.leaning))
        tilt[self.leaning] = self.spread * leans
        return tilt

    def mostly_trend(self) -> Array:
        """A start from which to reach the density's other peak: a bowl, hardly warped, and little else."""
        logs = self.priors.centre.copy()
        logs[OUTPUTSCALE], logs[SOFTNESS] = -4, 3
        logs[self.variances][:2] = 0
        return np.clip(logs, self.priors.low, self.priors.high)


_layout = lru_cache(maxsize=16)(Layout)


class ShapedDensity(Density):
    def __init__(self, usual: Density, layout: Layout) -> None:
        super().__init__(usual.x, usual.gaps, usual.sem, layout.priors, warped=usual.warped)
        self.layout = layout
        features = layout.basis(self.x)
        self._mean, self._terms = features.mean, term_covariances(features)

    def evidence(self, kernel: Kernel, logs: Array, latent: Array, noise: Array, gradient: Array) -> Evidence:
        layout, tilt = self.layout, self.layout.tilt(logs)
        variances = np.exp(logs[layout.variances])
        found = log_likelihood(
            self.x,
            latent - self._mean,
            kernel=kernel,
            lengthscales=np.exp(logs[layout.usual][LENGTHSCALES]),
            outputscale=math.exp(logs[OUTPUTSCALE]),
            noise=noise,
            mean=None,
            tilt=tilt,
            added=(variances, self._terms),
        )
        gradient[layout.usual][LENGTHSCALES] += found.by_log_lengthscales
        gradient[layout.variances] += found.by_log_added
        if found.by_tilt is not None:
            gradient[layout.leans] += layout.spread * found.by_tilt[layout.leaning]
        return found


@dataclass(frozen=True, slots=True)
class ShapedFit(Fit):
    """Its `logs` go on as in `Layout`."""

    def described(self, space: Space) -> State:
        assert self.gp.trend
        variances = self.gp.trend.variances * self.gp.outputscale
        return Fit.described(self, space) | {"trend": dict(zip(TERMS, variances.tolist(), strict=True))}


def fit_shaped(
    space: Space, results: Results, *, sign: float, kernel: KernelKind, state: object, refit: bool
) -> ShapedFit:
    """As `fit_metric`."""
    layout = _layout(tuple(axis.width for axis in space.axes.values()), tuple(space.ordered.tolist()))
    chosen: Kernel = "matern52" if kernel == "auto" else kernel
    prior = layout.priors
    warm = stored_logs(state, len(prior.centre))
    if warm is None or refit:
        density = ShapedDensity(density_of(space, results, sign), layout)
        # The two take turns to lead. Parity would not do: results may always come in pairs.
        cold = [prior.centre, layout.mostly_trend()][:: 1 if len(results) * math.sqrt(0.2) % 1 < 0.5 else -1]
        logs = most_likely(density, chosen, warm, cold)
    else:
        logs = np.clip(warm, prior.low, prior.high)
    warp = warp_at(results, logs, sign)
    latent, noise = warp.latent(results.values), noise_at(results, warp, logs)
    gp = exact_gp(results.x, latent, noise, chosen, logs[layout.usual], layout.tilt(logs), layout.trend(logs))
    return ShapedFit(results, warp, gp, logs)
