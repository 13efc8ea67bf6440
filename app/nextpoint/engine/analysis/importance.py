"""Sobol indices of the model's median prediction, in the user's units."""

import math

import numpy as np
from scipy.stats import qmc

from nextpoint.engine.analysis.predictions import readable_models
from nextpoint.engine.models.outcome import Outcome, seeded
from nextpoint.engine.models.posteriors import draws, moments
from nextpoint.errors import Conflict
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.readings import Importance
from nextpoint.spec.work import Snapshot

# How many predictions to make in all: fewer as the model grows and each costs more.
PREDICTIONS = (6_000, 24_000)
PREDICTIONS_TIMES_RESULTS = 12e6
FEWEST_SAMPLES = 64
# On the latent scale: a prediction that varies less than this is flat, and the rest is rounding.
FLAT = 1e-9
# Functions are drawn jointly at up to this many rows, at a cost of its cube. Each repeat takes other rows.
DRAWN_ROWS, REPEATS, DRAWS = 400, 8, 64


def importance(snapshot: Snapshot) -> Importance:
    if snapshot.definition.model.kind == "embedding":
        raise Conflict(
            "Under `embedding` parameters move together, so their effects cannot be told apart. "
            "Use `saas` to learn which ones matter."
        )
    models = readable_models(snapshot)
    space, rng = models.target, seeded(snapshot.definition.seed or 0, len(snapshot.history.completed))
    free = {name: axis for name, axis in space.axes.items() if axis in space.free}
    budget = np.clip(PREDICTIONS_TIMES_RESULTS / len(snapshot.history.completed), *PREDICTIONS)
    count = max(2 ** int(math.log2(budget / (len(free) + 2))), FEWEST_SAMPLES)
    first, second = _sample_pair(space, count, rng)
    swaps = [np.where(space.mask([axis]), second, first) for axis in free.values()]
    samples = [space.snapped(rows) for rows in (first, second, *swaps)]

    shares, totals, mains, intervals = {}, {}, {}, {}
    for objective in models.objectives:
        outcome = models.outcomes[objective]
        latent = np.array([moments(outcome.model, rows)[0] for rows in samples])
        values = outcome.warp.values(latent)
        main, total = sobol_indices(values) if np.ptp(latent) > FLAT else np.zeros((2, len(free)))
        names, order = list(free), np.argsort(-total, kind="stable")
        held = {name: 0.0 for name in snapshot.definition.by_name if space.axes[name].size == 1}
        shares[objective], totals[objective], mains[objective] = (
            {names[index]: float(indices[index]) for index in order} | held
            for indices in (total / (total.sum() or 1), total, main)
        )
        ends = dict(zip(names, _intervals(outcome, samples, latent, total, rng), strict=True))
        intervals[objective] = {name: list(ends.get(name, (0.0, 0.0))) for name in shares[objective]}
    return Importance(importance=shares, total_effects=totals, main_effects=mains, intervals=intervals)


def _intervals(
    outcome: Outcome, samples: list[Array], means: Array, total: Array, rng: np.random.Generator
) -> list[tuple[float, float]]:
    """Of the shares, over functions drawn from the posterior. They are widened to hold the mean's own share.

    Few rows give rough indices, so a draw counts by how it differs from the mean at the same rows.
    """
    unit = np.abs(outcome.warp.values(means)).max() or 1.0

    def variances(latent: Array) -> Array:
        values = outcome.warp.values(latent) / unit
        return ((values[2:] - values[0]) ** 2).mean(axis=1)

    # A power of two, over which a Sobol sequence is balanced.
    count, drawn = 2 ** int(math.log2(np.clip(DRAWN_ROWS / len(samples), 2, len(samples[0]) / REPEATS))), []
    for start in range(0, REPEATS * count, count):
        part = slice(start, start + count)
        correction = variances(means) - variances(means[:, part])
        functions = draws(outcome.model, np.vstack([each[part] for each in samples]), DRAWS, rng)
        for latent in functions.reshape(DRAWS, len(samples), count):
            found = np.maximum(variances(latent) + correction, 0)
            drawn.append(found / (found.sum() or 1))
    shares, (lower, upper) = total / (total.sum() or 1), np.quantile(drawn, [0.05, 0.95], axis=0)
    return list(zip(np.fmin(lower, shares).tolist(), np.fmax(upper, shares).tolist(), strict=True))


def sobol_indices(values: Array) -> tuple[Array, Array]:
    """First-order (Saltelli's estimator) and total (Jansen's) indices.

    `values` has a row for the first sample, one for the second, and then one for the first with each parameter
    taken from the second.
    """
    values = values / np.abs(values).max()
    values = values - values[:2].mean()
    variance = values[:2].var() or values.var() or 1.0
    changes = values[2:] - values[0]
    total = np.minimum((changes**2).mean(axis=1) / (2 * variance), 1)
    return np.clip((values[1] * changes).mean(axis=1) / variance, 0, total), total


def _sample_pair(space: Space, count: int, rng: np.random.Generator) -> list[Array]:
    """Two independent samples. A conditional parameter has a value throughout, since a swap may switch it on."""
    axes = list(space.axes.values())
    pair = []
    for uniform in np.split(qmc.Sobol(2 * len(axes), rng=rng).random(count), 2, axis=1):
        rows = np.hstack([axis.spread(column) for axis, column in zip(axes, uniform.T, strict=True)])
        if space.polytope and len(allowed := space.sample(count, rng)):
            bound = space.mask([space.axes[name] for name in space.definition.constrained])
            rows = np.where(bound, np.resize(allowed, rows.shape), rows)
        pair.append(rows)
    return pair
