"""Whether another trial is worth running."""

import hashlib
import math

import numpy as np

from nextpoint.engine.acquisition.building import ELIGIBILITY, expected_improvement, weighted
from nextpoint.engine.acquisition.context import Context
from nextpoint.engine.optim.search import THOROUGH, Effort, Ranking, maximize
from nextpoint.space.axes import Array
from nextpoint.spec.fronts import hypervolume
from nextpoint.spec.libraries import without_descriptors
from nextpoint.spec.readings import Advice
from nextpoint.spec.work import State, part

# Without a price, a gain is little when it is under this share of the distance from the median result to the best,
LITTLE = 1e-3
# or under this share of the hypervolume.
LITTLE_VOLUME = 1e-4
# The advice is to stop when no point has this chance of being the first feasible one.
HOPELESS = 1e-4
# Trials needed to judge by: a base, and a number for each parameter.
TRIALS_TO_JUDGE = 10, 3
# Any point that promises enough settles the advice, so the search is thorough only before it says to stop.
GLANCE = Effort(candidates=96, starts=4, steps=1, hops=1)


def advise(context: Context) -> tuple[Advice | None, State]:
    """Also what to remember: advice to stop holds until the trials after it have proved worth their price."""
    models, earlier = context.models, part(context.models.snapshot.state, "advice")
    trials = len(models.history.completed) + len(models.history.stopped)
    needed = TRIALS_TO_JUDGE[0] + TRIALS_TO_JUDGE[1] * len(models.space.free)
    advice, least_gain = _judge(context, GLANCE)
    if advice and trials < needed:
        reason = f"too early to judge: {trials} results of the {needed} that this space needs"
        return advice.model_copy(update={"stop": False, "reason": reason}), {}
    if advice and least_gain and _still_holds(context, earlier, trials):
        reason = f"the search had little left to gain after {earlier['trials']} trials, and has gained little since"
        return advice if advice.stop else advice.model_copy(update={"stop": True, "reason": reason}), earlier
    if advice and advice.stop:
        advice, least_gain = _judge(context, THOROUGH)
    if not (advice and advice.stop and least_gain):
        return advice, {}
    results, log_price = len(models.rows), math.log(least_gain) + _log_unit(context)
    return advice, {"trials": trials, "results": results, "digest": _digest(context, results), "log_price": log_price}


def _judge(context: Context, effort: Effort) -> tuple[Advice | None, float | None]:
    """The advice, and the least gain that is worth a trial, in units of gap. None when no point is left."""
    models = context.models
    ended = np.vstack([models.rows, models.stopped_rows])
    tried = set() if context.definition.allow_repeats else set(models.space.keys(ended))
    gain = weighted(context, expected_improvement(context), ELIGIBILITY)
    found = maximize(gain, models.target, context.random(), around=context.promising(), tried=tried, effort=effort)
    leaders = Ranking(found.rows[:8], found.values[:8])
    if not len(leaders.rows):
        return None, None
    if not len(context.attained):
        return _judge_infeasible(context, leaders.rows), None
    return (_judge_front if models.objectives[1:] else _judge_one)(context, leaders)


def _judge_one(context: Context, leaders: Ranking) -> tuple[Advice, float | None]:
    (outcome,), price = context.objectives, context.definition.evaluation_price
    warp, counted = outcome.warp, context.means[context.inside & context.feasible]
    values, weights = outcome.forecast(leaders.rows).nodes()
    best = warp.values(np.vstack([counted, context.attained]).max())
    gain = float((np.maximum(warp.sign * (values - best), 0) @ weights * context.chance(leaders.rows)).max())
    if not np.ptp(outcome.results.values):
        reason = "every result so far is the same, so the model has nothing to judge by"
        return Advice(stop=False, reason=reason, expected_improvement=gain), None
    # A stopped trial counts as worse than every result.
    share = min(0.5 + 0.5 * len(context.models.history.stopped) / len(outcome.results), 1)
    least_gain = price or LITTLE * warp.spread * max(float(np.quantile(warp.gaps(outcome.results.values), share)), 1)
    limit = f"its price of {price:g}" if price else f"{LITTLE:.1%} of the distance from the median result to the best"
    reason = f"the next trial is expected to gain {gain:.3g}, {'under' if gain < least_gain else 'over'} {limit}"
    return Advice(stop=gain < least_gain, reason=reason, expected_improvement=gain), least_gain / warp.spread


def _judge_front(context: Context, leaders: Ranking) -> tuple[Advice, float | None]:
    if not all(np.ptp(each.results.values) for each in context.objectives):
        return Advice(stop=False, reason="an objective has never varied, so the model has nothing to judge by"), None
    if not (volume := _attainment(context, context.attained)):
        return Advice(stop=False, reason="no result is within every threshold yet"), None
    gain = math.exp(min(float(leaders.values.max()), 100))
    unit, price = math.prod(each.warp.spread for each in context.objectives), context.definition.evaluation_price
    least_gain = price / (unit or math.ulp(0)) if price else LITTLE_VOLUME * volume
    added, limit = (
        (f"{gain * unit:.3g}", f"its price of {price:g}") if price else (f"{100 * gain / volume:.2g}%", "0.01%")
    )
    reason = f"the next trial is expected to add {added} to the hypervolume, {'under' if gain < least_gain else 'over'}"
    return Advice(stop=gain < least_gain, reason=f"{reason} {limit}"), least_gain


def _judge_infeasible(context: Context, rows: Array) -> Advice:
    chance = float(context.chance(rows).max())
    # A metric that has never moved gives the model no scale to measure the way to its bound by.
    if chance < HOPELESS and all(np.ptp(context.outcomes[metric].results.values) for metric in context.ranges):
        reason = f"no result is feasible, and no point has a {HOPELESS:.2%} chance: loosen the constraints"
        return Advice(stop=True, reason=f"{reason} or widen the space")
    return Advice(stop=False, reason=f"no result is feasible yet; the next trial has a {chance:.0%} chance")


def _attainment(context: Context, means: Array) -> float:
    """The best value or the hypervolume, in units of gap. Greater is better."""
    gaps = context.gaps(means)
    if means.shape[1] == 1:
        return -float(gaps.min(initial=np.inf))
    return hypervolume(gaps, context.gaps(context.reference[None])[0])


def _still_holds(context: Context, earlier: State, trials: int) -> bool:
    results = earlier.get("results")
    if not isinstance(results, int) or earlier.get("digest") != _digest(context, results):
        return False
    counted = context.inside & context.feasible
    now, then = (_attainment(context, context.means[each]) for each in (counted, counted & (context.indices < results)))
    later = max(trials - earlier["trials"], 1)
    return now <= then or math.log((now - then) / later) + _log_unit(context) <= earlier["log_price"]


def _log_unit(context: Context) -> float:
    """Of a gap or a volume of gaps, in the user's units. It shrinks as results gather."""
    return sum(math.log(each.warp.spread) for each in context.objectives)


def _digest(context: Context, results: int) -> str:
    """Of what advice rested on. An edit or a correction changes it."""
    values = b"".join(each.values[:results].tobytes() for each in context.models.results.values())
    definition = without_descriptors(context.definition).model_dump_json(exclude={"name", "max_trials", "max_cost"})
    definition += "".join(each.digest for each in context.definition.libraries.values())
    return hashlib.sha256(definition.encode() + values).hexdigest()[:16]
