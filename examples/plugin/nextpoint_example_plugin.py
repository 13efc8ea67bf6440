"""A surrogate and an acquisition for nextpoint, each one of BoTorch's own classes.

Inputs lie in the unit cube. Outputs are standardised, and greater is better.
"""

from typing import Any

from botorch.acquisition import AcquisitionFunction, qLogNoisyExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.model import Model
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch import Tensor


def fit_single_task_gp(train_X: Tensor, train_Y: Tensor, train_Yvar: Tensor | None, **_: Any) -> Model:
    """Called for each metric in each round. `train_Yvar` is None unless every result has a `sem`."""
    model = SingleTaskGP(train_X, train_Y, train_Yvar, outcome_transform=None)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def build_qlognei(model: Model, X_baseline: Tensor, **_: Any) -> AcquisitionFunction:
    """Called for each suggestion. `model` already holds the running trials, and `best_f` is passed too."""
    return qLogNoisyExpectedImprovement(model, X_baseline)
