"""Bayesian linear regression on fixed features: the part of the scalable models that passes over every result."""

import torch
from torch import Tensor

from nextpoint.space.axes import Array


class Regression:
    """y = mean + features @ weights + noise, with standard normal weights. It runs on the features' device."""

    def __init__(self, features: Tensor, y: Array, noise: Array, mean: float = 0.0) -> None:
        """`features` is `results x features`, and is overwritten. `noise` is a variance for each result."""
        self.y, self.noise = y, noise
        self._std = features.new_tensor(noise).sqrt()
        self._features = features.div_(self._std[:, None])
        targets = features.new_tensor(y - mean) / self._std
        self.gram, self.pull = features.T @ features, features.T @ targets
        """The weights' posterior precision less the prior's, and that precision times their mean."""
        precision = self.gram.clone()
        precision.diagonal().add_(1)
        self._factor = torch.linalg.cholesky(precision)
        self._weights = torch.cholesky_solve(self.pull[:, None], self._factor)[:, 0]
        self._errors = targets - features @ self._weights

    def log_evidence(self) -> float:
        """Up to a constant."""
        misfit = self._errors @ self._errors + self._weights @ self._weights
        return float(-0.5 * misfit - self._factor.diagonal().log().sum() - self._std.log().sum())

    def fitted(self) -> Array:
        return self.y - (self._errors * self._std).numpy(force=True)

    def leave_one_out(self) -> tuple[Array, Array]:
        whitened = torch.linalg.solve_triangular(self._factor, self._features.T, upper=False)
        unexplained = (1 - whitened.square_().sum(dim=0)).clamp_min(1e-12).numpy(force=True)
        return self.y - (self.y - self.fitted()) / unexplained, self.noise / unexplained
