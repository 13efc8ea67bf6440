"""One metric's results in, the chosen surrogate out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from nextpoint.engine.fitting import Fit, Results, density_of, noise_at, told_variance, warp_at
from nextpoint.engine.gp import GP
from nextpoint.engine.hyperparameters import LENGTHSCALES, NOISE, OUTPUTSCALE, SLACK, Density, priors
from nextpoint.engine.kernels import Kernel
from nextpoint.engine.toolbox import network, neural
from nextpoint.engine.toolbox.exact import exact_member
from nextpoint.engine.toolbox.learning import Learner
from nextpoint.engine.toolbox.slice_sampling import Target, chain
from nextpoint.engine.toolbox.sparse import sparse_member
from nextpoint.engine.toolbox.surrogate import Member, Surrogate
from nextpoint.engine.warp import Warp
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.work import State

# Slice sampling keeps this many draws, and fewer for many results, where each costs more and they differ less.
DRAWS, FEW_DRAWS, MANY_RESULTS = 8, 3, 500
# Updates of one coordinate in a round. Each draw gets a whole sweep where that fits within this.
UPDATES, FEW_UPDATES = 128, 36
# When the results have grown by this factor at once, the chain is far from the new posterior and starts at its peak.
UPHEAVAL = 1.5


@dataclass(frozen=True, slots=True)
class ChosenFit(Fit):
    """Its `gp` is a `Surrogate`, and its `logs` hold the members' mean variances."""

    stored: State
    description: State

    def state(self) -> State:
        return self.stored

    def described(self, space: Space) -> State:
        return self.description


@dataclass(frozen=True)
class Task:
    """What to fit, and from what."""

    space: Space
    results: Results
    sign: float
    sampled: bool
    """Whether the hyperparameters are integrated over."""
    state: State
    """From the same kind of model, or empty."""
    refit: bool
    rng: np.random.Generator
    device: str

    def recalled(self, name: str, width: int) -> Array | None:
        """A stored matrix, if it has this width."""
        try:
            matrix = np.array(self.state.get(name), dtype=float)
        except (TypeError, ValueError):
            return None
        return matrix if matrix.ndim == 2 and matrix.shape[1] == width else None

    def draws(self, target: Target, mode: Array, previous: Array | None) -> Array:
        """Continues the chain from the last of the previous draws."""
        count, free = len(self.results), int((target.low < target.high).sum())
        draws, updates = (DRAWS, UPDATES) if count < MANY_RESULTS else (FEW_DRAWS, FEW_UPDATES)
        updates = min(free, updates // draws)
        if previous is not None and count <= UPHEAVAL * self.state.get("results", 0):
            return chain(target, previous[-1], draws, updates, self.rng)
        return chain(target, mode, draws + draws // 2, updates, self.rng)[-draws:]

    def fit(self, warp: Warp, members: list[Member], logs: Array, stored: State, description: State) -> ChosenFit:
        surrogate = Surrogate(members, self.results.x, warp.latent(self.results.values))
        description |= {"noise": surrogate.noise, "warp_softness": warp.softness, "draws": len(members)}
        stored |= {"results": len(self.results)}
        return ChosenFit(self.results, warp, cast(GP, surrogate), logs, stored, description)


def fit_gp(task: Task, kernel: Kernel, learner_of: Callable[[Density, Kernel], Learner], *, sparse: bool) -> ChosenFit:
    results, width = task.results, LENGTHSCALES.start + task.space.width
    modes, draws = task.recalled("modes", width), task.recalled("draws", width)
    if task.refit or modes is None or draws is None:
        learner = learner_of(density_of(task.space, results, task.sign), kernel)
        modes = learner.modes(modes)
        if task.sampled:
            previous = None if draws is None else np.array([learner.packed(logs) for logs in draws])
            packed = task.draws(learner.target(modes[0]), learner.packed(modes[0]), previous)
            draws = np.array([learner.unpacked(each) for each in packed])
        else:
            draws = modes[: 1 if len(results) >= MANY_RESULTS else None]
    warp = warp_at(results, modes[0], task.sign)
    build = partial(sparse_member, device=task.device) if sparse else exact_member
    latent = warp.latent(results.values)
    members = [build(results.x, latent, noise_at(results, warp, logs), kernel, logs) for logs in draws]

    typical = np.exp(np.median(draws, axis=0))
    lengthscales = {name: typical[LENGTHSCALES][axis.columns].tolist() for name, axis in task.space.axes.items()}
    description: dict[str, Any] = {
        "lengthscales": {name: each if len(each) > 1 else each[0] for name, each in lengthscales.items()},
        "outputscale": float(typical[OUTPUTSCALE]),
    }
    if sparse:
        description["inducing_points"] = len(cast(GP, members[0].process).x)
    stored = {"modes": modes.tolist(), "draws": draws.tolist()}
    return task.fit(warp, members, np.log(np.exp(draws).mean(axis=0)), stored, description)


def fit_neural(task: Task) -> ChosenFit:
    """The warp is the prior's median one, since a network fits any of them equally well."""
    results, width = task.results, task.space.width
    logs = priors((1,)).centre.copy()
    warp = warp_at(results, logs, task.sign)
    latent, told = warp.latent(results.values), np.nan_to_num(told_variance(results, warp))
    weights = task.recalled("network", network.Network.size(width))
    modes, draws = task.recalled("modes", len(neural.CENTRE)), task.recalled("draws", len(neural.CENTRE))
    net = network.Network.untrained(width, task.rng) if weights is None else network.Network(width, weights[0])
    if task.refit or weights is None:
        cold = weights is None or len(results) > UPHEAVAL * task.state.get("results", 0)
        # Results with a large sem count for less. The constant stands for the network's own error.
        trust = 1 / (told + 0.1)
        steps = network.COLD_STEPS if cold else network.WARM_STEPS
        net = net.trained(results.x, latent, trust, steps, task.rng, task.device)
    head = neural.Head(net, results.x, latent, told, task.device)
    if task.refit or modes is None or draws is None:
        modes = head.mode(neural.CENTRE if modes is None else modes[0])[None]
        draws = task.draws(head.target, modes[0], draws) if task.sampled else modes

    prior_variance, added_noise = np.exp(draws).mean(axis=0).tolist()
    logs[NOISE], logs[SLACK] = -math.inf, math.log(added_noise)
    stored = {"network": [net.parameters.tolist()], "modes": modes.tolist(), "draws": draws.tolist()}
    description = {"hidden_units": list(network.HIDDEN), "weight_variance": prior_variance}
    return task.fit(warp, [head.member(each) for each in draws], logs, stored, description)
