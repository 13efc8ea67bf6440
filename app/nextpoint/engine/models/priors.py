"""How a module declares a hyperparameter: a raw parameter that is its logarithm, with a normal prior and bounds."""

import math
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import torch
from gpytorch import Module
from gpytorch.constraints import Positive
from gpytorch.priors import MultivariateNormalPrior, NormalPrior

from nextpoint.space.axes import Array


class LogNormal(NamedTuple):
    median: float
    spread: float | None
    """The standard deviation of the logarithm. None for no prior, when the median is only the start."""
    low: float
    high: float


# The median is multiplied by the square root of the number of parameters (Hvarfner et al. 2024). Among a few, each is
# likely to matter, so it is up to half as long below MANY_PARAMETERS.
MANY_PARAMETERS = 9
LENGTHSCALE = LogNormal(0.6, 0.8, 0.005, 100.0)
# Lengthscales stray from their median together, then by parameter (the spread above), then by choice.
SHARED_SPREAD = 0.7
CHOICE_SPREAD, DESCRIPTOR_SPREAD = 0.5, 0.8
CHOICE_LENGTHSCALE = 3.5
# A fidelity is declared because its cheap results are like the dear ones.
FIDELITY_STRETCH = 3.0


class Layout(NamedTuple):
    """What a kernel's lengthscales belong to."""

    widths: tuple[int, ...]
    """How many each parameter has."""
    descriptors: tuple[int, ...] = ()
    """How many of each parameter's, at their end, are descriptors'."""
    fidelity: int | None = None
    """Which parameter is one."""


class LogScale(Positive):
    """The value is the exponential of the raw parameter. The fit, and not the transform, keeps it within bounds."""

    def __init__(self, low: float, high: float) -> None:
        super().__init__(transform=torch.exp, inv_transform=torch.log)
        self.raw_bounds = math.log(low), math.log(high)


# Priors and constraints never change, and making them anew would take a tenth of a round.
log_scale = lru_cache(maxsize=64)(LogScale)


@lru_cache(maxsize=64)
def normal_prior(mean: float | tuple[float, ...], spread: float) -> NormalPrior:
    return NormalPrior(torch.tensor(mean, dtype=torch.float64), torch.tensor(spread, dtype=torch.float64))


@lru_cache(maxsize=16)
def lengthscale_prior(layout: Layout) -> MultivariateNormalPrior:
    """On the log lengthscales."""
    assert LENGTHSCALE.spread
    groups, count = [], len(layout.widths)
    ordered = LENGTHSCALE.median * math.sqrt(count) * np.clip(math.sqrt(count / MANY_PARAMETERS), 0.5, 1)
    for index, (width, described) in enumerate(zip_longest(layout.widths, layout.descriptors, fillvalue=0)):
        if width == 1:
            groups.append((1, ordered * (FIDELITY_STRETCH if index == layout.fidelity else 1), 0.0))
        elif not described:
            groups.append((width, CHOICE_LENGTHSCALE, CHOICE_SPREAD))
        else:
            # A descriptor spans the unit range, so a dozen of them set choices as far apart as one-hot columns do.
            groups.append((width - described, CHOICE_LENGTHSCALE, CHOICE_SPREAD))
            groups.append((described, CHOICE_LENGTHSCALE * math.sqrt(min(described / 12, 1)), DESCRIPTOR_SPREAD))
    sizes, medians, spreads = map(np.array, zip(*groups, strict=True))
    owner = np.repeat(np.arange(len(sizes)), sizes)
    median, covariance = medians[owner], np.diag(spreads[owner] ** 2)
    covariance += SHARED_SPREAD**2 + LENGTHSCALE.spread**2 * (owner[:, None] == owner)
    return MultivariateNormalPrior(torch.tensor(np.log(median)), torch.tensor(covariance))


@lru_cache(maxsize=64)
def precision(prior: NormalPrior | MultivariateNormalPrior, size: int) -> Array:
    if isinstance(prior, NormalPrior):
        return np.eye(size) / prior.scale.numpy() ** 2
    # GPyTorch's own `precision_matrix` recurses without end.
    return torch.cholesky_inverse(prior._unbroadcasted_scale_tril).numpy()


@lru_cache(maxsize=64)
def log_peak(prior: NormalPrior | MultivariateNormalPrior, size: int) -> float:
    return 0.5 * float(np.linalg.slogdet(precision(prior, size) / math.tau)[1])


def declare(module: Module, name: str, prior: LogNormal, start: Array | None = None) -> None:
    """Gives the module `raw_<name>`. `start` holds logarithms, for a hyperparameter with several entries."""
    raw, start = f"raw_{name}", np.array(math.log(prior.median)) if start is None else start
    module.register_parameter(raw, torch.nn.Parameter(torch.tensor(start)))
    module.register_constraint(raw, log_scale(prior.low, prior.high))
    if prior.spread:
        centre = tuple(start.ravel().tolist()) if start.ndim else start.item()
        module.register_prior(f"{name}_prior", normal_prior(centre, prior.spread), raw)
