"""Learning what trials cost."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nextpoint.engine.models.fidelity import FidelityScale
from nextpoint.engine.models.outcome import Outcome, Training
from nextpoint.engine.models.posteriors import noise_variance
from nextpoint.engine.models.results import Results, least, subsample
from nextpoint.engine.models.surrogates import fit_gp
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.method import Surrogate
from nextpoint.spec.work import State

MOST_RESULTS = 200
# Keeps a cost and its sums inside a float.
LOG_LIMIT = 600.0


class Costs:
    """A GP on the logarithm of a completed trial's cost.

    Until results say otherwise, cost is taken to be in proportion to the fidelity.
    """

    def __init__(
        self, space: Space, x: Array, costs: Array, fidelity: FidelityScale | None, *, state: State, refit: bool
    ) -> None:
        """A cost that was not told is NaN."""
        self._fidelity = fidelity
        self.outcome: Outcome | None = None
        """None until a cost is known."""
        x, costs = x[~np.isnan(costs)], costs[~np.isnan(costs)]
        if not (costs > 0).any():
            return
        # A trial that was free, as one from a cache is, counts as the cheapest that was not.
        logs, share = np.log(np.maximum(costs, costs[costs > 0].min())), MOST_RESULTS // 5
        kept = subsample(len(logs), MOST_RESULTS, least(-logs, share), np.arange(len(logs))[-share:])
        results = Results(x, logs - self._proportional(x), np.full(len(x), np.nan))[kept]
        self.outcome = fit_gp(Training(space, results, Surrogate(terms=["quadratic_trend"]), state=state, refit=refit))

    def _proportional(self, x: Array) -> Array:
        return self._fidelity.log_share(x) if self._fidelity else np.zeros(len(x))

    def log_median(self, X: Tensor) -> Tensor:
        """At `rows x 1 x columns`. Its unit is arbitrary until a cost is known."""
        logs = torch.from_numpy(self._proportional(X.numpy(force=True)[:, 0]))
        if self.outcome:
            warp, latent = self.outcome.warp, self.outcome.model.posterior(X).mean.view(-1)
            logs = logs + float(warp.values(np.array(0.0))) + warp.scale * warp.spread * latent
        return logs.clamp(-LOG_LIMIT, LOG_LIMIT)

    def median(self, x: Array) -> Array:
        return self.log_median(torch.tensor(x[:, None])).exp().numpy()

    def expected(self, x: Array) -> Sequence[float | None]:
        """The mean cost at each row."""
        if not self.outcome:
            return [None] * len(x)
        warp = self.outcome.warp
        scatter = (warp.scale * warp.spread) ** 2 * noise_variance(self.outcome.model, x)
        return (self.median(x) * np.exp(np.minimum(scatter / 2, 2))).tolist()
