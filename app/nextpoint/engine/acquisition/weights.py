"""What multiplies a utility. Each is a logarithm, so they add up."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction
from botorch.acquisition.analytic import LogProbabilityOfFeasibility
from botorch.models import ModelList
from botorch.models.model import Model
from torch import Tensor

from nextpoint.engine.models.costs import Costs
from nextpoint.engine.models.fidelity import FidelityScale
from nextpoint.engine.models.outcome import Outcome
from nextpoint.engine.models.posteriors import joint, marginals
from nextpoint.engine.models.results import Results

# On the latent scale, where results have a standard deviation of 1: as good as infinite, and safe to square.
FAR = 1e6
# The least latent width of an allowed range, so that one of a single value still has a chance.
NARROWEST = 1e-3
# How sharply a trial that would overrun the budget is avoided: one that costs twice what is left loses a factor of 16.
OVERRUN = 4.0
# About the share of its steps that a trial runs before it is stopped.
STOPPED_SHARE = 0.1


class LogProduct(AcquisitionFunction):
    """The sum of acquisitions that are logarithms, each times its power."""

    _log = True

    def __init__(self, factors: Sequence[AcquisitionFunction], powers: Sequence[float] = ()) -> None:
        super().__init__(factors[0].model)
        self.factors, self.powers = torch.nn.ModuleList(factors), powers or [1] * len(factors)

    def forward(self, X: Tensor) -> Tensor:
        pairs = zip(self.factors, self.powers, strict=True)
        first, *rest = (factor(X) if power == 1 else power * factor(X) for factor, power in pairs)
        return sum(rest, first)


def log_feasibility(constrained: Sequence[tuple[Outcome, tuple[float, float]]]) -> AcquisitionFunction:
    """That each noise-free metric lies between its two bounds, which may be infinite (Gardner et al. 2014)."""
    ranges: dict[int, tuple[float | None, float | None]] = {}
    for index, (outcome, (low, high)) in enumerate(constrained):
        eased = [_eased(low, outcome, -1), _eased(high, outcome, 1)]
        ends = np.sort(np.clip(outcome.warp.latent(np.array(eased)), -FAR, FAR))
        ranges[index] = ends[0], None if ends[1] == FAR and ends[0] < FAR else max(ends[1], ends[0] + NARROWEST)
    return LogProbabilityOfFeasibility(ModelList(*(outcome.model for outcome, _ in constrained)), ranges)


def _eased(bound: float, outcome: Outcome, outwards: float) -> float:
    """A count or a flag can sit exactly on its bound, where a normal distribution would give it even odds for ever.

    So a bound that results have hit moves half-way to the nearest result that breaks it.
    """
    values = outcome.results.values
    if bound not in values:
        return bound
    beyond = np.abs(values - bound)[outwards * (values - bound) > 0]
    return bound + outwards * (float(beyond.min()) if len(beyond) else outcome.warp.spread) / 2


def is_broken(results: Results, bounds: tuple[float, float]) -> bool:
    return bool((results.values < bounds[0]).any() or (results.values > bounds[1]).any())


class BelowEvenOdds(AcquisitionFunction):
    """Twice a probability, up to 1: no weight at all wherever the event is more likely than not."""

    _log = True

    def __init__(self, log_probability: AcquisitionFunction) -> None:
        super().__init__(log_probability.model)
        self.log_probability = log_probability

    def forward(self, X: Tensor) -> Tensor:
        return (self.log_probability(X) + math.log(2)).clamp_max(0)


class LogProbabilityOfSuccess(AcquisitionFunction):
    """Under a probit classifier's latent GP, raised to the power of `caution`."""

    _log = True

    def __init__(self, model: Model, caution: float) -> None:
        super().__init__(model)
        self.caution = caution

    def forward(self, X: Tensor) -> Tensor:
        mean, variance = marginals(self.model, X)
        return self.caution * torch.special.log_ndtr(mean / (variance + 1).sqrt())[..., 0, 0]


class LogInverseSteps(AcquisitionFunction):
    """One over the steps that a trial is expected to run: few if it trails the best, and else all.

    A long shot is then cheap, so the search takes bolder strides between the trials that it pays for in full.
    """

    _log = True

    def __init__(self, model: Model, best_f: float) -> None:
        super().__init__(model)
        self.best_f = best_f

    def forward(self, X: Tensor) -> Tensor:
        mean, variance = marginals(self.model, X)
        return -(STOPPED_SHARE + torch.special.ndtr((mean - self.best_f) / variance.sqrt())).log()[..., 0, 0]


class LogInverseCost(AcquisitionFunction):
    """With `cooling`, cost counts less as the budget goes, so that a dear optimum is reached (Lee et al. 2020)."""

    _log = True

    def __init__(self, costs: Costs, budget: float | None, left: float, *, cooling: bool) -> None:
        super().__init__(costs.outcome.model if costs.outcome else None)
        self.costs, self.power, self.log_left = costs, 1.0, math.inf
        if budget and costs.outcome:
            left = max(left, 1e-9 * budget)
            self.power, self.log_left = left / budget if cooling else 1.0, math.log(left)

    def forward(self, X: Tensor) -> Tensor:
        logs = self.costs.log_median(X)
        return -self.power * logs - OVERRUN * (logs - self.log_left).clamp_min(0)


class AtTargetFidelity(AcquisitionFunction):
    """An acquisition's value for the same point at the target."""

    def __init__(self, acquisition: AcquisitionFunction, fidelity: FidelityScale) -> None:
        super().__init__(acquisition.model)
        self.acquisition, self.fidelity = acquisition, fidelity

    def forward(self, X: Tensor) -> Tensor:
        return self.acquisition(self.fidelity.at_target(X))


class LogFidelityCorrelation(AcquisitionFunction):
    """The share of the doubt about a point's target value that a result at its fidelity would remove.

    That is their squared correlation, averaged over the metrics (after Huang et al. 2006).
    """

    _log = True

    def __init__(self, models: Sequence[Model], fidelity: FidelityScale) -> None:
        super().__init__(ModelList(*models))
        self.fidelity = fidelity

    def forward(self, X: Tensor) -> Tensor:
        shares = []
        for model in self.model.models:
            covariance = joint(model, torch.cat([X, self.fidelity.at_target(X)], dim=-2))[1]
            result = marginals(model, X, observation_noise=True)[1][..., 0, 0]
            shares.append(covariance[..., 0, 1] ** 2 / (result * covariance[..., 1, 1].abs()))
        return torch.stack(shares).clamp(1e-300, 1).mean(dim=0).log()
