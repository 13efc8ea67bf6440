"""A small tanh network, trained to predict the results so that its last hidden layer can serve as features."""

from itertools import pairwise

import numpy as np
import torch

from nextpoint.space.axes import Array

# The shape that Snoek et al. 2015 settled on.
HIDDEN = (50, 50, 50)
# Adam steps from a cold and from a warm start, and one more for this many results.
COLD_STEPS, WARM_STEPS, RESULTS_PER_STEP = 800, 150, 50
BATCH = 256
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.01
# Inputs are centred and stretched by this, so that the first layer's units bend within the cube.
STRETCH = 4.0


class Network:
    def __init__(self, width: int, parameters: Array) -> None:
        """`parameters` is flat: each layer's matrix, with its biases as the last row."""
        self.width, self.parameters = width, parameters
        shapes = _shapes(width)
        pieces = np.split(parameters, np.cumsum([rows * columns for rows, columns in shapes])[:-1])
        self.layers = [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]

    @staticmethod
    def size(width: int) -> int:
        return sum(rows * columns for rows, columns in _shapes(width))

    @classmethod
    def untrained(cls, width: int, rng: np.random.Generator) -> "Network":
        return cls(
            width, np.concatenate([rng.normal(0, rows**-0.5, rows * columns) for rows, columns in _shapes(width)])
        )

    def activations(self, x: Array) -> list[Array]:
        """Of each hidden layer."""
        found = [STRETCH * (x - 0.5)]
        for layer in self.layers[:-1]:
            found.append(np.tanh(found[-1] @ layer[:-1] + layer[-1]))
        return found[1:]

    def gradient(self, activations: list[Array], weights: Array) -> Array:
        """Of `weights` times the last hidden layer, by the inputs."""
        for layer, activation in zip(self.layers[-2::-1], activations[::-1], strict=True):
            weights = (weights * (1 - activation**2)) @ layer[:-1].T
        return STRETCH * weights

    def trained(self, x: Array, y: Array, trust: Array, steps: int, rng: np.random.Generator, device: str) -> "Network":
        """Lowers the squared errors, weighted by `trust`."""

        def tensor(array: Array) -> torch.Tensor:
            return torch.tensor(array, dtype=torch.float32, device=device)

        layers = [(tensor(layer[:-1]).requires_grad_(), tensor(layer[-1]).requires_grad_()) for layer in self.layers]
        parameters = [part for layer in layers for part in layer]
        adam = torch.optim.AdamW(parameters, weight_decay=WEIGHT_DECAY, fused=True)
        table = tensor(np.column_stack([STRETCH * (x - 0.5), y, trust / trust.mean()]))
        steps += len(x) // RESULTS_PER_STEP
        batches = torch.tensor(rng.integers(len(x), size=(steps, BATCH)), device=device)
        for step in range(steps):
            # A warm-up, since Adam's first steps are all of full length and would undo a warm start.
            adam.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 20, 1 - step / steps)
            batch = table[batches[step]] if len(x) > BATCH else table
            hidden = batch[:, :-2]
            for matrix, biases in layers[:-1]:
                hidden = torch.addmm(biases, hidden, matrix).tanh()
            errors = torch.addmm(layers[-1][1], hidden, layers[-1][0])[:, 0] - batch[:, -2]
            adam.zero_grad()
            (errors.square() * batch[:, -1]).mean().backward()
            adam.step()
        flat = torch.cat([part.flatten() for part in parameters]).double().numpy(force=True)
        # Rounded, to halve the stored state.
        return Network(self.width, flat.round(6))


def _shapes(width: int) -> list[tuple[int, int]]:
    return [(inputs + 1, outputs) for inputs, outputs in pairwise((width, *HIDDEN, 1))]
