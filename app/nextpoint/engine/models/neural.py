"""A network with a Bayesian last layer (Snoek et al. 2015): the GP whose kernel is that of the last hidden layer."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from nextpoint.engine.models.kernels import FeatureKernel
from nextpoint.engine.models.outcome import Outcome, Training
from nextpoint.engine.models.priors import LogNormal
from nextpoint.engine.models.surrogates import RESTART_GROWTH, fit_gp, median_warp
from nextpoint.space.axes import Array

# The sizes that Snoek et al. settled on.
HIDDEN = (50, 50, 50)
# Adam steps from a cold and from a warm start, and one more for this many results.
COLD_STEPS, WARM_STEPS, RESULTS_PER_STEP = 800, 150, 50
BATCH = 256
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.01
# Inputs are centred and stretched by this, so that the first layer's units bend within the cube.
STRETCH = 4.0
WEIGHT_VARIANCE = LogNormal(1.0, 1.0, 1e-3, 1e3)


class Network(nn.Module):
    """Gives its last hidden layer. `head` turns that into a prediction, for training alone."""

    def __init__(self, width: int) -> None:
        super().__init__()
        layers = [nn.Linear(*sizes) for sizes in pairwise((width, *HIDDEN, 1))]
        for layer in layers:
            for parameter in layer.parameters():
                nn.init.normal_(parameter, std=(layer.in_features + 1) ** -0.5)
        self.hidden = nn.Sequential(*(each for layer in layers[:-1] for each in (layer, nn.Tanh())))
        self.head = layers[-1]

    def forward(self, x: Tensor) -> Tensor:
        return self.hidden(STRETCH * (x - 0.5))

    def fit(self, x: Array, y: Array, trust: Array, steps: int, device: str) -> None:
        """Lowers the squared errors, weighted by `trust`."""
        adam = torch.optim.AdamW(self.to(device).parameters(), weight_decay=WEIGHT_DECAY, fused=True)
        table = torch.tensor(np.column_stack([x, y, trust / trust.mean()]), dtype=torch.float32, device=device)
        steps += len(x) // RESULTS_PER_STEP
        for step in range(steps):
            # A warm-up, since Adam's first steps are all of full length and would undo a warm start.
            adam.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 20, 1 - step / steps)
            batch = table[torch.randint(len(x), (BATCH,))] if len(x) > BATCH else table
            errors = self.head(self(batch[:, :-2]))[:, 0] - batch[:, -2]
            adam.zero_grad()
            (errors.square() * batch[:, -1]).mean().backward()
            adam.step()


def fit_neural(training: Training) -> Outcome:
    # A network fits any warp equally well, so none can be learnt.
    results, stored, warp = training.results, training.state, median_warp(training)
    training.random()
    network, weights, count = Network(training.space.width), None, stored.get("results", 0)
    with suppress(TypeError, ValueError):
        weights = np.array(stored.get("network"), dtype=float).reshape(sum(map(torch.numel, network.parameters())))
        nn.utils.vector_to_parameters(torch.tensor(weights).float(), network.parameters())
    if training.refit or weights is None:
        steps = COLD_STEPS if weights is None or len(results) > RESTART_GROWTH * count else WARM_STEPS
        # Results with a large sem count for less. The constant stands for the network's own error.
        trust = 1 / (np.nan_to_num(results.told_variance(warp)) + 0.1)
        network.fit(results.x, warp.latent(results.values), trust, steps, training.device)
        # Rounded, to halve the stored state.
        weights, count = (
            nn.utils.parameters_to_vector(network.parameters()).double().numpy(force=True).round(6),
            len(results),
        )
    nn.utils.vector_to_parameters(torch.tensor(weights), network.cpu().double().parameters())
    kernel = FeatureKernel(network.requires_grad_(False))
    outcome = fit_gp(replace(training, warp=warp, kernels=[(kernel, WEIGHT_VARIANCE)]))
    return replace(
        outcome,
        state=outcome.state | {"network": weights.tolist(), "results": count},
        description=outcome.description | {"hidden_units": list(HIDDEN)},
    )
