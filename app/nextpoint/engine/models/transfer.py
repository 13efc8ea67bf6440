"""Learning from related experiments: a metric is a weighted sum of their functions, plus one of its own.

Each relative has its own GP, so the time is linear in their number (Tighineanu et al. 2024). Weights may be negative.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from gpytorch.kernels import Kernel
from torch import Tensor

from nextpoint.engine.models.autograd import Pullback, closed_form
from nextpoint.engine.models.combined import members
from nextpoint.engine.models.factor import evaluate
from nextpoint.engine.models.kernels import dots
from nextpoint.engine.models.outcome import Outcome, Training
from nextpoint.engine.models.posteriors import moments
from nextpoint.engine.models.priors import LogNormal
from nextpoint.engine.models.source import Source
from nextpoint.engine.models.surrogates import fit_gp
from nextpoint.engine.models.warp import Warp
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.work import part

# The variance of a relative's weight. Its wide spread lets the results switch an unlike relative off.
WEIGHT = LogNormal(0.2, 2.5, 1e-6, 100.0)
# The prior standard deviation of a relative's displacement, as a share of each range.
DRIFT = 0.05
# Gauss-Newton steps on the displacement in each refit. Each moves it by at most STEP times DRIFT.
SHIFT_STEPS, STEP = 2, 0.5
# A displacement of this many DRIFTs is rather a sign that the weight is about 0, and is shrunk.
IMPLAUSIBLE = 10.0
# In nats: the head start of the joint model when a relative's correlation reaches ALIKE, and else its handicap.
FAVOUR, ALIKE = 3.0, 0.3
# How many rows a correlation is taken over.
SURVEYED = 256
# The step of a finite difference, in the unit cube.
NUDGE = 1e-6


class RelatedTaskKernel(Kernel):
    """The covariance of w f(x + d): f is the relative's posterior, w a standard normal weight, d a small displacement.

    It is linear in d around `shift`. f is first put on this experiment's latent scale: its values at the results here
    are warped as those results are, so a relative in other units matches exactly.
    """

    def __init__(self, source: Source, own: Outcome, shift: Array) -> None:
        super().__init__()
        self.shift, self._source, warp = shift, source, source.outcome.warp
        self._factor = source.outcome.model.factor
        latent, variance = moments(source.outcome.model, self._rows(own.results.x))
        values = warp.values(latent)
        self._warp, self._size = Warp.of(values, warp.sign, own.warp.softness), 1.0
        # Where the relative knows little, its mean is nearly flat, and must not be stretched to look informative.
        self._size = float(np.sqrt(np.mean(self._warp.latent(values) ** 2 + self._gain(values) ** 2 * variance))) or 1.0
        # One posterior needs the features of the same rows several times, and each needs those of the results.
        self._cached = lru_cache(maxsize=4)(lambda raw, width: self._features(np.frombuffer(raw).reshape(-1, width)))

    def _rows(self, x: Array) -> Array:
        rows = self._source.rows(x)
        rows[:, self._source.movable] += self.shift
        return rows

    def _gain(self, values: Array) -> Array:
        """Latent units here for each of the relative's."""
        theirs = self._source.outcome.warp
        return self._warp.slope(values) / theirs.slope(values) * (theirs.spread / self._warp.spread) / self._size

    def _features(self, x: Array) -> Array:
        """Columns: the mean and its slopes; the gain on the relative's doubt; its rows; their whitened covariances."""
        factor, rows = self._factor, self._rows(x)
        (term,) = factor.prior.terms
        cross, gradient = term.covariance(term.features(rows), term.features(factor.x))
        values = self._source.outcome.warp.values(factor.prior.mean.constant + cross @ factor.weights)
        gain = self._gain(values)
        slopes = gradient(factor.weights, gain)[:, self._source.movable] * gain[:, None]
        unmoved = self._warp.latent(values) / self._size - slopes @ self.shift
        return np.column_stack([unmoved, DRIFT * slopes, gain, rows, cross @ factor.whitener.T])

    def features(self, x: Array) -> Array:
        return self._cached(x.tobytes(), x.shape[-1])

    def _differenced(self, X: Array) -> tuple[list[Array], Pullback]:
        features = self.features(X).reshape(*X.shape[:-1], -1)

        def pullback(by_features: Array) -> list[Array]:
            columns = self._source.ordered
            nudged = self.features(X[..., None, :] + NUDGE * np.eye(X.shape[-1])[columns])
            changes = nudged.reshape(*X.shape[:-1], len(columns), features.shape[-1]) - features[..., None, :]
            by_x = np.zeros(X.shape)
            by_x[..., columns] = (changes @ by_features[..., None])[..., 0] / NUDGE
            return [by_x]

        return [features], pullback

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        sizes = [1 + len(self.shift), 1, *self._factor.x.shape[::-1]]
        basis1, gain1, rows1, whitened1 = left = closed_form(self._differenced, x1)[0].split(sizes, dim=-1)
        basis2, gain2, rows2, whitened2 = left if x2 is x1 else closed_form(self._differenced, x2)[0].split(sizes, -1)
        doubt = evaluate(self._factor.prior.kernels, rows1, rows2, diag=diag) - dots(whitened1, whitened2, diag)
        return dots(basis1, basis2, diag) + dots(gain1, gain2, diag) * doubt

    def means(self, x: Array) -> Array:
        """The relative's displaced function."""
        return self.features(x)[:, : 1 + len(self.shift)] @ np.r_[1, self.shift / DRIFT]

    def next_shift(self, x: Array, weights: Array) -> Array:
        """A Gauss-Newton step, given this experiment's results and their weights in its GP."""
        # The posterior means of w and of w d / DRIFT, up to a common factor.
        weight, moves = np.split(self.features(x)[:, : 1 + len(self.shift)].T @ weights, [1])
        wanted = DRIFT * moves * weight / (weight**2 + (moves / IMPLAUSIBLE) ** 2 + np.finfo(float).tiny)
        return self.shift + np.clip(wanted - self.shift, -STEP * DRIFT, STEP * DRIFT)


def fit_with_relatives(
    training: Training, sources: dict[str, Source], target: Space
) -> tuple[Outcome, dict[str, float]]:
    """The joint model for as long as it predicts better than the metric's own, and each relative's correlation."""
    own = fit_gp(_most_probable(training))
    weight, stored = WEIGHT._replace(median=WEIGHT.median / len(sources)), part(training.state, "shifts")
    shifts = {name: _restored(stored.get(name), len(source.movable)) for name, source in sources.items()}
    terms = training.surrogate.terms_with_related
    surrogate, state = training.surrogate.model_copy(update={"terms": terms}), part(training.state, "joint")
    jointly = replace(training, surrogate=surrogate, warp=own.warp, state=state)
    step = _most_probable(jointly)
    for remaining in range(SHIFT_STEPS if training.refit and any(map(len, shifts.values())) else 0, -1, -1):
        kernels = {name: RelatedTaskKernel(source, own, shifts[name]) for name, source in sources.items()}
        joint = fit_gp(step := replace(step, kernels=[(each, weight) for each in kernels.values()]))
        if remaining:
            factor, step = members(joint.model)[0].factor, replace(step, state=joint.state, refit=False)
            shifts = {name: each.next_shift(factor.x, factor.weights) for name, each in kernels.items()}
    correlations = _correlations(joint, kernels, target)
    favour = FAVOUR if max(correlations.values()) >= ALIKE else -FAVOUR
    borrows = _predictiveness(joint) + favour > _predictiveness(own)
    # Only the one that is used needs draws.
    if surrogate.hyperparameters == "slice":
        joint, own = (fit_gp(replace(jointly, kernels=step.kernels)), own) if borrows else (joint, fit_gp(training))
    state = own.state | {"joint": joint.state, "shifts": {name: each.tolist() for name, each in shifts.items()}}
    chosen = joint if borrows else own
    return replace(chosen, state=state, description=chosen.description | {"borrows": borrows}), correlations


def _most_probable(training: Training) -> Training:
    return replace(training, surrogate=training.surrogate.model_copy(update={"hyperparameters": "map"}))


def _restored(stored: object, size: int) -> Array:
    return np.array(stored, dtype=float) if isinstance(stored, list) and len(stored) == size else np.zeros(size)


def _correlations(joint: Outcome, kernels: dict[str, RelatedTaskKernel], target: Space) -> dict[str, float]:
    """Of each relative's function with this one, across the space. What is unknown of this one counts against."""
    rows = np.vstack([target.snapped(joint.results.x[-SURVEYED:]), target.sample(SURVEYED, np.random.default_rng(0))])
    mean, variance = moments(joint.model, rows)
    spread, theirs = np.sqrt(mean.var() + variance.mean()), {name: each.means(rows) for name, each in kernels.items()}
    return {name: float(np.cov(mean, each, ddof=0)[0, 1] / (spread * each.std() or 1)) for name, each in theirs.items()}


def _predictiveness(outcome: Outcome) -> float:
    """The log density of each result given the others, summed, up to a constant."""
    mean, variance = outcome.model.leave_one_out()
    return -0.5 * float(((outcome.warp.latent(outcome.results.values) - mean) ** 2 / variance + np.log(variance)).sum())
