"""What `GET /model` says of a round's models."""

from collections import ChainMap

import numpy as np

from nextpoint.engine.acquisition.building import kappa_of
from nextpoint.engine.acquisition.context import Context
from nextpoint.engine.method import acquisition_name
from nextpoint.spec.method import Method
from nextpoint.spec.readings import FidelityEffect, ModelSummary


def summarise(context: Context, fit_seconds: float) -> ModelSummary:
    models, method = context.models, context.models.method
    settings: dict[str, float] = {"dimensions": method.optimiser.subspace} if method.optimiser.subspace else {}
    settings |= {"kappa": kappa_of(context)} if method.utility.kind == "lcb" else {}
    # A relative is shown as the first metric that learns from it sees it.
    transfers = models.transfers.items()
    related = ChainMap(*(each.correlations(models.outcomes[metric], models.target) for metric, each in transfers))
    standings = ChainMap(*(each.standings for _, each in transfers))
    return ModelSummary(
        kind=method.surrogate.kind,
        kernel=method.surrogate.kernel,
        acquisition=acquisition_name(method),
        method=method,
        hyperparameters={metric: outcome.description | settings for metric, outcome in models.outcomes.items()},
        fit_seconds=fit_seconds,
        related={name: related[name] for name in standings},
        related_weights={name: each.weight for name, each in standings.items()},
        fidelities=_fidelity_effects(context),
    )


def without_model(method: Method) -> ModelSummary:
    name = acquisition_name(method)
    return ModelSummary(kind="none", kernel=None, acquisition=name, method=method, hyperparameters={}, fit_seconds=0)


def _fidelity_effects(context: Context) -> list[FidelityEffect]:
    """What each level does to the first objective and the cost, at the leading point."""
    fidelity, costs = context.models.fidelity, context.models.costs
    if not fidelity or not costs:
        return []
    rows = np.vstack([fidelity.at(context.promising()[:1], level) for level in fidelity.levels])
    forecast = context.outcomes[context.models.objectives[0]].forecast(rows)
    medians = forecast.warp.values(forecast.mean)
    noises = forecast.warp.in_units(np.sqrt(forecast.noise), medians)
    return [
        FidelityEffect(value=level, bias=median - medians[0], noise=noise, cost=cost)
        for level, median, noise, cost in zip(fidelity.levels, medians, noises, costs.expected(rows), strict=True)
    ]
