"""Putting a GP together from the modules that a `Surrogate` names, and describing it to people."""

from collections.abc import Callable

import numpy as np
import torch
from botorch.models.map_saas import add_saas_prior
from gpytorch.kernels import AdditiveKernel, Kernel
from gpytorch.means import ConstantMean

from nextpoint.engine.models.basis import BasisMean
from nextpoint.engine.models.closed_forms import is_stationary
from nextpoint.engine.models.gp import ClosedFormGP
from nextpoint.engine.models.kernels import (
    TREND_TERMS,
    Conditions,
    FeatureKernel,
    MixedKernel,
    QuadraticBasis,
    QuadraticKernel,
    scaled,
)
from nextpoint.engine.models.noise import ResultNoise, RowNoise
from nextpoint.engine.models.outcome import Training
from nextpoint.engine.models.priors import Layout, LogNormal
from nextpoint.engine.models.sparse import SparseGP
from nextpoint.engine.models.warp import Warp
from nextpoint.space import Space
from nextpoint.space.axes import Array, Described
from nextpoint.spec.work import State

OUTPUTSCALE = LogNormal(1.0, 1.5, 0.01, 1e3)
# Where other terms explain everything, the stationary kernel has to fade out.
LEAST_OUTPUTSCALE = 1e-7
# The variance of the part of a fidelity's bias that is the same for every point.
BIAS = LogNormal(1.0, 1.5, 1e-4, 1e3)


def build_gp(training: Training, tau: float | None = None) -> ClosedFormGP:
    """At the priors' medians, and with no results yet."""
    space, surrogate, fidelity, embedding = training.space, training.surrogate, training.fidelity, training.embedding
    ordered = space.ordered & ~space.mask([fidelity.axis] if fidelity else [])
    basis, terms = QuadraticBasis(ordered, len(space.axes)), surrogate.terms
    kernels: list[Kernel] = [QuadraticKernel(basis)] * ("quadratic_trend" in terms)
    kernels += [scaled(kernel, variance) for kernel, variance in training.kernels]
    if fidelity and "fidelity_bias" in terms:
        kernels.append(scaled(FeatureKernel(fidelity.bias_features), BIAS))
    if surrogate.kernel:
        mixed, groups = ordered if "mahalanobis" in terms else None, embedding.groups if embedding else None
        stationary = MixedKernel(surrogate.kernel, _layout(embedding.inner if embedding else space), mixed, groups)
        if tau:
            _make_sparse(stationary.base_kernel, tau)
        kernels.insert(0, scaled(stationary, OUTPUTSCALE._replace(low=LEAST_OUTPUTSCALE) if kernels else OUTPUTSCALE))
    return (SparseGP if surrogate.inducing_points else ClosedFormGP)(
        training.results.x[:1],
        np.zeros(1),
        RowNoise.exactly(np.ones(1)),
        covar_module=AdditiveKernel(*kernels),
        mean_module=BasisMean(*training.mean) if training.mean else ConstantMean(),
        noise=ResultNoise(fidelity.distance if fidelity else None),
        input_transform=Conditions(space) if any(each.when for each in space.definition.parameters) else None,
    )


def _layout(space: Space) -> Layout:
    axes, fidelity = space.axes.values(), space.definition.fidelity
    return Layout(
        tuple(axis.width for axis in axes),
        tuple(axis.width - axis.own if isinstance(axis, Described) else 0 for axis in axes),
        list(space.axes).index(fidelity.parameter) if fidelity else None,
    )


def _make_sparse(kernel: Kernel, tau: float) -> None:
    """Swaps the lengthscales' prior for that of BoTorch's MAP-SAAS (Eriksson and Jankowiak 2021)."""
    bounds = kernel.raw_lengthscale_constraint
    del kernel.lengthscale_prior, kernel._priors["lengthscale_prior"]
    # BoTorch's standard half-Cauchy is on its tau over the squared lengthscale, so that is the inverse of the paper's.
    add_saas_prior(kernel, tau=torch.tensor(1 / tau, dtype=torch.float64))
    kernel.register_constraint("raw_lengthscale", bounds)
    kernel.lengthscale = tau**-0.5


@torch.no_grad()
def described(training: Training, models: list[ClosedFormGP], warp: Warp) -> State:
    """Lengthscales as shares of each range, and variances on the latent scale. Of several members, the median."""

    def typical(read: Callable[[ClosedFormGP], torch.Tensor]) -> Array:
        return np.median([read(model).numpy() for model in models], axis=0)

    first, best = models[0], torch.from_numpy(training.results.x[:1])
    found: State = {
        "noise": typical(lambda model: model.noise.at(best)).item(),
        "mean": typical(lambda model: model.mean_module.constant).item(),
        "warp_softness": warp.softness,
        "draws": len(models),
    }
    variance = typical(lambda model: model.covar_module.kernels[0].outputscale).item()
    if not is_stationary(first.covar_module.kernels[0]):
        return found | {"weight_variance": variance}
    lengths = typical(lambda model: model.covar_module.kernels[0].base_kernel.base_kernel.lengthscale)[0]
    by_name = {name: lengths[axis.columns].tolist() for name, axis in training.space.axes.items()}
    found |= {"lengthscales": {name: each if each[1:] else each[0] for name, each in by_name.items()}}
    if "quadratic_trend" in training.surrogate.terms:
        variances = typical(lambda model: model.covar_module.kernels[1].raw_variances.exp())
        found["trend"] = dict(zip(TREND_TERMS, variances.tolist(), strict=True))
    if isinstance(first, SparseGP):
        found["inducing_points"] = len(first.train_targets)
    return found | {"outputscale": variance}
