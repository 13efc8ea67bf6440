"""Fitting the GP that a `Surrogate` names to one metric's results."""

import math
from collections.abc import Callable

import numpy as np

from nextpoint.engine.models.assembly import build_gp, described
from nextpoint.engine.models.combined import Mixture
from nextpoint.engine.models.fitting import MANY_RESULTS, Hyperparameters
from nextpoint.engine.models.gp import ClosedFormGP
from nextpoint.engine.models.likelihood import ClosedFormMarginalLogLikelihood, LearntWarp, least_softness
from nextpoint.engine.models.noise import RowNoise
from nextpoint.engine.models.outcome import Outcome, Training
from nextpoint.engine.models.priors import LogNormal
from nextpoint.engine.models.results import Results, least, subsample, thinned
from nextpoint.engine.models.sparse import SparseGP
from nextpoint.engine.models.warp import Warp
from nextpoint.space.axes import Array
from nextpoint.spec.work import State

SOFTNESS = LogNormal(1.0, 2.0, 0.01, 100.0)
# A trend carries the poor results' shape, so the warp may squeeze them more. If it explains all, the warp straightens.
SOFTNESS_WITH_TREND = LogNormal(0.4, 2.0, 0.01, 1e4)
# Hyperparameters are learnt from at most this many results. The model itself holds them all.
LEARN_FROM = 400
# `saas` has a member for each of these scales of its prior. The last has the usual prior, so that a parameter which
# the others drop on too little evidence is still explored.
TAUS = (0.1, 0.01, None)
# Slice sampling keeps this many draws, and fewer for many results, where each costs more and they differ less.
DRAWS, FEW_DRAWS = 8, 3
# When the results have grown by this factor at once, what was learnt before is no place to go on from.
RESTART_GROWTH = 1.5


def fit_gp(training: Training) -> Outcome:
    results, surrogate = training.results, training.surrogate
    taus = TAUS[: 1 if len(results) >= MANY_RESULTS else None] if surrogate.kind == "saas" else (None,)
    warp, models, states = training.warp, [], {}
    for tau in taus:
        stored = training.state.get(name := f"tau={tau}" if tau else "gp")
        model, warp, states[name], draws = _learn(
            training, tau, warp, stored if isinstance(stored, dict) else {}, len(taus)
        )
        # Draws differ in their hyperparameters alone.
        for index, draw in enumerate(draws):
            models.append(build_gp(training, tau) if index else model)
            for key, parameter in models[-1].named_parameters():
                if key in draw:
                    parameter.detach().numpy().flat = draw[key]
    assert isinstance(warp, Warp)
    told_at, row_noise = _told_noise(training, warp), _row_noise(training, results.told_variance(warp))
    for model in models:
        model.noise.told_at, model.noise.inferred_share = (
            told_at,
            float(row_noise.inferred[: len(training.measured)].mean()),
        )
        model.freeze().set_results(results.x, warp.latent(results.values), row_noise)
        if isinstance(model, SparseGP):
            model.keep_inducing_points(training.device)
        else:
            model.fit_constant()
    whole = Mixture(models) if len(models) > 1 else models[0]
    return Outcome(results, warp, whole, states, described(training, models, warp), told_at)


def median_warp(training: Training) -> Warp:
    """The warp at the median of its prior, for a model that cannot learn one."""
    results, linear = training.results, training.results.warp(training.sign)
    if not (training.warp and (gaps := linear.gaps(results.values)).any()):
        return linear
    return results.warp(training.sign, SOFTNESS.median + least_softness(gaps, results.scaled_sem(linear)))


def _row_noise(training: Training, told: Array) -> RowNoise:
    rows = RowNoise.told(told)
    # Without a stationary kernel, noise also has to take up what the features cannot fit.
    return rows if training.surrogate.kernel else rows._replace(inferred=np.ones(len(told)))


def _learn(
    training: Training, tau: float | None, warp: Warp | bool, stored: State, sharing: int
) -> tuple[ClosedFormGP, Warp, State, list[State]]:
    """One GP, the warp, their state, and the hyperparameters of each member that it gives."""
    results, model = training.results, build_gp(training, tau)
    linear = results.warp(training.sign)
    gaps, sem = linear.gaps(results.values), results.scaled_sem(linear)
    favoured = [gaps, training.fidelity.distance(results.x)] if training.fidelity else [gaps]
    kept = subsample(len(results), LEARN_FROM, *(least(each, LEARN_FROM // 4) for each in favoured))
    kept = kept[thinned(results.x[kept])]
    learnt, has_trend = None, "quadratic_trend" in training.surrogate.terms
    if warp is True and gaps.any():
        learnt = LearntWarp(SOFTNESS_WITH_TREND if has_trend else SOFTNESS, least_softness(gaps, sem))
        targets, told = gaps, sem**2
    else:
        warp = warp if isinstance(warp, Warp) else linear
        targets, told = warp.latent(results.values), results.told_variance(warp)
    model.set_results(results.x[kept], targets[kept], _row_noise(training, told[kept]))
    hyperparameters = Hyperparameters(ClosedFormMarginalLogLikelihood(model, learnt))

    mode = hyperparameters.restored(stored.get("mode"))
    listed = stored.get("draws")
    restored = map(hyperparameters.restored, listed if isinstance(listed, list) else [])
    draws = [each for each in restored if each is not None]
    if training.refit or mode is None:
        cold = [hyperparameters.initial, *([_mostly_trend(hyperparameters, model, learnt)] if has_trend else [])]
        # The two take turns to lead. Parity would not do: results may always come in pairs.
        cold = cold[:: 1 if len(results) * math.sqrt(0.2) % 1 < 0.5 else -1]
        # A lengthscale that has grown long has no gradient left to bring it back.
        mode = hyperparameters.most_probable(mode, cold, restart=bool(tau))
    state: State = {"mode": hyperparameters.stored(mode)}
    if training.surrogate.hyperparameters == "slice":
        if training.refit or not draws:
            count = math.ceil((DRAWS if len(results) < MANY_RESULTS else FEW_DRAWS) / sharing)
            last = draws[-1] if draws and len(results) <= RESTART_GROWTH * stored.get("results", 0) else None
            # All draws share one warp, and so one scale. The mixing matrix has too many entries for so short a chain.
            held = [each for name, each in model.named_parameters() if name.endswith("raw_mixing")]
            held += [learnt.raw_softness] if learnt else []
            draws = list(hyperparameters.sampled(mode, last, count, held, training.random()))
        state |= {"draws": [hyperparameters.stored(each) for each in draws], "results": len(results)}
    if learnt:
        warp = results.warp(
            training.sign, math.exp(mode[hyperparameters.places[learnt.raw_softness]][0]) + learnt.least
        )
    assert isinstance(warp, Warp)
    return model, warp, state, state.get("draws", [state["mode"]])


def _mostly_trend(hyperparameters: Hyperparameters, model: ClosedFormGP, warp: LearntWarp | None) -> Array:
    """A start from which to reach the posterior's other peak: a bowl, hardly warped, and little else."""
    start, places = hyperparameters.initial.copy(), hyperparameters.places
    stationary, trend = model.covar_module.kernels[:2]
    start[places[stationary.raw_outputscale]] = -4
    start[places[trend.raw_variances]][:2] = 0
    if warp:
        start[places[warp.raw_softness]] = 3
    return start


def _told_noise(training: Training, warp: Warp) -> Callable[[Array], Array | float]:
    """A new result is taken to have the typical sem so far, which may follow the fidelity."""
    results, fidelity = training.measured, training.fidelity
    told: Results = results[~np.isnan(results.sem)]
    if not len(told):
        return lambda x: 0.0
    variances = len(told) / len(results) * (told.scaled_sem(warp) * warp.slope(np.array(warp.best))) ** 2
    typical = float(np.median(variances))
    if not fidelity or not variances.all():
        return lambda x: typical
    distances, logs = fidelity.distance(told.x), np.log(variances)
    offsets = distances - distances.mean()
    slope = offsets @ logs / (offsets @ offsets + 0.01)
    return lambda x: np.exp(logs.mean() + slope * (fidelity.distance(x) - distances.mean()))
