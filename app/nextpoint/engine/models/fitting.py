"""The most probable hyperparameters under a marginal likelihood, or draws from their posterior."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nextpoint.engine.models.likelihood import ClosedFormMarginalLogLikelihood
from nextpoint.engine.models.priors import LogScale
from nextpoint.engine.models.slice_sampling import Target, chain
from nextpoint.engine.optim.ascent import ascend
from nextpoint.space.axes import Array
from nextpoint.spec.work import State

COLD_STEPS, WARM_STEPS = 30, 15
# Up to this many results the posterior has rival peaks, so a cold start runs beside the warm one.
RESTART_UP_TO = 64
# Beyond, one more result moves the peak little and each step is dearer, so steps times results is held to this.
STEP_BUDGET, FEWEST_STEPS = 800, 3
# Slice sampling makes this many updates of one coordinate in a round, and fewer from MANY_RESULTS on.
UPDATES, FEW_UPDATES, MANY_RESULTS = 128, 36, 500


class Hyperparameters:
    """A marginal likelihood's raw parameters as one vector."""

    def __init__(self, mll: ClosedFormMarginalLogLikelihood) -> None:
        self._mll, self._targets, self.places = mll, mll.model.train_targets, mll.places
        self._parameters = list(mll.places)
        self._views = [(each.detach().numpy().reshape(-1), at) for each, at in self.places.items()]
        self.initial = np.concatenate([view for view, _ in self._views])
        self.low, self.high = np.full((2, len(self.initial)), [[-np.inf], [np.inf]])
        for module in mll.modules():
            for name, bounds in getattr(module, "_constraints", {}).items():
                if at := self.places.get(getattr(module, name.removesuffix("_constraint"))):
                    self.low[at], self.high[at] = bounds.raw_bounds if isinstance(bounds, LogScale) else bounds

    def assign(self, vector: Array) -> None:
        for view, at in self._views:
            view[:] = vector[at]

    def stored(self, vector: Array) -> State:
        return {name: vector[self.places[each]].tolist() for name, each in self._mll.hyperparameters.items()}

    def restored(self, stored: object) -> Array | None:
        """None unless it was stored for the same modules."""
        sizes = {name: each.numel() for name, each in self._mll.hyperparameters.items()}
        if not isinstance(stored, dict) or stored.keys() != sizes.keys():
            return None
        try:
            parts = [np.array(stored[name], dtype=float).reshape(size) for name, size in sizes.items()]
        except (TypeError, ValueError):
            return None
        return np.clip(np.concatenate(parts), self.low, self.high)

    def _log_posterior(self, vector: Array) -> Tensor | None:
        """Of the vector itself, so a prior on a power of a positive hyperparameter needs a Jacobian.

        Without it, a sparse prior would peak at 0, and shut out parameters on too little evidence.
        """
        self.assign(vector)
        try:
            value = self._mll(None, self._targets)
        except np.linalg.LinAlgError:
            return None
        return sum((quantity().log().sum() / len(self._targets) for _, quantity in self._mll.other_priors), value)

    def _values_and_gradients(self, vectors: Array) -> tuple[Array, Array]:
        values, gradients = np.full(len(vectors), -np.inf), np.zeros_like(vectors)
        for index, vector in enumerate(vectors):
            if (value := self._log_posterior(vector)) is not None:
                parts = torch.autograd.grad(value, self._parameters)
                values[index], gradients[index] = value.item(), np.concatenate([each.numpy().ravel() for each in parts])
        # GPyTorch's marginal likelihoods are divided by the number of results.
        return len(self._targets) * values, len(self._targets) * gradients

    def climbed(self, starts: Sequence[Array], strides: Sequence[float], steps: int) -> tuple[Array, float]:
        """The best vector reached from these starts, and its log posterior."""
        function, first = self._values_and_gradients, np.clip(starts, self.low, self.high)
        found, values = ascend(
            function, first, self.low, self.high, steps=steps, stride=np.array(strides), tolerance=0.01
        )
        return found[values.argmax()], float(values.max())

    def most_probable(self, warm: Array | None, cold: Sequence[Array], *, restart: bool = False) -> Array:
        """Only the first of the `cold` starts runs beside a warm one, and with many results only on a `restart`."""
        count = len(self._targets)
        if warm is not None:
            starts = [warm, cold[0]] if restart or count <= RESTART_UP_TO else [warm]
            steps = WARM_STEPS if starts[1:] else max(STEP_BUDGET // count, FEWEST_STEPS)
            found, value = self.climbed(starts, [min(0.5, 3 / math.sqrt(count)), 1.0][: len(starts)], steps)
            if math.isfinite(value):
                return found
        return self.climbed(cold, [1.0] * len(cold), COLD_STEPS)[0]

    @torch.no_grad()
    def log_density(self, vector: Array) -> float:
        value = self._log_posterior(vector)
        return -math.inf if value is None else len(self._targets) * value.item()

    def sampled(
        self, mode: Array, last: Array | None, count: int, held: list[Tensor], rng: np.random.Generator
    ) -> Array:
        """Draws that continue a chain from its `last`, or else start at the mode. `held` parameters stay there."""
        target = Target(self.log_density, self.low.copy(), self.high.copy())
        for at in map(self.places.__getitem__, held):
            target.low[at] = target.high[at] = mode[at]
        most = UPDATES if len(self._targets) < MANY_RESULTS else FEW_UPDATES
        updates = min(int((target.low < target.high).sum()), most // count)
        if last is not None:
            return chain(target, last, count, updates, rng)
        return chain(target, mode, count + count // 2, updates, rng)[-count:]
