"""One metric's results in, a fitted GP and its warp out."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self, get_args

import numpy as np

from nextpoint.engine.ascent import ascend
from nextpoint.engine.belief import Belief
from nextpoint.engine.gp import GP
from nextpoint.engine.hyperparameters import (
    LENGTHSCALES,
    NOISE,
    OUTPUTSCALE,
    SLACK,
    SOFTNESS,
    Density,
    least_softness,
    priors,
)
from nextpoint.engine.kernels import Kernel
from nextpoint.engine.trend import Trend
from nextpoint.engine.warp import WIDEST_GAP, Warp
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.methods import KernelKind
from nextpoint.spec.work import Completed, State

# Hyperparameters are learnt from at most this many results. The GP itself holds them all.
LEARN_FROM = 400
# Steps from a cold start. A warm one gets fewer as each step grows dearer, so no round stands out.
COLD_STEPS = 30
WARM_STEPS = (4, 15)
# Up to this many results the density has rival peaks, so a cold start runs beside the warm one.
RESTART_UP_TO = 64
# The ladder for a singular covariance: noise added to every result, on the latent scale.
EXTRA_NOISE = (0.0, 1e-6, 1e-3)


@dataclass(frozen=True, slots=True)
class Results:
    """One metric's results, in the user's units."""

    x: Array
    values: Array
    sem: Array
    """NaN where it was not told."""

    @classmethod
    def of(cls, space: Space, completed: Sequence[Completed], metric: str) -> "Results":
        told = [trial for trial in completed if metric in trial.values]
        return cls(
            space.encode([trial.parameters for trial in told]),
            np.array([trial.values[metric] for trial in told], dtype=float),
            np.array([trial.sem.get(metric, math.nan) for trial in told], dtype=float),
        )

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: np.ndarray) -> "Results":
        return Results(self.x[index], self.values[index], self.sem[index])


@dataclass(frozen=True, slots=True)
class Fit:
    results: Results
    warp: Warp
    gp: GP
    """On the latent scale. Its first rows are the results."""
    logs: Array
    """The hyperparameters, laid out as in `hyperparameters`."""

    def believing(self, x: Array) -> Self:
        """As if the function were known to equal its posterior mean at these rows: how running trials are counted."""
        return replace(self, gp=self.gp.given(x, self.gp.moments(x)[0])) if len(x) else self

    def belief(self, x: Array) -> Belief:
        mean, variance = self.gp.moments(x)
        return Belief(self.warp, mean, variance, self.fresh_noise(mean))

    def fresh_noise(self, mean: Array) -> Array:
        """Of a new observation at these latent values. It is taken to be as noisy as the typical result so far."""
        untold = np.isnan(self.results.sem)
        noise = np.full(len(mean), math.exp(self.logs[SLACK]) + math.exp(self.logs[NOISE]) * untold.mean())
        if not untold.all():
            sem = min(float(np.median(self.results.sem[~untold])), WIDEST_GAP**0.5 * self.warp.spread)
            noise += (1 - untold.mean()) * (sem * self.warp.slope(self.warp.values(mean))) ** 2
        return noise

    def state(self) -> State:
        return {"kernel": self.gp.kernel, "logs": self.logs.tolist()}

    def described(self, space: Space) -> State:
        """The hyperparameters for people: lengthscales as shares of each range, variances on the latent scale."""
        lengthscales = {name: self.gp.lengthscales[axis.columns].tolist() for name, axis in space.axes.items()}
        return {
            "lengthscales": {name: each if len(each) > 1 else each[0] for name, each in lengthscales.items()},
            "outputscale": self.gp.outputscale,
            "noise": float(np.median(self.gp.noise[: len(self.results)])),
            "mean": self.gp.mean,
            "warp_softness": self.warp.softness,
        }


def fit_metric(
    space: Space,
    results: Results,
    *,
    sign: float = 1.0,
    warped: bool = True,
    kernel: KernelKind = "auto",
    state: object = None,
    refit: bool = True,
) -> Fit:
    """Needs at least one result. `sign` is 1 when greater values are better.

    `state` is an earlier `Fit.state()`: the warm start, or without `refit` the answer. A misfit is ignored.
    """
    density = density_of(space, results, sign, warped=warped)
    chosen: Kernel = "matern52" if kernel == "auto" else kernel
    prior = density.priors
    warm = stored_logs(state, len(prior.centre))
    logs = most_likely(density, chosen, warm) if warm is None or refit else np.clip(warm, prior.low, prior.high)
    warp = warp_at(results, logs, sign, warped=warped)
    gp = exact_gp(results.x, warp.latent(results.values), noise_at(results, warp, logs), chosen, logs)
    return Fit(results, warp, gp, logs)


def density_of(space: Space, results: Results, sign: float, *, warped: bool = True) -> Density:
    """The posterior of the hyperparameters, given the most informative of the results."""
    linear = Warp.of(results.values, sign)
    gaps, sem = linear.gaps(results.values), _scaled_sem(results, linear)
    kept = _informative(gaps)
    prior = priors(tuple(axis.width for axis in space.axes.values()))
    return Density(results.x[kept], gaps[kept], sem[kept], prior, warped=warped)


def warp_at(results: Results, logs: Array, sign: float, *, warped: bool = True) -> Warp:
    linear = Warp.of(results.values, sign)
    gaps = linear.gaps(results.values)
    softness = math.exp(logs[SOFTNESS]) + least_softness(gaps, _scaled_sem(results, linear))
    return Warp.of(results.values, sign, softness) if warped and gaps.any() else linear


def told_variance(results: Results, warp: Warp) -> Array:
    """Each result's on the latent scale. NaN where it was not told."""
    return (_scaled_sem(results, warp) * warp.spread * warp.slope(results.values)) ** 2


def noise_at(results: Results, warp: Warp, logs: Array) -> Array:
    told = told_variance(results, warp)
    return np.where(np.isnan(told), math.exp(logs[NOISE]), told) + math.exp(logs[SLACK])


def exact_gp(
    x: Array, y: Array, noise: Array, kernel: Kernel, logs: Array, tilt: Array | None = None, trend: Trend | None = None
) -> GP:
    lengthscales, outputscale = np.exp(logs[LENGTHSCALES]), math.exp(logs[OUTPUTSCALE])
    for extra in EXTRA_NOISE:
        with suppress(np.linalg.LinAlgError):
            return GP(
                x,
                y,
                kernel=kernel,
                lengthscales=lengthscales,
                outputscale=outputscale,
                noise=noise + extra,
                mean=None,
                tilt=tilt,
                trend=trend,
            )
    raise np.linalg.LinAlgError("the results' covariance is singular even with added noise")


def _scaled_sem(results: Results, warp: Warp) -> Array:
    return np.minimum(results.sem, WIDEST_GAP**0.5 * warp.spread) / warp.spread


def stored_logs(state: object, length: int) -> Array | None:
    if not isinstance(state, dict) or state.get("kernel") not in get_args(Kernel):
        return None
    logs = state.get("logs")
    fits = isinstance(logs, list) and len(logs) == length and all(isinstance(log, int | float) for log in logs)
    return np.array(logs, dtype=float) if fits else None


def _informative(gaps: Array) -> np.ndarray:
    """The best results and an even sample of the rest, which changes little from one round to the next."""
    lottery = np.arange(len(gaps)) * ((math.sqrt(5) - 1) / 2) % 1
    lottery[np.argsort(gaps, kind="stable")[: LEARN_FROM // 4]] = -1
    return np.sort(np.argsort(lottery, kind="stable")[:LEARN_FROM])


def most_likely(density: Density, kernel: Kernel, warm: Array | None, cold: Sequence[Array] = ()) -> Array:
    """`cold` holds starts in place of the priors' centre. Only the first of them runs beside a warm start."""
    prior, count = density.priors, len(density.gaps)
    cold = cold or [prior.centre]
    if warm is None:
        starts, steps = list(cold), COLD_STEPS
    else:
        starts = [np.clip(warm, prior.low, prior.high), cold[0]][: 2 if count <= RESTART_UP_TO else 1]
        steps = int(np.clip(1500 / count, *WARM_STEPS))

    def function(batch: Array) -> tuple[Array, Array]:
        values, gradients = zip(*(density(kernel, logs) for logs in batch), strict=True)
        return np.array(values), np.array(gradients)

    strides = np.ones(len(starts))
    if warm is not None:
        strides[0] = min(0.5, 3 / math.sqrt(count))
    found, values = ascend(
        function, np.array(starts), prior.low, prior.high, steps=steps, stride=strides, tolerance=0.01
    )
    if not np.isfinite(values.max()) and warm is not None:
        return most_likely(density, kernel, None, cold)
    return found[values.argmax()]
